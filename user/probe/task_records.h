/* Without BPF: translates per-task perf records into the records that the BPF programs would send,
 * with every walk deferred to user space. One thread at a time. */
#pragma once

#include "bpf/abi/control.h"
#include "bpf/abi/ticks.h"
#include "probe/perf_ring.h"
#include "probe/probe.h"

/* Set the first four in a zeroed one. */
struct task_translator {
	const struct target_request *request;
	struct name_matcher names;
	bool scheduler_events;
	uint32_t surplus_tick_share;

	__s64 until_dropped_tick;
	/* By tid. */
	struct hash_map threads;
	/* Event id to the tid that it was opened on. */
	struct hash_map event_owners;
	uint32_t last_serial;
	struct probe_listener *listener;
	uint64_t time;
};

/* The registers that a sample must carry. */
uint64_t task_sample_register_mask(void);

/* Returns the new thread's description, which the caller delivers unless the thread is `held`. */
const struct task_record *task_translator_add(struct task_translator *translator,
					      const struct task_record *process, pid_t tid,
					      bool held);

void task_translator_translate(struct task_translator *translator,
			       const struct perf_event_header *record, uint64_t time,
			       struct probe_listener *listener);

void task_translator_free(struct task_translator *translator);
