#include "lib/frames.h"

#include "base/memory.h"
#include "lib/short_record.h"

enum {
	MAX_CARRIED_ZONES = 8,
};

/* Ends the frame at `level`, and those above it. */
static void end_frames(struct writer *writer, uint32_t level)
{
	bool any_recorded = false;

	for (; writer->depth >= level; writer->depth--)
		any_recorded |= top_of(writer)->is_recorded;
	writer->overflowed = 0;
	if (any_recorded)
		writer_append(writer, (struct ring_record){ .kind = RING_END,
							    .level = level,
							    .time = tracer_now(writer->tracer) });
}

void frames_unwind_to(struct writer *writer, uintptr_t sp)
{
	uint32_t depth = writer->depth;

	while (writer->frames[depth].sp < sp)
		depth--;
	if (depth < writer->depth)
		end_frames(writer, depth + 1);
}

/* A function with a large frame has its sp below calls that were exited, and seems to be inside
 * them. It is not, if its call site lies in an outer function. Returns the depth to keep. */
static uint32_t depth_of_calling_function(const struct writer *writer, const struct call *call,
					  uint32_t depth)
{
	uintptr_t caller = writer->overflowed ? 0 : modules_function_start(call->call_site - 1);
	uint32_t kept = depth;

	for (uint32_t level = depth; caller && level; level--) {
		const struct frame *frame = &writer->frames[level];

		if (frame->is_zone || frame->is_inlined)
			continue;
		if (frame->identity == caller)
			return kept;
		kept = level - 1;
	}
	return depth;
}

/* A signal handler may run on an alternate stack, so its sp says nothing about the calls it
 * interrupted. */
static bool is_signal_handler(const struct call *call)
{
#if defined(__x86_64__)
	static const uint8_t sigreturn[] = { 0x48, 0xc7, 0xc0, 0x0f, 0, 0, 0, 0x0f, 0x05 };
#else
	static const uint8_t sigreturn[] = { 0x68, 0x11, 0x80, 0xd2, 0x01, 0, 0, 0xd4 };
#endif
	const uint8_t *code = (const void *)call->call_site;
	size_t same = 0;

	while (same < sizeof(sigreturn) && code[same] == sigreturn[same])
		same++;
	return same == sizeof(sigreturn);
}

/* Ends the calls that the new one is not inside. Returns whether it is inlined in the last one. */
__attribute__((noinline)) static bool find_caller(struct writer *writer, const struct call *call)
{
	uint32_t kept = writer->depth;
	bool is_inlined = false;

	for (uint32_t level = writer->depth; level; level--) {
		const struct frame *frame = &writer->frames[level];

		if (frame->is_zone)
			continue;
		is_inlined = is_inlined_in(frame, call);
		if (is_inlined || find_return_address(call, frame->sp) < frame->sp ||
		    is_signal_handler(call))
			break;
		kept = level - 1;
	}
	if (!is_inlined)
		kept = depth_of_calling_function(writer, call, kept);
	if (kept < writer->depth)
		end_frames(writer, kept + 1);
	else if (!is_inlined && !writer->overflowed)
		*known_caller(writer, caller_hash(top_of(writer), call)) =
			caller_hash(top_of(writer), call);
	return is_inlined;
}

static uint64_t tag_of_library(struct tracer *tracer, struct frame *frame)
{
	if (is_in_module_of(tracer, frame - 1, frame->identity))
		frame->text = frame[-1].text;
	else
		frame->text = modules_find(tracer, frame->identity);
	return frame->text == TEXT_OVERFLOW ? 0 : module_entry_of(tracer, frame->text)->range.tag;
}

static bool is_last_record(const struct writer *writer, const struct frame *frame)
{
	return frame->is_recorded && writer->chunk && frame->position == writer_position(writer);
}

/* A short call can be retracted only from the current chunk, so a run of them needs space there. */
static void reserve_for_short_calls(struct writer *writer)
{
	const struct frame *caller = top_of(writer) - 1;

	if (writer_bytes_used(writer) > RING_RECORDS_BYTES / 2 &&
	    (caller->is_zone || !is_last_record(writer, caller)))
		writer_seal(writer);
}

static inline void record_call(struct writer *writer, struct frame *frame)
{
	struct tracer *tracer = writer->tracer;
	struct ring_record record = { RING_CALL, writer->depth, .subject = frame->identity };
	bool is_in_program = code_range_holds(&tracer->program, frame->identity);

	if (UNLIKELY(!is_in_program))
		record.subject += tag_of_library(tracer, frame);
	/* Any other function's address may be reused after a dlclose(). */
	if (is_in_program || record.subject & MODULE_TAGGED)
		short_record_assign_slot(tracer, record.subject);
	if (UNLIKELY(tracer->min_duration))
		reserve_for_short_calls(writer);
	record.time = tracer_now(tracer);
	writer_append(writer, record);
	frame->position = writer_position(writer);
}

