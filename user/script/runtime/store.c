#include "script/runtime/store.h"

#include <errno.h>

#include "base/clock.h"
#include "script/runtime/statistic.h"

#define GATE_TIMEOUT_NS NS_PER_SECOND

char *overflow_message(const struct global_plan *array)
{
	if (array->variable->capacity)
		return must_format("Array overflow, check size limit (%u)", array->capacity);
	return must_strdup("Array overflow, check MAXMAPENTRIES");
}

static bool writes_through(const struct stored_global *global)
{
	return global->plan->sharing == SHARING_DIRECT ||
	       (global->plan->sharing == SHARING_SWAPPED && !global->is_swapped_out);
}

static void remove_element(struct stored_global *global, struct element *element)
{
	if (writes_through(global))
		kernel_copy_remove(&global->kernel, element, global->race);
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
		remove_element(global, global->table.oldest);
	}
	return table_add(&global->table, global->plan->variable, keys, store->tokens);
}

/* Merges a value from the kernel into an element, which may have one already. */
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

/* Merges one of the kernel's copies into the table. Returns whether it all fitted. */
static bool pull(struct store *store, struct stored_global *global, bool takes_idle_side)
{
	const struct global_plan *plan = global->plan;
	const struct ir_variable *variable = plan->variable;
	AUTO_BUFFER struct buffer rows = { 0 };
	bool has_fitted = true;

	kernel_copy_read(&global->kernel, takes_idle_side, &rows);
	for (size_t at = 0; at < rows.count; at += row_bytes(plan)) {
		uint8_t *row = rows.items + at;
		uint8_t *value = row + row_value_offset(plan);
		AUTO_KEYS struct keys keys = { 0 };
		struct element *element;

		/* An event has made the element, and is about to add its first sample. */
		if (variable->type == TYPE_STATISTIC && !((struct script_statistic *)value)->count)
			continue;
		for (uint32_t i = 0; i < variable->key_count; i++)
			keys.parts[keys.count++] =
				value_decode(variable->key_types[i], row + plan->key_offsets[i],
					     plan->key_part_bytes[i]);
		element = obtain(store, global, &keys);
		has_fitted &= element != NULL;
		if (element)
			absorb(plan, element, value);
		if (element && !takes_idle_side)
			buffer_append(&element->kernel_rows, row, row_bytes(plan));
	}
	return has_fitted;
}

static struct stored_global *loaded(struct store *store, const struct ir_variable *variable)
{
	struct stored_global *global = &store->globals[variable->index];

	if (writes_through(global) && !global->is_loaded) {
		pull(store, global, false);
		global->is_loaded = true;
	}
	return global;
}

/* `change` is as for kernel_copy_write. */
static int push(struct stored_global *global, struct element *element, const void *change)
{
	int result;

	if (!writes_through(global))
		return 0;
	/* Events may have filled it since it was loaded. */
	while ((result = kernel_copy_write(&global->kernel, element, change, global->race)) ==
		       -E2BIG &&
	       global->plan->variable->wraps && global->table.oldest != element) {
		kernel_copy_remove(&global->kernel, global->table.oldest, RACE_WRITE_ONLY);
		table_remove(&global->table, global->table.oldest);
		element->kernel_rows.count = 0;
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
	uint64_t change;

	if (!element)
		return -E2BIG;
	if (global->is_swapped_out && !variable->key_count && !value.number) {
		store_clear(store, variable);
		return 0;
	}
	change = (uint64_t)value.number - (uint64_t)element->value.number;
	value_free(&element->value);
	element->value = value_copy(value);
	/* What events have added since it was read is then ordered after this. */
	return push(global, element, events_only_add(global->plan) ? &change : NULL);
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
	return push(global, element, &change);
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
	return push(global, element, &change);
}

void store_remove(struct store *store, const struct ir_variable *variable, struct element *element)
{
	remove_element(&store->globals[variable->index], element);
}

void store_clear(struct store *store, const struct ir_variable *variable)
{
	struct stored_global *global = loaded(store, variable);

	while (global->table.oldest)
		remove_element(global, global->table.oldest);
	if (global->is_swapped_out) {
		global->is_swapped_out = false;
		global->is_loaded = true;
	}
}

const struct global_plan *store_enter(struct store *store, const struct ir_handler *handler)
{
	const struct runtime_options *options = store->plan->options;
	const uint8_t *access = plan_access(store->plan, handler);
	size_t count = options->program->globals.count;
	const struct global_plan *overflowed = NULL;
	bool is_timer = options->is_timer(handler);
	uint64_t mask = 0;

	store->shared->gate_wait_left_ns = GATE_TIMEOUT_NS;
	for (size_t i = 0; i < count; i++) {
		const struct global_plan *plan = &store->plan->globals[i];
		enum race race = access[i] & ACCESS_READ ? RACE_AFTER_READING : RACE_WRITE_ONLY;

		store->globals[i].race = is_timer ? race : RACE_NONE;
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
		if (!pull(store, global, true))
			overflowed = global->plan;
	}
	return overflowed;
}

/* Only an error can keep a handler from the `delete` that it was swapped out for. */
static void swap_back(struct stored_global *global)
{
	bool is_added = global->plan->event_access & ACCESS_ADD;

	global->is_swapped_out = false;
	for (struct element *element = global->table.oldest; element;) {
		struct element *next = element->newer;
		const void *number = is_added ? &element->value.number : NULL;

		push(global, element, element->statistic ? element->statistic : number);
		element = next;
	}
}

void store_leave(struct store *store)
{
	for (size_t i = 0; i < store->plan->options->program->globals.count; i++) {
		struct stored_global *global = &store->globals[i];

		if (global->is_swapped_out)
			swap_back(global);
		if (writes_through(global))
			table_clear(&global->table);
		global->is_loaded = false;
	}
}

static void set_initial_value(struct store *store, const struct ir_variable *variable)
{
	int max = (int)store->plan->options->limits.max_string_bytes - 1;
	AUTO_VALUE struct ir_constant value = { .number = variable->initial.number };
	const struct keys none = { 0 };

	if (variable->initial.string) {
		value.string = must_format("%.*s", max, variable->initial.string);
		store->shared->state->cut_strings += strlen(variable->initial.string) > (size_t)max;
	}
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
		store->globals[i].plan = &plan->globals[i];
	for (size_t i = 0; i < count; i++) {
		const struct global_plan *global = &plan->globals[i];

		if (global->sharing != SHARING_NONE &&
		    kernel_copy_open(&store->globals[i].kernel, global, shared, err))
			return -err->code;
		if (!global->variable->key_count)
			set_initial_value(store, global->variable);
	}
	store_leave(store);
	return 0;
}

void store_close(struct store *store)
{
	for (size_t i = 0; store->globals && i < store->plan->options->program->globals.count;
	     i++) {
		table_clear(&store->globals[i].table);
		kernel_copy_close(&store->globals[i].kernel);
	}
	free(store->globals);
}
