#include "analysis/summary.h"

#include <stdio.h>

#include "base/clock.h"
#include "base/text.h"

#define RETIREMENT_DELAY_NS (2 * NS_PER_SECOND)

struct live_thread {
	struct thread_group own;
	char name[THREAD_NAME_BYTES];
	uint64_t last_seen;
	bool exited;
};

static bool is_c_library(const struct catalog *catalog, uint32_t stack)
{
	static const char *const prefixes[] = { "libc.so", "libc-", "libpthread", "ld-musl" };
	const char *file =
		text_base_name(catalog->modules.items[stack_leaf(catalog, stack)->module].path);

	for (size_t index = 0; index < ARRAY_LENGTH(prefixes); index++) {
		if (text_starts_with(file, prefixes[index]))
			return true;
	}
	return false;
}

/* The C library's outermost frame of those on top; the stack itself if nothing else lies below. */
static uint32_t skip_c_library(const struct catalog *catalog, uint32_t stack)
{
	uint32_t entered = stack;

	for (uint32_t below = stack; !stack_is_empty(below); below = stack_caller(catalog, below)) {
		if (!is_c_library(catalog, below))
			return entered;
		entered = below;
	}
	return stack;
}

/* A thread has no user stack during these, and their kernel frames would say less than the word. */
static const char *exit_or_exec(const struct catalog *catalog, uint32_t stack)
{
	for (; !stack_is_empty(stack); stack = stack_caller(catalog, stack)) {
		const char *name = frame_name(catalog, stack_leaf(catalog, stack));

		if (!strcmp(name, "do_exit"))
			return "exit";
		if (text_starts_with(name, "bprm_execve"))
			return "exec";
	}
	return NULL;
}

static uint32_t site_of(struct summary *summary, uint32_t stack)
{
	const struct catalog *catalog = summary->totals.catalog;
	uint32_t user = stack_user_part(catalog, stack);
	struct site site = { .in_kernel = user != stack };

	if (stack_is_empty(stack))
		return 0;
	if (!stack_is_empty(user)) {
		stack = skip_c_library(catalog, user);
	} else if (exit_or_exec(catalog, stack)) {
		site.functions[0] =
			interner_add_text(&summary->names, exit_or_exec(catalog, stack));
		stack = user;
	}
	for (int depth = 0; depth < SITE_DEPTH && !stack_is_empty(stack);
	     stack = stack_caller(catalog, stack)) {
		const char *name = frame_name(catalog, stack_leaf(catalog, stack));

		/* Every sleep ends in these. */
		if (!depth && stack_is_empty(user) &&
		    (!strcmp(name, "__schedule") || !strcmp(name, "schedule")))
			continue;
		site.functions[depth++] = interner_add_text(&summary->names, name);
	}
	return interner_add(&summary->sites, &site, sizeof(site));
}

/* The kind of wait in the high half, the site in the low. */
static uint64_t label_of(struct summary *summary, const struct event *event)
{
	uint64_t label = hash_map_get(&summary->labels, event->stack);

	if (!label && !stack_is_empty(event->stack)) {
		label = pair_key(wait_kind_of_stack(summary->totals.catalog, event->stack),
				 site_of(summary, event->stack));
		hash_map_set(&summary->labels, event->stack, label);
	}
	return label;
}

static uint64_t label_wait(struct thread_states *states, const struct event *event)
{
	struct summary *summary = CONTAINER_OF(states, struct summary, states);
	uint64_t label = label_of(summary, event);

	if (event->type == EVENT_WAKE || label >> 32 != WAIT_OTHER)
		return label;
	if (event->state == THREAD_STOPPED)
		return pair_key(WAIT_STOPPED, label);
	return pair_key(wait_kind_of_syscall(summary->arch, event->syscall), label);
}

static void add_wait(struct summary *summary, const struct interval *interval)
{
	const struct waker *waker = &interval->waker;
	uint64_t length = interval->end - interval->start;
	struct wait_waker key = {
		.wait = { .site = (uint32_t)interval->label, .kind = interval->label >> 32 },
		.source = waker->source,
	};

	tally_add(&summary->waits, &key.wait, sizeof(key.wait), length);
	if (!waker->known)
		return;
	if (waker->source == WAKE_THREAD || waker->source == WAKE_THREAD_SOFTIRQ) {
		key.thread_name = interner_add_text(&summary->names, waker->name);
		key.outside = waker->outside;
		key.site = waker->outside ? 0 : (uint32_t)waker->label;
	}
	tally_add(&summary->wakers, &key, sizeof(key), length);
}

static void add_interval(struct thread_states *states, const struct interval *interval)
{
	struct summary *summary = CONTAINER_OF(states, struct summary, states);
	struct live_thread *thread =
		hash_map_get_pointer(&summary->live_threads, interval->thread_id);

	if (thread)
		thread->own.time_ns[interval->kind] += interval->end - interval->start;
	if (interval->kind == INTERVAL_WAITING)
		add_wait(summary, interval);
}

