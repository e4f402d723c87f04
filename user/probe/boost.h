/* Keeps ordinary tasks from preempting this thread during a bpf() call on a map.
 *
 * During such a call the kernel runs no program of a perf event or a kprobe on that CPU, not even
 * for the tasks that run while the caller is preempted, and it does not count the lost samples. */
#pragma once

/* Until the end of the scope, which should be a short one. Does nothing without CAP_SYS_NICE. */
#define BOOST_IN_SCOPE \
	__attribute__((cleanup(boost_end), unused)) int policy_before_boost = boost_begin()

/* Returns the scheduling policy to go back to, or -1. */
int boost_begin(void);
void boost_end(const int *policy);
