#pragma once

#include "analysis/wait_kind.h"
#include "capture/roster.h"

/* Why a thread of the roster left its CPU. `arch` is the recording's. */
static inline enum wait_kind roster_wait_kind(struct roster *roster, struct roster_entry *entry,
					      const char *arch)
{
	if (entry->left_as == THREAD_RUNNABLE)
		return entry->has_run ? WAIT_PREEMPTED : WAIT_QUEUED;
	if (entry->left_as == THREAD_THROTTLED)
		return WAIT_THROTTLED;
	return wait_kind_of(roster->catalog, roster_stack(roster, entry), entry->left_as, arch,
			    entry->syscall);
}
