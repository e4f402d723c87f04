/* Appends one thread's records to a ring, without a lock, an allocation or a system call. */
#pragma once

#include "lib/tracer.h"

/* Releases the writer's chunk, if it has one. */
void writer_seal(struct writer *writer);

/* Moves on to a fresh chunk. If there is none, counts the record as dropped and returns false. */
bool writer_next_chunk(struct writer *writer, uint32_t level, uint64_t time);

/* For these two, the last record in the writer's chunk must have begun a call or a zone. The second
 * fails if the recorder may have seen it. */
uint64_t writer_last_begin_time(const struct writer *writer);
bool writer_retract_begin(struct writer *writer);

static inline uint32_t writer_bytes_used(const struct writer *writer)
{
	return writer->fill & FILL_BYTES_MASK;
}

/* Changes with each record, and reverts when that is retracted. */
static inline uint32_t writer_position(const struct writer *writer)
{
	return writer->ordinal * (RING_RECORDS_BYTES + 1) + writer_bytes_used(writer);
}

static inline bool writer_has_space(const struct writer *writer, struct ring_record record)
{
	return writer_bytes_used(writer) + ring_record_bytes(record.kind) <= RING_RECORDS_BYTES &&
	       !((record.time - writer->base) >> (64 - RING_TIME_SHIFT));
}

/* Publishes what was just written. The caller has read the chunk and the fill before that, which
 * saves loading them again. */
static inline void writer_commit(struct writer *writer, struct ring_chunk *chunk, uint32_t fill,
				 uint64_t time)
{
	writer->last_time = time;
	writer->fill = fill;
	atomic_store_explicit(&chunk->fill, fill, memory_order_release);
}

static inline void writer_put(struct writer *writer, struct ring_record record)
{
	struct ring_chunk *chunk = writer->chunk;
	ring_word *words = (ring_word *)(chunk->records + writer_bytes_used(writer));
	uint32_t events = record.kind == RING_THREAD_NAME ? 0 : FILL_ONE_EVENT;
	uint32_t fill = writer->fill + ring_record_bytes(record.kind) + events;

	/* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): with no chunk, there is no space. */
	words[0] = (record.time - writer->base) << RING_TIME_SHIFT |
		   record.level << RING_KIND_BITS | record.kind;
	if (record.kind >= RING_CALL)
		words[1] = record.subject;
	if (record.kind >= RING_COUNTER)
		words[2] = record.value;
	writer_commit(writer, chunk, fill, record.time);
}

static inline void writer_append(struct writer *writer, struct ring_record record)
{
	if (writer_has_space(writer, record) ||
	    writer_next_chunk(writer, record.level, record.time))
		writer_put(writer, record);
}
