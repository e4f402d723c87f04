#include "script/runtime/kernel_copy.h"

#include <bpf/bpf.h>
#include <errno.h>

#include "base/file.h"
#include "probe/boost.h"
#include "probe/diagnosis.h"
#include "script/runtime/editor.h"
#include "script/runtime/statistic.h"

enum {
	BATCH_ELEMENTS = 256,
};

static int live_side(const struct kernel_copy *copy)
{
	return (copy->shared->state->sides & copy->plan->side_mask) != 0;
}

static uint8_t *scalar_at(const struct kernel_copy *copy, int side)
{
	return (uint8_t *)copy->shared->state + scalar_offset(copy->plan, side);
}

static uint64_t stamp_of(const void *row, const struct global_plan *plan)
{
	return *(const uint64_t *)((const uint8_t *)row + plan->key_bytes);
}

static int compare_stamps(const void *left, const void *right, void *plan)
{
	/* One that is being inserted has no stamp yet, and is the newest. */
	return COMPARE(stamp_of(left, plan) - 1, stamp_of(right, plan) - 1);
}

static void read_array(const struct global_plan *plan, int fd, bool empties, struct buffer *rows)
{
	size_t element_bytes = STAMP_BYTES + plan->value_bytes;
	AUTO_FREE uint8_t *keys = must_calloc(BATCH_ELEMENTS, plan->key_bytes);
	AUTO_FREE uint8_t *elements = must_calloc(BATCH_ELEMENTS, element_bytes);
	uint64_t position = 0;
	int result = 0;

	for (void *from = NULL; !result; from = &position) {
		uint32_t count = BATCH_ELEMENTS;
		BOOST_IN_SCOPE;

		result = (empties ? bpf_map_lookup_and_delete_batch : bpf_map_lookup_batch)(
			fd, from, &position, keys, elements, &count, NULL);
		/* The last batch comes with ENOENT. */
		for (size_t i = 0; i < count && (!result || result == -ENOENT); i++) {
			buffer_append(rows, keys + i * plan->key_bytes, plan->key_bytes);
			buffer_append(rows, elements + i * element_bytes, element_bytes);
		}
	}
	if (rows->count && plan->is_ordered)
		qsort_r(rows->items, rows->count / row_bytes(plan), row_bytes(plan), compare_stamps,
			(void *)plan);
}

static int edit(struct kernel_copy *copy, struct edit request)
{
	int side = live_side(copy);

	return editor_run(&copy->editors[side], copy->shared, copy->plan, side, copy->map_fds[side],
			  request);
}

/* Returns whether it succeeded. */
static bool read_behind_gate(struct kernel_copy *copy, struct buffer *rows)
{
	AUTO_FREE uint8_t *blank = must_calloc(1, row_bytes(copy->plan));

	if (edit(copy, (struct edit){ EDIT_READ, blank, NULL, false }))
		return false;
	buffer_append(rows, copy->editors[live_side(copy)].buffer.memory, row_bytes(copy->plan));
	return true;
}

void kernel_copy_read(struct kernel_copy *copy, bool takes_idle_side, struct buffer *rows)
{
	const struct global_plan *plan = copy->plan;
	int side = live_side(copy) != takes_idle_side;
	uint64_t *words;

	if (plan->key_bytes) {
		read_array(plan, copy->map_fds[side], takes_idle_side, rows);
		return;
	}
	if (plan->is_torn_by_events && plan->is_gated && read_behind_gate(copy, rows))
		return;
	words = (uint64_t *)scalar_at(copy, side);
	buffer_append_fixed(rows, 0, STAMP_BYTES);
	for (size_t i = 0; i < plan->value_bytes / sizeof(*words); i++)
		buffer_append_fixed(rows, __atomic_load_n(&words[i], __ATOMIC_ACQUIRE),
				    sizeof(*words));
	if (takes_idle_side)
		memset(words, 0, plan->value_bytes);
}

/* An event's plain store is kept, as if it came after the timer. An update based on the value that
 * the timer has just discarded cannot be corrected. */
static void count_collision(struct kernel_copy *copy)
{
	const struct global_plan *plan = copy->plan;

	if (events_only_add(plan) ? plan->has_extremes_read
				  : plan->is_guarded || plan->event_access & ACCESS_ADD)
		copy->collisions++;
}

static void remove_row(struct kernel_copy *copy, const uint8_t *row, enum race race)
{
	int result;

	if (race && copy->plan->is_gated) {
		result = edit(copy,
			      (struct edit){ EDIT_REMOVE, row, NULL, race == RACE_WRITE_ONLY });
		if (result == -ESTALE)
			count_collision(copy);
		else
			copy->collisions += result && result != -ENOENT;
	} else if (copy->plan->key_bytes) {
		BOOST_IN_SCOPE;

		bpf_map_delete_elem(copy->map_fds[live_side(copy)], row);
	} else {
		memset(scalar_at(copy, live_side(copy)), 0, copy->plan->value_bytes);
	}
}

void kernel_copy_remove(struct kernel_copy *copy, const struct element *element, enum race race)
{
	for (size_t at = 0; at < element->kernel_rows.count; at += row_bytes(copy->plan))
		remove_row(copy, element->kernel_rows.items + at, race);
}

