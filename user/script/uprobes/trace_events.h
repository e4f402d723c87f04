/* Uprobes defined through tracefs. Only these can be inherited: a task's perf event on one passes
 * to its children as they are created, and confines the breakpoints to those tasks.
 *
 * A definition does nothing without such an event, but it outlives its creator and keeps the file
 * in use. So a child process waits to remove them, should bpfprof be killed. */
#pragma once

#include "script/uprobes/plan.h"

struct trace_events;

/* NULL, with errno set, if tracefs cannot be written. */
struct trace_events *trace_events_open(void);

/* Defines one event for all of the set's breakpoints. Returns its id, or a negative errno. */
int trace_events_define(struct trace_events *events, const struct breakpoint_set *set);

/* Call once every perf event on them is closed. */
void trace_events_close(struct trace_events *events);
