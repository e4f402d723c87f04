#include "lib/threads.h"

#include <linux/membarrier.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "base/memory.h"
#include "lib/host.h"
#include "lib/texts.h"
#include "lib/writer.h"

/* A thread may be stopped in a debugger, or never return from a signal handler. */
#define LEAVE_TIMEOUT_NS (2 * NS_PER_SECOND)
#define LEAVE_POLL_NS (50 * NS_PER_US)
/* Far longer than a store can stay in a CPU's store buffer. */
#define STORE_DRAIN_NS (10 * NS_PER_MS)

enum {
	SLOTS_CHECKED_FIRST = 8,
};

__thread struct thread_slot *own_slot __attribute__((tls_model("initial-exec")));
struct process_state process;
_Atomic uint32_t tracer_epoch;
int bpfprof_listeners;

/* Sentinel values for own_slot. */
static struct thread_slot muted;
static struct thread_slot refused;

bool thread_mute(struct thread_slot **saved)
{
	*saved = own_slot;
	own_slot = &muted;
	atomic_signal_fence(memory_order_seq_cst);
	return *saved != &muted;
}

void thread_unmute(struct thread_slot *saved)
{
	atomic_signal_fence(memory_order_seq_cst);
	own_slot = saved;
}

bool thread_is_alive(pid_t tid)
{
	return !tgkill(getpid(), tid, 0) || errno != ESRCH;
}

static struct thread_slot *take_dead_slot(pid_t own_tid, uint32_t max_checks)
{
	uint32_t used = process.slots_used;
	uint32_t first = atomic_fetch_add(&process.next_slot_to_check, SLOTS_CHECKED_FIRST);

	for (uint32_t check = 0; check < MIN(used, max_checks); check++) {
		struct thread_slot *slot = &process.slots[(first + check) % used];
		pid_t tid = slot->tid;

		if (tid && (tid == own_tid || !thread_is_alive(tid)) &&
		    atomic_compare_exchange_strong(&slot->tid, &tid, own_tid))
			return slot;
	}
	return NULL;
}

static struct thread_slot *take_new_slot(pid_t own_tid)
{
	uint32_t used = process.slots_used;

	do {
		if (used == MAX_THREADS)
			return NULL;
	} while (!atomic_compare_exchange_weak(&process.slots_used, &used, used + 1));
	process.slots[used].tid = own_tid;
	return &process.slots[used];
}

static struct thread_slot *claim_slot(void)
{
	static _Atomic uint32_t last_serial;
	static atomic_bool warned;
	pid_t tid = gettid();
	struct thread_slot *slot = take_dead_slot(tid, SLOTS_CHECKED_FIRST);

	if (!slot)
		slot = take_new_slot(tid);
	if (!slot)
		slot = take_dead_slot(tid, MAX_THREADS);
	if (!slot) {
		if (!atomic_exchange(&warned, true))
			host_warn(
				"over %d threads are alive at once; the events of further ones are dropped",
				MAX_THREADS);
		return &refused;
	}
	/* This also orders us after all that the dead thread wrote. */
	atomic_exchange(&slot->busy_at, 0);
	slot->owner = &own_slot;
	slot->index = slot - process.slots;
	slot->serial = ++last_serial;
	slot->fast_writer = NULL;
	slot->fast_writer_epoch = tracer_epoch - 1;
	slot->is_named = false;
	prctl(PR_GET_NAME, slot->name);
	return slot;
}

static void register_thread(void)
{
	struct thread_slot *none;
	int cancel_state;
	int saved_errno = errno;

	thread_mute(&none);
	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
	process_prepare();
	thread_unmute(claim_slot());
	pthread_setcancelstate(cancel_state, NULL);
	errno = saved_errno;
}

/* A signal handler that interrupted the library runs below its sp, or on an alternate stack.
 * Anything else was reached by a longjmp out of such a handler. */
static bool was_abandoned(const struct thread_slot *slot, uintptr_t sp)
{
	stack_t stack;

	return sp >= slot->busy_at && !sigaltstack(NULL, &stack) && !(stack.ss_flags & SS_ONSTACK);
}

/* The last record may be half written, so no short one can build on it. */
static void start_fresh_chunks(const struct thread_slot *slot)
{
	for (enum destination destination = 0; destination < DESTINATION_COUNT; destination++) {
		struct writer *writer = thread_writer(slot, destination);

		if (writer)
			writer_seal(writer);
	}
}

