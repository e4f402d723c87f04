/* How user space steers the BPF programs, and the counters that it reads back. */
#pragma once

#include "bpf/abi/records.h"

/* The kernel lets only GPL-compatible programs read memory and stacks. */
#define PROGRAM_LICENSE "Dual MIT/GPL"

enum {
	MAX_CHOSEN_THREADS = 4096,
	/* Twice the largest copy of a stack. */
	RING_BYTES = 2 * STACK_COPY_MAX_BYTES,
	/* Adjacent CPUs, which mostly share a cache, share a ring and its spinlock. */
	CPUS_PER_RING = 8,
	MAX_RINGS = 64,
	/* The longest name, an offset, a size and a module. */
	NAME_ANSWER_BYTES = 640,
};

/* Globs compiled to one automaton whose states are bits: state N has matched N pattern steps. */
struct name_matcher {
	/* For each byte, the states that it leads into. */
	__u64 advance[256];
	/* States that a `*` holds. */
	__u64 stay;
	__u64 start;
	__u64 accept;
};

SHARED_INLINE bool name_matcher_accepts(const volatile struct name_matcher *matcher,
					const char *name)
{
	__u64 states = matcher->start;

	for (int index = 0; index < TASK_NAME_BYTES && name[index]; index++)
		states = (states << 1 & matcher->advance[(__u8)name[index]]) |
			 (states & matcher->stay);
	return states & matcher->accept;
}

/* Fixed before loading, so the verifier drops the code that a recording does not use. */
struct settings {
	__u64 code_mask;
	/* Watch only this cgroup and those below it; 0 for any. */
	__u64 cgroup_id;
	__u32 pid_namespace;
	/* With 0 or 1, every record goes to the first. */
	__u32 ring_count;
	/* See bpf/abi/ticks.h. */
	__u32 surplus_tick_share;
	/* Follow every task, not only those that descend from a seed. */
	bool follow_all;
	bool follow_children;
	bool kernel_stacks;
	bool has_cpu_queues;
	/* The kernel preempts the programs of tracepoints. */
	bool is_preemptible;
	/* Always false: guards code that the compiler must keep, and that never runs. */
	bool never;
	/* Watch only threads chosen by id or by name. */
	bool filter_threads;
	struct name_matcher thread_names;
};

enum lost_kind {
	LOST_SAMPLE,
	LOST_SWITCH,
	LOST_WAKE,
	LOST_TASK,
	LOST_VALUE,
	LOST_KIND_COUNT,
};

/* Mapped into user space, so that a full ring cannot hide a loss. */
struct counters {
	__u64 lost[LOST_KIND_COUNT];
	__u32 last_serial;
	/* Set on waking the drain and cleared by it: one wake-up serves a whole batch. */
	__u32 drain_woken;
	/* Set by user space: every program stops at the same moment, however long detaching takes.
	 */
	__u32 stopped;
	/* Incremented by user space after it has stored or removed a mapping table. */
	__u32 mapping_changes;
	/* Set by user space once it has loaded one. */
	__u32 has_side_walkers;
};

struct name_query {
	__u64 address;
	char answer[NAME_ANSWER_BYTES];
};

struct mapping_table_id {
	__u32 space;
	/* 0 for none. */
	__u32 generation;
};

/* Stored on each followed task, so it ends with the task and no reused id can inherit it.
 * User space seeds a target by storing one on its leader, through a pidfd. */
struct task_state {
	/* The mm_struct of `space`. During exec and exit the task has another, or none. */
	__u64 mm;
	__u64 cgroup_id;
	/* Its mapping table's generation (low half), valid while counters.mapping_changes equals
	 * the high half.
	 */
	__u64 changes_and_generation;
	/* In a wait whose resource only the wake-up can name; see recorder/resources.bpf.h. */
	__u64 awaited;
	__u32 thread;
	__u32 process;
	__u32 parent_process;
	__u32 creator;
	__u32 space;
	/* A mapping table that an ancestor had at the fork. It serves until the space has one of
	 * its own. */
	struct mapping_table_id inherited_mappings;
	/* Seeded by user space, and not yet initialized by adopt(). */
	bool seed;
	/* A launched command before its exec: still bpfprof's own image. */
	bool held;
	bool chosen_by_id;
	bool chosen_by_name;
	bool in_cgroup;
	/* A task record has reached user space. */
	bool reported;
	/* Its latest task record did not fit the ring, and must be sent again. */
	bool report_owed;
	bool scheduler_record_lost;
	bool has_switched;
};
