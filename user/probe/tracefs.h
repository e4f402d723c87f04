#pragma once

/* The root of tracefs. With CAP_SYS_ADMIN it is a detached mount; otherwise /sys/kernel/tracing,
 * which may be empty. -1, with errno set, on failure. */
int tracefs_open(void);

/* The number by which perf knows an event such as "sched/sched_switch", or a negative errno. */
int tracefs_event_id(int root, const char *event);
