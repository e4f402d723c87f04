#include "script/runtime/store.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <stdio.h>

#include "base/file.h"
#include "probe/diagnosis.h"
#include "script/runtime/statistic.h"

enum {
	BATCH_ELEMENTS = 256,
};

/* An array's elements as the kernel has them. */
struct raw_element {
	uint64_t stamp;
	size_t index;
};

struct raw_array {
	struct buffer keys;
	struct buffer elements;
	VECTOR(struct raw_element) order;
};

char *overflow_message(const struct global_plan *array)
{
	if (array->variable->capacity)
		return must_format("Array overflow, check size limit (%u)", array->capacity);
	return must_strdup("Array overflow, check MAXMAPENTRIES");
}

static int live_side(const struct store *store, const struct stored_global *global)
{
	return (store->shared->state->sides & global->plan->side_mask) != 0;
}

static void *scalar_copy(const struct store *store, const struct stored_global *global, int side)
{
	return (char *)store->shared->state + global->plan->state_offset +
	       (size_t)side * global->plan->value_bytes;
}

static bool writes_through(const struct stored_global *global)
{
	return global->plan->sharing == SHARING_DIRECT ||
	       (global->plan->sharing == SHARING_SWAPPED && !global->is_swapped_out);
}

static void remove_element(struct store *store, struct stored_global *global,
			   struct element *element)
{
	const struct buffer *keys = &element->kernel_keys;

	for (size_t at = 0; writes_through(global) && at < keys->count;
	     at += global->plan->key_bytes)
		bpf_map_delete_elem(global->map_fds[live_side(store, global)], keys->items + at);
	table_remove(&global->table, element);
}

/* NULL if the array is full. */
static struct element *obtain(struct store *store, struct stored_global *global,
			      const struct keys *keys)
{
	struct element *element = table_find(&global->table, keys, store->tokens);

	if (element)
		return element;
	if (global->table.count >= global->plan->capacity) {
		if (!global->plan->variable->wraps)
			return NULL;
		remove_element(store, global, global->table.oldest);
	}
	return table_add(&global->table, global->plan->variable, keys, store->tokens);
}

/* Brings a value of the kernel's into an element, which may have one already. */
static void absorb(const struct global_plan *plan, struct element *element, uint8_t *bytes)
{
	const struct ir_variable *variable = plan->variable;
	struct ir_constant value;

	if (variable->type == TYPE_STATISTIC) {
		statistic_merge(element->statistic, (struct script_statistic *)bytes,
				&variable->histogram);
		return;
	}
	value = value_decode(variable->type, bytes, plan->value_bytes);
	if (plan->event_access & ACCESS_ADD)
		value.number = (int64_t)((uint64_t)value.number + (uint64_t)element->value.number);
	value_free(&element->value);
	element->value = value;
}

static int compare_stamps(const void *a, const void *b)
{
	const struct raw_element *left = a;
	const struct raw_element *right = b;

	/* One that is being inserted has no stamp yet, and is the newest. */
	if (left->stamp != right->stamp)
		return COMPARE(left->stamp - 1, right->stamp - 1);
	return COMPARE(left->index, right->index);
}

static void read_map(struct raw_array *raw, const struct global_plan *plan, int fd, bool empties)
{
	size_t element_bytes = STAMP_BYTES + plan->value_bytes;
	uint64_t position = 0;
	size_t total = 0;
	int result = 0;

	for (void *from = NULL; !result; from = &position) {
		uint32_t count = BATCH_ELEMENTS;

		vector_extend_to(&raw->keys, (total + count) * plan->key_bytes);
		vector_extend_to(&raw->elements, (total + count) * element_bytes);
		result = (empties ? bpf_map_lookup_and_delete_batch : bpf_map_lookup_batch)(
			fd, from, &position, raw->keys.items + total * plan->key_bytes,
			raw->elements.items + total * element_bytes, &count, NULL);
		/* The last batch comes with ENOENT. */
		if (!result || result == -ENOENT)
			total += count;
	}
	for (size_t i = 0; i < total; i++) {
		const uint64_t *stamp = (const uint64_t *)(raw->elements.items + i * element_bytes);

		vector_push(&raw->order, (struct raw_element){ *stamp, i });
	}
	vector_sort(&raw->order, compare_stamps);
}

