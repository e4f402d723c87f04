/* What `top` shows, gathered in half-second slices. A finished slice needs no catalog, and never
 * changes. For one thread that feeds events and one that takes slices. */
#pragma once

#include "analysis/wait_table.h"
#include "capture/live_sink.h"

struct top_function {
	/* The same in every slice. Not 0. */
	uint64_t key;
	const char *name;
	const char *module;
};

/* Samples, or waits, of one thread in one stack. */
struct top_activity {
	uint32_t thread_id;
	/* A range of the slice's `frames`, leaf first. A wait's starts where the program called
	 * out.
	 */
	uint32_t first_frame;
	uint32_t depth;
	bool is_wait;
	/* In the slice's `sites`. Its waker is unknown while it lasts. */
	struct wait wait;
	uint64_t ns;
	/* Of samples, or of the waits that ended. */
	uint64_t count;
};

struct top_thread {
	uint32_t id;
	uint32_t tid;
	uint32_t pid;
	char name[THREAD_NAME_BYTES];
	/* As the samples tell. */
	uint64_t cpu_ns;
	uint64_t runnable_ns;
	uint64_t waiting_ns;
	uint64_t switches;
};

struct top_slice {
	uint64_t start;
	uint64_t end;
	VECTOR(struct top_function) functions;
	/* Indexes in `functions`. */
	VECTOR(uint32_t) frames;
	VECTOR(struct top_activity) activities;
	VECTOR(struct top_thread) threads;
	struct sites sites;
};

/* The newest slices, oldest first. Set `length_ns` in a zeroed one. */
struct top_window {
	uint64_t length_ns;
	VECTOR(struct top_slice *) slices;
};

/* The time that its slices cover. */
uint64_t top_window_ns(const struct top_window *window);
void top_window_free(struct top_window *window);

struct top_slicer;

/* The events' stacks are in the catalog. No more than `length_ns` of slices wait to be taken. */
struct top_slicer *top_slicer_new(struct catalog *catalog, uint64_t length_ns);

struct live_sink *top_slicer_sink(struct top_slicer *slicer);

/* Moves the slices that are finished into the window. Returns whether there were any. */
bool top_slicer_take(struct top_slicer *slicer, struct top_window *window);

void top_slicer_free(struct top_slicer *slicer);
