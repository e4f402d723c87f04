/* What one viewer is sent of the backlog's records.
 *
 * Tracy gives up on a stream that contradicts itself, and a recording may: it loses events, and a
 * viewer may miss some. So this keeps the viewer's state of CPUs and zones, and repairs it. */
#pragma once

#include "base/interner.h"
#include "tracy/backlog.h"
#include "tracy/wire.h"

enum {
	STREAM_MAX_CPUS = 256,
};

struct stream_thread {
	uint32_t id;
	uint32_t pid;
	/* Its tid, with high bits added if an earlier thread had that. */
	uint32_t shown_tid;
	char name[THREAD_NAME_BYTES];
	bool ended;
	/* Where the viewer has it running, or -1. */
	int cpu;
	uint64_t last_stack_time;
	size_t open_zones;
};

/* Zero it, then set the first three members. */
struct tracy_stream {
	struct wire *wire;
	uint64_t time;
	uint32_t main_pid;

	/* By shown tid, and the newest by real tid. */
	struct hash_map threads;
	struct hash_map threads_by_tid;
	struct stream_thread *cpus[STREAM_MAX_CPUS];
	/* The thread that zones and messages belong to, and the times that deltas count from. */
	struct stream_thread *context;
	uint64_t thread_clock;
	uint64_t scheduler_clock;
	struct hash_map zone_locations;
	/* Of plots and sets of frames. A name's number is its key. */
	struct interner names;
	struct hash_map name_keys;

	uint64_t samples;
	/* Dropped from the backlog, and beyond Tracy's limits. */
	struct event_count missed;
	uint64_t refused;
};

void stream_add(struct tracy_stream *stream, struct slice records,
		struct event_count dropped_before);

/* Closes what is open, and tells the viewer that no more will come. */
void stream_end(struct tracy_stream *stream);

/* These give "?" for what the viewer was never told of. */
const char *stream_thread_name(const struct tracy_stream *stream, uint64_t shown_tid);
const char *stream_process_name(const struct tracy_stream *stream, uint64_t shown_tid);
const char *stream_name(const struct tracy_stream *stream, uint64_t key);

void stream_free(struct tracy_stream *stream);
