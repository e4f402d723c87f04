/* What the Perfetto and Chrome exports have in common: names, zones, marks, losses and the critical
 * path, as trace events. */
#pragma once

#include "export/exporter.h"
#include "export/stack_table.h"
#include "export/tracks.h"
#include "format/trace.h"

struct trace_export {
	const struct selection *selection;
	const struct timeline *timeline;
	bool has_threads;
	struct task_ids ids;
	struct stack_table stacks;
	struct stream stream;
	struct trace_writer writer;
};

/* Writes the names of the selection's processes and threads. */
struct trace_export *trace_export_open(const struct selection *selection,
				       const struct export_options *options,
				       const struct trace_format *format, enum stack_detail detail,
				       FILE *out);

/* The thread's zones, instants, counters, flows and frame marks. */
void trace_export_marks(struct trace_export *export, uint32_t number);

/* Writes the losses and, in its view, the critical path. Frees the export and returns its error. */
int trace_export_close(struct trace_export *export);

/* An event of this thread, to be filled in further. */
static inline struct trace_event trace_export_event(const struct trace_export *export,
						    uint32_t thread)
{
	return (struct trace_event){
		.pid = export->ids.pids[export->timeline->threads.items[thread].process],
		.tid = export->ids.tids[thread],
	};
}
