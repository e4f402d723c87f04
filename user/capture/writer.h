/* Appends events to a capture. One thread at a time. It never seeks, so a pipe will do. */
#pragma once

#include "base/error.h"
#include "capture/block.h"
#include "capture/catalog.h"
#include "capture/event.h"

struct capture_writer;

/* The caller keeps fd, and the catalog that the events' stacks are in. */
struct capture_writer *capture_writer_new(int fd, const struct catalog *catalog);

/* Gets each finished block, with its header. The bytes last only for the call. */
struct block_keeper {
	void (*keep)(struct block_keeper *keeper, const struct block *block, struct slice bytes);
};

/* Call first: blocks then go to the keeper instead of fd, and there is no file header. */
void capture_writer_divert(struct capture_writer *writer, struct block_keeper *keeper);

/* Takes EVENT_START first and EVENT_STOP last. EVENT_FORGET_STACKS starts a new segment. */
struct sink *capture_writer_sink(struct capture_writer *writer);

/* The events from here to the next EVENT_FORGET_STACKS only restate what the capture has said, so
 * that the reader of a range can skip what came before. */
void capture_writer_start_checkpoint(struct capture_writer *writer, uint64_t time);

/* Everything added so far survives a crash once this returns 0. After a failed write, here or in
 * the sink, nothing more is written and this returns that write's negative errno. */
int capture_writer_flush(struct capture_writer *writer);

/* Has the lines of an offset stored, as those of each frame are. Needs no EVENT_START. */
void capture_writer_want_lines(struct capture_writer *writer, const struct module_id *module,
			       uint64_t offset);

/* Each flush, also after EVENT_STOP, stores the lines that the catalog's finder has found by then,
 * and never waits for it. This tells whether more were to come at the last one. */
bool capture_writer_awaits_lines(const struct capture_writer *writer);

uint64_t capture_writer_bytes(const struct capture_writer *writer);

void capture_writer_free(struct capture_writer *writer);
