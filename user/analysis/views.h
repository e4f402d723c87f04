/* The views: the ways to turn a thread's events into weighted stacks. Reports and exports go by a
 * view's row, not by which view it is. */
#pragma once

#include <stdbool.h>

#include "analysis/totals.h"
#include "base/text.h"

/* What a weight counts. */
struct unit {
	/* For JSON, and after a number in text. */
	const char *name;
	const char *singular;
	/* Of a column of weights. */
	const char *title;
	/* Weights are nanoseconds. */
	bool is_time;
};

extern const struct unit unit_samples;
extern const struct unit unit_ns;

#define COUNT_OF(name, singular, title) (&(const struct unit){ name, singular, title, false })

/* Such as "3 samples" or "1.50 ms". */
struct short_text unit_text(const struct unit *unit, uint64_t weight);

/* A row's second word is what --view takes. Its third names a function of costs.c, visit_WORD().
 * The rest of the row fills a struct view_row. */
/* clang-format off */
#define FOR_EACH_VIEW(VIEW) \
	VIEW(CPU, cpu, cpu, &unit_samples, .has_running = true, .made_of = EVENT_SAMPLE, \
	     .if_none = "the capture has no samples; try --view wait") \
	VIEW(WAIT, wait, wait, &unit_ns, .has_waits = true, .needs_switches = true) \
	VIEW(WALL, wall, wall, &unit_ns, .has_running = true, .has_waits = true) \
	VIEW(CRITICAL, critical, wall, &unit_ns, .has_running = true, .has_waits = true, \
	     .needs_switches = true, .follows_path = true) \
	VIEW(ZONES, zones, zones, &unit_ns, .has_zones = true, .made_of = EVENT_ZONE_BEGIN, \
	     .if_none = "the capture has no zones; they come from a program that uses libbpfprof") \
	VIEW(FAULTS, faults, values, COUNT_OF("faults", "fault", "FAULTS"), \
	     .value_kinds = 1 << VALUE_MINOR_FAULTS | 1 << VALUE_MAJOR_FAULTS, \
	     .if_none = "the capture has no page faults; record with --memory")
/* clang-format on */

#define VIEW_NUMBER(number, ...) VIEW_##number,

enum view {
	FOR_EACH_VIEW(VIEW_NUMBER) VIEW_COUNT
};

struct view_row {
	const char *name;
	const struct unit *unit;
	/* Its costs include time on a CPU; time off it, with spans and wakers. */
	bool has_running;
	bool has_waits;
	/* Its stacks are nested zones, not functions. */
	bool has_zones;
	/* It holds only the critical path. Filters of threads choose where that starts. */
	bool follows_path;
	/* It is empty under --cpu-only. */
	bool needs_switches;
	/* A bit for each kind of valued event that it sums. Its costs then stand for no time. */
	uint32_t value_kinds;
	/* If `if_none` is set: what to say of a capture without those, or else this type. */
	enum event_type made_of;
	const char *if_none;
};

extern const struct view_row views[VIEW_COUNT];

/* For a view with `if_none`. */
bool view_has_events(const struct view_row *view, const struct totals *totals);

/* The unit in which two captures compare. Samples count as time there, since rates may differ. */
static inline const struct unit *view_comparable_unit(const struct view_row *view)
{
	return view->value_kinds ? view->unit : &unit_ns;
}
