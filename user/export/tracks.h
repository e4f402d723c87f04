/* What the formats with a time axis share: the parts of a timeline that a selection shows, and ids
 * for its threads and processes. */
#pragma once

#include "analysis/selection.h"

enum {
	/* Above every id of Linux's. Ids from here to the next limit stand in for repeated ones. */
	FIRST_SPARE_ID = 5000000,
	/* The process that holds the tracks of no thread. Exporters may use the ids above it. */
	CAPTURE_PID = 10000000,
};

/* The real ids, except where an earlier task had the same, or it was on another host. */
struct task_ids {
	/* By the timeline's numbers. */
	uint32_t *pids;
	uint32_t *tids;
};

struct task_ids task_ids_assign(const struct timeline *timeline);
void task_ids_free(struct task_ids *ids);

/* A stretch of time, cut to the selection's. */
struct stretch {
	uint64_t start;
	uint64_t end;
};

static inline struct stretch stretch_within(const struct selection *selection, uint64_t start,
					    uint64_t end)
{
	return (struct stretch){ MAX(start, selection->from), MIN(end, selection->to) };
}

static inline bool selection_has_time(const struct selection *selection, uint64_t time)
{
	return time >= selection->from && time <= selection->to;
}

bool selection_has_zone(const struct selection *selection, const struct zone *zone);

#define selection_for_each_span(span, selection, thread) \
	thread_for_each_span(span, thread, (selection)->from, (selection)->to)

/* A flow's id holds within its process, and readers join flows across the whole file. */
static inline uint64_t flow_id_in_file(const struct timeline_thread *thread,
				       const struct mark *mark)
{
	return hash_bytes(&mark->flow_id, sizeof(mark->flow_id), thread->process);
}

/* The kind of wait, such as "lock"; for any other span, its state. */
const char *span_name(const struct span *span);
