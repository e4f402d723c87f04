/* The kernel's tracepoints, as BTF lists them. */
#include <bpf/bpf.h>
#include <bpf/btf.h>
#include <errno.h>
#include <fnmatch.h>
#include <glob.h>

#include "base/text.h"
#include "script/points/family.h"

#define TRACEPOINT_PREFIX "btf_trace_"
#define TRACEFS_EVENTS "/sys/kernel/tracing/events"

enum {
	/* Each takes a millisecond to load, and eight descriptors. */
	MAX_RELAYED_SITES = 64,
};

struct search {
	const struct match *match;
	struct nearest pattern;
	/* A glob for the tracepoint's system; NULL for any. */
	const char *system;
};

static bool is_in_system(const char *system, const char *name)
{
	AUTO_FREE char *pattern = must_format(TRACEFS_EVENTS "/%s/%s", system, name);
	glob_t found;
	bool exists = !glob(pattern, GLOB_NOSORT, NULL, &found);

	globfree(&found);
	return exists;
}

static void add_tracepoint(void *context, const struct kernel_entry *entry)
{
	struct search *search = context;
	struct point point = { .is_from_wildcard = has_wildcard(search->pattern.wanted),
			       .kernel.module = entry->module };

	if (!text_starts_with(entry->name, TRACEPOINT_PREFIX))
		return;
	point.symbol = entry->name + strlen(TRACEPOINT_PREFIX);
	if (!name_matches(&search->pattern, point.symbol) ||
	    (search->system && !is_in_system(search->system, point.symbol)))
		return;
	match_add(search->match, &point, "trace");
}

static int find_tracepoint(const struct match *match, struct error *err)
{
	const char *whole = match_argument(match, "trace")->string;
	const char *colon = strchr(whole, ':');
	AUTO_FREE char *system = must_format("%.*s", colon ? (int)(colon - whole) : 0, whole);
	struct search search = { .match = match, .pattern.wanted = colon ? colon + 1 : whole };
	struct kernel_types *types = &match->points->types;
	size_t before = match->found->points.count;

	/* Names are unique, so the system only matters to a wildcard. */
	if (*system && strcmp(system, "*") != 0 && has_wildcard(search.pattern.wanted))
		search.system = system;
	if (search.system && !is_in_system("*", "enable"))
		return error_set(err, ENOTSUP,
				 "only tracefs knows which system a tracepoint belongs to\n"
				 "  mount it at /sys/kernel/tracing, or match by name: \"%s_*\"",
				 system);
	if (kernel_types_open(types, err))
		return -err->code;
	kernel_types_visit(types, BTF_KIND_TYPEDEF, false, add_tracepoint, &search);
	if (match->found->points.count == before || has_wildcard(search.pattern.wanted))
		kernel_types_visit(types, BTF_KIND_TYPEDEF, true, add_tracepoint, &search);
	if (match->found->points.count > before)
		return 0;
	error_set(err, ENOENT, "this kernel has no tracepoint \"%s\"", whole);
	return nearest_suggest(&search.pattern, err);
}

/* The functions that call a tracepoint's probes are the ones that keep its parameters' names. */
static uint32_t find_tracepoint_caller(struct kernel_types *types, const char *name)
{
	AUTO_FREE char *iterator = must_format("__traceiter_%s", name);
	AUTO_FREE char *stub = must_format("__probestub_%s", name);
	uint32_t function = kernel_types_find_kind(types, BTF_KIND_FUNC, iterator);

	return function ? function : kernel_types_find_kind(types, BTF_KIND_FUNC, stub);
}

static void list_tracepoint_variables(struct points *points, const struct point *point,
				      struct context_variable_list *found)
{
	uint32_t caller = find_tracepoint_caller(&points->types, point->symbol);
	struct kernel_prototype prototype = { 0 };

	if (caller)
		prototype = kernel_types_prototype(&points->types, caller);
	else
		found->gap = "the kernel's BTF does not describe it";
	/* The first is the probe's private data, and each of the others takes one word. */
	for (size_t index = 1; index < prototype.parameters.members.count; index++)
		add_kernel_parameter(points, found, &prototype.parameters.members.items[index],
				     SLOT_IN_CONTEXT((index - 1) * sizeof(uint64_t)));
	add_constant_variable(found, "$name", point->symbol);
	vector_free(&prototype.parameters.members);
}

static int attach_tracepoint(struct programs *programs, struct program *program, struct error *err)
{
	const char *name = site_point(program->handler, program->site_index)->symbol;

	return programs_check_site(programs, program->handler, program->site_index,
				   programs_link_raw(programs, program->fd, name), err);
}

/* The hottest tracepoints fire where no task can be preempted. */
static uint32_t relays_needed(const struct ir_handler *handler, size_t index)
{
	static const char atomic[] =
		"@(sched_switch|sched_wak*|sched_stat_*|cpu_idle|local_timer_*)";

	if (handler->sites.count > MAX_RELAYED_SITES ||
	    !fnmatch(atomic, site_point(handler, index)->symbol, FNM_EXTMATCH))
		return 0;
	return USUAL_RELAYS;
}

/* Before Linux 6.10 a tracepoint has no cookie, so each site needs a program. */
static int load_tracepoints(struct programs *programs, const struct ir_handler *handler,
			    struct error *err)
{
	for (size_t index = 0; index < handler->sites.count; index++) {
		struct program_request request = { .type = BPF_PROG_TYPE_RAW_TRACEPOINT,
						   .site = site_number(programs, handler, index),
						   .relay_count = relays_needed(handler, index) };
		int fd = programs_load_one(programs, handler, request, err);

		if (programs_add(programs,
				 (struct program){ fd, handler, index, attach_tracepoint, false }))
			return -err->code;
	}
	return 0;
}

static const struct point_form tracepoint_forms[] = {
	{ "kernel.trace(\"NAME\")", find_tracepoint },
	{ NULL, NULL },
};

const struct point_family tracepoint_family = {
	.forms = tracepoint_forms,
	.list_variables = list_tracepoint_variables,
	.load = load_tracepoints,
};
