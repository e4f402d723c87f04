#include "analysis/views.h"

#include <stdio.h>
#include <string.h>

const struct unit unit_samples = { "samples", "sample", .title = "SAMPLES" };
const struct unit unit_ns = { "ns", "ns", "TIME", .is_time = true };

#define VIEW_ROW(number, word, visitor, ...) { #word, .unit = __VA_ARGS__ },

const struct view_row views[VIEW_COUNT] = { FOR_EACH_VIEW(VIEW_ROW) };

struct short_text unit_text(const struct unit *unit, uint64_t weight)
{
	struct short_text text = unit->is_time ? text_duration(weight) : text_count(weight);
	size_t length = strlen(text.text);

	if (!unit->is_time)
		snprintf(text.text + length, sizeof(text.text) - length, " %s",
			 text_plural(weight, unit->singular, unit->name));
	return text;
}

bool view_has_events(const struct view_row *view, const struct totals *totals)
{
	for (enum value_kind kind = 0; kind < VALUE_KIND_COUNT; kind++) {
		if (view->value_kinds >> kind & 1 && totals->values[kind])
			return true;
	}
	return !view->value_kinds && totals->events[view->made_of];
}
