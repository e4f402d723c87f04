/* The routines of bpf/script/script.bpf.c and their maps, loaded when they are first needed. */
#pragma once

#include <stdint.h>

#include "bpf/abi/script_control.h"
#include "script/codegen/routines.h"

struct script;

struct routine_object {
	struct script_bpf *skeleton;
	struct routines routines;
	/* NULL until it is loaded. */
	struct routine_state *state;
};

/* Call once the script has its runtime. A second call does nothing. */
int routine_object_load(struct script *script, struct error *err);

/* For runtime_options.find_routine. */
const struct routine *routine_object_find(void *context, const char *name, bool is_helper,
					  struct error *err);

/* The descriptor of one of its maps; negative if the script has no use for that one. */
int routine_object_map(const struct routine_object *object, const char *name);

/* Asks the kernel. Returns 0 if there is no such thing. */
uint64_t routine_object_look_up(const struct routine_object *object, enum look_up_kind kind,
				uint64_t operand);

void routine_object_close(struct routine_object *object);