void frames_enter_call(struct writer *writer, const struct call *call)
{
	struct tracer *tracer = writer->tracer;
	bool is_inlined = false;
	struct frame *frame;

	if (UNLIKELY(!tracer->call_levels))
		return;
	if (!is_called_from_top(writer, call))
		is_inlined = find_caller(writer, call);
	if (UNLIKELY(writer->depth == RING_MAX_LEVEL)) {
		writer->overflowed++;
		if (tracer->call_levels > RING_MAX_LEVEL)
			tracer_count(&tracer->ring.header->too_deep, 1);
		return;
	}
	frame = top_of(writer) + 1;
	describe_call(frame, call, is_inlined, TEXT_OVERFLOW);
	frame->is_recorded = writer->depth++ < tracer->call_levels;
	if (frame->is_recorded)
		record_call(writer, frame);
}

static inline void end_top_call(struct writer *writer)
{
	const struct frame *frame = top_of(writer);
	struct ring_record record = { .kind = RING_END, .level = writer->depth-- };

	if (UNLIKELY(!frame->is_recorded))
		return;
	record.time = tracer_now(writer->tracer);
	if (UNLIKELY(writer->tracer->min_duration) && is_last_record(writer, frame) &&
	    record.time - writer_last_begin_time(writer) < writer->tracer->min_duration &&
	    writer_retract_begin(writer))
		return;
	writer_append(writer, record);
}

/* A function may begin a zone for its caller, as the constructor of a guard does. Slices must nest,
 * so the zone begins again after the call. */
static void end_call_under_frames(struct writer *writer, uint32_t level, uintptr_t exit_sp)
{
	struct frame carried[MAX_CARRIED_ZONES];
	const struct frame *frame = &writer->frames[level + 1];
	uintptr_t lowest_sp = MIN(writer->frames[level].sp, exit_sp);
	size_t count = 0;

	while (frame <= top_of(writer) && frame->is_zone && frame->zone_sp >= lowest_sp &&
	       count < MAX_CARRIED_ZONES)
		carried[count++] = *frame++;
	if (count == 1 && frame > top_of(writer) && is_last_record(writer, carried))
		writer_retract_begin(writer);
	end_frames(writer, level);
	for (frame = carried; frame < carried + count; frame++)
		frames_begin_zone(writer, frame->identity, frame->text, top_of(writer)->sp);
}

__attribute__((noinline)) static void exit_call_slow_path(struct writer *writer,
							  const struct call *call)
{
	uint32_t level = writer->depth;

	if (writer->overflowed && call->sp <= top_of(writer)->sp) {
		writer->overflowed--;
		return;
	}
	if (top_of(writer)->identity != call->function || !is_signal_handler(call)) {
		while (level && !is_frame_of(&writer->frames[level], call))
			level--;
	}
	if (level)
		end_call_under_frames(writer, level, call->sp);
	else if (!is_signal_handler(call))
		frames_unwind_to(writer, call->sp);
}

void frames_exit_call(struct writer *writer, const struct call *call)
{
	if (UNLIKELY(writer->overflowed || !is_frame_of(top_of(writer), call)))
		exit_call_slow_path(writer, call);
	else
		end_top_call(writer);
}

bool frames_begin_zone(struct writer *writer, bpfprof_zone zone, uint32_t text, uintptr_t sp)
{
	struct frame *frame = top_of(writer) + 1;
	struct ring_record record = { .kind = RING_ZONE, .subject = text };

	if (writer->depth == RING_MAX_LEVEL) {
		tracer_count(&writer->tracer->ring.header->too_deep, 1);
		return false;
	}
	*frame = (struct frame){ .identity = zone,
				 .sp = frame[-1].sp,
				 .zone_sp = sp,
				 .text = text,
				 .is_zone = true,
				 .is_recorded = true };
	record.level = ++writer->depth;
	record.time = tracer_now(writer->tracer);
	writer_append(writer, record);
	frame->position = writer_position(writer);
	return true;
}

bool frames_end_zone(struct writer *writer, bpfprof_zone zone)
{
	for (uint32_t level = writer->depth; level; level--) {
		if (writer->frames[level].is_zone && writer->frames[level].identity == zone) {
			end_frames(writer, level);
			return true;
		}
	}
	return false;
}