/* Adds one of the kernel's copies to the table. Returns whether it all fitted. */
static bool pull_array(struct store *store, struct stored_global *global, int side, bool empties)
{
	const struct global_plan *plan = global->plan;
	struct raw_array raw = { 0 };
	bool has_fitted = true;

	read_map(&raw, plan, global->map_fds[side], empties);
	vector_for_each(next, &raw.order) {
		const uint8_t *key = raw.keys.items + next->index * plan->key_bytes;
		uint8_t *stamped =
			raw.elements.items + next->index * (STAMP_BYTES + plan->value_bytes);
		AUTO_KEYS struct keys keys = { .count = plan->variable->key_count };
		struct element *element;

		for (uint32_t i = 0; i < keys.count; i++)
			keys.parts[i] =
				value_decode(plan->variable->key_types[i],
					     key + plan->key_offsets[i], plan->key_part_bytes[i]);
		element = obtain(store, global, &keys);
		has_fitted &= element != NULL;
		if (!element)
			continue;
		absorb(plan, element, stamped + STAMP_BYTES);
		element->stamp = next->stamp;
		if (!empties)
			buffer_append(&element->kernel_keys, key, plan->key_bytes);
	}
	buffer_free(&raw.keys);
	buffer_free(&raw.elements);
	vector_free(&raw.order);
	return has_fitted;
}

static bool pull(struct store *store, struct stored_global *global, int side, bool empties)
{
	const struct keys none = { 0 };

	if (global->plan->variable->key_count)
		return pull_array(store, global, side, empties);
	absorb(global->plan, obtain(store, global, &none), scalar_copy(store, global, side));
	if (empties)
		memset(scalar_copy(store, global, side), 0, global->plan->value_bytes);
	return true;
}

static struct stored_global *loaded(struct store *store, const struct ir_variable *variable)
{
	struct stored_global *global = &store->globals[variable->index];

	if (writes_through(global) && !global->is_loaded) {
		pull(store, global, live_side(store, global), false);
		global->is_loaded = true;
	}
	return global;
}

static void ensure_kernel_key(struct store *store, const struct global_plan *plan,
			      struct element *element)
{
	struct script_order *order = (void *)((char *)store->shared->state + plan->state_offset);
	struct buffer *keys = &element->kernel_keys;

	if (keys->count)
		return;
	vector_extend_to(keys, plan->key_bytes);
	for (uint32_t i = 0; i < element->key_count; i++)
		value_encode(element->keys[i], keys->items + plan->key_offsets[i],
			     plan->key_part_bytes[i]);
	element->stamp = __sync_add_and_fetch(&order->last_stamp, 1);
}

/* `change` is a number to add or a statistic to merge; without one, the value is replaced. */
static int push_element(struct store *store, struct stored_global *global, struct element *element,
			const void *change)
{
	const struct global_plan *plan = global->plan;
	AUTO_FREE uint8_t *stamped = must_calloc(1, STAMP_BYTES + plan->value_bytes);
	struct buffer *keys = &element->kernel_keys;
	int side = live_side(store, global);
	int fd = global->map_fds[side];
	int result;

	ensure_kernel_key(store, plan, element);
	memcpy(stamped, &element->stamp, STAMP_BYTES);
	if (!change) {
		for (; keys->count > plan->key_bytes; keys->count -= plan->key_bytes)
			bpf_map_delete_elem(fd, keys->items + keys->count - plan->key_bytes);
		value_encode(element->value, stamped + STAMP_BYTES, plan->value_bytes);
		return bpf_map_update_elem(fd, keys->items, stamped, BPF_ANY);
	}
	memcpy(stamped + STAMP_BYTES, change, plan->value_bytes);
	do {
		result = bpf_map_update_elem(fd, keys->items, stamped, BPF_NOEXIST);
		if (result == -EEXIST)
			result = service_merge(&global->mergers[side], plan, fd, keys->items,
					       change);
	} while (result == -ENOENT);
	return result;
}

