/* Among a thousand runnable threads, a fair share of a CPU is too little for the thread that takes
 * the drain's batches, and stacks would be cut. So while it is starved it gets the highest
 * priority; being merely busy or blocked does not count. Without CAP_SYS_NICE nothing changes. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* Starts zeroed. It takes no lock, since the starved thread may hold any. */
struct starvation_guard {
	_Atomic pid_t tid;
	clockid_t cpu_clock;
	int usual_niceness;
	int usual_policy;
	atomic_uint unfinished_batches;

	/* The drain's own. */
	uint64_t busy_since;
	uint64_t cpu_ns_then;
	uint64_t raised_until;
};

/* From the guarded thread, before it waits for a batch. */
void starvation_guard_enter(struct starvation_guard *guard, bool has_finished_one);

/* From the drain: before it makes a batch, and while its queue is full. */
void starvation_guard_check(struct starvation_guard *guard, bool adds_batch);

/* From the guarded thread, after the last batch. */
void starvation_guard_relax(struct starvation_guard *guard);
