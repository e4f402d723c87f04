/* What both back ends must know of a whole program before any of it runs: who touches each global
 * and how, which functions are not inlined, and how long each string can get. */
#pragma once

#include "base/hash_map.h"
#include "script/runtime/runtime.h"

enum access {
	ACCESS_READ = 1 << 0,
	/* ++, --, +=, -= and <<<, which are atomic. */
	ACCESS_ADD = 1 << 1,
	ACCESS_SET = 1 << 2,
	ACCESS_DELETE = 1 << 3,
	ACCESS_ITERATE = 1 << 4,
	/* The handler deletes all of it, or sets it to 0, each time that it runs. */
	ACCESS_ALWAYS_CLEAR = 1 << 5,
	/* @min or @max, which cannot be subtracted from a statistic. */
	ACCESS_EXTREMES = 1 << 6,

	ACCESS_WRITE = ACCESS_ADD | ACCESS_SET | ACCESS_DELETE,
};

/* How a global is split between the interpreter and the kernel. See docs/script-runtime.md. */
enum sharing {
	/* No event handler touches it. */
	SHARING_NONE,
	/* One copy, in the kernel. */
	SHARING_DIRECT,
	/* Events only write, to one of two copies; the other is emptied into the interpreter's. */
	SHARING_FOLDED,
	/* Events read it too. A timer that will clear it swaps in an empty copy first. */
	SHARING_SWAPPED,
};

struct global_plan {
	const struct ir_variable *variable;
	uint8_t event_access;
	uint8_t timer_access;
	/* Some timer deletes from it without being sure to clear it. */
	bool is_pruned;
	/* Some event handler both reads from it and deletes from it. */
	bool is_consumed;
	/* Some event handler deletes from it without reading it, or deletes all of it. */
	bool is_deleted_unread;
	bool is_emptied_by_events;
	bool has_extremes_read;
	/* The first write by an event handler, for an overflow that shows only when folding. */
	struct position written_at;
	enum sharing sharing;
	/* Its bit in script_state.sides, or 0 if there is one copy. */
	uint32_t side_mask;
	/* Event handlers take the lock to touch it, since one of them acts on what it reads. */
	bool is_guarded;
	/* They take the lock too for a string scalar that one of them sets, word by word. */
	bool is_torn_by_events;
	/* Event handlers take the gate to access it, since a timer changes it in place, or reads
	 * such a string. */
	bool is_gated;
	/* Its elements are stamped with the order of their insertion. */
	bool is_ordered;
	uint32_t capacity;

	/* In the kernel, a key is its parts concatenated, each padded with zeros to whole words. */
	uint32_t key_part_bytes[IR_MAX_KEYS];
	uint32_t key_offsets[IR_MAX_KEYS];
	uint32_t key_bytes;
	/* An element is its stamp and then its value; a scalar is only a value. */
	uint32_t value_bytes;
	/* The offset in the state of a scalar's copies, or of an array's script_order. */
	uint32_t state_offset;
	/* How many eviction candidates one scan of a wrapping array lists. */
	uint32_t victim_count;
};

enum {
	STAMP_BYTES = 8,
	FOLDED_SIDE_MASK = 1 << 2,
};

static inline bool events_only_add(const struct global_plan *global)
{
	return (global->event_access & ACCESS_WRITE) == ACCESS_ADD;
}

static inline int side_count(const struct global_plan *global)
{
	return global->side_mask ? 2 : 1;
}

/* An offset in script_state. */
static inline uint32_t scalar_offset(const struct global_plan *global, int side)
{
	return global->state_offset + side * global->value_bytes;
}

struct function_plan {
	bool is_recursive;
	/* Otherwise it is inlined. A real call costs an action. */
	bool is_called;
	bool is_interpreted;
	uint32_t call_count;
	/* Its nodes, with those of what is inlined into it. */
	uint64_t weight;
};

struct plan {
	const struct runtime_options *options;
	struct global_plan *globals;
	struct function_plan *functions;
	/* From a handler to the access flags of each global. */
	struct hash_map access_by_handler;
	/* From a variable, an array's key, a function or a builtin to its string bound. */
	struct hash_map bounds;
	uint32_t state_bytes;
	bool has_events;
	bool events_print;
	bool events_use_groups;
	bool catches_messages;
};

void plan_build(struct plan *plan, const struct runtime_options *options);
void plan_free(struct plan *plan);

static inline uint32_t whole_words(uint32_t bytes)
{
	return (bytes + 7) & ~7U;
}

static inline const uint8_t *plan_access(const struct plan *plan, const struct ir_handler *handler)
{
	return hash_map_get_pointer(&plan->access_by_handler, (uintptr_t)handler);
}

/* Whether an `in` or a `delete` has a `*` among its keys. */
static inline bool node_is_slice(const struct ir_node *node)
{
	for (uint32_t i = 0; i < node->count; i++) {
		if (!node->operands[i])
			return true;
	}
	return false;
}

/* Whether running the node can change a local of the body that it is in. */
bool node_assigns(const struct ir_node *node);

/* The amount of an atomic addition, such as `x += n` or `x = x + n`; NULL for another
 * assignment. */
const struct ir_node *assignment_addend(const struct ir_node *assignment, bool *is_subtracted);

/* Bounds on strings count the terminator. Keys cost by their size, so these matter. */
void plan_string_bounds(struct plan *plan);
uint32_t plan_string_bytes(const struct plan *plan, const struct ir_node *node);
/* For a number, 8. */
uint32_t plan_variable_bytes(const struct plan *plan, const struct ir_variable *variable);
uint32_t plan_key_bytes(const struct plan *plan, const struct ir_variable *array, uint32_t key);
uint32_t plan_result_bytes(const struct plan *plan, const struct ir_function *function);

/* Unlike `value_bytes`, not rounded up. */
static inline uint32_t plan_value_bytes(const struct plan *plan, const struct global_plan *global)
{
	return global->variable->type == TYPE_STRING ? plan_variable_bytes(plan, global->variable)
						     : global->value_bytes;
}

/* Whether the string may hold a token of METHOD_DEFERRED in place of its text. */
bool plan_may_hold_token(const struct plan *plan, const struct ir_node *node);
bool plan_key_may_hold_token(const struct plan *plan, const struct ir_variable *array,
			     uint32_t key);
bool plan_value_may_hold_token(const struct plan *plan, const struct ir_variable *variable);
