/* A call in four bytes and its end in two, for a session's ring: page faults are a good part of a
 * call's cost. Each record has its kind, the time since the previous one, and for a call its
 * function's slot. The level follows from the previous record. */
#pragma once

#include <string.h>

#include "lib/writer.h"

enum {
	SHORT_END = RING_KIND_MASK - 1,
	SHORT_END_BYTES = 2,
	SHORT_CALL = RING_KIND_MASK,
	SHORT_CALL_BYTES = 4,
	SHORT_CALL_TIME_SHIFT = RING_KIND_BITS + FUNCTION_SLOT_BITS,
};

static inline uint32_t function_slot_of(uint64_t function)
{
	return function * HASH_MULTIPLIER >> (64 - FUNCTION_SLOT_BITS);
}

static inline bool put_short(struct writer *writer, uint32_t bits, uint32_t time_shift,
			     uint32_t size)
{
	uint64_t time = ticks_now();
	uint64_t elapsed = time - writer->last_time;
	uint32_t used = writer_bytes_used(writer);
	struct ring_chunk *chunk = writer->chunk;
	uint32_t fill = writer->fill + size + FILL_ONE_EVENT;

	if (UNLIKELY(!used || used > RING_RECORDS_BYTES - size))
		return false;
	if (UNLIKELY(elapsed >= 1U << (8 * size - time_shift)))
		return false;
	bits |= elapsed << time_shift;
	memcpy(chunk->records + used, &bits, size);
	writer_commit(writer, chunk, fill, time);
	return true;
}

/* These two return false if a long record is needed. Each frame must have been recorded. */
static inline bool short_record_put_end(struct writer *writer)
{
	return put_short(writer, SHORT_END, RING_KIND_BITS, SHORT_END_BYTES);
}

/* The function must have a slot. */
static inline bool short_record_put_call(struct writer *writer, uint64_t function)
{
	return put_short(writer, SHORT_CALL | function_slot_of(function) << RING_KIND_BITS,
			 SHORT_CALL_TIME_SHIFT, SHORT_CALL_BYTES);
}

static inline bool short_record_has_slot(const struct tracer *tracer, uint64_t function)
{
	return atomic_load_explicit(&tracer->function_slots[function_slot_of(function)],
				    memory_order_relaxed) == function;
}

static inline void short_record_assign_slot(struct tracer *tracer, uint64_t function)
{
	_Atomic uint64_t *holder = &tracer->function_slots[function_slot_of(function)];
	uint64_t none = 0;

	if (!atomic_load_explicit(holder, memory_order_relaxed))
		atomic_compare_exchange_strong(holder, &none, function);
}

/* As ring_record_read(), for records of any size. `record` must hold the one before. */
static inline uint32_t short_record_read(const struct tracer *tracer,
					 const struct ring_chunk *chunk, uint32_t position,
					 struct ring_record *record)
{
	uint32_t used = chunk->fill & FILL_BYTES_MASK;
	uint32_t kind = position < used ? chunk->records[position] & RING_KIND_MASK : RING_END;
	uint32_t bits = 0;

	if (kind < SHORT_END)
		return ring_record_read(chunk, position, used, record);
	record->level += record->kind == RING_CALL || record->kind == RING_ZONE;
	if (kind == SHORT_END) {
		memcpy(&bits, chunk->records + position, SHORT_END_BYTES);
		record->kind = RING_END;
		record->level--;
		record->time += bits >> RING_KIND_BITS;
		return SHORT_END_BYTES;
	}
	memcpy(&bits, chunk->records + position, SHORT_CALL_BYTES);
	record->kind = RING_CALL;
	record->subject =
		tracer->function_slots[bits % (1 << SHORT_CALL_TIME_SHIFT) >> RING_KIND_BITS];
	record->time += bits >> SHORT_CALL_TIME_SHIFT;
	return SHORT_CALL_BYTES;
}
