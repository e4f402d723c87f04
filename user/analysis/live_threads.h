/* The threads of a running recording: their descriptions, open zones and off-CPU stacks, on top of
 * the thread state machine. One thread at a time. */
#pragma once

#include "analysis/thread_states.h"
#include "base/bytes.h"

struct open_zone {
	uint64_t start;
	/* Where its name, and then its category, are in the thread's `zone_texts`. */
	size_t text_offset;
};

struct live_thread {
	struct thread thread;
	struct process process;
	/* From EVENT_BEGIN; all that is known in a recording without scheduler events. */
	enum thread_state first_state;

	/* Of its last switch-out. Read the stack with live_threads_stack(). */
	int32_t syscall;
	uint32_t stack;
	bool stack_is_saved;

	/* Outermost first. Those too deep to keep are only counted. */
	VECTOR(struct open_zone) zones;
	size_t zones_left_out;
	struct buffer zone_texts;
};

struct live_threads {
	/* Its owner may set the callbacks, except `label`. */
	struct thread_states states;
	struct catalog *catalog;
	char arch[16];
	/* By id, from EVENT_BEGIN to EVENT_END. */
	struct hash_map by_id;
	/* Holds the off-CPU stacks and resources across EVENT_FORGET_STACKS. */
	struct catalog *saved_stacks;
	VECTOR(char *) notes;
};

/* The events' stacks are in the catalog, which is borrowed. */
struct live_threads live_threads_of(struct catalog *catalog);

/* Takes every event. */
void live_threads_add(struct live_threads *threads, const struct event *event);

/* NULL unless it is live, as the thread of an interval always is. */
static inline struct live_thread *live_threads_find(const struct live_threads *threads, uint32_t id)
{
	return hash_map_get_pointer(&threads->by_id, id);
}

/* These describe an off-CPU interval that is open, or is being passed to a callback. The stack and
 * the resource are in the events' catalog, and 0 if they are unknown. */
uint32_t live_threads_stack(struct live_threads *threads, const struct interval *interval);
uint32_t live_threads_resource(struct live_threads *threads, const struct interval *interval);
enum wait_kind live_threads_wait_kind(struct live_threads *threads,
				      const struct interval *interval);

static inline const char *open_zone_name(const struct live_thread *live,
					 const struct open_zone *zone)
{
	return (const char *)live->zone_texts.items + zone->text_offset;
}

/* Opens a capture that starts in mid-recording: sends the first notes, and what an attach at this
 * time would find. */
void live_threads_replay(struct live_threads *threads, uint64_t time, struct sink *sink);

void live_threads_free(struct live_threads *threads);
