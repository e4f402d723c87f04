/* A selection's zones by name: their lengths, how much of that ran, and whom they waited for. */
#pragma once

#include "analysis/distribution.h"
#include "analysis/selection.h"

struct zone_row {
	const char *name;
	const char *category;
	/* Of each zone's length, clipped to the selection. */
	struct percentiles lengths;
	/* A zone inside another of its name adds nothing to this, or to `ns`. */
	uint64_t total_ns;
	uint64_t self_ns;
	uint64_t ns[INTERVAL_KIND_COUNT];
	/* The kind of wait and the waker that took longest; `waker` is NULL if it is unknown. */
	enum wait_kind wait;
	const char *waker;
	uint64_t wait_ns;
};

/* By falling total. Free it with vector_free(). */
struct zone_rows {
	struct zone_row *items;
	size_t count;
	size_t capacity;
};

struct zone_rows zone_rows_of(const struct selection *selection);
