/* The functions that side walkers have defined, and the catalog's frames for them. One thread at a
 * time. A zeroed one is empty. */
#pragma once

#include "runtime/runtime.h"

struct side_functions {
	/* SIDE_FUNCTION_SLOTS of them, once there is any. */
	struct function_slot *slots;
	size_t bytes;
	/* From a side stack's frame, without its entry bit, to a struct named_frame. */
	struct hash_map frames;
};

struct named_frame {
	uint32_t frame;
	uint32_t is_coroutine;
};

void side_functions_define(struct side_functions *functions,
			   const struct side_definition *definition, size_t size);

/* Takes a frame of a side stack. It is [unknown] unless its function is defined. */
struct named_frame side_functions_name(struct side_functions *functions, struct catalog *catalog,
				       const struct runtime *runtime, uint64_t frame);

/* Call when the catalog is cleared. */
void side_functions_forget(struct side_functions *functions);
void side_functions_free(struct side_functions *functions);
