/* Where a recording is kept: in one file, in a series of them, or in memory.
 *
 * The recorder's thread feeds and flushes a store; the session's thread does the rest. */
#pragma once

#include "base/error.h"
#include "capture/live_sink.h"
#include "store/triggers.h"
#include "target/invoker.h"

/* What the user asked for. Zero means no rotation, no flight recorder, and so on. */
struct store_request {
	const char *path;
	uint64_t rotate_ns;
	/* How many dumps, or periods of a rotation, are kept. */
	uint64_t keep;

	uint64_t flight_ns;
	uint64_t flight_bytes;
	struct trigger_list triggers;
	/* The least time from a dump to one that a trigger causes. */
	uint64_t trigger_gap_ns;
	/* The flight recorder writes only when asked to, and not at a crash or the end. */
	bool on_request_only;
};

/* All borrowed. The warner and the announcer are called on any thread. */
struct store_options {
	const struct store_request *request;
	struct catalog *catalog;
	const struct invoker *invoker;
	const struct warner *warner;
	/* Tells of each dump. */
	const struct warner *announcer;
};

struct store {
	struct live_sink live;
	/* For the recorder's thread. Returns false once a write has failed for good. */
	bool (*flush)(struct store *store);
	/* The recording is known to have started, so files may take their names. With `must_keep`,
	 * the recording goes on even if this fails. */
	int (*publish)(struct store *store, bool must_keep, struct error *err);
	/* Asks for a dump that reaches `time`, on the events' clock. NULL if it makes none. */
	void (*dump)(struct store *store, uint64_t time, const char *cause);
	/* Called once the recorder's thread has ended. May be NULL. */
	int (*complete)(struct store *store, struct error *err);
	void (*free)(struct store *store);

	bool uses_standard_output;
	/* The rest belongs to the recorder's thread while that runs. */
	uint64_t bytes;
	/* Of the newest file in a rotation; otherwise 0. */
	uint64_t file_number;
	/* Set, and then left alone, when flush() fails. */
	struct error failure;
};

/* These return NULL and fill err if the output cannot be written. */
struct store *file_store_open(const struct store_options *options, struct error *err);
struct store *rotating_store_open(const struct store_options *options, struct error *err);
struct store *flight_store_open(const struct store_options *options, struct error *err);
