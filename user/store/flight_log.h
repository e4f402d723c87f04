/* The last stretch of a recording, as compressed blocks in memory. One thread at a time.
 *
 * Time is cut into slices, and the oldest is dropped whole. Each slice opens with a segment that
 * says what every thread was doing; a dump takes that from its first slice alone. */
#pragma once

#include "analysis/live_threads.h"
#include "capture/writer.h"

struct flight_log {
	/* Set these in a zeroed one before opening it. */
	struct live_threads *threads;
	uint64_t window_ns;
	uint64_t max_bytes;

	struct capture_writer *writer;
	struct block_keeper keeper;
	VECTOR(struct flight_slice) slices;
	bool in_opening;
	uint64_t bytes;
	uint32_t last_segment;
	/* The memory limit dropped slices that were still inside the window. */
	bool fell_short;
};

void flight_log_open(struct flight_log *log);

/* Takes every event. */
void flight_log_add(struct flight_log *log, const struct event *event);

/* Starts and drops slices. */
void flight_log_advance(struct flight_log *log, uint64_t now);

/* The time from which on it holds everything. */
uint64_t flight_log_start(const struct flight_log *log);

/* Appends a whole capture file with this metadata. Flush the writer first. */
void flight_log_dump(const struct flight_log *log, const struct recording *recording,
		     struct buffer *out);

void flight_log_free(struct flight_log *log);
