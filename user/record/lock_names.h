/* Names a futex by the variable that holds it. */
#pragma once

#include "code/process_code.h"

/* A zeroed one is empty. */
struct lock_names {
	/* By an image's digest: its variables, read when one of them is first waited on. */
	struct hash_map images;
};

struct lock_name {
	const char *kind;
	/* The caller frees it. */
	char *name;
};

/* "SYMBOL", "SYMBOL+0x28", "FILE+0x4040" in a file without that symbol, or else the address. */
struct lock_name lock_names_describe(struct lock_names *names, const struct process_code *code,
				     uint64_t address);

/* Leaves it empty and usable. */
void lock_names_free(struct lock_names *names);
