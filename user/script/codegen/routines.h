/* Functions that clang compiled at build time, to be linked with generated code. libbpf creates
 * their maps and relocates them, CO-RE included, but they are then kept instead of loaded: the
 * verifier sees a routine only as a part of each program that uses it. */
#pragma once

#include <linux/bpf.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"
#include "base/vector.h"

struct bpf_object;

enum {
	ROUTINE_MAX_PARAMETERS = 5,
};

/* What the verifier must be told of a function. */
struct linked_function {
	uint32_t first_instruction;
	/* Verified once and alone, rather than at each call. */
	bool is_global;
	uint32_t parameter_count;
	struct {
		/* 0 for an integer; otherwise the size of the struct that it points to. */
		uint32_t bytes;
		char name[32];
	} parameters[ROUTINE_MAX_PARAMETERS];
};

/* A SCRIPT_ROUTINE, followed by all that it calls. */
struct routine {
	char *name;
	VECTOR(struct bpf_insn) code;
	VECTOR(struct linked_function) functions;
};

/* A zeroed set is empty. */
struct routines {
	VECTOR(struct routine *) all;
};

/* Call before opening an object or a skeleton that has routines. */
void routines_prepare(void);

/* Stands in for bpf_object__load; a skeleton's own load function may follow from `load`, which is
 * given `object`. The maps must stay open until the last program that uses them is loaded.
 * Returns what `load` does. */
int routines_load(struct routines *routines, int (*load)(void *object), void *object);

/* NULL if there is none. */
const struct routine *routines_find(const struct routines *routines, const char *name);

void routines_free(struct routines *routines);
