/* Turns events into the columns of an events block, defining whatever they are first to use. */
#pragma once

#include "capture/catalog.h"
#include "capture/columns.h"
#include "capture/names.h"

/* For each catalog number, its number in the segment; 0 until it has one. */
struct numbering {
	VECTOR(uint32_t) assigned;
	uint32_t next;
};

/* Set `catalog` in a zeroed one, then start a segment. */
struct encoder {
	const struct catalog *catalog;
	struct buffer columns[EVENT_COLUMN_COUNT];
	/* The symbols of the frames that this block defines. */
	VECTOR(struct named_range) new_names;
	size_t new_name_bytes;
	size_t event_count;
	uint64_t first_time;
	uint64_t last_time;

	struct numbering modules;
	struct numbering symbols;
	struct numbering frames;
	struct numbering stacks;
	struct numbering label_sets;
	VECTOR(uint32_t) chain;
	/* Thread id to its number in this block. */
	struct hash_map threads;
	uint32_t thread_count;
	uint32_t last_thread_id;
	uint32_t last_tid;
	/* The ids of the processes that this segment has defined. */
	struct hash_map processes;
	/* The names and categories that this block has defined. */
	struct interner mark_texts;
};

/* Forgets all definitions, and starts a block. */
void encoder_start_segment(struct encoder *encoder);
void encoder_start_block(struct encoder *encoder);

/* Takes the stored event types only. */
void encoder_add(struct encoder *encoder, const struct event *event);

void encoder_free(struct encoder *encoder);
