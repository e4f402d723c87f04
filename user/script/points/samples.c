/* Points that sample: the clock's tick, and other perf events. */
#include <bpf/libbpf.h>
#include <ctype.h>
#include <errno.h>
#include <glob.h>
#include <libgen.h>
#include <linux/perf_event.h>

#include "base/file.h"
#include "probe/perf_ring.h"
#include "script/points/family.h"

#define SAMPLED "{,.sample(N),.hz(N)}{,." PROCESS "}"

enum {
	DEFAULT_SAMPLE_PERIOD = 1000000,
};

/* `point` has the event and its default period. */
static int add_sampled(const struct match *match, struct point *point, struct error *err)
{
	const struct ir_constant *hz = match_argument(match, "hz");
	const struct ir_constant *period = hz ? hz : match_argument(match, "sample");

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

static int find_profile(const struct match *match, struct error *err)
{
	struct point point = { .sample = { PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK,
					   kernel_tick_hz(match->points), true } };

	return add_sampled(match, &point, err);
}

static int find_named_perf_event(const struct match *match, struct error *err)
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

static int find_numbered_perf_event(const struct match *match, struct error *err)
{
	struct point point = { .sample = { match_argument(match, "type")->number,
					   match_argument(match, "config")->number,
					   DEFAULT_SAMPLE_PERIOD, false } };

	/* Other event types would treat `config` as an address or a tracepoint id. */
	if (point.sample.type > PERF_TYPE_RAW || point.sample.type == PERF_TYPE_TRACEPOINT)
		return error_set(
			err, EINVAL,
			"perf.type takes 0 (hardware), 1 (software), 3 (cache) or 4 (raw)");
	return add_sampled(match, &point, err);
}

/* Takes the kernel's form, such as 0-3,8. */
static bool lists_cpu(const char *list, long cpu)
{
	for (char *rest; isdigit((unsigned char)*list); list = rest + (*rest == ',')) {
		long first = strtol(list, &rest, 10);
		long last = *rest == '-' ? strtol(rest + 1, &rest, 10) : first;

		if (cpu >= first && cpu <= last)
			return true;
	}
	return false;
}

/* Each kind of core in a hybrid CPU has a PMU of its own, and only one has the raw type's number.
 */
static uint32_t raw_type_on(int cpu)
{
	uint32_t type = PERF_TYPE_RAW;
	glob_t found;

	glob("/sys/bus/event_source/devices/*/cpus", 0, NULL, &found);
	for (size_t index = 0; index < found.gl_pathc; index++) {
		AUTO_FREE char *cpus = file_read_text(found.gl_pathv[index]);

		if (cpus && lists_cpu(cpus, cpu))
			type = perf_source_type(basename(dirname(found.gl_pathv[index])));
	}
	globfree(&found);
	return type;
}

static int attach_samples(struct programs *programs, struct program *program, struct error *err)
{
	const struct point *point = site_point(program->handler, program->site_index);
	struct perf_event_attr attributes = {
		.size = sizeof(attributes),
		.type = point->sample.type,
		.config = point->sample.config,
		.sample_period = point->sample.period,
		.freq = point->sample.period_is_hz,
	};
	uint32_t site = site_number(programs, program->handler, program->site_index);

	for (int cpu = 0; cpu < libbpf_num_possible_cpus(); cpu++) {
		bool is_offline;
		int result;

		if (point->sample.type == PERF_TYPE_RAW)
			attributes.type = raw_type_on(cpu);
		result = programs_link_event(programs, program->fd, perf_open(&attributes, -1, cpu),
					     site);
		is_offline = result == -ENODEV;
		if (result == -ENOENT || result == -EOPNOTSUPP)
			return diagnostic_set(
				err, program->handler->position,
				"cannot attach to %s: this machine cannot sample that event\n"
				"  use timer.profile, or perf.sw",
				point->base.name);
		if (!is_offline && programs_check_site(programs, program->handler,
						       program->site_index, result, err))
			return -err->code;
	}
	return 0;
}

static int load_samples(struct programs *programs, const struct ir_handler *handler,
			struct error *err)
{
	struct program_request request = { .type = BPF_PROG_TYPE_PERF_EVENT,
					   .entry = "enter_sample" };
	int fd = programs_load_one(programs, handler, request, err);

	for (size_t index = 0; index < handler->sites.count; index++) {
		if (programs_add(programs,
				 (struct program){ fd, handler, index, attach_samples, false }))
			return -err->code;
	}
	return 0;
}

static const struct point_form sample_forms[] = {
	{ "timer.profile{,.tick,.freq.hz(N)}", find_profile },
	{ "perf.sw.{cpu_clock,task_clock,page_faults,context_switches,cpu_migrations,"
	  "page_faults_min,page_faults_maj,alignment_faults,emulation_faults}" SAMPLED,
	  find_named_perf_event },
	{ "perf.hw.{cpu_cycles,instructions,cache_references,cache_misses,branch_instructions,"
	  "branch_misses,bus_cycles}" SAMPLED,
	  find_named_perf_event },
	{ "perf.type(N).config(N)" SAMPLED, find_numbered_perf_event },
	{ NULL, NULL },
};

const struct point_family sample_family = {
	.forms = sample_forms,
	.load = load_samples,
	.parts = "enter_sample",
};
