/* Where in the program a stack is, and what it waits for there, as people would say it. */
#pragma once

#include "analysis/wait_kind.h"
#include "capture/event.h"

/* The stack up to the call that left the program: without the kernel's frames, and without the C
 * library's own. A stack that has no user frames stays as it is. */
uint32_t stack_site(const struct catalog *catalog, uint32_t stack);

/* From the kernel frames, or failing that the thread's state or system call. */
enum wait_kind wait_kind_of(const struct catalog *catalog, uint32_t stack, enum thread_state state,
			    const char *arch, int32_t syscall);
