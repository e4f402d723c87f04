/* Applies the filters. costs.c walks the result. */
#include "analysis/selection.h"

#include <errno.h>
#include <fnmatch.h>

#include "analysis/name_patterns.h"
#include "analysis/sites.h"
#include "analysis/tally.h"
#include "base/clock.h"
#include "base/text.h"

enum {
	LISTED_CHOICES = 12,
	LISTED_WIDTH = 70,
};

void filter_free(struct filter *filter)
{
	vector_free(&filter->pids);
	vector_free(&filter->tids);
	vector_free(&filter->thread_globs);
	vector_free(&filter->where);
}

static void offer(struct tally *choices, uint64_t weight, char *choice)
{
	tally_add(choices, choice, strlen(choice), weight);
	free(choice);
}

/* Ends the error with the weightiest choices, and frees them. */
static int list_choices(struct tally *choices, const char *title, struct error *err)
{
	tally_sort(choices);
	error_append(err, choices->rows.count ? "\n  its %s:" : "\n  it has no %s", title);
	for (size_t index = 0; index < MIN(choices->rows.count, LISTED_CHOICES); index++) {
		AUTO_BUFFER struct buffer line = { 0 };

		text_append_printable(&line, choices->rows.items[index].key);
		text_shorten(&line, LISTED_WIDTH);
		error_append(err, "\n    %s", buffer_text(&line));
	}
	if (choices->rows.count > LISTED_CHOICES)
		error_append(err, "\n    and %s more: bpfprof report --show %s --top 0",
			     text_count(choices->rows.count - LISTED_CHOICES).text, title);
	tally_free(choices);
	return -err->code;
}

static int list_processes(const struct timeline *timeline, struct error *err)
{
	struct tally choices = { 0 };

	vector_for_each(thread, &timeline->threads) {
		const struct timeline_process *process =
			&timeline->processes.items[thread->process];

		if (!thread->outside)
			offer(&choices, thread->sample_count,
			      must_format("%7u  %s", process->pid,
					  *process->command ? process->command : process->name));
	}
	return list_choices(&choices, "processes", err);
}

static int list_threads(const struct timeline *timeline, struct error *err)
{
	struct tally choices = { 0 };

	vector_for_each(thread, &timeline->threads) {
		if (!thread->outside)
			offer(&choices, thread->sample_count,
			      must_format("%7u  %s, of process %u", thread->tid, thread->name,
					  timeline->processes.items[thread->process].pid));
	}
	return list_choices(&choices, "threads", err);
}

static void offer_leaf(void *context, const struct cost *cost)
{
	struct hash_map *weights = context;

	if (!stack_is_empty(cost->stack) && cost->weight)
		hash_map_add(weights, cost->stack, cost->weight);
}

static int list_functions(const struct selection *selection, struct error *err)
{
	const struct catalog *catalog = selection->timeline->catalog;
	struct hash_map weights = { 0 };
	struct tally choices = { 0 };

	selection_visit(selection, offer_leaf, &weights);
	hash_map_for_each(entry, &weights) {
		const struct frame *leaf =
			stack_leaf(catalog, stack_without_kernel(catalog, entry->key));

		offer(&choices, entry->value, must_strdup(frame_name(catalog, leaf)));
	}
	hash_map_free(&weights);
	return list_choices(&choices, "functions", err);
}

/* Marks the target's threads that have this tid, this pid or such a name. Returns how many. */
static size_t mark_threads(const struct timeline *timeline, bool *marks, uint32_t tid, uint32_t pid,
			   const char *glob)
{
	size_t count = 0;

	for (uint32_t number = 1; number < timeline->threads.count; number++) {
		const struct timeline_thread *thread = &timeline->threads.items[number];
		bool matches =
			(tid && thread->tid == tid) ||
			(pid && timeline->processes.items[thread->process].pid == pid) ||
			(glob && (!strcmp(glob, thread->name) || !fnmatch(glob, thread->name, 0)));

		if (matches && !thread->outside) {
			marks[number] = true;
			count++;
		}
	}
	return count;
}

