/* Asks the running kernel for the function at an address. One thread at a time. */
#pragma once

#include <stdint.h>

#include "bpf/abi/control.h"

struct kernel_function {
	uint64_t address;
	uint64_t size;
	const char *name;
	/* In brackets; NULL for the kernel itself. */
	const char *module;
};

struct kernel_names {
	/* Runs the BPF program that answers the query. Returns 0 or a negative errno. */
	int (*ask)(struct kernel_names *names);
	struct name_query *query;
	/* Where the kernel's own code starts. */
	uint64_t text_start;
	/* The errno of the latest query that failed, or 0. */
	int error;
};

/* Returns false for an address in no function. The strings are valid until the next call. */
bool kernel_names_find(struct kernel_names *names, uint64_t address, struct kernel_function *found);
