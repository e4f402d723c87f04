/* The live threads of a recording, and what each is doing now. It is what a capture that starts in
 * the middle must be told first. One thread at a time. */
#pragma once

#include "base/bytes.h"
#include "capture/catalog.h"
#include "capture/event.h"

struct open_zone {
	uint64_t start;
	/* Where its name, and then its category, are in the thread's `zone_texts`. */
	size_t text_offset;
};

struct roster_entry {
	struct thread thread;
	struct process process;
	enum thread_state state;
	/* When it last took or left a CPU. */
	uint64_t since;
	/* Otherwise it was found in this state at `since`. */
	bool change_seen;
	bool has_run;

	/* While it is off the CPU: how it left. For the stack, call roster_stack(). */
	enum thread_state left_as;
	int32_t syscall;
	uint32_t stack;
	bool stack_is_parked;
	/* 0 until it is woken. The name is empty unless a thread did it. */
	uint64_t woken_at;
	enum wake_source wake_source;
	char waker_name[THREAD_NAME_BYTES];

	/* Outermost first. Those too deep to keep are only counted. */
	VECTOR(struct open_zone) zones;
	size_t zones_left_out;
	struct buffer zone_texts;
};

/* Set `catalog`, the events', in a zeroed one. */
struct roster {
	struct catalog *catalog;

	/* Thread id to its entry. */
	struct hash_map entries;
	/* The stacks of waits that have outlasted EVENT_FORGET_STACKS. */
	struct catalog *parked;
	VECTOR(char *) notes;
};

/* Takes every event. */
void roster_add(struct roster *roster, const struct event *event);

/* NULL unless the event has a thread that has begun and not ended. */
struct roster_entry *roster_find(const struct roster *roster, const struct event *event);

/* Call before roster_add(). A switch from a CPU ends a wait if the kernel left out the one onto it.
 */
static inline bool roster_switch_ends_wait(const struct roster_entry *entry,
					   const struct event *event)
{
	return (event->type == EVENT_SWITCH_IN || event->type == EVENT_SWITCH_OUT) &&
	       !event->after_loss && entry->state != THREAD_RUNNING;
}

/* Where the thread left the CPU, in the events' catalog; 0 if that is unknown. */
uint32_t roster_stack(struct roster *roster, struct roster_entry *entry);

/* Who or what woke it, once `woken_at` is set. Any bytes. */
const char *roster_waker(const struct roster_entry *entry);

static inline const char *roster_zone_name(const struct roster_entry *entry,
					   const struct open_zone *zone)
{
	return (const char *)entry->zone_texts.items + zone->text_offset;
}

/* Sends what an attach at this time would have found, and the recording's first notes. */
void roster_replay(struct roster *roster, uint64_t time, struct sink *sink);

void roster_free(struct roster *roster);
