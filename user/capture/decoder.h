/* Turns the columns of events blocks back into events. The input is not trusted. */
#pragma once

#include "capture/catalog.h"
#include "capture/columns.h"
#include "capture/lines.h"
#include "capture/names.h"

enum {
	/* Of a stack as it is stored, and of the inlined calls that are added to it. */
	CAPTURE_MAX_DEPTH = 4096,
	CAPTURE_MAX_INLINED_DEPTH = 16384,
	/* Zones inside one another, in a thread. */
	CAPTURE_MAX_ZONE_DEPTH = 4096,
};

/* Set the first seven in a zeroed one, then start a recording. */
struct decoder {
	struct catalog *catalog;
	struct name_table *names;
	struct line_table *lines;
	bool expand_inlines;
	bool outline_commands;
	/* Once the catalog has this many frames and stacks, inlined calls count as their callers.
	 */
	uint64_t expansion_limit;
	struct sink *sink;

	/* That has happened, for the catalog's size or a stack's depth. */
	bool folded_inlines;
	/* Valued events of kinds that only a later release knows. */
	uint64_t skipped_events;
	/* The magnitudes of the others' amounts, summed. */
	uint64_t total_amount;

	/* Segment numbers to catalog numbers. One that a damaged block defined is absent. */
	struct hash_map modules;
	struct hash_map frames;
	struct hash_map stacks;
	struct hash_map label_sets;
	/* The stacks up to the first damage, which is far the quicker to look in. */
	VECTOR(union known_stack) first_stacks;
	uint64_t next_module;
	uint64_t next_frame;
	uint64_t next_stack;
	uint64_t next_label_set;
	/* Of the next event. */
	uint32_t resource;
	uint32_t labels;

	/* By their ids in the recording. The ids handed out are unique across recordings. */
	struct hash_map threads;
	struct hash_map processes;
	uint32_t last_id;
	VECTOR(struct thread *) block_threads;
	VECTOR(const char *) block_texts;
	/* As stored, of the block's latest definition. */
	uint32_t last_thread_id;
	uint32_t last_tid;
	struct interner texts;
	/* By the address of a command in `texts`, since each segment repeats it. */
	struct hash_map outlines;
	struct source source;

	struct slice *columns;
	uint64_t time;
	uint64_t last_time;
	bool failed;
};

void decoder_start_recording(struct decoder *decoder);
void decoder_start_segment(struct decoder *decoder);

/* Returns false if the block is malformed; the events before the fault have been delivered. */
bool decoder_read_block(struct decoder *decoder, struct slice columns[EVENT_COLUMN_COUNT],
			uint64_t first_time, uint64_t last_time);

void decoder_free(struct decoder *decoder);
