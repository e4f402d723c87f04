#include "export/tracks.h"

/* Each id of a task is owned by one process, and used by at most one of its threads. */
struct id_pool {
	struct hash_map owners;
	struct hash_map used_by_threads;
	uint32_t next_spare;
};

/* A task outside bpfprof's PID namespace has id 0, which readers take for the idle task. */
static uint32_t claim(struct id_pool *pool, uint32_t id, uint32_t process)
{
	uint32_t owner = hash_map_get(&pool->owners, id);

	if (!id || id >= FIRST_SPARE_ID || (owner && owner != process) ||
	    hash_map_get(&pool->used_by_threads, id))
		id = pool->next_spare++;
	hash_map_set(&pool->owners, id, process);
	return id;
}

static void assign_side(struct task_ids *ids, struct id_pool *pool, const struct timeline *timeline,
			bool outside)
{
	for (uint32_t number = 1; number < timeline->processes.count; number++) {
		if (timeline->processes.items[number].outside == outside)
			ids->pids[number] =
				claim(pool, timeline->processes.items[number].pid, number);
	}
	for (uint32_t number = 1; number < timeline->threads.count; number++) {
		const struct timeline_thread *thread = &timeline->threads.items[number];
		const struct timeline_process *process =
			&timeline->processes.items[thread->process];
		uint32_t pid = ids->pids[thread->process];
		bool leads =
			thread->tid == process->pid && !hash_map_get(&pool->used_by_threads, pid);

		if (process->outside != outside)
			continue;
		ids->tids[number] = leads ? pid : claim(pool, thread->tid, thread->process);
		hash_map_set(&pool->used_by_threads, ids->tids[number], true);
	}
}

struct task_ids task_ids_assign(const struct timeline *timeline)
{
	struct id_pool pool = { .next_spare = FIRST_SPARE_ID };
	struct task_ids ids = {
		.pids = must_calloc(timeline->processes.count, sizeof(*ids.pids)),
		.tids = must_calloc(timeline->threads.count, sizeof(*ids.tids)),
	};

	/* The target's tasks have the first choice. */
	assign_side(&ids, &pool, timeline, false);
	assign_side(&ids, &pool, timeline, true);
	hash_map_free(&pool.owners);
	hash_map_free(&pool.used_by_threads);
	return ids;
}

void task_ids_free(struct task_ids *ids)
{
	free(ids->pids);
	free(ids->tids);
}

bool selection_has_zone(const struct selection *selection, const struct zone *zone)
{
	struct stretch shown = stretch_within(selection, zone->start, zone->end);

	/* In the other views, the filters of stacks name functions rather than zones. */
	if (selection_view(selection)->has_zones && !selection_has_stack(selection, zone->stack))
		return false;
	return zone->start == zone->end ? selection_has_time(selection, zone->start)
					: shown.start < shown.end;
}

const char *span_name(const struct span *span)
{
	bool has_kind = span->state == INTERVAL_WAITING || span->state == INTERVAL_RUNNABLE;

	return has_kind ? wait_kind_names[span->wait] : interval_kind_names[span->state];
}
