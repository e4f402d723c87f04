/* The public functions that record an event. */
#include <string.h>

#include "lib/frames.h"
#include "lib/texts.h"
#include "lib/threads.h"

/* A zone id packs a per-thread count, the thread's slot, the epoch, and a bit that no address
 * has. */
enum {
	ZONE_SLOT_SHIFT = 32,
	ZONE_EPOCH_SHIFT = 46,
};

#define ZONE_MARK (1ULL << 63)
#define CALLER_SP ((uintptr_t)__builtin_dwarf_cfa())

_Static_assert(MAX_THREADS <= 1 << (ZONE_EPOCH_SHIFT - ZONE_SLOT_SHIFT), "a slot fits in a zone");

static uint64_t epoch_of_new_zones(void)
{
	uint64_t epoch = atomic_load_explicit(&tracer_epoch, memory_order_acquire);

	return ZONE_MARK | epoch << ZONE_EPOCH_SHIFT;
}

/* Returns the event's text number, or TEXT_UNWANTED if there is no writer or the category is
 * off. */
static uint32_t prepare_event(struct writer *writer, const char *category, const char *name,
			      uintptr_t sp)
{
	if (!writer)
		return TEXT_UNWANTED;
	frames_unwind_to(writer, sp);
	return texts_of_event(writer->tracer, category, name);
}

bpfprof_zone bpfprof_zone_begin(const char *category, const char *name)
{
	uintptr_t sp = CALLER_SP;
	struct thread_slot *slot = bpfprof_recording() ? thread_enter(sp) : NULL;
	bool is_recorded = false;
	bpfprof_zone zone;

	if (!slot) {
		/* Count its end too, which will not get here. */
		thread_count_if_refused(category, 2);
		return 0;
	}
	zone = epoch_of_new_zones() | (uint64_t)slot->index << ZONE_SLOT_SHIFT |
	       slot->zones_begun++;
	for (enum destination destination = 0; destination < DESTINATION_COUNT; destination++) {
		struct writer *writer = thread_writer(slot, destination);
		uint32_t text = prepare_event(writer, category, name, sp);

		if (text == TEXT_UNWANTED)
			continue;
		is_recorded |= frames_begin_zone(writer, zone, text, sp);
	}
	thread_leave(slot);
	return is_recorded ? zone : 0;
}

/* A zone of another epoch may have been in a tracer that is gone. A warning would take a system
 * call, so the mistake is counted, and reported when the trace is written. */
static int note_unbalanced_end(const struct thread_slot *slot, bpfprof_zone zone)
{
	if (zone & ZONE_MARK && (zone ^ epoch_of_new_zones()) >> ZONE_EPOCH_SHIFT)
		return 0;
	for (enum destination destination = 0; destination < DESTINATION_COUNT; destination++) {
		struct writer *writer = thread_writer(slot, destination);

		if (writer)
			tracer_count(&writer->tracer->ring.header->unbalanced, 1);
	}
	return -EINVAL;
}

int bpfprof_zone_end(bpfprof_zone zone)
{
	struct thread_slot *slot = zone && bpfprof_recording() ? thread_enter(CALLER_SP) : NULL;
	bool was_open = false;
	int error;

	if (!slot)
		return 0;
	for (enum destination destination = 0; destination < DESTINATION_COUNT; destination++) {
		struct writer *writer = thread_writer(slot, destination);

		was_open |= writer && frames_end_zone(writer, zone);
	}
	error = was_open ? 0 : note_unbalanced_end(slot, zone);
	thread_leave(slot);
	return error;
}

static void record_mark(enum ring_record_kind kind, const char *category, const char *name,
			uint64_t value, uintptr_t sp)
{
	struct thread_slot *slot = bpfprof_recording() ? thread_enter(sp) : NULL;

	if (!slot) {
		thread_count_if_refused(category, 1);
		return;
	}
	for (enum destination destination = 0; destination < DESTINATION_COUNT; destination++) {
		struct writer *writer = thread_writer(slot, destination);
		uint32_t text = prepare_event(writer, category, name, sp);

		if (text == TEXT_UNWANTED)
			continue;
		writer_append(writer,
			      (struct ring_record){ kind, writer->depth + 1,
						    tracer_now(writer->tracer), text, value });
	}
	thread_leave(slot);
}

void bpfprof_instant(const char *category, const char *name)
{
	record_mark(RING_INSTANT, category, name, 0, CALLER_SP);
}

void bpfprof_counter(const char *category, const char *name, double value)
{
	uint64_t bits;

	memcpy(&bits, &value, sizeof(bits));
	record_mark(RING_COUNTER, category, name, bits, CALLER_SP);
}

void bpfprof_flow_begin(const char *category, const char *name, uint64_t id)
{
	record_mark(RING_FLOW_BEGIN, category, name, id, CALLER_SP);
}

void bpfprof_flow_end(const char *category, const char *name, uint64_t id)
{
	record_mark(RING_FLOW_END, category, name, id, CALLER_SP);
}

void bpfprof_frame_mark(const char *name)
{
	record_mark(RING_FRAME_MARK, "frame", name && *name ? name : "frame", 0, CALLER_SP);
}

void bpfprof_name_thread(const char *name)
{
	struct thread_slot *slot = name && *name ? thread_enter(CALLER_SP) : NULL;
	size_t length;

	if (!slot)
		return;
	length = strnlen(name, sizeof(slot->name) - 1);
	memcpy(slot->name, name, length);
	slot->name[length] = '\0';
	slot->is_named = true;
	for (enum destination destination = 0; destination < DESTINATION_COUNT; destination++) {
		struct writer *writer = thread_writer(slot, destination);

		if (writer)
			thread_record_name(slot, writer);
	}
	thread_leave(slot);
}
