/* A thread's stack of open calls and zones, kept in step with its real stack.
 *
 * A longjmp or an exception exits calls without running the exit hook. The next event finds them by
 * their stack pointers, and ends them. */
#pragma once

#include "lib/call.h"
#include "lib/writer.h"

void frames_enter_call(struct writer *writer, const struct call *call);
void frames_exit_call(struct writer *writer, const struct call *call);

/* Returns false if the stack is full. */
bool frames_begin_zone(struct writer *writer, bpfprof_zone zone, uint32_t text, uintptr_t sp);

/* Returns false if the zone is not open. */
bool frames_end_zone(struct writer *writer, bpfprof_zone zone);

/* Ends what the thread must have left, given that its stack pointer is now `sp`. */
void frames_unwind_to(struct writer *writer, uintptr_t sp);
