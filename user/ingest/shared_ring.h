/* Reads the ring of a process that uses libbpfprof, in order of time. One thread at a time.
 *
 * The process can write anything there at any time. So every value is copied before it is checked,
 * no index leaves the mapping, and each call does a bounded amount of work. */
#pragma once

#include "base/hash_map.h"
#include "base/library_protocol.h"
#include "base/time_heap.h"

struct shared_event {
	/* Its time is on the recorder's clock. */
	struct ring_record record;
	/* In the process's own PID namespace. */
	uint32_t tid;
};

struct shared_text {
	char category[RING_TEXT_MAX_LENGTH + 1];
	char name[RING_TEXT_MAX_LENGTH + 1];
};

struct shared_ring {
	struct ring ring;
	/* Copies from the header. `opened_at` is on the recorder's clock. */
	uint64_t opened_at;
	uint64_t clock_offset;
	/* It held something that the library never writes, and gives no more events. */
	bool is_damaged;

	uint64_t horizon;
	uint64_t chunks_seen;
	/* For each chunk, whether a stream has it. */
	bool *is_queued;
	/* One for each thread that has chunks. */
	struct hash_map streams;
	/* Those with an event to give. */
	struct time_heap ready;
};

/* The caller keeps fd. Fails with -EPROTONOSUPPORT for another version, or -EINVAL or -ENOMEM. */
int shared_ring_open(struct shared_ring *ring, int fd);
void shared_ring_close(struct shared_ring *ring);

/* Makes the events up to `horizon`, which must have passed, available. */
void shared_ring_poll(struct shared_ring *ring, uint64_t horizon);

/* The time of the oldest available event, or UINT64_MAX. */
uint64_t shared_ring_next_time(const struct shared_ring *ring);

/* There must be one. A RING_END may stand for ends that the process had to drop. */
struct shared_event shared_ring_take(struct shared_ring *ring);

/* Whether it holds records that were not available at the last poll. */
bool shared_ring_has_more(const struct shared_ring *ring);

void shared_ring_text(const struct shared_ring *ring, uint64_t number, struct shared_text *text);
