/* A report is a list of sections, as text or as JSON. docs/report.md describes both. */
#pragma once

#include "analysis/breakdown.h"
#include "analysis/live_summary.h"
#include "analysis/profile.h"
#include "report/table.h"

struct report;

struct section {
	const char *name;
	const char *description;
	/* Writes at most `limit` rows; a tree goes by `least_percent` instead. */
	void (*write)(struct report *report, size_t limit);
};

extern const struct section report_sections[];
extern const size_t report_section_count;

struct report_options {
	/* If empty, what suits the view: one screen of text, or everything as JSON. */
	VECTOR(const struct section *) sections;
	/* Rows of each table; 0 for the usual number. */
	size_t top;
	double least_percent;
	bool as_json;
	/* As in struct terminal. */
	const char *captures;
};

/* Whether it has values that depend on events far outside the selected range. */
bool report_needs_whole_capture(const struct report_options *options);

/* What it needs of the critical path, in any view. */
enum path_detail report_path_detail(const struct report_options *options);

/* Returns false if the view has no weight at all. */
bool write_report(FILE *out, const struct selection *selection,
		  const struct report_options *options);

/* What a recording ends with. It finishes the summary. */
void write_closing_report(FILE *out, struct live_summary *live, const char *captures);

/* The rest is for the sections. */

struct report {
	const struct selection *selection;
	const struct report_options *options;
	struct table table;
	struct profile profile;
	/* Made when first asked for. */
	struct summary *summary;
	struct profile tree_profile;
	struct breakdown threads;
};

const struct summary *report_summary(struct report *report);
const struct profile *report_tree_profile(struct report *report);

/* A cell in the view's unit. */
void report_weight(struct report *report, const char *key, uint64_t weight);
void report_percentiles(struct table *table, const struct percentiles *ns);

/* For JSON: an object with its kind and name, or null. */
void report_resource(struct json *json, struct resource resource);

struct process_row {
	const struct timeline_process *facts;
	const struct breakdown_row *sums;
	uint64_t total_weight;
	uint32_t parent_pid;
	const char *host;
	bool shows_host;
};

/* The tables that the closing report shares with the sections. */
void write_stall_table(struct table *table, const struct stalls *stalls, size_t limit);
void write_process_row(struct table *table, const struct process_row *row);

void write_functions(struct report *report, size_t limit);
void write_modules(struct report *report, size_t limit);
void write_lines(struct report *report, size_t limit);
void write_calls(struct report *report, size_t limit);
void write_callee_tree(struct report *report, size_t limit);
void write_caller_tree(struct report *report, size_t limit);
void write_threads(struct report *report, size_t limit);
void write_processes(struct report *report, size_t limit);
void write_gil(struct report *report, size_t limit);
void write_latency(struct report *report, size_t limit);
void write_waits(struct report *report, size_t limit);
void write_resources(struct report *report, size_t limit);
void write_stalls(struct report *report, size_t limit);
void write_path(struct report *report, size_t limit);
void write_zones(struct report *report, size_t limit);
