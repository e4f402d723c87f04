#include "export/trace_events.h"

#include "base/clock.h"
#include "export/file_stream.h"

enum {
	EMPTY_TID = CAPTURE_PID,
	PATH_TID = CAPTURE_PID - 1,
	/* Losses of different kinds overlap, so each kind has a track. */
	FIRST_LOSS_TID = PATH_TID - LOSS_KIND_COUNT,
};

static void write_names(struct trace_export *export)
{
	const struct timeline *timeline = export->timeline;
	AUTO_FREE bool *named = must_calloc(timeline->processes.count, sizeof(*named));

	selection_for_each_thread(number, export->selection) {
		const struct timeline_thread *thread = &timeline->threads.items[number];
		struct trace_event ids = trace_export_event(export, number);

		if (!named[thread->process])
			trace_name_process(&export->writer, ids.pid,
					   timeline->processes.items[thread->process].name, NULL);
		named[thread->process] = export->has_threads = true;
		trace_name_thread(&export->writer, ids.pid, ids.tid, thread->name);
	}
}

struct trace_export *trace_export_open(const struct selection *selection,
				       const struct export_options *options,
				       const struct trace_format *format, enum stack_detail detail,
				       FILE *out)
{
	struct trace_export *export = must_calloc(1, sizeof(*export));

	export->selection = selection;
	export->timeline = selection->timeline;
	export->ids = task_ids_assign(selection->timeline);
	export->stream = file_stream_open(out, UNCOMPRESSED);
	stack_table_init(&export->stacks, selection->timeline, detail, options->with_wakers);
	trace_open(&export->writer, format, &export->stream);
	export->writer.json.spells_out_controls = true;
	write_names(export);
	return export;
}

static void write_slice(struct trace_export *export, struct trace_event event, uint64_t start,
			uint64_t end)
{
	struct stretch shown = stretch_within(export->selection, start, end);

	event.type = TRACE_SLICE;
	event.time_ns = shown.start;
	event.duration_ns = shown.end - shown.start;
	trace_add(&export->writer, &event);
}

static void write_mark(struct trace_export *export, struct trace_event event,
		       const struct timeline_thread *thread, const struct mark *mark)
{
	event.time_ns = mark->time;
	event.name = mark->name;
	event.category = mark->category;
	switch (mark->type) {
	case EVENT_COUNTER:
		event.type = TRACE_COUNTER;
		event.value = mark->value;
		break;
	case EVENT_FLOW_BEGIN:
	case EVENT_FLOW_END:
		event.type = mark->type == EVENT_FLOW_END ? TRACE_FLOW_END : TRACE_FLOW_BEGIN;
		event.flow = flow_id_in_file(thread, mark);
		break;
	default:
		event.type = mark->type == EVENT_FRAME_MARK ? TRACE_PROCESS_INSTANT : TRACE_INSTANT;
	}
	trace_add(&export->writer, &event);
}

void trace_export_marks(struct trace_export *export, uint32_t number)
{
	const struct timeline_thread *thread = &export->timeline->threads.items[number];
	struct trace_event event = trace_export_event(export, number);

	thread_for_each_zone(zone, thread) {
		event.name = zone->name;
		event.category = zone->category;
		if (selection_has_zone(export->selection, zone))
			write_slice(export, event, zone->start, zone->end);
	}
	thread_for_each_mark(mark, thread) {
		if (selection_has_time(export->selection, mark->time))
			write_mark(export, event, thread, mark);
	}
}

static void name_capture_track(struct trace_export *export, uint32_t tid, const char *name)
{
	trace_name_process(&export->writer, CAPTURE_PID, "bpfprof", NULL);
	trace_name_thread(&export->writer, CAPTURE_PID, tid, name);
}

static void write_losses(struct trace_export *export, enum loss_kind kind)
{
	AUTO_FREE char *track_name = must_format("lost %s", loss_kind_names[kind]);
	struct trace_argument count = { .name = "count" };
	const struct trace_event event = {
		.pid = CAPTURE_PID,
		.tid = FIRST_LOSS_TID + kind,
		.name = "events lost",
		.category = "loss",
		.arguments = &count,
		.argument_count = 1,
	};
	bool is_named = false;
	uint64_t last_end = 0;

	vector_for_each(loss, &export->timeline->losses) {
		if (loss->kind != kind || loss->end < MAX(export->selection->from, last_end) ||
		    loss->start > export->selection->to)
			continue;
		if (!is_named)
			name_capture_track(export, event.tid, track_name);
		is_named = true;
		count.number = (int64_t)loss->count;
		write_slice(export, event, MAX(loss->start, last_end), loss->end);
		last_end = MIN(loss->end, export->selection->to);
	}
}

static void write_critical_path(struct trace_export *export)
{
	struct trace_argument tid = { .name = "tid" };
	struct trace_event event = {
		.pid = CAPTURE_PID,
		.tid = PATH_TID,
		.category = "critical",
		.arguments = &tid,
		.argument_count = 1,
	};

	name_capture_track(export, event.tid, "critical path");
	for (size_t index = 0; index < export->selection->path.steps.count; index++) {
		struct path_step step = path_step(&export->selection->path.steps, index);

		event.name =
			thread_name_at(&export->timeline->threads.items[step.thread], step.start);
		tid.number = export->ids.tids[step.thread];
		write_slice(export, event, step.start, step.end);
	}
}

/* Some readers refuse a trace without a thread, or one that takes no time. */
static void write_placeholder(struct trace_export *export)
{
	const struct trace_event event = {
		.type = TRACE_SLICE,
		.pid = CAPTURE_PID,
		.tid = EMPTY_TID,
		.time_ns = export->selection->from,
		.name = "nothing to show",
		.category = "empty",
		.duration_ns = NS_PER_US,
	};

	name_capture_track(export, event.tid, "empty");
	trace_add(&export->writer, &event);
}

int trace_export_close(struct trace_export *export)
{
	int error;

	for (enum loss_kind kind = 0; kind < LOSS_KIND_COUNT; kind++)
		write_losses(export, kind);
	if (selection_view(export->selection)->follows_path && export->selection->path.steps.count)
		write_critical_path(export);
	if (!export->has_threads)
		write_placeholder(export);
	trace_close(&export->writer);
	error = file_stream_close(&export->stream);
	stack_table_free(&export->stacks);
	task_ids_free(&export->ids);
	free(export);
	return error;
}
