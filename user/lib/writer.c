#include "lib/writer.h"

#include "base/memory.h"

static _Atomic uint64_t *state_of(const struct ring *ring, const struct ring_chunk *chunk)
{
	return &ring->states[chunk - ring->chunks];
}

void writer_seal(struct writer *writer)
{
	const struct ring *ring = &writer->tracer->ring;
	struct ring_chunk *chunk = writer->chunk;
	uint64_t cursor = atomic_load_explicit(&ring->header->cursor, memory_order_relaxed);

	/* In this order, a signal handler that never returns loses a chunk at worst. */
	writer->fill = RING_RECORDS_BYTES;
	atomic_signal_fence(memory_order_seq_cst);
	writer->chunk = NULL;
	if (!chunk)
		return;
	writer->ordinal++;
	atomic_store_explicit(state_of(ring, chunk), cursor << CHUNK_STATUS_BITS | CHUNK_SEALED,
			      memory_order_release);
	if (!writer->tracer->is_shared)
		atomic_fetch_add(&ring->header->available, 1);
}

static bool reserve_chunk(struct ring_header *header)
{
	int64_t available = atomic_load(&header->available);

	while (available > 0) {
		if (atomic_compare_exchange_weak(&header->available, &available, available - 1))
			return true;
	}
	return false;
}

/* A slow thread's chunk may have been sealed just now, and is then not among the oldest. */
static bool may_take(const struct tracer *tracer, uint64_t state, uint64_t cursor)
{
	if (chunk_status_of(state) == CHUNK_SEALED && !tracer->is_shared)
		return cursor >= (state >> CHUNK_STATUS_BITS) + tracer->ring.chunk_count / 2;
	return chunk_status_of(state) == CHUNK_FREE;
}

/* A chunk is reserved, so the search ends. */
static struct ring_chunk *claim_chunk(const struct tracer *tracer)
{
	const struct ring *ring = &tracer->ring;

	for (;;) {
		uint64_t cursor = atomic_fetch_add(&ring->header->cursor, 1);
		struct ring_chunk *chunk = &ring->chunks[cursor % ring->chunk_count];
		uint64_t state = atomic_load(state_of(ring, chunk));

		if (!may_take(tracer, state, cursor) ||
		    !atomic_compare_exchange_strong(state_of(ring, chunk), &state, CHUNK_CLAIMED))
			continue;
		if (chunk_status_of(state) == CHUNK_SEALED)
			tracer_count(&ring->header->dropped, chunk->fill / FILL_ONE_EVENT);
		chunk->sequence = cursor;
		return chunk;
	}
}

static void describe_chunk(const struct writer *writer, struct ring_chunk *chunk, uint64_t time)
{
	struct clock_pair same = { time, time };

	if (writer->tracer->uses_ticks)
		same = ticks_and_clock();
	atomic_store_explicit(&chunk->fill, 0, memory_order_relaxed);
	chunk->thread = writer->serial;
	chunk->tid = writer->tid;
	chunk->ordinal = writer->ordinal;
	chunk->base = time;
	chunk->gap_level = writer->gap_level;
	chunk->thread_name = writer->thread_name;
	chunk->slot = writer->slot;
	chunk->same_time_ticks = same.ticks;
	chunk->same_time_ns = same.ns;
}

bool writer_next_chunk(struct writer *writer, uint32_t level, uint64_t time)
{
	const struct ring *ring = &writer->tracer->ring;
	struct ring_chunk *chunk;

	writer_seal(writer);
	if (!reserve_chunk(ring->header)) {
		tracer_count(&ring->header->dropped, 1);
		writer->gap_level = MIN(writer->gap_level, level);
		return false;
	}
	chunk = claim_chunk(writer->tracer);
	describe_chunk(writer, chunk, time);
	atomic_store_explicit(state_of(ring, chunk), CHUNK_OWNED, memory_order_release);
	atomic_fetch_add(&ring->header->taken, 1);
	writer->gap_level = RING_NO_GAP;
	writer->base = time;
	writer->chunk = chunk;
	atomic_signal_fence(memory_order_seq_cst);
	writer->fill = 0;
	return true;
}

uint64_t writer_last_begin_time(const struct writer *writer)
{
	uint32_t position = writer_bytes_used(writer) - ring_record_bytes(RING_CALL);

	return writer->base + (*(ring_word *)&writer->chunk->records[position] >> RING_TIME_SHIFT);
}

bool writer_retract_begin(struct writer *writer)
{
	uint32_t before = writer->fill - FILL_ONE_EVENT - ring_record_bytes(RING_CALL);
	_Atomic uint32_t *fill = &writer->chunk->fill;

	/* The recorder moves its horizon and then reads the fill; at least one side sees the
	 * other's store. */
	if (writer->tracer->is_shared) {
		atomic_store(fill, before);
		if (writer_last_begin_time(writer) <= writer->tracer->ring.header->horizon) {
			atomic_store(fill, writer->fill);
			return false;
		}
	}
	atomic_store_explicit(fill, before, memory_order_release);
	writer->fill = before;
	return true;
}
