/* The page's "facts" section, which user/viewer/capture.js describes. */
#include "base/clock.h"
#include "export/html.h"

static void write_time(const struct html_export *export, struct json *json, const char *key,
		       uint64_t time)
{
	json_unsigned(json, key, html_ticks(export, time) * export->tick_ns);
}

static void write_headline(const struct selection *selection, struct json *json)
{
	const struct totals *totals = &selection->timeline->totals;
	const struct recording *first = &totals->recording;
	AUTO_FREE char *ending =
		selection->timeline->recordings.count > 1
			? must_format("%zu recordings", selection->timeline->recordings.count)
			: describe_ending(first);

	html_write_text(json, "target", export_title(selection));
	json_string(json, "ending", ending);
	json_bool(json, "failed", first->ending == ENDING_UNFINISHED || first->wait_status);
	html_write_text(json, "host", first->host);
	html_write_text(json, "kernel", first->kernel);
	json_unsigned(json, "start_unix_ms", first->start_unix_ns / NS_PER_MS);
	json_unsigned(json, "wall_ns", totals->wall_ns);
	json_unsigned(json, "cpu_ns", totals->cpu_ns);
	json_unsigned(json, "samples", totals->events[EVENT_SAMPLE]);
	json_unsigned(json, "switches", totals->events[EVENT_SWITCH_OUT]);
	json_unsigned(json, "stacks", totals_stacks(totals));
}

static void write_gaps(const struct timeline *timeline, struct json *json)
{
	AUTO_FREE char *part = timeline_describe_part(timeline);

	json_open_array(json, "cuts");
	for (enum cut_cause cause = CUT_NONE + 1; cause < CUT_CAUSE_COUNT; cause++) {
		if (!totals_stacks_with(&timeline->totals, cause))
			continue;
		json_open_object(json, NULL);
		json_unsigned(json, "count", totals_stacks_with(&timeline->totals, cause));
		json_string(json, "why", cut_descriptions[cause].explanation);
		json_close_object(json);
	}
	json_close_array(json);
	json_open_array(json, "losses");
	vector_for_each(loss, &timeline->losses) {
		json_open_object(json, NULL);
		json_unsigned(json, "start", loss->start);
		json_unsigned(json, "end", loss->end);
		json_unsigned(json, "count", loss->count);
		json_string(json, "kind", loss_kind_names[loss->kind]);
		json_close_object(json);
	}
	json_close_array(json);
	json_open_array(json, "notes");
	if (part)
		json_string(json, NULL, part);
	vector_for_each(note, &timeline->totals.notes)
		json_string(json, NULL, *note);
	vector_for_each(finding, &timeline->totals.findings) {
		AUTO_FREE char *note = must_format(FINDING_NOTE_PREFIX "%s", finding->text);

		json_string(json, NULL, note);
	}
	json_close_array(json);
}

static void write_recordings(const struct html_export *export, struct json *json)
{
	json_open_array(json, "recordings");
	vector_for_each(recording, &export->selection->timeline->recordings) {
		json_open_object(json, NULL);
		write_time(export, json, "start", recording->start);
		write_time(export, json, "end", recording->end);
		json_bool(json, "target_ended", recording_saw_target_end(&recording->facts));
		json_bool(json, "has_kernel_time", recording->facts.has_kernel_time);
		json_close_object(json);
	}
	json_close_array(json);
}

/* A command line may hold secrets, so a process that is not shown keeps its own. */
static void write_processes(const struct html_export *export, struct json *json)
{
	const struct timeline *timeline = export->selection->timeline;
	AUTO_FREE bool *shown = must_calloc(timeline->processes.count, sizeof(*shown));

	for (uint32_t number = 1; number < timeline->threads.count; number++)
		shown[timeline->threads.items[number].process] |= export->threads[number].shown;
	json_open_array(json, "processes");
	for (uint32_t number = 0; number < timeline->processes.count; number++) {
		const struct timeline_process *process = &timeline->processes.items[number];

		json_open_object(json, NULL);
		json_unsigned(json, "pid", process->pid);
		json_unsigned(json, "parent", process->parent);
		json_unsigned(json, "main_thread", process->main_thread);
		json_unsigned(json, "recording", process->recording);
		html_write_text(json, "name", shown[number] ? process->name : "");
		html_write_text(json, "command", shown[number] ? process->command : "");
		json_close_object(json);
	}
	json_close_array(json);
}

static void write_names(struct html_export *export, struct json *json,
			const struct timeline_thread *thread)
{
	json_open_array(json, "names");
	vector_for_each(name, &thread->names) {
		json_open_object(json, NULL);
		write_time(export, json, "since", name->since);
		json_unsigned(json, "label", html_label(&export->stacks, name->name, "thread", ""));
		json_close_object(json);
	}
	json_close_array(json);
}

static void write_threads(struct html_export *export, struct json *json)
{
	const struct timeline *timeline = export->selection->timeline;

	json_open_array(json, "threads");
	for (uint32_t number = 0; number < timeline->threads.count; number++) {
		const struct timeline_thread *thread = &timeline->threads.items[number];
		const struct html_thread *part = &export->threads[number];

		json_open_object(json, NULL);
		json_unsigned(json, "tid", thread->tid);
		json_unsigned(json, "process", thread->process);
		json_unsigned(json, "creator", thread->creator);
		json_bool(json, "shown", part->shown);
		json_bool(json, "matches", export->selection->matching_threads[number]);
		json_unsigned(json, "label",
			      number ? html_label(&export->stacks, thread->name, "thread", "") : 0);
		if (part->shown && thread->names.count > 1)
			write_names(export, json, thread);
		write_time(export, json, "start", part->start);
		json_bool(json, "exited", part->shown && thread->exited);
		write_time(export, json, "exit_time", thread->exit_time);
		write_time(export, json, "end", part->end);
		json_unsigned(json, "period_ns",
			      part->shown ? thread_recording(timeline, thread)->period_ns : 0);
		json_unsigned(json, "spans", part->spans);
		json_unsigned(json, "samples", part->samples);
		json_unsigned(json, "zones", part->zones);
		json_unsigned(json, "marks", part->marks);
		json_close_object(json);
	}
	json_close_array(json);
}

void html_write_facts(struct html_export *export)
{
	const struct selection *selection = export->selection;
	const struct timeline *timeline = selection->timeline;
	struct json *json = html_page_open_object(export->page);

	write_headline(selection, json);
	write_gaps(timeline, json);
	write_recordings(export, json);
	write_processes(export, json);
	write_threads(export, json);
	json_string(json, "view", views[selection->view].name);
	html_write_text(json, "filters", selection->filter_text);
	json_bool(json, "ends_early", selection->to < timeline->end || timeline->facts->is_partial);
	write_time(export, json, "from", selection->from);
	write_time(export, json, "to", selection->to);
	json_unsigned(json, "tick_ns", export->tick_ns);
	json_unsigned(json, "unsampled_stack",
		      html_stack_of(&export->stacks, timeline->unsampled_stack));
	json_unsigned(json, "unknown_stack",
		      html_stack_of(&export->stacks, timeline->unknown_stack));
	json_open_array(json, "wait_names");
	for (enum wait_kind kind = 0; kind < WAIT_KIND_COUNT; kind++)
		json_string(json, NULL, wait_kind_names[kind]);
	json_close_array(json);
	html_page_close_object(export->page, "facts");
}
