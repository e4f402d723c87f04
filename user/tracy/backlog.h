/* The events that no viewer has taken yet, compressed and within a bound. For one thread that puts
 * and one that takes.
 *
 * A record describes its thread in full, so a viewer can start anywhere, and go on after a gap. */
#pragma once

#include <pthread.h>

#include "base/bytes.h"
#include "capture/event.h"

/* Its payload follows: a stack's addresses, leaf first, or texts with their terminators. */
struct backlog_record {
	uint64_t time;
	/* A counter's. */
	double value;
	uint32_t payload_bytes;
	uint32_t thread_id;
	uint32_t tid;
	uint32_t pid;
	uint32_t cpu;
	uint16_t type;
	/* Of a switch-out. */
	uint8_t state;
	/* After the event, by the thread state machine. */
	bool is_running;
	char thread_name[THREAD_NAME_BYTES];
};

struct event_count {
	uint64_t events;
	/* Of those. */
	uint64_t samples;
};

/* Zero it, set the first three members, and initialize the lock and the condition. */
struct backlog {
	size_t max_bytes;
	/* When it is full: whether to wait for space, or to drop the oldest. */
	bool lossless;
	/* An eventfd, which is written whenever something is put. */
	int wake_fd;

	pthread_mutex_t lock;
	pthread_cond_t has_space;
	struct backlog_chunk *oldest;
	struct backlog_chunk *newest;
	size_t bytes;
	struct event_count dropped;
	uint64_t last_time;
	bool abandoned;
};

/* The records lie between the two times. */
void backlog_put(struct backlog *backlog, const struct buffer *records, struct event_count count,
		 uint64_t first_time, uint64_t last_time);

/* Replaces `records` with the oldest, and tells what was dropped just before them. Returns false if
 * there are none. */
bool backlog_take(struct backlog *backlog, struct buffer *records, struct event_count *dropped);

/* No record that is still to be taken is older. */
uint64_t backlog_start(struct backlog *backlog);

/* Frees the records; those that are put from now on are dropped. */
void backlog_abandon(struct backlog *backlog);
