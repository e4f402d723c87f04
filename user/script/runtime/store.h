/* The globals, as the interpreter sees them. It always works on tables of its own, which this fills
 * from the kernel's copies and writes through to them, as each global's `sharing` requires. */
#pragma once

#include "script/runtime/kernel_copy.h"

struct stored_global {
	const struct global_plan *plan;
	struct table table;
	struct kernel_copy kernel;
	enum race race;
	/* The table shows the kernel's copy as it was earlier in this handler. */
	bool is_loaded;
	/* The table holds what was swapped out of the kernel, and the handler has yet to clear it.
	 */
	bool is_swapped_out;
};

struct store {
	const struct plan *plan;
	struct shared *shared;
	const struct tokens *tokens;
	struct stored_global *globals;
};

/* Close it even if this fails. */
int store_open(struct store *store, const struct plan *plan, struct shared *shared,
	       const struct tokens *tokens, struct error *err);
void store_close(struct store *store);

/* These go around each interpreted handler. Entering returns an array that has overflowed, if any.
 */
const struct global_plan *store_enter(struct store *store, const struct ir_handler *handler);
void store_leave(struct store *store);

const struct table *store_table(struct store *store, const struct ir_variable *variable);
struct element *store_find(struct store *store, const struct ir_variable *variable,
			   const struct keys *keys);

/* These fail with -E2BIG if the array is full. Adding gives the new value. */
int store_set(struct store *store, const struct ir_variable *variable, const struct keys *keys,
	      struct ir_constant value);
int store_add(struct store *store, const struct ir_variable *variable, const struct keys *keys,
	      int64_t *number);
int store_sample(struct store *store, const struct ir_variable *variable, const struct keys *keys,
		 int64_t sample);

void store_remove(struct store *store, const struct ir_variable *variable, struct element *element);
void store_clear(struct store *store, const struct ir_variable *variable);

/* The caller frees it. */
char *overflow_message(const struct global_plan *array);