static int mark_named_threads(const struct timeline *timeline, const struct filter *filter,
			      bool *marks, struct error *err)
{
	vector_for_each(tid, &filter->tids) {
		if (mark_threads(timeline, marks, *tid, 0, NULL))
			continue;
		error_set(err, ENOENT, "the capture has no thread %u", *tid);
		return list_threads(timeline, err);
	}
	vector_for_each(glob, &filter->thread_globs) {
		AUTO_FREE char *shown = text_printable(*glob);

		if (mark_threads(timeline, marks, 0, 0, *glob))
			continue;
		error_set(err, ENOENT, "no thread of the capture has a name like \"%s\"", shown);
		return list_threads(timeline, err);
	}
	return 0;
}

static int match_threads(struct selection *selection, const struct filter *filter,
			 struct error *err)
{
	const struct timeline *timeline = selection->timeline;
	AUTO_FREE bool *in_process = must_calloc(timeline->threads.count, sizeof(*in_process));
	bool names_threads = filter->tids.count || filter->thread_globs.count;
	bool *matching = selection->matching_threads;
	bool any = false;

	vector_for_each(pid, &filter->pids) {
		if (mark_threads(timeline, in_process, 0, *pid, NULL))
			continue;
		error_set(err, ENOENT, "the capture has no process %u", *pid);
		return list_processes(timeline, err);
	}
	if (mark_named_threads(timeline, filter, matching, err))
		return -err->code;
	for (uint32_t number = 1; number < timeline->threads.count; number++) {
		matching[number] = !timeline->threads.items[number].outside &&
				   (!names_threads || matching[number]) &&
				   (!filter->pids.count || in_process[number]);
		any |= matching[number];
		matching[number] &= timeline->threads.items[number].start <= selection->to &&
				    timeline->threads.items[number].end >= selection->from;
	}
	if (any || !names_threads)
		return 0;
	error_set(err, ENOENT, "none of those threads is in a process that --pid names");
	return list_threads(timeline, err);
}

/* By stack: whether it holds one of the functions, which may be NULL. The caller frees it. */
static bool *stacks_holding(const struct catalog *catalog, const bool *functions)
{
	bool *holds = must_calloc(catalog->stacks.count, sizeof(*holds));

	/* A caller's number is the lower. */
	for (uint32_t stack = STACK_ROOT_COUNT; functions && stack < catalog->stacks.count; stack++)
		holds[stack] = holds[stack_caller(catalog, stack)] ||
			       functions[stack_leaf(catalog, stack)->function];
	return holds;
}

static int match_stacks(struct selection *selection, const struct filter *filter, struct error *err)
{
	const struct catalog *catalog = selection->timeline->catalog;
	AUTO_FREE bool *ignored_functions = functions_matching(catalog, filter->ignore);
	AUTO_FREE bool *ignored = NULL;
	bool *passing;

	if (check_name_pattern(catalog, filter->focus, err) ||
	    check_name_pattern(catalog, filter->ignore, err))
		return -err->code;
	selection->ignores_nothing =
		filter->ignore && !ignored_functions && !selection->timeline->facts->is_partial;
	selection->focused_functions = functions_matching(catalog, filter->focus);
	if (filter->focus && !selection->focused_functions) {
		AUTO_FREE char *shown = text_printable(filter->focus);

		error_set(err, ENOENT, "no function of the capture matches \"%s\"", shown);
		return list_functions(selection, err);
	}
	if (!filter->focus && !ignored_functions && !selection->passing_labels)
		return 0;
	ignored = stacks_holding(catalog, ignored_functions);
	passing = stacks_holding(catalog, selection->focused_functions);
	for (uint32_t stack = 0; stack < catalog->stacks.count; stack++)
		passing[stack] = (passing[stack] || !filter->focus) && !ignored[stack];
	/* Zones and time without a sample have no labels. */
	for (uint32_t stack = STACK_ROOT_COUNT;
	     selection->passing_labels && stack < catalog->stacks.count; stack++)
		passing[stack] &= stack_leaf(catalog, stack)->type.kind != FRAME_SYNTHETIC;
	selection->passing_stacks = passing;
	return 0;
}

