/* How threads access the tracers, and how a tracer is removed while they run.
 *
 * A thread marks its slot as busy while it records. That keeps signal handlers and instrumented
 * code out, and shows when a removed tracer can be unmapped. Slots are static, and a new thread
 * reuses a dead one's, so that no destructor has to run when a thread ends. */
#pragma once

#include "lib/process.h"

/* The TLS model that never calls the loader, which would allocate. */
extern __thread struct thread_slot *own_slot
	__attribute__((tls_model("initial-exec"), visibility("hidden")));

struct thread_slot *thread_enter_slow_path(uintptr_t sp);
void thread_set_up_writer(const struct thread_slot *slot, struct tracer *tracer,
			  struct writer *writer);

/* For when thread_enter() gave NULL: counts the events as dropped if there was no slot left. */
void thread_count_if_refused(const char *category, uint64_t events);

/* Records the name that the program has given the thread. */
void thread_record_name(const struct thread_slot *slot, struct writer *writer);

/* A muted thread records nothing. Returns false if it was muted already. */
bool thread_mute(struct thread_slot **saved);
void thread_unmute(struct thread_slot *saved);

bool thread_is_alive(pid_t tid);

/* These two need the controller's lock. The second installs `tracer`, which may be NULL, and
 * returns whether all threads have left the one before. If not, that must stay mapped. */
void threads_listen(bool listening);
bool threads_replace_tracer(enum destination destination, struct tracer *tracer);

static inline void thread_mark_busy(struct thread_slot *slot, uintptr_t sp)
{
	atomic_store_explicit(&slot->busy_at, sp, memory_order_relaxed);
	/* threads_replace_tracer() supplies the CPU memory barrier, when one is needed. */
	atomic_signal_fence(memory_order_seq_cst);
}

/* After a fork, the slot is no longer the thread's. */
static inline bool thread_owns(const struct thread_slot *slot)
{
	return LIKELY(slot) &&
	       LIKELY(atomic_load_explicit(&slot->owner, memory_order_relaxed) == &own_slot);
}

static inline bool thread_may_enter(const struct thread_slot *slot)
{
	return thread_owns(slot) &&
	       LIKELY(!atomic_load_explicit(&slot->busy_at, memory_order_relaxed));
}

/* NULL if the thread may not record now. `sp` is the stack pointer of the library's caller. */
static inline struct thread_slot *thread_enter(uintptr_t sp)
{
	struct thread_slot *slot = own_slot;

	if (UNLIKELY(!thread_may_enter(slot)))
		return thread_enter_slow_path(sp);
	thread_mark_busy(slot, sp);
	return slot;
}

static inline void thread_leave(struct thread_slot *slot)
{
	atomic_store_explicit(&slot->busy_at, 0, memory_order_release);
}

/* NULL if the destination has no tracer. Valid until thread_leave(). */
static inline struct writer *thread_writer(const struct thread_slot *slot,
					   enum destination destination)
{
	struct tracer *tracer =
		atomic_load_explicit(&process.tracers[destination], memory_order_acquire);
	struct writer *writer;

	if (!tracer)
		return NULL;
	writer = tracer_writer(tracer, slot->index);
	if (UNLIKELY(writer && writer->serial != slot->serial))
		thread_set_up_writer(slot, tracer, writer);
	return writer;
}
