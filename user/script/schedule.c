#include "script/schedule.h"

#include <sys/random.h>

struct appointment {
	const struct ir_handler *handler;
	size_t site_index;
	const struct point *point;
	size_t place_in_script;
	/* For a timer. */
	uint64_t due;
};

static int64_t sequence_of(const struct appointment *appointment)
{
	return appointment->point->family == &phase_family ? appointment->point->phase.sequence : 0;
}

static int compare_appointments(const void *left_pointer, const void *right_pointer)
{
	const struct appointment *left = left_pointer;
	const struct appointment *right = right_pointer;

	if (sequence_of(left) != sequence_of(right))
		return COMPARE(sequence_of(left), sequence_of(right));
	return COMPARE(left->place_in_script, right->place_in_script);
}

void schedule_init(struct schedule *schedule, const struct ir_program *program,
		   struct runtime *runtime)
{
	*schedule = (struct schedule){ .runtime = runtime };
	vector_for_each(handler, &program->handlers) {
		for (size_t index = 0; index < (*handler)->sites.count; index++) {
			struct appointment appointment = { *handler, index,
							   site_point(*handler, index),
							   schedule->appointments.count,
							   UINT64_MAX };

			if (!handler_is_event(*handler))
				vector_push(&schedule->appointments, appointment);
		}
	}
	vector_sort(&schedule->appointments, compare_appointments);
}

void schedule_run_phase(struct schedule *schedule, enum session_phase phase)
{
	vector_for_each(appointment, &schedule->appointments) {
		struct runtime_status status = runtime_status(schedule->runtime);

		if ((phase == WHEN_BEGIN && status.is_over) ||
		    (phase == WHEN_END && status.has_failed))
			return;
		if (appointment->point->family == &phase_family &&
		    appointment->point->phase.when == phase)
			runtime_run(schedule->runtime, appointment->handler,
				    appointment->site_index);
	}
}

static uint64_t next_interval(const struct point *point)
{
	uint64_t spread = point->timer.spread_ns;
	uint64_t chance = 0;

	if (spread && getrandom(&chance, sizeof(chance), 0) < 0)
		chance = spread;
	return MAX(point->timer.period_ns - spread + chance % (2 * spread + 1), 1);
}

void schedule_start_timers(struct schedule *schedule, uint64_t now)
{
	vector_for_each(appointment, &schedule->appointments) {
		if (appointment->point->family == &timer_family)
			appointment->due = now + next_interval(appointment->point);
	}
}

/* Of those due together, the first in the script. */
static struct appointment *earliest(const struct schedule *schedule)
{
	struct appointment *found = NULL;

	vector_for_each(appointment, &schedule->appointments) {
		if (appointment->due < (found ? found->due : UINT64_MAX))
			found = appointment;
	}
	return found;
}

uint64_t schedule_run_timers(struct schedule *schedule, uint64_t now)
{
	struct appointment *next;

	while ((next = earliest(schedule)) && next->due <= now &&
	       !runtime_status(schedule->runtime).is_over) {
		uint64_t period = next->point->timer.period_ns;

		runtime_run(schedule->runtime, next->handler, next->site_index);
		next->due += next_interval(next->point);
		/* A timer that has fallen behind skips the turns that it missed. */
		if (next->due <= now)
			next->due += ((now - next->due) / period + 1) * period;
	}
	return next ? next->due : UINT64_MAX;
}

void schedule_free(struct schedule *schedule)
{
	vector_free(&schedule->appointments);
}
