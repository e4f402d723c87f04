#include "export/exporter.h"

#include <errno.h>

#include "base/clock.h"
#include "base/memory_limit.h"
#include "base/text.h"

enum {
	/* V8's limit. */
	LONGEST_BROWSER_STRING = (1 << 29) - 24,
};

#define EXPORTER(name, ending, summary, ...) \
	{ #name, export_##name, .extension = (ending), .description = (summary), __VA_ARGS__ },

const struct exporter exporters[] = { FOR_EACH_EXPORT_FORMAT(EXPORTER) };
const size_t exporter_count = ARRAY_LENGTH(exporters);

const struct exporter *exporter_named(const char *name)
{
	for (size_t index = 0; index < exporter_count; index++) {
		if (!strcmp(exporters[index].name, name))
			return &exporters[index];
	}
	return NULL;
}

const struct exporter *exporter_for_path(const char *path)
{
	const struct exporter *best = NULL;

	for (size_t index = 0; index < exporter_count; index++) {
		const char *extension = exporters[index].extension;

		if (text_ends_with(path, extension) &&
		    (!best || strlen(extension) > strlen(best->extension)))
			best = &exporters[index];
	}
	return best;
}

static uint64_t events_before(const struct timeline_thread *thread, uint64_t time)
{
	return thread_span_after(thread, time) + thread_samples_before(thread, time) +
	       chunk_list_count_up_to(&thread->values, &value_codec, time) +
	       chunk_list_count_up_to(&thread->zones, &zone_codec, time) +
	       chunk_list_count_up_to(&thread->marks, &mark_codec, time);
}

static uint64_t bytes_needed(const struct exporter *exporter, const struct selection *selection,
			     uint64_t to)
{
	uint64_t held = 0;

	selection_for_each_thread(number, selection) {
		const struct timeline_thread *thread = &selection->timeline->threads.items[number];
		uint64_t events =
			events_before(thread, to) - events_before(thread, selection->from);

		held = exporter->holds_one_thread ? MAX(held, events) : held + events;
	}
	return held * exporter->bytes_for_each_event;
}

int export_check_memory(const struct exporter *exporter, const struct selection *selection,
			struct error *err)
{
	uint64_t needed = bytes_needed(exporter, selection, selection->to);
	uint64_t available = needed ? memory_available() : 0;
	const struct chunk_store *store = selection->timeline->store;
	uint64_t length = selection->to - selection->from;
	uint64_t budget;

	if (needed <= available)
		return 0;
	/* A part may be small enough to stay out of the scratch file, and so take more memory. The
	 * margin is for a machine in another state. */
	budget = (available - MIN(available, store->written ? store->memory_bytes : 0)) / 4 * 3;
	while (length > NS_PER_MS &&
	       bytes_needed(exporter, selection, selection->from + length) > budget)
		length -= length / 8;
	error_set(err, ENOMEM,
		  "-f %s would need about %s of memory for these events, and %s is free",
		  exporter->name, text_size(needed).text, text_size(available).text);
	return selection_suggest_range(selection->from, selection->from + length, err);
}

static void note_weight(void *has_weight, const struct cost *cost)
{
	*(bool *)has_weight |= cost->weight > 0;
}

void export_warn_of_gaps(const struct exporter *exporter, const struct selection *selection,
			 const struct warner *warner)
{
	uint64_t lost = totals_lost(&selection->timeline->totals);
	bool has_weight = false;
	bool has_threads = selection_next_thread(selection, 0);

	if (lost)
		warnf(warner,
		      "the recording lost %s events, which the export lacks; "
		      "bpfprof info has their kinds",
		      text_count(lost).text);
	if (exporter->weighs_only_time && selection_view(selection)->value_kinds) {
		warnf(warner,
		      "the export has no stacks: -f %s can weigh them only by time; use pprof, firefox or html",
		      exporter->name);
		return;
	}
	selection_for_each_thread(thread, selection) {
		selection_visit_thread(selection, thread, note_weight, &has_weight);
		if (has_weight)
			return;
	}
	warnf(warner, "the export %s: %s",
	      exporter->has_timeline && has_threads ? "has no stacks" : "is empty",
	      selection_why_empty(selection));
}

void export_warn_of_size(const struct exporter *exporter, uint64_t bytes,
			 const struct warner *warner)
{
	if (bytes > LONGEST_BROWSER_STRING && text_ends_with(exporter->extension, ".json"))
		warnf(warner,
		      "the export has %s of JSON, more than a browser can read at once; "
		      "narrow it with --from, --to or --thread, or use -f perfetto",
		      text_size(bytes).text);
}

uint32_t export_next_thread(const struct selection *selection, const struct export_options *options,
			    const struct stream *stream, uint32_t thread)
{
	export_progress(options, thread, selection->timeline->threads.count);
	return stream->error ? 0 : selection_next_thread(selection, thread);
}

const char *export_title(const struct selection *selection)
{
	const char *target = selection->timeline->totals.recording.target;

	return target && *target ? target : "bpfprof";
}

char *export_build_id(const struct module *module)
{
	return text_hex(module->id.bytes, module->has_build_id ? module->id.length : 0);
}