static void push_scalar(struct store *store, struct stored_global *global,
			const struct element *element, const void *change)
{
	void *scalar = scalar_copy(store, global, live_side(store, global));

	if (element->statistic)
		statistic_merge(scalar, change, &global->plan->variable->histogram);
	else if (change)
		__sync_fetch_and_add((uint64_t *)scalar, *(const uint64_t *)change);
	else if (element->value.string)
		snprintf(scalar, global->plan->value_bytes, "%s", element->value.string);
	else
		__atomic_store_n((int64_t *)scalar, element->value.number, __ATOMIC_RELAXED);
}

static int push(struct store *store, struct stored_global *global, struct element *element,
		const void *change)
{
	int result;

	if (!writes_through(global))
		return 0;
	if (!element->key_count) {
		push_scalar(store, global, element, change);
		return 0;
	}
	result = push_element(store, global, element, change);
	/* Events have filled it since it was loaded. */
	while (result == -E2BIG && global->plan->variable->wraps &&
	       global->table.oldest != element) {
		remove_element(store, global, global->table.oldest);
		result = push_element(store, global, element, change);
	}
	if (result)
		table_remove(&global->table, element);
	return result;
}

const struct table *store_table(struct store *store, const struct ir_variable *variable)
{
	return &loaded(store, variable)->table;
}

struct element *store_find(struct store *store, const struct ir_variable *variable,
			   const struct keys *keys)
{
	return table_find(store_table(store, variable), keys, store->tokens);
}

int store_set(struct store *store, const struct ir_variable *variable, const struct keys *keys,
	      struct ir_constant value)
{
	struct stored_global *global = loaded(store, variable);
	struct element *element = obtain(store, global, keys);
	bool events_only_add = (global->plan->event_access & ACCESS_WRITE) == ACCESS_ADD;
	uint64_t change;

	if (!element)
		return -E2BIG;
	change = (uint64_t)value.number - (uint64_t)element->value.number;
	value_free(&element->value);
	element->value = value_copy(value);
	/* Then what they have added since it was read can count as coming after this. */
	return push(store, global, element, events_only_add ? &change : NULL);
}

int store_add(struct store *store, const struct ir_variable *variable, const struct keys *keys,
	      int64_t *number)
{
	struct stored_global *global = loaded(store, variable);
	struct element *element = obtain(store, global, keys);
	uint64_t change = *number;

	if (!element)
		return -E2BIG;
	*number = (int64_t)(change + (uint64_t)element->value.number);
	element->value.number = *number;
	return push(store, global, element, &change);
}

int store_sample(struct store *store, const struct ir_variable *variable, const struct keys *keys,
		 int64_t sample)
{
	struct stored_global *global = loaded(store, variable);
	struct element *element = obtain(store, global, keys);
	struct whole_statistic change;

	if (!element)
		return -E2BIG;
	statistic_of_sample(&change, &variable->histogram, sample);
	statistic_merge(element->statistic, &change.totals, &variable->histogram);
	return push(store, global, element, &change);
}

void store_remove(struct store *store, const struct ir_variable *variable, struct element *element)
{
	remove_element(store, &store->globals[variable->index], element);
}

void store_clear(struct store *store, const struct ir_variable *variable)
{
	struct stored_global *global = loaded(store, variable);

	if (writes_through(global) && !variable->key_count)
		memset(scalar_copy(store, global, live_side(store, global)), 0,
		       global->plan->value_bytes);
	while (global->table.oldest)
		remove_element(store, global, global->table.oldest);
	if (global->is_swapped_out) {
		global->is_swapped_out = false;
		global->is_loaded = true;
	}
}

