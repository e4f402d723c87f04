/* One page that holds both the viewer, from user/viewer/, and the capture. */
#include "export/html.h"

#include "base/clock.h"

enum {
	MOST_EVENTS_IN_NS = 200000,
	MOST_EVENTS_IN_100_NS = 1000000,
};

/* Noise in the last digits of times is most of a page's size, so large captures give those up. */
static uint64_t choose_tick_ns(const struct html_export *export)
{
	const struct timeline *timeline = export->selection->timeline;
	uint64_t events = 0;

	for (uint32_t number = 1; number < timeline->threads.count; number++) {
		const struct timeline_thread *thread = &timeline->threads.items[number];
		const struct html_thread *part = &export->threads[number];

		if (part->shown)
			events += thread_span_after(thread, part->end) -
				  thread_span_after(thread, part->start) +
				  thread_samples_before(thread, part->end + 1) -
				  thread_samples_before(thread, part->start + 1) +
				  thread->zones.count + thread->marks.count;
	}
	if (events <= MOST_EVENTS_IN_NS)
		return 1;
	return events <= MOST_EVENTS_IN_100_NS ? 100 : NS_PER_US;
}

/* Threads that the filters leave out stay if the critical path needs them. */
static struct html_thread *choose_threads(const struct selection *selection)
{
	const struct timeline *timeline = selection->timeline;
	struct html_thread *parts = must_calloc(timeline->threads.count, sizeof(*parts));

	for (uint32_t number = 1; number < timeline->threads.count; number++) {
		const struct timeline_thread *thread = &timeline->threads.items[number];
		struct html_thread part = { .shown = true,
					    .start = MAX(thread->start, selection->from),
					    .end = MIN(thread->end, selection->to) };

		if ((selection->matching_threads[number] || selection->path.ns_by_thread[number]) &&
		    part.start <= part.end)
			parts[number] = part;
	}
	return parts;
}

/* Of every thread that can be picked, whichever view the page opens in. */
static struct summary *summarize_rows(const struct selection *selection,
				      const struct html_thread *threads)
{
	struct selection rows = selection_in_view(selection, VIEW_WALL);
	AUTO_FREE bool *shown = must_calloc(selection->timeline->threads.count, sizeof(*shown));

	for (uint32_t number = 1; number < selection->timeline->threads.count; number++)
		shown[number] = threads[number].shown;
	rows.matching_threads = shown;
	return summary_of_selection(&rows);
}

int export_html(const struct selection *selection, const struct export_options *options, FILE *out)
{
	AUTO_FREE struct html_thread *threads = choose_threads(selection);
	struct html_export export = {
		.selection = selection,
		.options = options,
		.page = html_page_open(out),
		.stacks.selection = selection,
		.threads = threads,
	};

	export.tick_ns = choose_tick_ns(&export);
	export.summary = summarize_rows(selection, threads);
	html_write_events(&export);
	html_write_resources(&export);
	html_write_sites(&export);
	html_write_values(&export);
	html_write_marks(&export);
	html_write_facts(&export);
	html_write_source(&export);
	html_stacks_write(&export.stacks, export.page);
	vector_free(&export.stack_sites);
	summary_free(export.summary);
	return html_page_close(export.page);
}
