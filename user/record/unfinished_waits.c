#include "record/unfinished_waits.h"

#include "base/clock.h"
#include "base/text.h"
#include "capture/notes.h"
#include "target/wait_resource.h"

/* Or half of a shorter recording. */
#define LONG_WAIT_NS NS_PER_SECOND

enum {
	MOST_NOTES = 6,
	MOST_NAMED = 3,
	/* A longer ring of mutexes is not called a deadlock. */
	LONGEST_RING = 64,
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
		/* Other futexes look the same, but have no thread's id in that place. */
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

		for (int step = 0; step < LONGEST_RING && next && !waiter->is_deadlocked; step++) {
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
	struct hash_map places = { 0 };
	size_t kept = 0;

	vector_for_each(waiter, waiters) {
		uint64_t key =
			hash_bytes(&waiter->resource.id, sizeof(waiter->resource.id),
				   pair_key(waiter->thread->process->id, waiter->resource.kind));

		if (hash_map_get(&places, key)) {
			waiters->items[hash_map_get(&places, key) - 1].threads++;
		} else if (!waiter->is_recent) {
			waiters->items[kept++] = *waiter;
			hash_map_set(&places, key, kept);
		}
	}
	waiters->count = kept;
	hash_map_free(&places);
}

static void append_thread(struct buffer *text, const struct thread *thread)
{
	text_append_printable(text, text_or_unnamed(thread->name));
	buffer_printf(text, " (tid %u)", thread->tid);
}

static void append_processes(struct buffer *text, const struct pid_list *pids)
{
	for (size_t index = 0; index < MIN(pids->count, MOST_NAMED); index++) {
		AUTO_FREE char *name = proc_name(pids->items[index]);

		buffer_printf(text, "%s", index ? ", " : "");
		text_append_printable(text, text_or_unnamed(name));
		buffer_printf(text, " (pid %d)", pids->items[index]);
	}
	if (pids->count > MOST_NAMED)
		buffer_printf(text, " and %zu more", pids->count - MOST_NAMED);
}

static void append_file_resource(struct buffer *text, const struct holder_search *found)
{
	static const char *const words[][2] = {
		[RESOURCE_FILE_LOCK] = { "a lock on ", ", held by " },
		[RESOURCE_EMPTY_PIPE] = { "data in ", ", from " },
		[RESOURCE_FULL_PIPE] = { "room in ", ", not read by " },
	};
	AUTO_FREE char *path = wait_resource_path(found->tid, found->resource);

	buffer_printf(text, "%s", words[found->resource->kind][0]);
	text_append_printable(text, text_starts_with(path, "pipe:") ? "a pipe" : path);
	buffer_printf(text, "%s%s", words[found->resource->kind][1],
		      found->holders.count ? "" : "a process that bpfprof cannot see");
	append_processes(text, &found->holders);
}

static void describe(struct buffer *text, const struct waiter *waiter,
		     const struct holder_search *found)
{
	append_thread(text, waiter->thread);
	if (waiter->threads > 1)
		buffer_printf(text, " and %zu more", waiter->threads - 1);
	buffer_printf(text, " for ");
	if (!waiter->owner) {
		append_file_resource(text, found);
		return;
	}
	buffer_printf(text, "a mutex, held by ");
	append_thread(text, waiter->owner);
	buffer_printf(text, "%s", waiter->is_deadlocked ? ": a deadlock" : "");
}

static void send_notes(const struct waiters *waiters, struct sink *sink, uint64_t time)
{
	struct holder_search searches[MOST_NOTES] = { 0 };
	size_t count = MIN(waiters->count, MOST_NOTES);

	for (size_t index = 0; index < count; index++) {
		searches[index].tid = (pid_t)waiters->items[index].thread->tid;
		searches[index].resource = &waiters->items[index].resource;
	}
	wait_resource_find_holders(searches, count);
	for (size_t index = 0; index < MIN(waiters->count, MOST_NOTES + 1); index++) {
		AUTO_BUFFER struct buffer text = { 0 };

		buffer_printf(&text, STILL_WAITING_NOTE);
		if (index < MOST_NOTES)
			describe(&text, &waiters->items[index], &searches[index]);
		else
			buffer_printf(&text, "others, for %zu more; choose threads with -t",
				      waiters->count - MOST_NOTES);
		sink_add(sink, &(struct event){ .type = EVENT_NOTE,
						.time = time,
						.note = buffer_text(&text) });
	}
	for (size_t index = 0; index < count; index++)
		vector_free(&searches[index].holders);
}

void note_unfinished_waits(const struct task_table *tasks, const struct recording *recording)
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
	send_notes(&waiters, tasks->sink, recording->end_ns);
	vector_free(&waiters);
}
