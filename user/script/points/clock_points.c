/* Points that come with time: the session's phases, timers, and sampled events. */
#include <errno.h>
#include <linux/perf_event.h>

#include "base/clock.h"
#include "base/text.h"
#include "script/points/family.h"

#define SHORTEST_TIMER_NS (100 * NS_PER_US)
#define LONGEST_TIMER_NS (1ULL << 62)

enum {
	USUAL_TICK_HZ = 250,
	DEFAULT_SAMPLE_PERIOD = 1000000,
};

int find_phase(const struct match *match, struct error *err)
{
	struct point point = { .kind = POINT_NEVER };

	(void)err;
	if (match_has(match, "begin"))
		point.kind = POINT_BEGIN;
	else if (match_has(match, "end"))
		point.kind = POINT_END;
	else if (match_has(match, "error"))
		point.kind = POINT_ERROR;
	if (match->components[0].has_argument)
		point.sequence = match->components[0].argument.number;
	match_add(match, &point, NULL);
	return 0;
}

static uint64_t tick_hz(struct points *points)
{
	uint64_t hz = strtoull(kernel_config_value(points, "CONFIG_HZ"), NULL, 10);

	return hz ? hz : USUAL_TICK_HZ;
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
		return NS_PER_SECOND / tick_hz(points);
	default:
		return 1;
	}
}

int find_timer(const struct match *match, struct error *err)
{
	const struct ir_constant *spread = match_argument(match, "randomize");
	uint64_t unit = unit_ns(match->points, match->components[1].name);
	uint64_t count = match->components[1].argument.number;
	struct point point = { .kind = POINT_TIMER };

	if (!count || count > LONGEST_TIMER_NS / unit)
		return error_set(err, EINVAL, "a timer's interval must be from %s to a century",
				 text_duration(SHORTEST_TIMER_NS).text);
	if (spread && ((uint64_t)spread->number > count || match_has(match, "hz")))
		return error_set(err, EINVAL,
				 "randomize takes from 0 to the timer's interval, and no hz");
	point.timer.period_ns = match_has(match, "hz") ? NS_PER_SECOND / count : count * unit;
	point.timer.spread_ns = spread ? spread->number * unit : 0;
	if (point.timer.period_ns < SHORTEST_TIMER_NS)
		return error_set(err, EINVAL,
				 "a timer's interval must be at least %s\n"
				 "  to sample more often, use timer.profile.freq.hz(N)",
				 text_duration(SHORTEST_TIMER_NS).text);
	match_add(match, &point, NULL);
	return 0;
}

/* `point` has the event and its default period. */
static int add_sampled(const struct match *match, struct point *point, struct error *err)
{
	const struct ir_constant *hz = match_argument(match, "hz");
	const struct ir_constant *period = hz ? hz : match_argument(match, "sample");

	point->kind = POINT_SAMPLE;
	if (period && period->number < 1)
		return error_set(err, EINVAL, "the %s must be at least 1", hz ? "rate" : "period");
	if (period) {
		point->sample.period = period->number;
		point->sample.period_is_hz = hz != NULL;
	}
	if (match_has(match, "process") && select_process(match, &point->selectors, err))
		return -err->code;
	match_add(match, point, NULL);
	return 0;
}

int find_profile(const struct match *match, struct error *err)
{
	struct point point = { .sample = { PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK,
					   tick_hz(match->points), true } };

	return add_sampled(match, &point, err);
}

int find_named_perf_event(const struct match *match, struct error *err)
{
	static const struct {
		const char *name;
		uint64_t config;
	} events[] = {
		{ "cpu_clock", PERF_COUNT_SW_CPU_CLOCK },
		{ "task_clock", PERF_COUNT_SW_TASK_CLOCK },
		{ "page_faults", PERF_COUNT_SW_PAGE_FAULTS },
		{ "context_switches", PERF_COUNT_SW_CONTEXT_SWITCHES },
		{ "cpu_migrations", PERF_COUNT_SW_CPU_MIGRATIONS },
		{ "page_faults_min", PERF_COUNT_SW_PAGE_FAULTS_MIN },
		{ "page_faults_maj", PERF_COUNT_SW_PAGE_FAULTS_MAJ },
		{ "alignment_faults", PERF_COUNT_SW_ALIGNMENT_FAULTS },
		{ "emulation_faults", PERF_COUNT_SW_EMULATION_FAULTS },
		{ "cpu_cycles", PERF_COUNT_HW_CPU_CYCLES },
		{ "instructions", PERF_COUNT_HW_INSTRUCTIONS },
		{ "cache_references", PERF_COUNT_HW_CACHE_REFERENCES },
		{ "cache_misses", PERF_COUNT_HW_CACHE_MISSES },
		{ "branch_instructions", PERF_COUNT_HW_BRANCH_INSTRUCTIONS },
		{ "branch_misses", PERF_COUNT_HW_BRANCH_MISSES },
		{ "bus_cycles", PERF_COUNT_HW_BUS_CYCLES },
	};
	struct point point = { .sample.period = DEFAULT_SAMPLE_PERIOD };

	point.sample.type = match_has(match, "sw") ? PERF_TYPE_SOFTWARE : PERF_TYPE_HARDWARE;
	for (size_t index = 0; index < ARRAY_LENGTH(events); index++) {
		if (match_has(match, events[index].name))
			point.sample.config = events[index].config;
	}
	return add_sampled(match, &point, err);
}

int find_numbered_perf_event(const struct match *match, struct error *err)
{
	struct point point = { .sample = { match_argument(match, "type")->number,
					   match_argument(match, "config")->number,
					   DEFAULT_SAMPLE_PERIOD, false } };

	/* The others would take `config` for an address or a tracepoint. */
	if (point.sample.type > PERF_TYPE_RAW || point.sample.type == PERF_TYPE_TRACEPOINT)
		return error_set(
			err, EINVAL,
			"perf.type takes 0 (hardware), 1 (software), 3 (cache) or 4 (raw)");
	return add_sampled(match, &point, err);
}
