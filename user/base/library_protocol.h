/* The ring in which libbpfprof keeps events, and how a process hands one to the recorder.
 *
 * A program may carry any release of the library, so none of this may change: another layout needs
 * another RING_VERSION, and the recorder goes on reading the old one.
 *
 * A ring is a header, an area of texts, one state word for each chunk, and the chunks. A thread
 * owns one chunk at a time, appends records to it, and seals it when it is full. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Names an abstract SOCK_SEQPACKET socket. A process connects, and sends one byte along with a
 * memfd that holds its ring and is sealed against shrinking. */
#define RECORDER_VARIABLE "BPFPROF_RECORDER"

/* The category of calls traced through -finstrument-functions. */
#define CALL_CATEGORY "function"

enum {
	RING_VERSION = 1,
	RING_CHUNK_BYTES = 4096,
	RING_RECORDS_BYTES = 4032,
	RING_MIN_CHUNKS = 16,
	RING_MAX_CHUNKS = 1 << 22,

	/* A text is a category and a name, each with a terminator. Its number is its offset. */
	RING_TEXTS_BYTES = 4 << 20,
	RING_TEXT_MAX_LENGTH = 1023,

	/* Zones and calls are at levels from 1 to this. */
	RING_MAX_LEVEL = 512,
	RING_NO_GAP = RING_MAX_LEVEL + 2,
};

struct ring_header {
	uint32_t version;
	uint32_t chunk_count;
	/* What the process's time namespace adds to the times in the ring. */
	int64_t clock_offset;
	uint64_t opened_at;
	/* Not 0 once the library has let go of the ring. */
	_Atomic uint64_t closed_at;
	/* The recorder reads no record newer than this, so the writer may still retract one. */
	_Atomic uint64_t horizon;

	_Atomic uint64_t dropped;
	_Atomic uint64_t too_deep;
	_Atomic uint64_t unbalanced;

	/* Counts up. Modulo chunk_count, it is the next chunk to try. */
	_Atomic uint64_t cursor;
	/* How many chunks a writer may take. */
	_Atomic int64_t available;
	/* How many times a chunk has become CHUNK_OWNED. */
	_Atomic uint64_t taken;
};

/* The low bits of a state word. The rest is the cursor at the time of the change. */
enum chunk_status {
	CHUNK_FREE = 0,
	CHUNK_CLAIMED = 1,
	CHUNK_OWNED = 2,
	CHUNK_SEALED = 3,
	CHUNK_STATUS_BITS = 2,
};

enum {
	FILL_BYTES_MASK = 0xffff,
	FILL_ONE_EVENT = 0x10000,
};

struct ring_chunk {
	/* The bytes of records, and above them the number of events. */
	_Atomic uint32_t fill;
	/* Tells threads apart, where tids are reused. */
	uint32_t thread;
	/* In the process's own PID namespace. */
	uint32_t tid;
	/* Counts the thread's chunks. */
	uint32_t ordinal;
	/* The cursor when it was taken. */
	uint64_t sequence;
	/* Records count their times from here: nanoseconds for the recorder, otherwise ticks. */
	uint64_t base;
	/* Events were dropped before this chunk, and ended what was open from this level up. */
	uint32_t gap_level;

	/* The rest of the head is for the library's own traces. */
	uint32_t thread_name;
	uint64_t same_time_ticks;
	uint64_t same_time_ns;
	uint64_t slot;

	uint8_t records[RING_RECORDS_BYTES];
};

_Static_assert(sizeof(struct ring_chunk) == RING_CHUNK_BYTES, "a chunk has no padding");

/* In the recorder's ring these are aligned, so a record's head is never seen in part. A session's
 * ring also has shorter records: see lib/short_record.h. */
typedef volatile uint64_t ring_word __attribute__((aligned(1), may_alias));

/* Any record ends whatever is open at its level or above, which repairs the nesting after a
 * loss. */
enum ring_record_kind {
	/* One word. */
	RING_END = 0,
	/* A second word is the function's address. */
	RING_CALL = 1,
	/* From this kind on, the second word is a text's number. */
	RING_ZONE = 2,
	RING_INSTANT = 3,
	RING_FRAME_MARK = 4,
	RING_THREAD_NAME = 5,
	/* From this kind on, a third word holds a double, or a flow's id. */
	RING_COUNTER = 6,
	RING_FLOW_BEGIN = 7,
	RING_FLOW_END = 8,
	RING_KIND_COUNT,
};

/* The parts of a record's head, lowest first. The time takes the rest. */
enum {
	RING_KIND_BITS = 4,
	RING_KIND_MASK = (1 << RING_KIND_BITS) - 1,
	RING_LEVEL_BITS = 10,
	RING_TIME_SHIFT = RING_KIND_BITS + RING_LEVEL_BITS,
};

struct ring_record {
	enum ring_record_kind kind;
	uint32_t level;
	uint64_t time;
	uint64_t subject;
	uint64_t value;
};

/* One process's pointers into a mapped ring. */
struct ring {
	struct ring_header *header;
	char *texts;
	_Atomic uint64_t *states;
	struct ring_chunk *chunks;
	uint32_t chunk_count;
};

static inline size_t ring_chunks_offset(size_t chunk_count)
{
	size_t state_pages = chunk_count * sizeof(uint64_t) / RING_CHUNK_BYTES + 1;

	return RING_CHUNK_BYTES + RING_TEXTS_BYTES + state_pages * RING_CHUNK_BYTES;
}

static inline size_t ring_bytes(size_t chunk_count)
{
	return ring_chunks_offset(chunk_count) + chunk_count * RING_CHUNK_BYTES;
}

static inline struct ring ring_at(void *memory, uint32_t chunk_count)
{
	char *texts = (char *)memory + RING_CHUNK_BYTES;

	return (struct ring){
		.header = memory,
		.texts = texts,
		.states = (void *)(texts + RING_TEXTS_BYTES),
		.chunks = (void *)((char *)memory + ring_chunks_offset(chunk_count)),
		.chunk_count = chunk_count,
	};
}

static inline enum chunk_status chunk_status_of(uint64_t state)
{
	return state & ((1 << CHUNK_STATUS_BITS) - 1);
}

static inline uint32_t ring_record_bytes(enum ring_record_kind kind)
{
	return sizeof(ring_word) * (1 + (kind >= RING_CALL) + (kind >= RING_COUNTER));
}

/* Reads the record at `position`, of the first `used` bytes. Returns its size, or 0
 * if there is none or it is malformed. */
static inline uint32_t ring_record_read(const struct ring_chunk *chunk, uint32_t position,
					uint32_t used, struct ring_record *record)
{
	const ring_word *words = (const ring_word *)(chunk->records + position);
	uint32_t length;
	uint64_t head;

	*record = (struct ring_record){ 0 };
	if (position + ring_record_bytes(RING_END) > used || used > RING_RECORDS_BYTES)
		return 0;
	head = words[0];
	record->kind = head & RING_KIND_MASK;
	record->level = head >> RING_KIND_BITS & ((1 << RING_LEVEL_BITS) - 1);
	record->time = chunk->base + (head >> RING_TIME_SHIFT);
	length = ring_record_bytes(record->kind);
	if (record->kind >= RING_KIND_COUNT || position + length > used)
		return 0;
	if (record->kind >= RING_CALL)
		record->subject = words[1];
	if (record->kind >= RING_COUNTER)
		record->value = words[2];
	return length;
}
