#include "probe/drain.h"

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/thread.h"
#include "probe/order.h"
#include "probe/starvation.h"

enum {
	QUEUE_MIN_BYTES = 16 << 20,
	IDLE_ROUND_MS = 100,
	LAZY_PAUSE_MS = 50,
	/* Turns a burst of wake-ups into one round. */
	ROUND_SPACING_US = 200,
	WAKE_UPS_PER_ROUND = 64,
	MAX_FINAL_ROUNDS = 5000,
	CATCH_UP_SECONDS = 2,
};

struct drain {
	VECTOR(struct drain_source *) sources;
	/* Two epoll sets. */
	int prompt_fd;
	int lazy_fd;
	int kick_fd;
	int64_t clock_offset;
	size_t queue_limit;
	pthread_t thread;
	bool running;
	atomic_bool stopping;
	_Atomic uint64_t alert_until;
	struct starvation_guard consumer;
	bool has_taken;

	pthread_mutex_t lock;
	pthread_cond_t changed;
	struct batch *first;
	struct batch *last;
	size_t queued_bytes;
	/* Of the newest batch that was queued, taken, and processed. */
	uint64_t last_watermark;
	uint64_t taken_watermark;
	uint64_t done_watermark;
};

struct drain *drain_new(struct error *err)
{
	struct drain *drain = must_calloc(1, sizeof(*drain));

	pthread_mutex_init(&drain->lock, NULL);
	pthread_cond_init(&drain->changed, NULL);
	drain->clock_offset = clock_namespace_offset();
	drain->queue_limit = QUEUE_MIN_BYTES;
	drain->prompt_fd = epoll_create1(EPOLL_CLOEXEC);
	drain->lazy_fd = epoll_create1(EPOLL_CLOEXEC);
	drain->kick_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	if (drain->prompt_fd < 0 || drain->lazy_fd < 0 || drain->kick_fd < 0) {
		error_set(err, errno, "cannot set up the event queue: %s", strerror(errno));
		drain_free(drain);
		return NULL;
	}
	drain_wake_on(drain, drain->kick_fd);
	return drain;
}

void drain_add_source(struct drain *drain, struct drain_source *source)
{
	vector_push(&drain->sources, source);
}

void drain_raise_queue_limit(struct drain *drain, size_t bytes)
{
	drain->queue_limit = MAX(drain->queue_limit, bytes);
}

/* Edge-triggered, because a BPF ring polls as readable whenever it holds anything. If this fails,
 * the idle rounds still empty the ring. */
static void watch(int epoll_fd, int fd)
{
	struct epoll_event event = { .events = EPOLLIN | EPOLLET };

	epoll_ctl(epoll_fd, EPOLL_CTL_ADD, fd, &event);
}

void drain_wake_on(struct drain *drain, int fd)
{
	watch(drain->prompt_fd, fd);
}

void drain_wake_lazily_on(struct drain *drain, int fd)
{
	watch(drain->lazy_fd, fd);
}

void drain_alert(struct drain *drain)
{
	uint64_t now = clock_now();

	if (atomic_exchange(&drain->alert_until, now + NS_PER_SECOND) < now)
		eventfd_write(drain->kick_fd, 1);
}

uint64_t drain_now(const struct drain *drain)
{
	return clock_now() - drain->clock_offset;
}

static struct batch *collect_batch(struct drain *drain)
{
	/* Read first: whatever entered a ring before this is there by now. */
	uint64_t now = drain_now(drain);
	struct batch *batch = must_calloc(1, sizeof(*batch));

	batch->watermark = now;
	batch->bytes = sizeof(*batch);
	for (size_t index = 0; index < drain->sources.count; index++) {
		struct drain_source *source = drain->sources.items[index];
		struct buffer items = { 0 };
		struct chunk *chunk;

		source->collect(source, &items, now);
		if (source->has_busy_record) {
			batch->watermark = drain->last_watermark;
			eventfd_write(drain->kick_fd, 1);
		}
		if (!items.count) {
			buffer_free(&items);
			continue;
		}
		chunk = must_calloc(1, sizeof(*chunk));
		*chunk = (struct chunk){ .next = batch->chunks, .source = index, .items = items };
		batch->chunks = chunk;
		batch->bytes += items.count;
	}
	return batch;
}

/* Call with the lock. */
static void wait_while_queue_is_full(struct drain *drain)
{
	while (drain->queued_bytes > drain->queue_limit && !drain->stopping) {
		struct timespec deadline =
			clock_to_timespec(clock_now() + IDLE_ROUND_MS * NS_PER_MS);

		if (pthread_cond_clockwait(&drain->changed, &drain->lock, CLOCK_MONOTONIC,
					   &deadline))
			starvation_guard_check(&drain->consumer, false);
	}
}

static void push_batch(struct drain *drain, struct batch *batch)
{
	pthread_mutex_lock(&drain->lock);
	if (drain->first)
		drain->last->next = batch;
	else
		drain->first = batch;
	drain->last = batch;
	drain->queued_bytes += batch->bytes;
	drain->last_watermark = batch->watermark;
	pthread_cond_broadcast(&drain->changed);
	wait_while_queue_is_full(drain);
	pthread_mutex_unlock(&drain->lock);
}

