/* One destination of events, with all the memory that recording into it will need: the program's
 * own session has one, and the recorder another. It is mapped whole and touched only as used. */
#pragma once

#include <limits.h>
#include <sys/types.h>

#include "base/library_protocol.h"
#include "lib/bpfprof.h"
#include "lib/ticks.h"

#define LIKELY(condition) __builtin_expect(!!(condition), true)
#define UNLIKELY(condition) __builtin_expect(!!(condition), false)

/* 2^64 over the golden ratio. A product with it has well-mixed high bits. */
#define HASH_MULTIPLIER 0x9e3779b97f4a7c15

enum {
	MAX_THREADS = 16384,
	/* These threads' writers are part of the tracer. The others' are mapped when first
	 * needed. */
	FIRST_THREADS = 4096,
	KNOWN_CALLERS = 256,
	FUNCTION_SLOT_BITS = 12,
	TEXT_SLOTS = 1 << 17,
	TEXT_NUMBER_BITS = 22,
	CATEGORIES_BYTES = 4096,
};

/* An open call or zone. Addresses of code that are only compared keep just their low half. */
struct frame {
	/* A function's address, or a bpfprof_zone. */
	uint64_t identity;
	/* The stack pointer at entry. An inlined call and a zone have that of the frame below. */
	uintptr_t sp;
	union {
		struct {
			uint32_t call_site;
			uint32_t hook_site;
		};
		uintptr_t zone_sp;
	};
	/* A call's module or a zone's text, by its number. */
	uint32_t text : TEXT_NUMBER_BITS;
	uint32_t is_zone : 1;
	uint32_t is_inlined : 1;
	/* It fills the rest of the word, so that writing a frame needs no read-modify-write. */
	uint32_t is_recorded : 32 - TEXT_NUMBER_BITS - 2;
	/* writer_position() after its record, where that may be retracted. */
	uint32_t position;
};

/* What one thread has in one tracer. */
struct writer {
	struct tracer *tracer;
	/* The serial of the thread that it was set up for. */
	uint32_t serial;
	pid_t tid;
	uint32_t slot;
	uint32_t thread_name;
	bool is_named;

	/* NULL if it has none; `fill` then says full. */
	struct ring_chunk *chunk;
	uint64_t base;
	uint64_t last_time;
	uint32_t fill;
	uint32_t ordinal;
	uint32_t gap_level;

	uint32_t depth;
	/* Open calls that found the stack full. */
	uint32_t overflowed;
	/* Hashes of call sites and the frames that they were found to be inside. */
	uint32_t known_callers[KNOWN_CALLERS];
	/* The first is a sentinel that is never popped. */
	struct frame frames[1 + RING_MAX_LEVEL];
} __attribute__((aligned(64)));

/* Where a file is loaded. Its function's address plus `tag` names both: see lib/modules.h. */
struct code_range {
	uintptr_t start;
	uintptr_t size;
	uint64_t tag;
};

struct tracer {
	struct ring ring;
	/* The recorder's ring frees its chunks as they are read; a session's overwrites them. */
	bool is_shared;
	bool uses_ticks;
	/* Calls are recorded up to this level; 0 if their category is off. */
	uint32_t call_levels;
	/* In the unit of the records' times. */
	uint64_t min_duration;
	/* It is never unloaded, so records hold its functions' bare addresses. */
	struct code_range program;

	struct clock_pair started;
	/* Empty for all. */
	char categories[CATEGORIES_BYTES];
	/* The working directory at the start, for libraries loaded by a relative path. */
	char directory[PATH_MAX];

	/* For short records. Each belongs to the first function that hashes to it. */
	_Atomic uint64_t function_slots[1 << FUNCTION_SLOT_BITS];
	_Atomic size_t texts_used;
	/* Each has a hash's high bits, above a text's number. */
	_Atomic uint64_t text_slots[TEXT_SLOTS];
	struct writer *_Atomic later_writers;
	struct writer writers[FIRST_THREADS];
};

/* `options` has its defaults filled in. `shared_fd` is an empty memfd for the recorder, or -1. */
int tracer_new(const struct bpfprof_options *options, int shared_fd, struct tracer **result);

/* No thread may be in it. */
void tracer_free(struct tracer *tracer);

/* The writer of a slot past FIRST_THREADS. Without memory, counts an event as dropped: NULL. */
struct writer *tracer_later_writer(struct tracer *tracer, uint32_t slot);

bool tracer_wants_category(const struct tracer *tracer, const char *category);

static inline struct writer *tracer_writer(struct tracer *tracer, uint32_t slot)
{
	return LIKELY(slot < FIRST_THREADS) ? &tracer->writers[slot]
					    : tracer_later_writer(tracer, slot);
}

static inline uint64_t tracer_now(const struct tracer *tracer)
{
	return LIKELY(tracer->uses_ticks) ? ticks_now() : clock_now();
}

static inline void tracer_count(_Atomic uint64_t *counter, uint64_t amount)
{
	atomic_fetch_add_explicit(counter, amount, memory_order_relaxed);
}
