/* The library's state. A forked child finds it zeroed, which is its initial state. */
#pragma once

#include <pthread.h>

#include "lib/session.h"

enum destination {
	DESTINATION_SESSION,
	DESTINATION_RECORDER,
	DESTINATION_COUNT,
};

enum {
	SLOT_NAME_BYTES = 64,
	MAX_PAGE_BYTES = 64 << 10,
};

struct thread_slot {
	/* The stack pointer at which the thread entered the library; 0 while it is outside. */
	_Atomic uintptr_t busy_at;
	/* The address of the thread's own_slot. */
	void *_Atomic owner;
	/* The writer for the hooks' fast path, or NULL, as of that epoch. */
	struct writer *fast_writer;
	uint32_t fast_writer_epoch;
	_Atomic pid_t tid;
	uint32_t index;
	/* Never reused, and not 0. */
	uint32_t serial;
	uint32_t zones_begun;
	/* Whether the program named it; otherwise `name` is the kernel's at the thread's first
	 * event. */
	bool is_named;
	char name[SLOT_NAME_BYTES];
} __attribute__((aligned(64)));

struct process_state {
	/* Only whole pages can be wiped on fork, and these margins make whole pages cover the
	 * rest. */
	char margin_before[MAX_PAGE_BYTES];

	struct tracer *_Atomic tracers[DESTINATION_COUNT];
	/* The environment has been acted on. */
	atomic_bool is_prepared;
	/* 0 if there is no session. */
	_Atomic uint64_t generation;

	/* Held by whatever starts, stops or clears. */
	pthread_mutex_t lock;
	struct session session;

	/* How many threads without a slot are using each destination's tracer. */
	_Atomic uint32_t refused_users[DESTINATION_COUNT];
	_Atomic uint32_t slots_used;
	_Atomic uint32_t next_slot_to_check;
	struct thread_slot slots[MAX_THREADS];

	char margin_after[MAX_PAGE_BYTES];
};

extern struct process_state process __attribute__((visibility("hidden")));

/* Changes whenever a tracer comes or goes. Forks keep it. */
extern _Atomic uint32_t tracer_epoch __attribute__((visibility("hidden")));

static inline bool process_has_tracer(void)
{
	return process.tracers[DESTINATION_SESSION] || process.tracers[DESTINATION_RECORDER];
}

/* Starts what the environment asks for, unless that was done. The thread must be muted. */
void process_prepare(void);
