/* A thread that does nothing but empty the kernel's rings into a bounded queue.
 *
 * While the queue is full it leaves the rings alone. They then overflow, and the kernel counts what
 * it drops, so events are lost at one point and counted in one way. */
#pragma once

#include "base/error.h"
#include "probe/item.h"

struct drain;

/* Embed one, and get back to the whole with CONTAINER_OF. */
struct drain_source {
	/* Appends whatever is ready, oldest first. Runs on the drain's thread, and must not block.
	 */
	void (*collect)(struct drain_source *source, struct buffer *items, uint64_t now);
	/* Set by collect(): a reserved but uncommitted record hides others that may be older. */
	bool has_busy_record;
};

struct drain *drain_new(struct error *err);

/* Before drain_start(). The source must outlive the drain's thread. */
void drain_add_source(struct drain *drain, struct drain_source *source);

/* Lets the queue hold at least this much. Before drain_start(). */
void drain_raise_queue_limit(struct drain *drain, size_t bytes);

/* A wake-up on this descriptor starts a round. From any thread. */
void drain_wake_on(struct drain *drain, int fd);

/* The same, for a descriptor that untraced processes wake too. It starts at most twenty rounds a
 * second, except after drain_alert(). */
void drain_wake_lazily_on(struct drain *drain, int fd);

/* For the next second, lazy wake-ups are not rate-limited. From the consumer's thread. */
void drain_alert(struct drain *drain);

int drain_start(struct drain *drain, struct error *err);

/* The time on the kernel's clock. */
uint64_t drain_now(const struct drain *drain);

/* Returns true once the consumer has processed all that the rings now hold, or false after two
 * seconds. */
bool drain_catch_up(struct drain *drain);

/* Waits for the next batch, which the caller frees. There is one at least ten times a second.
 * NULL after the last. */
struct batch *drain_take(struct drain *drain);

/* Makes a last round, and ends the thread. */
void drain_stop(struct drain *drain);

void drain_free(struct drain *drain);
