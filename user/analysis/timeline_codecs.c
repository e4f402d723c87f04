/* How a timeline's lists are packed: about 10 bytes a span, and 7 a sample. */
#include "analysis/timeline.h"

/* A span's small fields, from `cpu` on. The rotation puts the CPU, which seldom changes, on top. */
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

/* A runnable span mostly repeats the stacks and the waker of the wait before it. */
static uint32_t repeat_mask(const struct span *span)
{
	return -(uint32_t)(span->state == INTERVAL_RUNNABLE);
}

static uint8_t *pack_spans(const void *items, size_t count, uint8_t *packed)
{
	static const struct span blank;
	const struct span *before = &blank;

	for (const struct span *span = items; count--; before = span++) {
		uint32_t repeats = repeat_mask(span);
		const uint64_t numbers[] = {
			details_of(span) ^ details_of(before),
			span->start - before->end,
			span->end - span->start,
			span->stack ^ (before->stack & repeats),
			span->waker ^ (before->waker & repeats),
			span->waker_stack ^ (before->waker_stack & repeats),
		};

		packed = pack_group(packed, numbers, ARRAY_LENGTH(numbers));
	}
	return packed;
}

static void unpack_spans(const uint8_t *packed, size_t count, void *items)
{
	uint64_t time = 0;
	uint32_t details = 0;
	uint32_t stack = 0;
	uint32_t waker = 0;
	uint32_t waker_stack = 0;

	for (struct span *span = items; count--; span++) {
		uint64_t numbers[6];
		uint32_t repeats;

		packed = unpack_group(packed, numbers, ARRAY_LENGTH(numbers));
		set_details(span, details ^= numbers[0]);
		repeats = repeat_mask(span);
		span->start = time += numbers[1];
		span->end = time += numbers[2];
		span->stack = stack = numbers[3] ^ (stack & repeats);
		span->waker = waker = numbers[4] ^ (waker & repeats);
		span->waker_stack = waker_stack = numbers[5] ^ (waker_stack & repeats);
	}
}

static uint8_t *pack_samples(const void *items, size_t count, uint8_t *packed)
{
	static const struct sample blank;
	const struct sample *before = &blank;

	for (const struct sample *sample = items; count--; before = sample++) {
		const uint64_t numbers[] = { sample->time - before->time,
					     pair_key(sample->cpu ^ before->cpu, sample->stack) };

		packed = pack_group(packed, numbers, ARRAY_LENGTH(numbers));
	}
	return packed;
}

static void unpack_samples(const uint8_t *packed, size_t count, void *items)
{
	uint64_t time = 0;
	uint32_t cpu = 0;

	for (struct sample *sample = items; count--; sample++) {
		uint64_t numbers[2];

		packed = unpack_group(packed, numbers, ARRAY_LENGTH(numbers));
		sample->time = time += numbers[0];
		sample->stack = numbers[1];
		sample->cpu = cpu ^= numbers[1] >> 32;
	}
}

const struct chunk_codec span_codec = { sizeof(struct span), offsetof(struct span, end), pack_spans,
					unpack_spans };
const struct chunk_codec sample_codec = { sizeof(struct sample), offsetof(struct sample, time),
					  pack_samples, unpack_samples };
/* Not packed, since a zone's end is filled in later. */
const struct chunk_codec zone_codec = { .item_bytes = sizeof(struct zone),
					.key_offset = offsetof(struct zone, start) };
const struct chunk_codec mark_codec = { .item_bytes = sizeof(struct mark),
					.key_offset = offsetof(struct mark, time) };

_Static_assert(sizeof(struct zone) <= CHUNK_MAX_ITEM_BYTES &&
		       sizeof(struct mark) <= CHUNK_MAX_ITEM_BYTES,
	       "a chunk has room for its items");