static void describe_option(struct buffer *text, const char *option, const char *value)
{
	if (!value)
		return;
	buffer_printf(text, " --%s ", option);
	text_append_shell_word(text, value);
}

static char *describe_filter(const struct filter *filter)
{
	AUTO_BUFFER struct buffer text = { 0 };

	vector_for_each(pid, &filter->pids)
		buffer_printf(&text, " --pid %u", *pid);
	vector_for_each(tid, &filter->tids)
		buffer_printf(&text, " --tid %u", *tid);
	vector_for_each(glob, &filter->thread_globs)
		describe_option(&text, "thread", *glob);
	if (filter->from)
		buffer_printf(&text, " --from %.9gs", (double)filter->from / NS_PER_SECOND);
	if (filter->to)
		buffer_printf(&text, " --to %.9gs", (double)filter->to / NS_PER_SECOND);
	describe_option(&text, "focus", filter->focus);
	describe_option(&text, "ignore", filter->ignore);
	vector_for_each(term, &filter->where)
		describe_option(&text, "where", *term);
	return must_strdup(text.count ? buffer_text(&text) + 1 : "");
}

int selection_init(struct selection *selection, const struct timeline *timeline,
		   const struct filter *filter, struct error *err)
{
	bool picks_threads = filter->pids.count || filter->tids.count || filter->thread_globs.count;

	*selection = (struct selection){
		.timeline = timeline,
		.view = filter->view,
		.from = filter->from,
		.to = filter->to ? MIN(filter->to, timeline->end) : timeline->end,
		.is_narrowed = picks_threads || filter->from || filter->to || filter->focus ||
			       filter->ignore || filter->where.count,
		.filter_text = describe_filter(filter),
		.matching_threads = must_calloc(timeline->threads.count, sizeof(bool)),
	};
	if (filter->from && filter->from >= timeline->end)
		return error_set(err, ERANGE,
				 "the capture has nothing from %s on\n"
				 "  times count from its start, and it lasts %s",
				 text_duration(filter->from).text,
				 text_duration(timeline->end).text);
	if (match_threads(selection, filter, err))
		return -err->code;
	if (filter->where.count) {
		selection->passing_labels =
			label_sets_matching(timeline->catalog, &filter->where, err);
		if (!selection->passing_labels)
			return -err->code;
	}
	critical_path_find(&selection->path, timeline,
			   picks_threads ? selection->matching_threads : NULL, selection->from,
			   selection->to,
			   views[filter->view].follows_path ? PATH_STEPS : filter->path);
	return match_stacks(selection, filter, err);
}

void selection_free(struct selection *selection)
{
	critical_path_free(&selection->path);
	free(selection->filter_text);
	free(selection->matching_threads);
	free(selection->focused_functions);
	free(selection->passing_stacks);
	free(selection->passing_labels);
}

bool selection_has_thread(const struct selection *selection, uint32_t thread)
{
	if (selection_view(selection)->follows_path)
		return selection->path.steps_by_thread[thread].count;
	return selection->matching_threads[thread];
}

uint32_t selection_next_thread(const struct selection *selection, uint32_t thread)
{
	while (++thread < selection->timeline->threads.count) {
		if (selection_has_thread(selection, thread))
			return thread;
	}
	return 0;
}

const char *selection_why_empty(const struct selection *selection)
{
	const struct totals *totals = &selection->timeline->totals;
	const struct view_row *view = selection_view(selection);

	if (view->if_none && !view_has_events(view, totals))
		return view->if_none;
	if (view->needs_switches && !totals->recording.has_scheduler_events)
		return "the capture has no waits: it was recorded with --cpu-only";
	if (selection->is_narrowed)
		return "the filters leave nothing in this view; widen them, or try --view wall";
	return view->has_waits && !view->has_running ? "the capture has no waits"
						     : "the capture has no events";
}

int selection_suggest_range(uint64_t from, uint64_t to, struct error *err)
{
	return error_append(err, "\n  ask for a part, such as --from %.4fs --to %.4fs",
			    (double)from / NS_PER_SECOND, (double)to / NS_PER_SECOND);
}
