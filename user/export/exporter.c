#include "export/exporter.h"

#include "base/text.h"

const struct exporter exporters[] = {
	{ "folded", ".folded", "one line per stack, for flame graph tools", export_folded },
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

void export_load_profile(struct profile *profile, struct capture_reader *reader,
			 const struct export_options *options)
{
	profile_init(profile, capture_reader_catalog(reader), options->view, options->with_wakers);
	capture_reader_replay(reader, &profile->sink);
	if (profile->lost_events)
		warnf(options->warner,
		      "the recording lost %s events, which the export lacks; "
		      "bpfprof info has their kinds",
		      text_count(profile->lost_events).text);
	if (profile->lacks_scheduler_events)
		warnf(options->warner, "the capture has no waits: it was recorded with --cpu-only");
	else if (!profile->total_weight)
		warnf(options->warner, "the export is empty: the capture has no %s",
		      options->view == VIEW_CPU ? "samples; try --view wait" : "waits");
}
