/* Appends one thread's records to a ring, without a lock, an allocation or a system call. */
#pragma once

#include "lib/tracer.h"

/* Lets go of the writer's chunk, if it has one. */
void writer_seal(struct writer *writer);

/* Moves on to a fresh chunk. If there is none, counts the record as dropped and returns false. */
bool writer_next_chunk(struct writer *writer, uint32_t level, uint64_t time);

/* For these two, the last record in the writer's chunk must have begun a call or a zone. The second
 * fails if the recorder may have seen it. */
uint64_t writer_last_begin_time(const struct writer *writer);
bool writer_take_back_begin(struct writer *writer);

static inline uint32_t writer_words_used(const struct writer *writer)
{
	return writer->fill & FILL_WORDS_MASK;
}

/* Changes with each record, and changes back when that is taken back. */
static inline uint32_t writer_position(const struct writer *writer)
{
	return writer->ordinal * (RING_CHUNK_WORDS + 1) + writer_words_used(writer);
}

static inline bool writer_has_room(const struct writer *writer, struct ring_record record)
{
	return writer_words_used(writer) + ring_record_words(record.kind) <= RING_CHUNK_WORDS &&
	       !((record.time - writer->base) >> RING_TIME_BITS);
}

static inline void writer_put(struct writer *writer, struct ring_record record)
{
	uint32_t length = ring_record_words(record.kind);
	uint32_t fill =
		writer->fill + length + (record.kind == RING_THREAD_NAME ? 0 : FILL_ONE_EVENT);
	struct ring_chunk *chunk = writer->chunk;
	_Atomic uint64_t *words = chunk->words + writer_words_used(writer);
	uint64_t first = (record.time - writer->base) << RING_TIME_SHIFT |
			 record.level << RING_KIND_BITS | record.kind;

	atomic_store_explicit(words, first, memory_order_relaxed);
	if (length > 1)
		atomic_store_explicit(words + 1, record.subject, memory_order_relaxed);
	if (length > 2)
		atomic_store_explicit(words + 2, record.value, memory_order_relaxed);
	writer->fill = fill;
	atomic_store_explicit(&chunk->fill, fill, memory_order_release);
}

static inline void writer_append(struct writer *writer, struct ring_record record)
{
	if (writer_has_room(writer, record) || writer_next_chunk(writer, record.level, record.time))
		writer_put(writer, record);
}
