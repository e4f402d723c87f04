#include "export/exporter.h"

#include "base/text.h"

enum {
	/* V8's limit. */
	LONGEST_BROWSER_STRING = (1 << 29) - 24,
};

/* An extension comes before any shorter one that it ends in. */
const struct exporter exporters[] = {
	{ "folded", ".folded", "one line per stack, for flame graph tools",
	  .write = export_folded },
	{ "svg", ".svg", "an interactive flame graph", .write = export_svg },
	{ "html", ".html", "the page that bpfprof view opens", export_html, .has_timeline = true },
	{ "pprof", ".pb.gz", "for go tool pprof", export_pprof, .is_binary = true },
	{ "perfetto", ".pftrace", "for Perfetto", export_perfetto, .is_binary = true,
	  .has_timeline = true },
	{ "firefox", ".firefox.json", "for the Firefox Profiler", export_firefox,
	  .has_timeline = true },
	{ "speedscope", ".speedscope.json", "for speedscope", export_speedscope,
	  .has_timeline = true },
	{ "chrome", ".json", "Chrome's trace events", export_chrome, .has_timeline = true },
};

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
	for (size_t index = 0; index < exporter_count; index++) {
		if (text_ends_with(path, exporters[index].extension))
			return &exporters[index];
	}
	return NULL;
}

static void note_weight(void *has_weight, const struct cost *cost)
{
	*(bool *)has_weight |= cost->weight > 0;
}

void export_warn_of_gaps(const struct exporter *exporter, const struct selection *selection,
			 const struct warner *warner)
{
	const struct timeline *timeline = selection->timeline;
	uint64_t lost = totals_lost(&timeline->totals);
	bool has_weight = false;
	bool has_threads = false;

	if (lost)
		warnf(warner,
		      "the recording lost %s events, which the export lacks; "
		      "bpfprof info has their kinds",
		      text_count(lost).text);
	for (uint32_t thread = 1; thread < timeline->threads.count && !has_weight; thread++) {
		has_threads |= selection_has_thread(selection, thread);
		selection_visit_thread(selection, thread, note_weight, &has_weight);
	}
	if (!has_weight)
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

const char *export_title(const struct selection *selection)
{
	const char *target = selection->timeline->totals.recording.target;

	return target && *target ? target : "bpfprof";
}

struct build_id_text export_build_id(const struct module *module)
{
	struct build_id_text id = { 0 };

	for (size_t index = 0; module->has_build_id && index < module->id.length; index++)
		snprintf(id.text + 2 * index, 3, "%02x", module->id.bytes[index]);
	return id;
}