static void add_to_group(struct summary *summary, const struct live_thread *thread)
{
	uint32_t name = interner_add_text(&summary->names, thread->name);
	struct thread_group *group;

	if (!hash_map_get(&summary->groups_by_name, name)) {
		vector_push(&summary->groups, (struct thread_group){ .name = name });
		hash_map_set(&summary->groups_by_name, name, summary->groups.count);
	}
	group = &summary->groups.items[hash_map_get(&summary->groups_by_name, name) - 1];
	group->threads++;
	group->samples += thread->own.samples;
	for (int kind = 0; kind < INTERVAL_KIND_COUNT; kind++)
		group->time_ns[kind] += thread->own.time_ns[kind];
}

/* A thread is still sampled and switched for a moment after its exit. */
static void retire_threads(struct summary *summary, uint64_t ended_before)
{
	VECTOR(uint64_t) retired = { 0 };

	hash_map_for_each(entry, &summary->live_threads) {
		const struct live_thread *thread = entry->pointer;

		if (ended_before == UINT64_MAX ||
		    (thread->exited && thread->last_seen < ended_before))
			vector_push(&retired, entry->key);
	}
	vector_for_each(id, &retired) {
		AUTO_FREE struct live_thread *thread =
			hash_map_get_pointer(&summary->live_threads, *id);

		add_to_group(summary, thread);
		hash_map_remove(&summary->live_threads, *id);
	}
	vector_free(&retired);
}

static void follow_thread(struct summary *summary, const struct event *event)
{
	struct live_thread *thread =
		hash_map_get_pointer(&summary->live_threads, event->thread->id);

	if (!thread) {
		thread = must_calloc(1, sizeof(*thread));
		hash_map_set_pointer(&summary->live_threads, event->thread->id, thread);
	}
	memcpy(thread->name, event->thread->name, THREAD_NAME_BYTES);
	thread->last_seen = event->time;
	thread->exited |= event->type == EVENT_END && event->end.reason == END_EXITED;
	thread->own.samples += event->type == EVENT_SAMPLE;
}

static void add_event(struct sink *sink, const struct event *event)
{
	struct summary *summary = CONTAINER_OF(sink, struct summary, sink);

	totals_add(&summary->totals, event);
	if (event->thread)
		follow_thread(summary, event);
	thread_states_add(&summary->states, event);

	if (event->type == EVENT_SAMPLE) {
		uint32_t site = (uint32_t)label_of(summary, event);

		tally_add(&summary->cpu_sites, &site, sizeof(site), 1);
	} else if (event->type == EVENT_START) {
		snprintf(summary->arch, sizeof(summary->arch), "%s", event->recording->arch);
	} else if (event->type == EVENT_STOP) {
		retire_threads(summary, UINT64_MAX);
	} else if (event->type == EVENT_FORGET_STACKS) {
		hash_map_free(&summary->labels);
		retire_threads(summary, event->time - LESSER(event->time, RETIREMENT_DELAY_NS));
	}
}

struct summary *summary_new(const struct catalog *catalog)
{
	struct summary *summary = must_calloc(1, sizeof(*summary));

	summary->sink.add = add_event;
	summary->totals.catalog = catalog;
	summary->states.label = label_wait;
	summary->states.interval_ended = add_interval;
	return summary;
}

static int compare_groups(const void *left_pointer, const void *right_pointer, void *names)
{
	const struct thread_group *left = left_pointer;
	const struct thread_group *right = right_pointer;

	if (left->time_ns[INTERVAL_RUNNING] != right->time_ns[INTERVAL_RUNNING])
		return COMPARE(right->time_ns[INTERVAL_RUNNING], left->time_ns[INTERVAL_RUNNING]);
	if (left->samples != right->samples)
		return COMPARE(right->samples, left->samples);
	return strcmp(interner_bytes(names, left->name), interner_bytes(names, right->name));
}

void summary_finish(struct summary *summary)
{
	vector_for_each(row, &summary->cpu_sites.rows) {
		const struct site *site = summary_site(summary, *(const uint32_t *)row->key);
		struct site leaf = { 0 };

		if (site)
			leaf = (struct site){ .functions = { site->functions[0] },
					      .in_kernel = site->in_kernel };
		tally_add(&summary->cpu_leaves, &leaf, sizeof(leaf), row->amount);
	}
	if (summary->groups.count)
		qsort_r(summary->groups.items, summary->groups.count, sizeof(struct thread_group),
			compare_groups, &summary->names);
	tally_sort(&summary->cpu_sites);
	tally_sort(&summary->cpu_leaves);
	tally_sort(&summary->waits);
	tally_sort(&summary->wakers);
}

const struct site *summary_site(const struct summary *summary, uint32_t number)
{
	return number ? (const void *)interner_bytes(&summary->sites, number) : NULL;
}

void summary_free(struct summary *summary)
{
	totals_free(&summary->totals);
	interner_free(&summary->names);
	interner_free(&summary->sites);
	vector_free(&summary->groups);
	tally_free(&summary->cpu_sites);
	tally_free(&summary->cpu_leaves);
	tally_free(&summary->waits);
	tally_free(&summary->wakers);
	hash_map_free(&summary->labels);
	hash_map_free_with_pointers(&summary->live_threads);
	hash_map_free(&summary->groups_by_name);
	free(summary);
}
