/* A Perfetto trace. Times are the timeline's, which Perfetto takes for its default clock's. */
#include "export/perfetto.h"

#include "format/perfetto_fields.h"

/* Perfetto reads the states of switches by the kernel's release. */
static void write_system(struct protobuf *out, const struct recording *recording)
{
	protobuf_open(out, TRACE_PACKET);
	protobuf_open(out, PACKET_SYSTEM_INFO);
	protobuf_open(out, SYSTEM_UTSNAME);
	protobuf_text(out, UTSNAME_SYSTEM, "Linux");
	protobuf_text(out, UTSNAME_RELEASE, *recording->kernel ? recording->kernel : "6.1");
	protobuf_text(out, UTSNAME_MACHINE, recording->arch);
	protobuf_close(out);
	protobuf_varint(out, SYSTEM_CPU_COUNT, recording->cpus);
	protobuf_close(out);
	protobuf_close(out);
}

static struct protobuf *open_tree_entry(struct trace_export *export, uint32_t field)
{
	struct protobuf *out = &export->writer.protobuf;

	protobuf_open(out, TRACE_PACKET);
	protobuf_varint(out, PACKET_TIMESTAMP, export->selection->from);
	protobuf_open(out, PACKET_PROCESS_TREE);
	protobuf_open(out, field);
	return out;
}

static void close_tree_entry(struct protobuf *out)
{
	protobuf_close(out);
	protobuf_close(out);
	protobuf_close(out);
}

static void write_process(struct trace_export *export, uint32_t number)
{
	const struct timeline_process *process = &export->timeline->processes.items[number];
	struct protobuf *out = open_tree_entry(export, TREE_PROCESS);
	AUTO_FREE char *program = must_strdup(*process->command ? process->command : process->name);
	char *arguments = strchr(program, ' ');

	protobuf_varint(out, TREE_PROCESS_PID, export->ids.pids[number]);
	if (process->parent)
		protobuf_varint(out, TREE_PROCESS_PARENT, export->ids.pids[process->parent]);
	/* Perfetto names the process by the first word, and joins all with spaces. */
	if (arguments)
		*arguments++ = 0;
	protobuf_text(out, TREE_PROCESS_WORD, program);
	if (arguments)
		protobuf_text(out, TREE_PROCESS_WORD, arguments);
	close_tree_entry(out);
}

static void write_thread(struct trace_export *export, uint32_t number)
{
	const struct timeline_thread *thread = &export->timeline->threads.items[number];
	struct protobuf *out = open_tree_entry(export, TREE_THREAD);

	protobuf_varint(out, TREE_THREAD_TID, export->ids.tids[number]);
	protobuf_text(out, TREE_THREAD_NAME, thread->name);
	protobuf_varint(out, TREE_THREAD_PID, export->ids.pids[thread->process]);
	close_tree_entry(out);
}

/* The selection's threads, those that woke or created them, and all their ancestors. */
static void write_process_tree(struct trace_export *export)
{
	const struct timeline *timeline = export->timeline;
	AUTO_FREE bool *threads = must_calloc(timeline->threads.count, sizeof(*threads));
	AUTO_FREE bool *processes = must_calloc(timeline->processes.count, sizeof(*processes));

	selection_for_each_thread(number, export->selection) {
		const struct timeline_thread *thread = &timeline->threads.items[number];

		threads[number] = threads[thread->creator] = true;
		selection_for_each_span(span, export->selection, thread)
			threads[span->waker] = true;
	}
	for (uint32_t number = 1; number < timeline->threads.count; number++) {
		uint32_t process = threads[number] ? timeline->threads.items[number].process : 0;

		for (; !processes[process]; process = timeline->processes.items[process].parent)
			processes[process] = true;
	}
	for (uint32_t number = 1; number < timeline->processes.count; number++) {
		if (processes[number])
			write_process(export, number);
	}
	for (uint32_t number = 1; number < timeline->threads.count; number++) {
		if (threads[number])
			write_thread(export, number);
	}
}

int export_perfetto(const struct selection *selection, const struct export_options *options,
		    FILE *out)
{
	const struct timeline *timeline = selection->timeline;
	struct trace_export *export = trace_export_open(selection, options, &trace_format_perfetto,
							STACKS_BY_ADDRESS, out);

	if (timeline->recordings.count)
		write_system(&export->writer.protobuf, &timeline->recordings.items->facts);
	write_process_tree(export);
	perfetto_write_stacks(export, options);
	perfetto_write_scheduling(export);
	selection_for_each_thread(thread, selection)
		trace_export_marks(export, thread);
	return trace_export_close(export);
}