enum wake_up {
	WOKE_BY_ITSELF,
	WOKE_PROMPTLY,
	WOKE_LAZILY,
};

static enum wake_up wait_for_round(struct drain *drain, enum wake_up last)
{
	struct pollfd sets[] = { { drain->prompt_fd, POLLIN, 0 }, { drain->lazy_fd, POLLIN, 0 } };
	struct epoll_event wake_ups[WAKE_UPS_PER_ROUND];

	if (last == WOKE_LAZILY && clock_now() > drain->alert_until) {
		poll(sets, 1, LAZY_PAUSE_MS);
		poll(&sets[1], 1, 0);
	} else {
		if (last != WOKE_BY_ITSELF)
			usleep(ROUND_SPACING_US);
		poll(sets, ARRAY_LENGTH(sets), IDLE_ROUND_MS);
	}
	for (size_t index = 0; index < ARRAY_LENGTH(sets); index++) {
		if (sets[index].revents)
			epoll_wait(sets[index].fd, wake_ups, WAKE_UPS_PER_ROUND, 0);
	}
	if (sets[0].revents)
		return WOKE_PROMPTLY;
	return sets[1].revents ? WOKE_LAZILY : WOKE_BY_ITSELF;
}

static bool any_source_has_busy_record(const struct drain *drain)
{
	vector_for_each(source, &drain->sources) {
		if ((*source)->has_busy_record)
			return true;
	}
	return false;
}

/* Waits for uncommitted records: those behind one may fill stack-cache entries that a CPU's queue
 * refers to. */
static void push_last_batches(struct drain *drain)
{
	struct batch *batch = collect_batch(drain);

	for (int round = 0; round < MAX_FINAL_ROUNDS && any_source_has_busy_record(drain);
	     round++) {
		push_batch(drain, batch);
		usleep(ROUND_SPACING_US);
		batch = collect_batch(drain);
	}
	batch->watermark = UINT64_MAX;
	push_batch(drain, batch);
}

static void *run_drain(void *context)
{
	struct drain *drain = context;
	enum wake_up woke = WOKE_BY_ITSELF;

	/* It needs little CPU, but promptly. Without CAP_SYS_NICE this fails, harmlessly. */
	setpriority(PRIO_PROCESS, gettid(), PRIO_MIN);
	while (!drain->stopping) {
		woke = wait_for_round(drain, woke);
		starvation_guard_check(&drain->consumer, true);
		push_batch(drain, collect_batch(drain));
	}
	push_last_batches(drain);
	return NULL;
}

int drain_start(struct drain *drain, struct error *err)
{
	if (thread_start(&drain->thread, "bpfprof-drain", 0, run_drain, drain, err))
		return -err->code;
	drain->running = true;
	return 0;
}

bool drain_catch_up(struct drain *drain)
{
	uint64_t asked_at = drain_now(drain);
	struct timespec deadline =
		clock_to_timespec(clock_now() + CATCH_UP_SECONDS * NS_PER_SECOND);
	int timed_out = 0;

	eventfd_write(drain->kick_fd, 1);
	pthread_mutex_lock(&drain->lock);
	while (drain->done_watermark < asked_at && !timed_out)
		timed_out = pthread_cond_clockwait(&drain->changed, &drain->lock, CLOCK_MONOTONIC,
						   &deadline);
	pthread_mutex_unlock(&drain->lock);
	return !timed_out;
}

struct batch *drain_take(struct drain *drain)
{
	struct batch *batch;

	starvation_guard_enter(&drain->consumer, drain->has_taken);
	drain->has_taken = true;
	pthread_mutex_lock(&drain->lock);
	drain->done_watermark = drain->taken_watermark;
	pthread_cond_broadcast(&drain->changed);
	while (!drain->first && drain->last_watermark != UINT64_MAX)
		pthread_cond_wait(&drain->changed, &drain->lock);
	batch = drain->first;
	if (batch) {
		drain->first = batch->next;
		drain->taken_watermark = batch->watermark;
		drain->queued_bytes -= batch->bytes;
		pthread_cond_broadcast(&drain->changed);
	}
	pthread_mutex_unlock(&drain->lock);
	if (!batch)
		starvation_guard_relax(&drain->consumer);
	return batch;
}

void drain_stop(struct drain *drain)
{
	pthread_mutex_lock(&drain->lock);
	drain->stopping = true;
	if (!drain->running)
		drain->last_watermark = UINT64_MAX;
	pthread_cond_broadcast(&drain->changed);
	pthread_mutex_unlock(&drain->lock);
	if (!drain->running)
		return;
	eventfd_write(drain->kick_fd, 1);
	pthread_join(drain->thread, NULL);
	drain->running = false;
}

void drain_free(struct drain *drain)
{
	if (!drain)
		return;
	drain_stop(drain);
	for (struct batch *batch; (batch = drain_take(drain));)
		batch_free(batch);
	file_close(&drain->prompt_fd);
	file_close(&drain->lazy_fd);
	file_close(&drain->kick_fd);
	vector_free(&drain->sources);
	free(drain);
}
