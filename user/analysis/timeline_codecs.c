/* How the lists of a timeline and its path are packed: about 12 bytes a span, and 7 a sample. */
#include "analysis/critical_path.h"
#include "analysis/packed_column.h"

/* A span's small fields, from `cpu` on. The rotation puts the CPU, whose high byte is mostly 0, on
 * top. */
static uint32_t details_of(const struct span *span)
{
	uint32_t bits;

	memcpy(&bits, (const char *)span + offsetof(struct span, cpu), sizeof(bits));
	return bits << 16 | bits >> 16;
}

static void set_details(struct span *span, uint32_t details)
{
	uint32_t bits = details << 16 | details >> 16;

	memcpy((char *)span + offsetof(struct span, cpu), &bits, sizeof(bits));
}

_Static_assert(offsetof(struct span, cpu) + sizeof(uint32_t) == sizeof(struct span),
	       "pack any field that is added to a span");

enum span_column {
	GAPS,
	LENGTHS,
	DETAILS,
	STACKS,
	WAKERS,
	WAKER_STACKS,
	LABELS,
	RESOURCES,
	HOLDERS,
	HOLDER_STACKS,
	SPAN_COLUMNS,
};

static uint8_t *pack_spans(const void *items, size_t count, uint8_t *packed)
{
	uint64_t columns[SPAN_COLUMNS][CHUNK_ITEMS];
	const struct span *span = items;
	uint64_t time = span->start;

	packed = column_pack(packed, &time, 1);
	for (size_t index = 0; index < count; index++, time = span++->end) {
		columns[GAPS][index] = span->start - time;
		columns[LENGTHS][index] = span->end - span->start;
		columns[DETAILS][index] = details_of(span);
		columns[STACKS][index] = span->stack;
		columns[WAKERS][index] = span->waker;
		columns[WAKER_STACKS][index] = span->waker_stack;
		columns[LABELS][index] = span->labels;
		columns[RESOURCES][index] = span->resource;
		columns[HOLDERS][index] = span->holder;
		columns[HOLDER_STACKS][index] = span->holder_stack;
	}
	for (enum span_column column = 0; column < SPAN_COLUMNS; column++)
		packed = column_pack(packed, columns[column], count);
	return packed;
}

static void unpack_spans(const uint8_t *packed, size_t count, void *items)
{
	struct packed_column first = column_open(&packed, 1);
	struct packed_column gaps = column_open(&packed, count);
	struct packed_column lengths = column_open(&packed, count);
	struct packed_column details = column_open(&packed, count);
	struct packed_column stacks = column_open(&packed, count);
	struct packed_column wakers = column_open(&packed, count);
	struct packed_column waker_stacks = column_open(&packed, count);
	struct packed_column labels = column_open(&packed, count);
	struct packed_column resources = column_open(&packed, count);
	struct packed_column holders = column_open(&packed, count);
	struct packed_column holder_stacks = column_open(&packed, count);
	uint64_t time = column_take(&first);
	struct span *spans = items;

	/* Three loops, so that each one's columns stay in registers. */
	for (struct span *span = spans; span < spans + count; span++) {
		span->start = time += column_take(&gaps);
		span->end = time += column_take(&lengths);
		set_details(span, column_take(&details));
		span->labels = column_take(&labels);
	}
	for (struct span *span = spans; span < spans + count; span++) {
		span->stack = column_take(&stacks);
		span->waker = column_take(&wakers);
		span->waker_stack = column_take(&waker_stacks);
	}
	for (struct span *span = spans; span < spans + count; span++) {
		span->resource = column_take(&resources);
		span->holder = column_take(&holders);
		span->holder_stack = column_take(&holder_stacks);
	}
}

static uint8_t *pack_samples(const void *items, size_t count, uint8_t *packed)
{
	uint64_t steps[CHUNK_ITEMS];
	uint64_t stacks[CHUNK_ITEMS];
	uint64_t cpus[CHUNK_ITEMS];
	uint64_t labels[CHUNK_ITEMS];
	const struct sample *sample = items;
	uint64_t time = sample->time;

	packed = column_pack(packed, &time, 1);
	for (size_t index = 0; index < count; index++, time = sample++->time) {
		steps[index] = sample->time - time;
		stacks[index] = sample->stack;
		cpus[index] = sample->cpu;
		labels[index] = sample->labels;
	}
	packed = column_pack(packed, steps, count);
	packed = column_pack(packed, stacks, count);
	packed = column_pack(packed, cpus, count);
	return column_pack(packed, labels, count);
}

static void unpack_samples(const uint8_t *packed, size_t count, void *items)
{
	struct packed_column first = column_open(&packed, 1);
	struct packed_column steps = column_open(&packed, count);
	struct packed_column stacks = column_open(&packed, count);
	struct packed_column cpus = column_open(&packed, count);
	struct packed_column labels = column_open(&packed, count);
	uint64_t time = column_take(&first);

	for (struct sample *sample = items; count--; sample++) {
		sample->time = time += column_take(&steps);
		sample->stack = column_take(&stacks);
		sample->cpu = column_take(&cpus);
		sample->labels = column_take(&labels);
	}
}

const struct chunk_codec span_codec = { sizeof(struct span), offsetof(struct span, end), pack_spans,
					unpack_spans };
const struct chunk_codec sample_codec = { sizeof(struct sample), offsetof(struct sample, time),
					  pack_samples, unpack_samples };
const struct chunk_codec value_codec = { .item_bytes = sizeof(struct value),
					 .key_offset = offsetof(struct value, time) };
/* Not packed, since a zone's end is filled in later. */
const struct chunk_codec zone_codec = { .item_bytes = sizeof(struct zone),
					.key_offset = offsetof(struct zone, start) };
const struct chunk_codec mark_codec = { .item_bytes = sizeof(struct mark),
					.key_offset = offsetof(struct mark, time) };

_Static_assert(sizeof(struct zone) <= CHUNK_MAX_ITEM_BYTES &&
		       sizeof(struct mark) <= CHUNK_MAX_ITEM_BYTES,
	       "items must fit CHUNK_MAX_ITEM_BYTES");

static uint8_t *pack_steps(const void *items, size_t count, uint8_t *packed)
{
	uint64_t gaps[CHUNK_ITEMS];
	uint64_t lengths[CHUNK_ITEMS];
	uint64_t threads[CHUNK_ITEMS];
	const struct path_step *step = items;
	uint64_t time = step->end;

	packed = column_pack(packed, &time, 1);
	for (size_t index = 0; index < count; index++, time = step++->start) {
		gaps[index] = time - step->end;
		lengths[index] = step->end - step->start;
		threads[index] = step->thread;
	}
	packed = column_pack(packed, gaps, count);
	packed = column_pack(packed, lengths, count);
	return column_pack(packed, threads, count);
}

static void unpack_steps(const uint8_t *packed, size_t count, void *items)
{
	struct packed_column first = column_open(&packed, 1);
	struct packed_column gaps = column_open(&packed, count);
	struct packed_column lengths = column_open(&packed, count);
	struct packed_column threads = column_open(&packed, count);
	uint64_t time = column_take(&first);

	for (struct path_step *step = items; count--; step++) {
		step->end = time -= column_take(&gaps);
		step->start = time -= column_take(&lengths);
		step->thread = column_take(&threads);
	}
}

/* The latest step comes first. */
const struct chunk_codec step_codec = { sizeof(struct path_step), 0, pack_steps, unpack_steps };
