/* What an export format is. formats.h lists them. */
#pragma once

#include <stdatomic.h>
#include <stdio.h>

#include "analysis/diff_tree.h"
#include "export/formats.h"
#include "format/stream.h"

struct export_options {
	/* Each wait's stack goes on with "--", the waker's frames leaf first, and its name. */
	bool with_wakers;
	/* A page holds source text, which is looked for in the directory first, unless NULL. */
	bool with_source;
	const char *source_directory;
	const struct warner *warner;
	/* Another thread may be showing it. May be NULL. */
	atomic_uint *percent_done;
};

/* Returns 0 or a negative errno value. Errors that are left on `out` need not be returned. */
typedef int export_writer(const struct selection *selection, const struct export_options *options,
			  FILE *out);

struct exporter {
	const char *name;
	export_writer *write;
	const char *extension;
	const char *description;
	/* The memory that it needs for each span, sample, zone and mark: of all selected threads,
	 * or of one at a time. */
	unsigned bytes_for_each_event;
	bool holds_one_thread;
	bool is_binary;
	/* It holds thread states and zones, even if the view has no stacks. */
	bool has_timeline;
	/* The format has no stacks with other weights. */
	bool weighs_only_time;
};

extern const struct exporter exporters[];
extern const size_t exporter_count;

/* NULL if there is none. Of the extensions that a path ends in, the longest counts. */
const struct exporter *exporter_named(const char *name);
const struct exporter *exporter_for_path(const char *path);

/* Fails if the export would need more memory than there is, and names a range that fits. */
int export_check_memory(const struct exporter *exporter, const struct selection *selection,
			struct error *err);

/* Warns if the export is empty or incomplete. */
void export_warn_of_gaps(const struct exporter *exporter, const struct selection *selection,
			 const struct warner *warner);

/* Warns if an export of this size is too large for the programs that read it. */
void export_warn_of_size(const struct exporter *exporter, uint64_t bytes,
			 const struct warner *warner);

#define DECLARE_EXPORT_WRITER(name, ...) export_writer export_##name;
FOR_EACH_EXPORT_FORMAT(DECLARE_EXPORT_WRITER)

/* A flame graph of the new capture and of what is gone, red where a frame's own time has grown and
 * blue where it has shrunk. The titles name the two. Returns as an export_writer does. */
int export_diff_svg(const struct diff_tree *difference, const char *const titles[DIFF_SIDES],
		    FILE *out);

/* What the exporters share. */

static inline void export_progress(const struct export_options *options, uint64_t done,
				   uint64_t total)
{
	if (options->percent_done && total)
		*options->percent_done = done * 100 / total;
}

/* The selection's next thread, or 0 once there is none or the stream has failed. */
uint32_t export_next_thread(const struct selection *selection, const struct export_options *options,
			    const struct stream *stream, uint32_t thread);

/* Also shows the progress. */
/* NOLINTBEGIN(bugprone-macro-parentheses): it declares its argument. */
#define export_for_each_thread(number, selection, options, stream) \
	for (uint32_t number = 0;                                  \
	     ((number) = export_next_thread(selection, options, stream, number));)
/* NOLINTEND(bugprone-macro-parentheses) */

/* What was recorded, such as the command; "bpfprof" if that is unknown. */
const char *export_title(const struct selection *selection);

/* In hexadecimal; empty if the module has none. The caller frees it. */
char *export_build_id(const struct module *module);
