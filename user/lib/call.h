/* What a hook knows of a traced call, and how that tells which open frame the call belongs to. */
#pragma once

#include "lib/modules.h"
#include "lib/texts.h"

enum {
	/* A function calls its entry hook within this many bytes of its start. */
	PROLOGUE_MAX_BYTES = 512,
};

struct call {
	uintptr_t function;
	/* Where the function returns to; for an inlined one, where the function around it does. */
	uintptr_t call_site;
	/* Where the hook returns to, and its caller's stack pointer. */
	uintptr_t hook_site;
	uintptr_t sp;
};

static inline struct frame *top_of(struct writer *writer)
{
	return &writer->frames[writer->depth];
}

/* The stack address below `limit` that holds the call's return address, or else `limit`. It is in
 * the function's own frame, so this reads no further than that. It may find a stale copy. */
__attribute__((no_sanitize("address", "thread"))) static inline uintptr_t
find_return_address(const struct call *call, uintptr_t limit)
{
	for (const uintptr_t *word = (const void *)call->sp; (uintptr_t)word < limit; word++) {
		if ((uint32_t)*word == (uint32_t)call->call_site)
			return (uintptr_t)word;
	}
	return limit;
}

static inline uint32_t caller_hash(const struct frame *frame, const struct call *call)
{
	uint32_t site = frame->is_zone ? frame->text : frame->hook_site;

	return ((uint32_t)call->call_site ^ site << 7) * (uint32_t)(HASH_MULTIPLIER >> 32);
}

static inline uint32_t *known_caller(struct writer *writer, uint32_t hash)
{
	return &writer->known_callers[hash / (UINT32_MAX / KNOWN_CALLERS + 1)];
}

/* Whether the top frame has plainly made the call, itself or through code that is not traced. */
static inline bool is_called_from_top(struct writer *writer, const struct call *call)
{
	const struct frame *top = top_of(writer);
	uintptr_t return_slot = find_return_address(call, top->sp);

	if (return_slot == top->sp - sizeof(uintptr_t))
		return true;
	return return_slot != top->sp &&
	       *known_caller(writer, caller_hash(top, call)) == caller_hash(top, call);
}

/* Whether the call is inlined in the function of `frame`. Both then have one call site, but so do
 * two functions that a loop calls through a pointer. Those call their hooks from their own
 * prologues, and no hook is reached again while its call is open. */
static inline bool is_inlined_in(const struct frame *frame, const struct call *call)
{
	uintptr_t into_function = call->hook_site - call->function;

	if (frame->call_site != (uint32_t)call->call_site || call->sp > frame->sp)
		return false;
	for (; frame->is_inlined || frame->is_zone; frame--) {
		if (!frame->is_zone && frame->hook_site == (uint32_t)call->hook_site)
			return false;
	}
	if (frame->hook_site == (uint32_t)call->hook_site)
		return false;
	return into_function > PROLOGUE_MAX_BYTES ||
	       frame->hook_site - (uint32_t)call->function < into_function;
}

/* A module cannot have been unloaded while a call in it is open. */
static inline bool is_in_module_of(const struct tracer *tracer, const struct frame *frame,
				   uintptr_t address)
{
	return !frame->is_zone && frame->text != TEXT_OVERFLOW &&
	       code_range_holds(&module_entry_of(tracer, frame->text)->range, address);
}

/* A function may jump to the exit hook, with its own frame gone. */
static inline bool is_frame_of(const struct frame *frame, const struct call *call)
{
	if (UNLIKELY(frame->identity != call->function ||
		     frame->call_site != (uint32_t)call->call_site))
		return false;
	return LIKELY(frame->sp >= call->sp) ||
	       (call->hook_site == call->call_site && frame[-1].sp >= call->sp);
}

static inline void describe_call(struct frame *frame, const struct call *call, bool is_inlined,
				 uint32_t module)
{
	*frame = (struct frame){ .identity = call->function,
				 .sp = is_inlined ? frame[-1].sp : call->sp,
				 .call_site = call->call_site,
				 .hook_site = call->hook_site,
				 .text = module,
				 .is_inlined = is_inlined,
				 .is_recorded = true };
}
