/* A thread's stack of open calls and zones, kept in step with its real stack.
 *
 * A longjmp or an exception leaves calls without telling the exit hook. The next event finds them
 * by their stack pointers, and ends them. */
#pragma once

#include "lib/writer.h"

/* `hook_site` is where the hook returns to, and `sp` its caller's stack pointer. */
void frames_enter_call(uintptr_t function, uintptr_t call_site, uintptr_t hook_site, uintptr_t sp);
void frames_exit_call(uintptr_t function, uintptr_t call_site, uintptr_t hook_site, uintptr_t sp);

/* Returns false if the stack is full. */
bool frames_begin_zone(struct writer *writer, bpfprof_zone zone, uint32_t text, uintptr_t sp);

/* Returns false if the zone is not open. */
bool frames_end_zone(struct writer *writer, bpfprof_zone zone);

/* Ends what the thread must have left, given that its stack pointer is now `sp`. */
void frames_unwind_to(struct writer *writer, uintptr_t sp);
