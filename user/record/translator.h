/* Turns the probe's records into the event model. One thread at a time. */
#pragma once

#include "capture/catalog.h"
#include "code/tasks.h"
#include "probe/probe.h"

struct translator;

typedef void sample_taker(struct sink *sink, const struct stack_record *record, uint32_t stack,
			  const uint64_t *addresses);

/* All borrowed. */
struct translator_options {
	struct probe *probe;
	const struct target *target;
	struct catalog *catalog;
	struct sink *sink;
	const struct warner *warner;
	bool no_lines;
	/* For a script, which wants no source lines, and each sample's record and user addresses in
	 * place of its event. May be NULL. */
	sample_taker *take_sample;
};

struct translator *translator_new(const struct translator_options *options);

struct probe_listener *translator_listener(struct translator *translator);

/* Call when every record up to `time` has been delivered: sends libbpfprof's events that far. */
void translator_advance(struct translator *translator, uint64_t time);

/* Call after the last record: ends open zones, and waits a few seconds at most for the names and
 * lines that are still to come. */
void translator_finish(struct translator *translator, const struct recording *recording);

/* Call about once a second: lets go of what has ended, so that memory stays flat. */
void translator_tidy(struct translator *translator);

/* Fills in the recording's counts of stacks. */
void translator_add_totals(const struct translator *translator, struct recording *recording);

const struct task_table *translator_tasks(const struct translator *translator);

void translator_free(struct translator *translator);
