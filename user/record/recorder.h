/* The thread behind the drain: it names stacks and feeds the store and the other sinks. */
#pragma once

#include "record/translator.h"
#include "store/store.h"

struct recorder;

struct recorder_progress {
	uint64_t samples;
	uint64_t switches;
	uint64_t lost;
	uint64_t bytes;
};

/* All borrowed. The sinks, and the catalog, belong to the recorder's thread while it runs. */
struct recorder_options {
	struct store *store;
	struct catalog *catalog;
	/* Ends with NULL. */
	struct live_sink *const *sinks;
	bool no_lines;
	/* Called on any thread. */
	const struct warner *warner;
};

struct recorder *recorder_new(const struct recorder_options *options, struct error *err);

/* Passes a warning on, once, and stores it in the capture. For any thread, also before the start.
 */
const struct warner *recorder_warner(struct recorder *recorder);

/* Writes the capture's first block and starts the thread. The arguments are borrowed. */
int recorder_start(struct recorder *recorder, struct probe *probe, const struct target *target,
		   const struct recording *recording, struct error *err);

struct recorder_progress recorder_progress(struct recorder *recorder);

/* Turns readable when a write has failed. */
int recorder_failure_fd(const struct recorder *recorder);

/* Fails, as the store did, if a write has failed. */
int recorder_check_writes(struct recorder *recorder, struct error *err);

/* Stops the probe. The thread then takes what is left, and ends the capture with this outcome. */
void recorder_finish(struct recorder *recorder, const struct recording *outcome);

/* Returns whether the thread has ended, which a stalled reader of the output can prevent. */
bool recorder_wait(struct recorder *recorder, uint64_t timeout_ns);

/* A recorder that was started must have been finished. */
void recorder_free(struct recorder *recorder);
