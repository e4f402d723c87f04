#pragma once

/* The number by which perf knows a tracepoint such as "sched/sched_switch", or -1 if tracefs cannot
 * be read. Where it is not mounted, that takes CAP_SYS_ADMIN. */
long tracefs_event_id(const char *event);
