/* The export formats. To add one, write its file and give it a row in exporter.c. */
#pragma once

#include <stdio.h>

#include "analysis/profile.h"
#include "capture/reader.h"

struct export_options {
	enum view view;
	bool with_wakers;
	const struct warner *warner;
};

struct exporter {
	const char *name;
	const char *extension;
	const char *description;
	/* Replays the capture. Write errors are left on the stream. */
	void (*write)(struct capture_reader *reader, const struct export_options *options,
		      FILE *out);
};

extern const struct exporter exporters[];
extern const size_t exporter_count;

/* NULL if there is none. */
const struct exporter *exporter_named(const char *name);
const struct exporter *exporter_for_path(const char *path);

/* Replays the capture into a profile, and warns if that is empty or incomplete. */
void export_load_profile(struct profile *profile, struct capture_reader *reader,
			 const struct export_options *options);

void export_folded(struct capture_reader *reader, const struct export_options *options, FILE *out);
