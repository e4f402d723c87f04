#include "ingest/marks.h"

#include <inttypes.h>

#include "base/text.h"
#include "binary/demangle.h"

enum {
	/* Enough for a few copies of the library. */
	MAX_OPEN_ZONES = 4 * RING_MAX_LEVEL,
};

struct open_zone {
	const struct shared_ring *ring;
	uint32_t level;
};

struct thread_zones {
	const struct thread *thread;
	VECTOR(struct open_zone) open;
};

static const enum event_type event_types[RING_KIND_COUNT] = {
	[RING_CALL] = EVENT_ZONE_BEGIN,   [RING_ZONE] = EVENT_ZONE_BEGIN,
	[RING_INSTANT] = EVENT_INSTANT,   [RING_FRAME_MARK] = EVENT_FRAME_MARK,
	[RING_COUNTER] = EVENT_COUNTER,   [RING_FLOW_BEGIN] = EVENT_FLOW_BEGIN,
	[RING_FLOW_END] = EVENT_FLOW_END,
};

static void end_zones_above(struct mark_builder *builder, struct thread_zones *zones, size_t kept,
			    uint64_t time)
{
	struct event event = { .type = EVENT_ZONE_END,
			       .time = time,
			       .thread = zones->thread,
			       .mark = { .name = "", .category = "" } };

	for (; zones->open.count > kept; zones->open.count--)
		sink_add(builder->sink, &event);
}

/* Another ring's zones that lie inside end too. */
static void end_from_level(struct mark_builder *builder, struct thread_zones *zones,
			   const struct shared_ring *ring, uint32_t level, uint64_t time)
{
	size_t kept = zones->open.count;

	for (size_t index = zones->open.count; index--;) {
		const struct open_zone *zone = &zones->open.items[index];

		if (ring && zone->ring != ring)
			continue;
		if (zone->level < level)
			break;
		kept = index;
	}
	end_zones_above(builder, zones, kept, time);
}

static struct thread_zones *zones_of(struct mark_builder *builder, const struct thread *thread)
{
	struct thread_zones *zones = hash_map_get_pointer(&builder->open_zones, thread->id);

	if (!zones) {
		zones = must_calloc(1, sizeof(*zones));
		zones->thread = thread;
		hash_map_set_pointer(&builder->open_zones, thread->id, zones);
	}
	return zones;
}

static char *name_in(const struct mapping *mapping, uint64_t address)
{
	struct image_function function;
	uint64_t offset;

	if (!mapping || mapping->image->kind == IMAGE_ANONYMOUS)
		return must_format("0x%" PRIx64, address);
	offset = address - mapping->bias;
	if (image_find_function(mapping->image, offset, &function) && *function.name)
		return demangle(function.name);
	return must_format("%s+0x%" PRIx64, text_base_name(mapping->image->path), offset);
}

static const char *function_name(struct mark_builder *builder, struct process_code *code,
				 uint64_t address)
{
	const struct mapping *mapping = process_code_find(builder->tasks->code, code, address);
	uint64_t offset = mapping ? address - mapping->bias : address;
	uint64_t key = hash_bytes(&offset, sizeof(offset), mapping ? mapping->image->digest : 0);
	uint32_t number = hash_map_get(&builder->functions, key);

	if (!number) {
		AUTO_FREE char *name = name_in(mapping, address);

		number = interner_add_text(&builder->names, name);
		hash_map_set(&builder->functions, key, number);
	}
	return interner_bytes(&builder->names, number);
}

void marks_add(struct mark_builder *builder, struct traced_thread *thread,
	       const struct shared_ring *ring, const struct ring_record *record)
{
	struct thread_zones *zones = zones_of(builder, &thread->thread);
	struct event event = { .type = event_types[record->kind],
			       .time = record->time,
			       .thread = &thread->thread,
			       .mark = { .name = builder->text.name,
					 .category = builder->text.category } };

	end_from_level(builder, zones, ring, record->level, record->time);
	if (record->kind == RING_END)
		return;
	if (record->kind == RING_CALL) {
		event.mark.name = function_name(builder, &thread->owner->code, record->subject);
		event.mark.category = CALL_CATEGORY;
	} else {
		shared_ring_text(ring, record->subject, &builder->text);
	}
	if (record->kind == RING_THREAD_NAME) {
		task_table_name_thread(builder->tasks, thread, builder->text.name, record->time);
		return;
	}
	if (event.type == EVENT_ZONE_BEGIN) {
		end_zones_above(builder, zones, MAX_OPEN_ZONES - 1, record->time);
		vector_push(&zones->open, (struct open_zone){ ring, record->level });
	}
	if (event.type == EVENT_COUNTER)
		memcpy(&event.mark.value, &record->value, sizeof(event.mark.value));
	else
		event.mark.flow_id = record->value;
	sink_add(builder->sink, &event);
}

void marks_end_thread(struct mark_builder *builder, const struct thread *thread, uint64_t time)
{
	struct thread_zones *zones = hash_map_get_pointer(&builder->open_zones, thread->id);

	if (!zones)
		return;
	end_zones_above(builder, zones, 0, time);
	hash_map_remove(&builder->open_zones, thread->id);
	vector_free(&zones->open);
	free(zones);
}

void marks_end_ring(struct mark_builder *builder, const struct shared_ring *ring, uint64_t time)
{
	hash_map_for_each(entry, &builder->open_zones)
		end_from_level(builder, entry->pointer, ring, 0, time);
}

void marks_forget_names(struct mark_builder *builder)
{
	hash_map_free(&builder->functions);
	interner_free(&builder->names);
}

void marks_free(struct mark_builder *builder)
{
	hash_map_for_each(entry, &builder->open_zones) {
		struct thread_zones *zones = entry->pointer;

		vector_free(&zones->open);
	}
	hash_map_free_with_pointers(&builder->open_zones);
	marks_forget_names(builder);
}