static void count_interrupting_event(void)
{
	for (enum destination destination = 0; destination < DESTINATION_COUNT; destination++) {
		struct tracer *tracer = process.tracers[destination];

		if (tracer)
			tracer_count(&tracer->ring.header->dropped, 1);
	}
}

void thread_count_if_refused(const char *category, uint64_t events)
{
	for (enum destination destination = 0;
	     own_slot == &refused && destination < DESTINATION_COUNT; destination++) {
		struct tracer *tracer;

		/* Check first, so that the user count of a removed tracer can drop to zero. */
		if (!process.tracers[destination])
			continue;
		process.refused_users[destination]++;
		tracer = process.tracers[destination];
		if (tracer && tracer_wants_category(tracer, texts_category_or_default(category)))
			tracer_count(&tracer->ring.header->dropped, events);
		process.refused_users[destination]--;
	}
}

struct thread_slot *thread_enter_slow_path(uintptr_t sp)
{
	struct thread_slot *slot = own_slot;

	if (slot != &muted && slot != &refused && !thread_owns(slot)) {
		register_thread();
		slot = own_slot;
	}
	if (!thread_owns(slot))
		return NULL;
	if (!slot->busy_at) {
		thread_mark_busy(slot, sp);
	} else if (was_abandoned(slot, sp)) {
		thread_mark_busy(slot, sp);
		start_fresh_chunks(slot);
	} else {
		count_interrupting_event();
		return NULL;
	}
	return slot;
}

void thread_record_name(const struct thread_slot *slot, struct writer *writer)
{
	writer->thread_name = texts_of_thread_name(writer->tracer, slot->name);
	writer->is_named = slot->is_named;
	if (slot->is_named)
		writer_append(writer, (struct ring_record){ .kind = RING_THREAD_NAME,
							    .level = writer->depth + 1,
							    .time = tracer_now(writer->tracer),
							    .subject = writer->thread_name });
}

void thread_set_up_writer(const struct thread_slot *slot, struct tracer *tracer,
			  struct writer *writer)
{
	writer->tracer = tracer;
	writer_seal(writer);
	writer->tid = slot->tid;
	writer->slot = slot->index;
	writer->gap_level = RING_NO_GAP;
	writer->depth = 0;
	writer->overflowed = 0;
	writer->frames[0].sp = UINTPTR_MAX;
	writer->serial = slot->serial;
	thread_record_name(slot, writer);
}

/* Copies of the library in one process may share the exported counter. */
void threads_listen(bool listening)
{
	static bool was_listening;

	__atomic_fetch_add(&bpfprof_listeners, listening - was_listening, __ATOMIC_SEQ_CST);
	was_listening = listening;
}

static void sleep_for(uint64_t ns)
{
	struct timespec left = clock_to_timespec(ns);

	TEMP_FAILURE_RETRY(nanosleep(&left, &left));
}

/* Afterwards a thread either shows as busy, or will see what was stored before. */
static void force_barrier_on_all_threads(void)
{
	if (syscall(SYS_membarrier, MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED, 0, 0) ||
	    syscall(SYS_membarrier, MEMBARRIER_CMD_PRIVATE_EXPEDITED, 0, 0))
		sleep_for(STORE_DRAIN_NS);
}

static bool wait_for_threads_to_leave(enum destination destination)
{
	uint32_t used = process.slots_used;
	uint64_t deadline = clock_now() + LEAVE_TIMEOUT_NS;
	bool all_left = true;

	if (used > 1 || (used && process.slots[0].owner != &own_slot))
		force_barrier_on_all_threads();
	for (struct thread_slot *slot = process.slots; slot < process.slots + used; slot++) {
		/* Our own is busy if a signal handler has called exit(). */
		while (slot->busy_at && slot->owner != &own_slot && clock_now() < deadline)
			sleep_for(LEAVE_POLL_NS);
		if (slot->owner == &own_slot || clock_now() >= deadline)
			all_left &= !slot->busy_at;
	}
	while (process.refused_users[destination]) {
		if (clock_now() >= deadline)
			return false;
		sleep_for(LEAVE_POLL_NS);
	}
	return all_left;
}

bool threads_replace_tracer(enum destination destination, struct tracer *tracer)
{
	struct tracer *before = atomic_exchange(&process.tracers[destination], tracer);

	tracer_epoch++;
	threads_listen(process_has_tracer());
	return !before || wait_for_threads_to_leave(destination);
}
