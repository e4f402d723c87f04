#include <inttypes.h>
#include <stdio.h>

#include "base/text.h"
#include "bpf/abi/script_statistic.h"
#include "script/runtime/format.h"

enum {
	BAR_WIDTH = 50,
	/* Empty rows that are shown on each side of an occupied one. */
	MARGIN_ROWS = 2,
	MIN_LABEL_WIDTH = 5,
};

struct histogram {
	const struct ir_histogram *shape;
	uint64_t counts[IR_MAX_BUCKETS];
	uint64_t largest;
	/* The rows that are shown, both included. */
	int first;
	int last;
};

static int64_t linear_edge(const struct ir_histogram *shape, int steps)
{
	return (int64_t)((uint64_t)shape->low + (uint64_t)shape->width * (uint64_t)steps);
}

static struct short_text number_text(const char *prefix, int64_t number)
{
	struct short_text text;

	snprintf(text.text, sizeof(text.text), "%s%" PRId64, prefix, number);
	return text;
}

static struct short_text label_of(const struct ir_histogram *shape, int row)
{
	int distance = row - LOG_HISTOGRAM_ZERO_BUCKET;

	if (shape->kind == HISTOGRAM_LOG) {
		uint64_t magnitude = distance ? 1ULL << (abs(distance) - 1) : 0;

		return number_text("", (int64_t)(distance < 0 ? -magnitude : magnitude));
	}
	if (!row)
		return number_text("<", shape->low);
	if (row == (int)shape->bucket_count - 1)
		return number_text(">", linear_edge(shape, row - 2));
	return number_text("", linear_edge(shape, row - 1));
}

static void choose_rows(struct histogram *histogram)
{
	int last_bucket = (int)histogram->shape->bucket_count - 1;
	int first_occupied = -1;
	int last_occupied = 0;

	for (int row = 0; row <= last_bucket; row++) {
		if (!histogram->counts[row])
			continue;
		if (first_occupied < 0)
			first_occupied = row;
		last_occupied = row;
		histogram->largest = MAX(histogram->largest, histogram->counts[row]);
	}
	histogram->first = MAX(first_occupied - MARGIN_ROWS, 0);
	histogram->last = MIN(last_occupied + MARGIN_ROWS, last_bucket);

	if (histogram->shape->kind == HISTOGRAM_LOG) {
		if (first_occupied >= LOG_HISTOGRAM_ZERO_BUCKET)
			histogram->first = MAX(histogram->first, LOG_HISTOGRAM_ZERO_BUCKET);
		return;
	}
	if (!histogram->first && !histogram->counts[0])
		histogram->first++;
	if (histogram->last == last_bucket && !histogram->counts[last_bucket])
		histogram->last--;
}

static int label_width(const struct histogram *histogram)
{
	const struct ir_histogram *shape = histogram->shape;
	size_t top = strlen(label_of(shape, histogram->first).text);
	size_t bottom = strlen(label_of(shape, histogram->last).text);

	/* SystemTap measures numbers that need not be among the labels. */
	if (shape->kind == HISTOGRAM_LINEAR) {
		top = strlen(number_text("", shape->low).text) + !histogram->first;
		bottom = strlen(number_text("", linear_edge(shape, histogram->last)).text) +
			 (histogram->last == (int)shape->bucket_count - 1);
	}
	return (int)MAX(MAX(top, bottom), MIN_LABEL_WIDTH);
}

static bool is_hidden(const struct histogram *histogram, int row)
{
	int last = MIN(row + MARGIN_ROWS, histogram->last);

	for (int near = MAX(row - MARGIN_ROWS, histogram->first); near <= last; near++) {
		if (histogram->counts[near])
			return false;
	}
	return true;
}

void format_histogram(struct buffer *out, const struct ir_histogram *shape, const void *buckets)
{
	struct histogram histogram = { .shape = shape };
	char bar[BAR_WIDTH];
	uint64_t scale;
	int count_width;
	int width;

	memcpy(histogram.counts, buckets, shape->bucket_count * sizeof(uint64_t));
	choose_rows(&histogram);
	width = label_width(&histogram);
	scale = MAX((histogram.largest + BAR_WIDTH - 1) / BAR_WIDTH, 1);
	count_width = (int)strlen(number_text("", (int64_t)histogram.largest).text);

	memset(bar, '-', sizeof(bar));
	buffer_printf(out, "%*s |%.*s count\n", width, "value", BAR_WIDTH, bar);
	memset(bar, '@', sizeof(bar));
	for (int row = histogram.first; row <= histogram.last; row++) {
		uint64_t count = histogram.counts[row];

		if (!is_hidden(&histogram, row))
			buffer_printf(out, "%*s |%-*.*s %*" PRIu64 "\n", width,
				      label_of(shape, row).text, BAR_WIDTH, (int)(count / scale),
				      bar, count_width, count);
		else if (row == histogram.first || !is_hidden(&histogram, row - 1))
			buffer_printf(out, "%*s ~\n", width, "");
	}
	buffer_printf(out, "\n");
}
