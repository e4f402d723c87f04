#include "analysis/views.h"

#include <stdio.h>
#include <string.h>

const struct unit unit_samples = { "samples", "sample", .title = "SAMPLES" };
const struct unit unit_ns = { "ns", "ns", "TIME", .is_time = true };

#define VIEW_ROW(number, word, ...) { #word, .unit = __VA_ARGS__ },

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
