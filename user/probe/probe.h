/* Everything that watches a target in the kernel, and the stream of records that comes of it.
 *
 * Open, start and stop it from one thread; another calls probe_deliver() all the while. */
#pragma once

#include "bpf/abi/records.h"
#include "capture/event.h"
#include "probe/kernel_names.h"
#include "probe/side_walkers.h"
#include "probe/table_store.h"
#include "target/target.h"

struct bpf_object;
struct probe;

struct probe_options {
	/* Must outlive the probe. */
	const struct target *target;
	/* 0 for no sampling, which needs BPF: other programs then send the stacks. */
	uint64_t rate_hz;
	bool scheduler_events;
	/* Needs BPF. */
	bool memory;
};

/* What the probe turned out to be able to do. */
struct probe_abilities {
	uint64_t period_ns;
	/* The clock's own period is shorter; see bpf/abi/ticks.h. */
	uint64_t tick_ns;
	uint32_t surplus_tick_share;
	/* False for per-task perf events, which need no privilege. */
	bool uses_bpf;
	bool kernel_stacks;
	uint64_t kernel_text_start;
	/* A kernel stack of this many frames may have had more. Never 0. */
	size_t kernel_frame_limit;
};

/* Called in time order. A target's Nth process has the serial number N, counted from 1. */
struct probe_listener {
	void (*record)(struct probe_listener *listener, const struct record_header *record,
		       size_t size, uint64_t time);
	/* These two are called for untraced processes too. The first returns false for those. */
	bool (*mapped)(struct probe_listener *listener, pid_t pid,
		       const struct code_mapping *mapping, uint64_t time);
	/* An exec has dropped all the process's mappings. Its task record follows the new ones. */
	void (*unmapped_all)(struct probe_listener *listener, pid_t pid, uint64_t time);
	void (*lost)(struct probe_listener *listener, enum loss_kind kind, uint64_t count,
		     uint64_t since, uint64_t time);
	void (*note)(struct probe_listener *listener, const char *text);
};

/* Opens every event, program and ring that the recording will use. Where BPF is refused it falls
 * back on per-task events, and tells the warner what is missing and how to get it. */
struct probe *probe_open(const struct probe_options *options, const struct warner *warner,
			 struct error *err);

const struct probe_abilities *probe_abilities(const struct probe *probe);

/* These four are for the thread that calls probe_deliver(). The first two are NULL if the kernel
 * walks no user stacks, and the third if there are no kernel stacks. */
struct table_store *probe_tables(struct probe *probe);
struct side_walkers *probe_side_walkers(struct probe *probe);
struct kernel_names *probe_kernel_names(struct probe *probe);
uint64_t probe_stack_cache_hits(const struct probe *probe);

/* For other programs to share its maps. NULL without BPF. */
const struct bpf_object *probe_object(const struct probe *probe);

/* The time on the records' clock. */
uint64_t probe_now(const struct probe *probe);

/* Once this returns 0, every task of the target is followed. */
int probe_start(struct probe *probe, struct error *err);

/* Waits at most about 100 ms and delivers what has come. Returns false after the last record. */
bool probe_deliver(struct probe *probe, struct probe_listener *listener);

/* Every record up to this time has been delivered. For the thread that calls probe_deliver(). */
uint64_t probe_delivered_until(const struct probe *probe);

/* Returns true once all that is in the rings now has been delivered, or false after two seconds. */
bool probe_catch_up(struct probe *probe);

void probe_stop(struct probe *probe);
void probe_free(struct probe *probe);