const struct global_plan *store_enter(struct store *store, const struct ir_handler *handler)
{
	const uint8_t *access = plan_access(store->plan, handler);
	size_t count = store->plan->options->program->globals.count;
	const struct global_plan *overflowed = NULL;
	uint64_t mask = 0;

	for (size_t i = 0; i < count; i++) {
		const struct global_plan *plan = &store->plan->globals[i];

		if (plan->sharing == SHARING_FOLDED ? access[i] : access[i] & ACCESS_ALWAYS_CLEAR)
			mask |= plan->side_mask;
	}
	if (!mask)
		return NULL;
	shared_switch_sides(store->shared, mask);
	for (struct stored_global *global = store->globals; global < store->globals + count;
	     global++) {
		if (!(global->plan->side_mask & mask))
			continue;
		global->is_swapped_out = global->plan->sharing == SHARING_SWAPPED;
		if (!pull(store, global, !live_side(store, global), true))
			overflowed = global->plan;
	}
	return overflowed;
}

/* Only an error can keep a handler from the `delete` that it was swapped out for. */
static void swap_back(struct store *store, struct stored_global *global)
{
	bool is_added = global->plan->event_access & ACCESS_ADD;

	global->is_swapped_out = false;
	for (struct element *element = global->table.oldest; element;) {
		struct element *next = element->newer;
		const void *number = is_added ? &element->value.number : NULL;

		push(store, global, element, element->statistic ? element->statistic : number);
		element = next;
	}
}

void store_leave(struct store *store)
{
	for (size_t i = 0; i < store->plan->options->program->globals.count; i++) {
		struct stored_global *global = &store->globals[i];

		if (global->is_swapped_out)
			swap_back(store, global);
		if (writes_through(global))
			table_clear(&global->table);
		global->is_loaded = false;
	}
}

static int create_maps(struct stored_global *global, struct error *err)
{
	const struct global_plan *plan = global->plan;
	const struct ir_variable *variable = plan->variable;

	for (int side = 0; side < (plan->side_mask ? 2 : 1); side++) {
		int fd = bpf_map_create(BPF_MAP_TYPE_HASH, "script_array", plan->key_bytes,
					STAMP_BYTES + plan->value_bytes, plan->capacity, NULL);

		if (fd == -ENOMEM || fd == -E2BIG)
			return diagnostic_set(
				err, variable->position,
				"the kernel has no room for %u elements of %u bytes in '%s'\n"
				"give it a smaller size, or lower MAXMAPENTRIES",
				plan->capacity, plan->key_bytes + plan->value_bytes,
				variable->name);
		if (fd < 0)
			return explain_bpf_failure("make room for", -fd, err);
		global->map_fds[side] = fd;
	}
	return 0;
}

static void set_initial_value(struct store *store, const struct ir_variable *variable)
{
	int most = (int)store->plan->options->limits.max_string_bytes - 1;
	AUTO_VALUE struct ir_constant value = { .number = variable->initial.number };
	const struct keys none = { 0 };

	if (variable->initial.string)
		value.string = must_format("%.*s", most, variable->initial.string);
	if (value.string || (value.number && variable->type == TYPE_LONG))
		store_set(store, variable, &none, value);
}

int store_open(struct store *store, const struct plan *plan, struct shared *shared,
	       const struct tokens *tokens, struct error *err)
{
	size_t count = plan->options->program->globals.count;

	*store = (struct store){ plan, shared, tokens,
				 must_calloc(count + 1, sizeof(*store->globals)) };
	for (size_t i = 0; i < count; i++)
		store->globals[i] =
			(struct stored_global){ .plan = &plan->globals[i], .map_fds = { -1, -1 } };
	for (size_t i = 0; i < count; i++) {
		const struct global_plan *global = &plan->globals[i];

		if (!global->variable->key_count)
			set_initial_value(store, global->variable);
		else if (global->sharing != SHARING_NONE && create_maps(&store->globals[i], err))
			return -err->code;
	}
	store_leave(store);
	return 0;
}

void store_close(struct store *store)
{
	for (size_t i = 0; store->globals && i < store->plan->options->program->globals.count;
	     i++) {
		table_clear(&store->globals[i].table);
		for (int side = 0; side < 2; side++) {
			file_close(&store->globals[i].map_fds[side]);
			service_close(&store->globals[i].mergers[side]);
		}
	}
	free(store->globals);
}
