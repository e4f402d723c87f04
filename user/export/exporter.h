/* The export formats. To add one, write its file and give it a row in exporter.c. */
#pragma once

#include <stdatomic.h>
#include <stdio.h>

#include "analysis/diff_tree.h"

struct export_options {
	/* Each wait's stack goes on with "--", the waker's frames leaf first, and its name. */
	bool with_wakers;
	const struct warner *warner;
	/* Another thread may be showing it. May be NULL. */
	atomic_uint *percent_done;
};

/* Returns 0 or a negative errno value. Errors that are left on `out` need not be returned. */
typedef int export_writer(const struct selection *selection, const struct export_options *options,
			  FILE *out);

struct exporter {
	const char *name;
	const char *extension;
	const char *description;
	export_writer *write;
	bool is_binary;
	/* It holds thread states and zones, even if the view has no stacks. */
	bool has_timeline;
};

extern const struct exporter exporters[];
extern const size_t exporter_count;

/* NULL if there is none. */
const struct exporter *exporter_named(const char *name);
const struct exporter *exporter_for_path(const char *path);

/* Warns if the export is empty or incomplete. */
void export_warn_of_gaps(const struct exporter *exporter, const struct selection *selection,
			 const struct warner *warner);

/* Warns if an export of this size is too large for the programs that read it. */
void export_warn_of_size(const struct exporter *exporter, uint64_t bytes,
			 const struct warner *warner);

export_writer export_chrome;
export_writer export_firefox;
export_writer export_folded;
export_writer export_html;
export_writer export_perfetto;
export_writer export_pprof;
export_writer export_speedscope;
export_writer export_svg;

/* A flame graph of the new capture, red where a frame's own time has grown and blue where it has
 * shrunk. The titles name the two. Returns as an export_writer does. */
int export_diff_svg(const struct diff_tree *difference, const char *const titles[DIFF_SIDES],
		    FILE *out);

/* What the exporters share. */

static inline void export_progress(const struct export_options *options, uint64_t done,
				   uint64_t total)
{
	if (options->percent_done && total)
		*options->percent_done = done * 100 / total;
}

/* What was recorded, such as the command; "bpfprof" if that is unknown. */
const char *export_title(const struct selection *selection);

/* In hexadecimal; empty if the module has none. */
struct build_id_text {
	char text[2 * MODULE_ID_MAX_BYTES + 1];
};

struct build_id_text export_build_id(const struct module *module);
