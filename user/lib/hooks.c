/* What -finstrument-functions calls. The hooks have no symbol version, so that when preloaded they
 * also stand in for the C library's empty ones.
 *
 * Beside the two reads of the cycle counter, a call's cost is mostly the instructions here. So for
 * a thread that records only into a session, unfiltered, a hook has a fast path: it handles the
 * usual case of frames.c itself, or else changes nothing and jumps to the slow path with the call
 * still in registers. */
#include "lib/frames.h"
#include "lib/short_record.h"
#include "lib/threads.h"

#define HOOK __attribute__((visibility("default"), no_instrument_function))
#define OUT_OF_LINE __attribute__((noinline)) static
#define INLINE __attribute__((always_inline)) static inline

#define THIS_CALL(function, call_site)                                 \
	((struct call){ (uintptr_t)(function), (uintptr_t)(call_site), \
			(uintptr_t)__builtin_return_address(0),        \
			(uintptr_t)__builtin_dwarf_cfa() })

enum {
	MIN_PAGE_BYTES = 4096,
};

static void choose_fast_path(struct thread_slot *slot)
{
	uint32_t epoch = tracer_epoch;
	struct writer *writer = thread_writer(slot, DESTINATION_SESSION);
	const struct tracer *tracer = writer ? writer->tracer : NULL;

	if (!tracer || process.tracers[DESTINATION_RECORDER] || !tracer->uses_ticks ||
	    tracer->min_duration || tracer->call_levels < RING_MAX_LEVEL)
		writer = NULL;
	slot->fast_writer = writer;
	slot->fast_writer_epoch = epoch;
}

OUT_OF_LINE void take_slow_path(uintptr_t function, uintptr_t call_site, uintptr_t hook_site,
				uintptr_t sp, void (*handle)(struct writer *, const struct call *))
{
	const struct call call = { function, call_site, hook_site, sp };
	struct thread_slot *slot = thread_enter(sp);

	if (!slot) {
		thread_count_if_refused(CALL_CATEGORY, 1);
		return;
	}
	if (slot->fast_writer_epoch != tracer_epoch)
		choose_fast_path(slot);
	for (enum destination destination = 0; destination < DESTINATION_COUNT; destination++) {
		struct writer *writer = thread_writer(slot, destination);

		if (writer)
			handle(writer, &call);
	}
	thread_leave(slot);
}

/* The thread's slot, marked as busy, or NULL if it has no fast path now. */
INLINE struct thread_slot *enter_fast_path(const struct call *call)
{
	struct thread_slot *slot = own_slot;

	if (UNLIKELY(!thread_may_enter(slot)))
		return NULL;
	thread_mark_busy(slot, call->sp);
	if (LIKELY(slot->fast_writer_epoch == tracer_epoch && slot->fast_writer))
		return slot;
	thread_leave(slot);
	return NULL;
}

/* The functions below leave the slot once they have recorded the call, and then return true. */

/* The depth has been changed already. */
OUT_OF_LINE void finish_with_long_record(struct thread_slot *slot, enum ring_record_kind kind,
					 uint64_t function)
{
	struct writer *writer = slot->fast_writer;

	writer_append(writer, (struct ring_record){ kind, writer->depth + (kind == RING_END),
						    ticks_now(), .subject = function });
	thread_leave(slot);
}

INLINE bool push_call(struct thread_slot *slot, const struct call *call, bool is_inlined,
		      uint32_t module, uint64_t tag)
{
	struct writer *writer = slot->fast_writer;
	uint64_t function = call->function + tag;

	if (UNLIKELY(writer->depth == RING_MAX_LEVEL ||
		     !short_record_has_slot(writer->tracer, function)))
		return false;
	describe_call(top_of(writer) + 1, call, is_inlined, module);
	writer->depth++;
	if (UNLIKELY(!short_record_put_call(writer, function)))
		finish_with_long_record(slot, RING_CALL, function);
	else
		thread_leave(slot);
	return true;
}

/* For a function of the executable, whose return address lies right below the top frame. That frame
 * may be on a stack that has been freed, so only the page in use is read. */
__attribute__((no_sanitize("address", "thread"))) static inline bool
enter_plain_call(struct thread_slot *slot, const struct call *call)
{
	uintptr_t return_slot = top_of(slot->fast_writer)->sp - sizeof(uintptr_t);

	if (UNLIKELY(return_slot < call->sp || (return_slot ^ call->sp) >= MIN_PAGE_BYTES))
		return false;
	if (UNLIKELY(*(const uintptr_t *)return_slot != call->call_site))
		return false;
	return push_call(slot, call, false, TEXT_OVERFLOW, 0);
}

/* Also handles a call that is inlined, made through untraced code, or made within a library. */
INLINE bool enter_known_call(struct thread_slot *slot, const struct call *call)
{
	struct writer *writer = slot->fast_writer;
	const struct tracer *tracer = writer->tracer;
	const struct frame *top = top_of(writer);
	bool is_inlined = !is_called_from_top(writer, call);

	if (UNLIKELY(is_inlined && (top->is_zone || !is_inlined_in(top, call))))
		return false;
	if (!is_in_module_of(tracer, top, call->function))
		return push_call(slot, call, is_inlined, TEXT_OVERFLOW, 0);
	return push_call(slot, call, is_inlined, top->text,
			 module_entry_of(tracer, top->text)->range.tag);
}

OUT_OF_LINE void enter_other_call(uintptr_t function, uintptr_t call_site, uintptr_t hook_site,
				  uintptr_t sp, struct thread_slot *slot)
{
	if (enter_known_call(slot, &(struct call){ function, call_site, hook_site, sp }))
		return;
	thread_leave(slot);
	take_slow_path(function, call_site, hook_site, sp, frames_enter_call);
}

INLINE bool exit_top_call(struct thread_slot *slot, const struct call *call)
{
	struct writer *writer = slot->fast_writer;

	if (UNLIKELY(writer->overflowed || !is_frame_of(top_of(writer), call)))
		return false;
	writer->depth--;
	if (UNLIKELY(!short_record_put_end(writer)))
		finish_with_long_record(slot, RING_END, 0);
	else
		thread_leave(slot);
	return true;
}

/* NOLINTBEGIN(bugprone-reserved-identifier): the compiler chose the names. */
HOOK void __cyg_profile_func_enter(void *function, void *call_site);
HOOK void __cyg_profile_func_exit(void *function, void *call_site);

void __cyg_profile_func_enter(void *function, void *call_site)
{
	const struct call call = THIS_CALL(function, call_site);
	struct thread_slot *slot;

	if (!bpfprof_recording())
		return;
	slot = enter_fast_path(&call);
	if (UNLIKELY(!slot))
		take_slow_path(call.function, call.call_site, call.hook_site, call.sp,
			       frames_enter_call);
	else if (!enter_plain_call(slot, &call))
		enter_other_call(call.function, call.call_site, call.hook_site, call.sp, slot);
}

void __cyg_profile_func_exit(void *function, void *call_site)
{
	const struct call call = THIS_CALL(function, call_site);
	struct thread_slot *slot;

	if (!bpfprof_recording())
		return;
	slot = enter_fast_path(&call);
	if (LIKELY(slot && exit_top_call(slot, &call)))
		return;
	if (slot)
		thread_leave(slot);
	take_slow_path(call.function, call.call_site, call.hook_site, call.sp, frames_exit_call);
}
/* NOLINTEND(bugprone-reserved-identifier) */
