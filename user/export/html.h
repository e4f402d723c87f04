/* What the files that make a capture's page share. */
#pragma once

#include "analysis/summary.h"
#include "export/exporter.h"
#include "export/html_stacks.h"

struct html_thread {
	/* It has a row. The others may still be named as wakers. */
	bool shown;
	/* Its life inside the selection. */
	uint64_t start;
	uint64_t end;
	/* How many the page holds. */
	uint64_t spans;
	uint64_t samples;
	uint64_t zones;
	uint64_t marks;
};

struct html_resources {
	/* From the catalog's numbers to the page's, and back. */
	struct hash_map numbers;
	VECTOR(uint32_t) used;
	struct html_column of_spans;
	struct html_column holders;
	struct html_column holder_stacks;
};

struct html_export {
	const struct selection *selection;
	const struct export_options *options;
	struct summary *summary;
	struct html_page *page;
	struct html_stacks stacks;
	struct html_resources resources;
	/* By the timeline's numbers. */
	struct html_thread *threads;
	/* By the page's stacks: the summary's site, for those of samples and waits. */
	VECTOR(uint32_t) stack_sites;
	/* Times on the page are whole ticks. */
	uint64_t tick_ns;
};

static inline uint64_t html_ticks(const struct html_export *export, uint64_t time)
{
	return time / export->tick_ns;
}

/* Spans, samples and zones. Fills in the threads' counts. */
void html_write_events(struct html_export *export);

/* For each span that has a resource or a holder. */
void html_add_resource(struct html_export *export, const struct span *span);

/* Call these after html_write_events(). */
void html_write_resources(struct html_export *export);
void html_write_sites(struct html_export *export);

void html_write_values(struct html_export *export);

/* Instants, frame marks, counters and flows. Fills in the threads' counts. */
void html_write_marks(struct html_export *export);

/* What is known of the capture as a whole, and of its processes and threads. */
void html_write_facts(struct html_export *export);

/* If the options ask for it. Call once all stacks are in. */
void html_write_source(struct html_export *export);
