/* The points whose handlers are interpreted: the session's phases, and timers. */
#include <errno.h>

#include "base/clock.h"
#include "base/text.h"
#include "script/points/family.h"

#define MIN_TIMER_NS (100 * NS_PER_US)
#define MAX_TIMER_NS (1ULL << 62)

static int find_phase(const struct match *match, struct error *err)
{
	struct point point = { .phase.when = WHEN_NEVER };

	(void)err;
	if (match_has(match, "begin"))
		point.phase.when = WHEN_BEGIN;
	else if (match_has(match, "end"))
		point.phase.when = WHEN_END;
	else if (match_has(match, "error"))
		point.phase.when = WHEN_ERROR;
	if (match->components[0].has_argument)
		point.phase.sequence = match->components[0].argument.number;
	match_add(match, &point, NULL);
	return 0;
}

static uint64_t unit_ns(struct points *points, const char *unit)
{
	switch (unit[0]) {
	case 's':
		return NS_PER_SECOND;
	case 'm':
		return NS_PER_MS;
	case 'u':
		return NS_PER_US;
	case 'j':
		return NS_PER_SECOND / kernel_tick_hz(points);
	default:
		return 1;
	}
}

static int find_timer(const struct match *match, struct error *err)
{
	const struct ir_constant *spread = match_argument(match, "randomize");
	uint64_t unit = unit_ns(match->points, match->components[1].name);
	uint64_t count = match->components[1].argument.number;
	struct point point = { 0 };

	if (!count || count > MAX_TIMER_NS / unit)
		return error_set(err, EINVAL, "a timer's interval must be from %s to a century",
				 text_duration(MIN_TIMER_NS).text);
	if (spread && ((uint64_t)spread->number > count || match_has(match, "hz")))
		return error_set(err, EINVAL,
				 "randomize takes from 0 to the timer's interval, and no hz");
	point.timer.period_ns = match_has(match, "hz") ? NS_PER_SECOND / count : count * unit;
	point.timer.spread_ns = spread ? spread->number * unit : 0;
	if (point.timer.period_ns < MIN_TIMER_NS)
		return error_set(err, EINVAL,
				 "a timer's interval must be at least %s\n"
				 "  to sample more often, use timer.profile.freq.hz(N)",
				 text_duration(MIN_TIMER_NS).text);
	match_add(match, &point, NULL);
	return 0;
}

static const struct point_form phase_forms[] = {
	{ "{begin,end,error}{,(N)}", find_phase },
	{ "never", find_phase },
	{ NULL, NULL },
};

const struct point_family phase_family = {
	.forms = phase_forms,
};

static const struct point_form timer_forms[] = {
	{ "timer.{s,sec,ms,msec,us,usec,ns,nsec,hz,jiffies}(N){,.randomize(N)}", find_timer },
	{ NULL, NULL },
};

const struct point_family timer_family = {
	.forms = timer_forms,
};
