/* Turns the records of libbpfprof into events: names calls, and keeps each thread's zones nested
 * and closed, whatever the records say. */
#pragma once

#include "code/tasks.h"
#include "ingest/shared_ring.h"

/* Zero it, then set the first two members. */
struct mark_builder {
	struct task_table *tasks;
	struct sink *sink;

	/* By thread id, for those that have had a zone. */
	struct hash_map open_zones;
	/* From a hash of a file and an offset to a number in `names`. */
	struct hash_map functions;
	struct interner names;
	struct shared_text text;
};

/* A process may hold several copies of the library, so levels count only within a ring. */
void marks_add(struct mark_builder *builder, struct traced_thread *thread,
	       const struct shared_ring *ring, const struct ring_record *record);

/* Ends the thread's open zones. */
void marks_end_thread(struct mark_builder *builder, const struct thread *thread, uint64_t time);

/* Ends the zones that came from the ring, or all if it is NULL. */
void marks_end_ring(struct mark_builder *builder, const struct shared_ring *ring, uint64_t time);

/* Keeps memory flat. */
void marks_forget_names(struct mark_builder *builder);

void marks_free(struct mark_builder *builder);