static void add_row(struct kernel_copy *copy, struct element *element)
{
	const struct global_plan *plan = copy->plan;
	struct script_order *order = (void *)scalar_at(copy, 0);
	struct buffer *rows = &element->kernel_rows;

	vector_extend_to(rows, row_bytes(plan));
	for (uint32_t i = 0; i < element->key_count; i++)
		value_encode(element->keys[i], rows->items + plan->key_offsets[i],
			     plan->key_part_bytes[i]);
	if (plan->key_bytes)
		*(uint64_t *)(rows->items + plan->key_bytes) =
			__sync_add_and_fetch(&order->last_stamp, 1);
}

static int put_element(const struct kernel_copy *copy, const uint8_t *row, int flags)
{
	BOOST_IN_SCOPE;

	return bpf_map_update_elem(copy->map_fds[live_side(copy)], row, row + copy->plan->key_bytes,
				   flags);
}

static int overwrite(const struct kernel_copy *copy, const uint8_t *row)
{
	const uint64_t *words = (const uint64_t *)(row + STAMP_BYTES);
	uint64_t *scalar = (uint64_t *)scalar_at(copy, live_side(copy));

	if (copy->plan->key_bytes)
		return put_element(copy, row, BPF_ANY);
	for (size_t i = 0; i < copy->plan->value_bytes / sizeof(*words); i++)
		__atomic_store_n(&scalar[i], words[i], __ATOMIC_RELAXED);
	return 0;
}

/* An event may insert or delete the element between any two steps. */
static int edit_or_insert(struct kernel_copy *copy, struct edit request, const uint8_t *fresh)
{
	int result;

	do {
		result = edit(copy, request);
		if (result == -ENOENT)
			result = put_element(copy, fresh, BPF_NOEXIST);
	} while (result == -EEXIST);
	return result;
}

static int merge(struct kernel_copy *copy, uint8_t *row, const void *change)
{
	const struct global_plan *plan = copy->plan;
	AUTO_FREE uint8_t *fresh = must_calloc(1, row_bytes(plan));
	void *seen = row + row_value_offset(plan);

	memcpy(mempcpy(fresh, row, row_value_offset(plan)), change, plan->value_bytes);
	if (plan->variable->type == TYPE_STATISTIC)
		statistic_merge(seen, change, &plan->variable->histogram);
	else
		*(uint64_t *)seen += *(const uint64_t *)change;
	return edit_or_insert(copy, (struct edit){ EDIT_MERGE, row, change, false }, fresh);
}

static int replace(struct kernel_copy *copy, struct element *element, bool is_new, enum race race)
{
	const struct global_plan *plan = copy->plan;
	struct buffer *rows = &element->kernel_rows;
	AUTO_FREE uint8_t *fresh = must_calloc(1, row_bytes(plan));
	uint8_t *value = mempcpy(fresh, rows->items, row_value_offset(plan));
	struct edit request = { EDIT_REPLACE, rows->items, value, race == RACE_WRITE_ONLY };
	int result;

	for (; rows->count > row_bytes(plan); rows->count -= row_bytes(plan))
		remove_row(copy, rows->items + rows->count - row_bytes(plan), race);
	if (element->statistic)
		memcpy(value, element->statistic, plan->value_bytes);
	else
		value_encode(element->value, value, plan->value_bytes);
	if (!race || !plan->is_gated)
		result = overwrite(copy, fresh);
	else if (race == RACE_WRITE_ONLY)
		result = edit_or_insert(copy, request, fresh);
	else if (is_new && plan->key_bytes)
		result = put_element(copy, fresh, BPF_NOEXIST);
	else
		result = edit(copy, request);
	memcpy(rows->items, fresh, row_bytes(plan));
	if (result != -ESTALE && result != -EEXIST && result != -ENOENT)
		return result;
	count_collision(copy);
	return 0;
}

int kernel_copy_write(struct kernel_copy *copy, struct element *element, const void *change,
		      enum race race)
{
	bool is_new = !element->kernel_rows.count;

	if (is_new)
		add_row(copy, element);
	if (race && change)
		return merge(copy, element->kernel_rows.items, change);
	return replace(copy, element, is_new, race);
}

int kernel_copy_open(struct kernel_copy *copy, const struct global_plan *plan,
		     struct shared *shared, struct error *err)
{
	*copy = (struct kernel_copy){ plan, shared, .map_fds = { -1, -1 } };
	for (int side = 0; plan->key_bytes && side < side_count(plan); side++) {
		int fd = bpf_map_create(BPF_MAP_TYPE_HASH, "script_array", plan->key_bytes,
					STAMP_BYTES + plan->value_bytes, plan->capacity, NULL);

		if (fd == -ENOMEM || fd == -E2BIG)
			return diagnostic_set(
				err, plan->variable->position,
				"the kernel has no room for %u elements of %u bytes in '%s'\n"
				"give it a smaller size, or lower MAXMAPENTRIES",
				plan->capacity, plan->key_bytes + plan->value_bytes,
				plan->variable->name);
		if (fd < 0)
			return explain_bpf_failure("make room for", -fd, err);
		copy->map_fds[side] = fd;
	}
	return 0;
}

void kernel_copy_close(struct kernel_copy *copy)
{
	for (int side = 0; copy->plan && side < 2; side++) {
		file_close(&copy->map_fds[side]);
		service_close(&copy->editors[side]);
	}
}
