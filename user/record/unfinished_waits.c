#include "record/unfinished_waits.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/clock.h"
#include "base/text.h"
#include "capture/finding.h"
#include "target/wait_resource.h"

/* Or half of a shorter recording. */
#define LONG_WAIT_NS NS_PER_SECOND

enum {
	MAX_FINDINGS = 6,
	/* A longer cycle of mutexes is not called a deadlock. */
	MAX_CYCLE_LENGTH = 64,
};

struct waiter {
	const struct thread *thread;
	struct wait_resource resource;
	/* Of a mutex. */
	const struct thread *owner;
	bool is_deadlocked;
	/* It counts only beside one that has waited long for the same. */
	bool is_recent;
	/* This one and the others that wait for the same. */
	size_t threads;
};

struct waiters {
	struct waiter *items;
	size_t count;
	size_t capacity;
};

static void add_if_held_up(struct waiters *waiters, const struct task_table *tasks,
			   const struct thread *thread, bool is_recent)
{
	struct waiter waiter = { .thread = thread, .is_recent = is_recent, .threads = 1 };
	const struct traced_thread *owner;

	if (!wait_resource_of_thread((pid_t)thread->tid, &waiter.resource))
		return;
	if (waiter.resource.kind == RESOURCE_MUTEX) {
		/* Other futexes look the same, but have no thread's id in that word. */
		owner = task_table_thread_by_tid(tasks, thread->process->id,
						 waiter.resource.owner_tid);
		if (!owner)
			return;
		waiter.owner = &owner->thread;
	}
	vector_push(waiters, waiter);
}

static void find_waiters(struct waiters *waiters, const struct task_table *tasks, uint64_t long_ago,
			 bool recent_ones)
{
	hash_map_for_each(entry, &tasks->threads) {
		const struct traced_thread *traced = entry->pointer;

		if (traced->watched && !traced->exited &&
		    (traced->last_seen >= long_ago) == recent_ones)
			add_if_held_up(waiters, tasks, &traced->thread, recent_ones);
	}
}

static void find_deadlocks(struct waiters *waiters)
{
	struct hash_map awaited = { 0 };

	vector_for_each(waiter, waiters) {
		if (waiter->owner)
			hash_map_set(&awaited, waiter->thread->id, waiter->owner->id);
	}
	vector_for_each(waiter, waiters) {
		uint64_t next = waiter->thread->id;

		for (int step = 0; step < MAX_CYCLE_LENGTH && next && !waiter->is_deadlocked;
		     step++) {
			next = hash_map_get(&awaited, next);
			waiter->is_deadlocked = next == waiter->thread->id;
		}
	}
	hash_map_free(&awaited);
}

static int compare_waiters(const void *left_pointer, const void *right_pointer)
{
	const struct waiter *left = left_pointer;
	const struct waiter *right = right_pointer;

	if (left->is_recent != right->is_recent)
		return left->is_recent ? 1 : -1;
	if (left->is_deadlocked != right->is_deadlocked)
		return left->is_deadlocked ? -1 : 1;
	if (left->resource.kind != right->resource.kind)
		return COMPARE(left->resource.kind, right->resource.kind);
	return COMPARE(left->thread->tid, right->thread->tid);
}

/* Keeps the first waiter for each resource. */
static void merge_waiters(struct waiters *waiters)
{
	struct hash_map first_waiters = { 0 };
	size_t kept = 0;

	vector_for_each(waiter, waiters) {
		uint64_t key =
			hash_bytes(&waiter->resource.id, sizeof(waiter->resource.id),
				   pair_key(waiter->thread->process->id, waiter->resource.kind));

		if (hash_map_get(&first_waiters, key)) {
			waiters->items[hash_map_get(&first_waiters, key) - 1].threads++;
		} else if (!waiter->is_recent) {
			waiters->items[kept++] = *waiter;
			hash_map_set(&first_waiters, key, kept);
		}
	}
	waiters->count = kept;
	hash_map_free(&first_waiters);
}

static void find_holders(struct finding *finding, const struct waiter *waiter,
			 const struct pid_list *pids)
{
	finding->holder_count = waiter->owner ? 1 : pids->count;
	if (waiter->owner) {
		finding->holders->id = waiter->owner->tid;
		memcpy(finding->holders->name, waiter->owner->name, THREAD_NAME_BYTES);
	}
	for (size_t index = 0; index < MIN(pids->count, FINDING_MAX_HOLDERS); index++) {
		AUTO_FREE char *name = proc_name(pids->items[index]);

		finding->holders[index].id = pids->items[index];
		snprintf(finding->holders[index].name, THREAD_NAME_BYTES, "%s", name ? name : "");
	}
}

static void encode_wait(const struct waiter *waiter, const struct holder_search *found,
			struct catalog *catalog, struct event *event)
{
	static const char *const kinds[] = {
		[RESOURCE_MUTEX] = KIND_MUTEX,
		[RESOURCE_FILE_LOCK] = KIND_FILE_LOCK,
		[RESOURCE_EMPTY_PIPE] = KIND_PIPE,
		[RESOURCE_FULL_PIPE] = KIND_PIPE,
	};
	AUTO_FREE char *name = waiter->owner ? must_format("%#" PRIx64, waiter->resource.id)
					     : wait_resource_path(found->tid, found->resource);
	struct finding finding = {
		.waiters = waiter->threads,
		.resource = { kinds[waiter->resource.kind], name },
		.is_writing = waiter->resource.kind == RESOURCE_FULL_PIPE,
		.is_deadlock = waiter->is_deadlocked,
	};

	find_holders(&finding, waiter, &found->holders);
	finding_encode(&finding, catalog, event);
}

static void send_findings(const struct waiters *waiters, struct catalog *catalog, struct sink *sink,
			  uint64_t time)
{
	struct holder_search searches[MAX_FINDINGS] = { 0 };
	size_t count = MIN(waiters->count, MAX_FINDINGS);

	for (size_t index = 0; index < count; index++) {
		searches[index].tid = (pid_t)waiters->items[index].thread->tid;
		searches[index].resource = &waiters->items[index].resource;
	}
	wait_resource_find_holders(searches, count);
	for (size_t index = 0; index < count; index++) {
		struct event event = { .time = time, .thread = waiters->items[index].thread };

		encode_wait(&waiters->items[index], &searches[index], catalog, &event);
		sink_add(sink, &event);
		vector_free(&searches[index].holders);
	}
	if (waiters->count > count)
		sink_add(sink, &(struct event){
				       .type = EVENT_VALUE,
				       .time = time,
				       .thread = waiters->items[count].thread,
				       .value = { VALUE_UNLISTED_WAITS,
						  (int64_t)(waiters->count - count) },
			       });
}

void find_unfinished_waits(const struct task_table *tasks, struct catalog *catalog,
			   const struct recording *recording)
{
	uint64_t length_ns = recording->end_ns - MIN(recording->start_ns, recording->end_ns);
	uint64_t long_ago = recording->end_ns - MIN(length_ns / 2, LONG_WAIT_NS);
	struct waiters waiters = { 0 };

	if (!recording->has_scheduler_events || !proc_is_ours())
		return;
	find_waiters(&waiters, tasks, long_ago, false);
	if (waiters.count)
		find_waiters(&waiters, tasks, long_ago, true);
	find_deadlocks(&waiters);
	vector_sort(&waiters, compare_waiters);
	merge_waiters(&waiters);
	send_findings(&waiters, catalog, tasks->sink, recording->end_ns);
	vector_free(&waiters);
}
