#include "script/schedule.h"

#include <sys/random.h>

struct scheduled_site {
	const struct ir_handler *handler;
	size_t site_index;
	const struct point *point;
	size_t index_in_script;
	/* For a timer. */
	uint64_t due;
};

static int64_t sequence_of(const struct scheduled_site *site)
{
	return site->point->family == &phase_family ? site->point->phase.sequence : 0;
}

static int compare_sites(const void *left_pointer, const void *right_pointer)
{
	const struct scheduled_site *left = left_pointer;
	const struct scheduled_site *right = right_pointer;

	if (sequence_of(left) != sequence_of(right))
		return COMPARE(sequence_of(left), sequence_of(right));
	return COMPARE(left->index_in_script, right->index_in_script);
}

void schedule_init(struct schedule *schedule, const struct ir_program *program,
		   struct runtime *runtime)
{
	*schedule = (struct schedule){ .runtime = runtime };
	vector_for_each(handler, &program->handlers) {
		for (size_t index = 0; index < (*handler)->sites.count; index++) {
			struct scheduled_site site = { *handler, index, site_point(*handler, index),
						       schedule->sites.count, UINT64_MAX };

			if (!handler_is_event(*handler))
				vector_push(&schedule->sites, site);
		}
	}
	vector_sort(&schedule->sites, compare_sites);
}

void schedule_run_phase(struct schedule *schedule, enum session_phase phase)
{
	vector_for_each(site, &schedule->sites) {
		struct runtime_status status = runtime_status(schedule->runtime);

		if ((phase == WHEN_BEGIN && status.is_over) ||
		    (phase == WHEN_END && status.has_failed))
			return;
		if (site->point->family == &phase_family && site->point->phase.when == phase)
			runtime_run(schedule->runtime, site->handler, site->site_index);
	}
}

static uint64_t next_interval(const struct point *point)
{
	uint64_t spread = point->timer.spread_ns;
	uint64_t random_bits = 0;

	if (spread && getrandom(&random_bits, sizeof(random_bits), 0) < 0)
		random_bits = spread;
	return MAX(point->timer.period_ns - spread + random_bits % (2 * spread + 1), 1);
}

void schedule_start_timers(struct schedule *schedule, uint64_t now)
{
	vector_for_each(site, &schedule->sites) {
		if (site->point->family == &timer_family)
			site->due = now + next_interval(site->point);
	}
}

/* Of those due together, the first in the script. */
static struct scheduled_site *earliest(const struct schedule *schedule)
{
	struct scheduled_site *found = NULL;

	vector_for_each(site, &schedule->sites) {
		if (site->due < (found ? found->due : UINT64_MAX))
			found = site;
	}
	return found;
}

uint64_t schedule_run_timers(struct schedule *schedule, uint64_t now)
{
	struct scheduled_site *next;

	while ((next = earliest(schedule)) && next->due <= now &&
	       !runtime_status(schedule->runtime).is_over) {
		uint64_t period = next->point->timer.period_ns;

		runtime_run(schedule->runtime, next->handler, next->site_index);
		next->due += next_interval(next->point);
		/* A timer that has fallen behind skips the periods that it missed. */
		if (next->due <= now)
			next->due += ((now - next->due) / period + 1) * period;
	}
	return next ? next->due : UINT64_MAX;
}

void schedule_free(struct schedule *schedule)
{
	vector_free(&schedule->sites);
}
