/* Appends events to a capture. One thread at a time. It never seeks, so a pipe will do. */
#pragma once

#include "base/error.h"
#include "capture/catalog.h"
#include "capture/event.h"

struct capture_writer;

/* The caller keeps fd, and the catalog that the events' stacks are in. */
struct capture_writer *capture_writer_new(int fd, const struct catalog *catalog);

/* Takes EVENT_START first and EVENT_STOP last. EVENT_FORGET_STACKS starts a new segment. */
struct sink *capture_writer_sink(struct capture_writer *writer);

/* Everything added so far survives a crash once this returns 0. After a failed write, here or in
 * the sink, nothing more is written and this returns that write's negative errno. */
int capture_writer_flush(struct capture_writer *writer);

uint64_t capture_writer_bytes(const struct capture_writer *writer);

void capture_writer_free(struct capture_writer *writer);
