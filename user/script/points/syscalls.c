#include "script/points/syscalls.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>

#include "base/file.h"
#include "probe/perf_ring.h"
#include "probe/relays.h"
#include "probe/tracefs.h"
#include "script/points/family.h"

enum {
	/* The kernel allows 64 on a tracepoint, for the whole machine. */
	MAX_PERF_PROGRAMS = 32,
};

static const struct {
	const char *name;
	int number;
} syscalls[] = {
#define SYSCALL(name) { #name, __NR_##name },
#include <syscall_names.h>
#undef SYSCALL
	/* Newer than the oldest headers that we build with, and alike on all architectures. */
	{ "cachestat", 451 },         { "fchmodat2", 452 },        { "map_shadow_stack", 453 },
	{ "futex_wake", 454 },        { "futex_wait", 455 },       { "futex_requeue", 456 },
	{ "statmount", 457 },         { "listmount", 458 },        { "lsm_get_self_attr", 459 },
	{ "lsm_set_self_attr", 460 }, { "lsm_list_modules", 461 }, { "mseal", 462 },
	{ "setxattrat", 463 },        { "getxattrat", 464 },       { "listxattrat", 465 },
	{ "removexattrat", 466 },     { "open_tree_attr", 467 },   { "file_getattr", 468 },
	{ "file_setattr", 469 },
};

int syscall_limit(void)
{
	int highest = 0;

	for (size_t index = 0; index < ARRAY_LENGTH(syscalls); index++)
		highest = MAX(highest, syscalls[index].number);
	return highest + 1;
}

const char *syscall_name_of(long number)
{
	for (size_t index = 0; index < ARRAY_LENGTH(syscalls); index++) {
		if (syscalls[index].number == number)
			return syscalls[index].name;
	}
	return NULL;
}

static size_t syscall_layer_of(const struct ir_handler *handler, size_t site_index)
{
	size_t layer = 0;

	for (size_t earlier = 0; earlier < site_index; earlier++)
		layer += site_point(handler, earlier)->syscall ==
			 site_point(handler, site_index)->syscall;
	return layer;
}

size_t syscall_layers_of(const struct ir_handler *handler)
{
	size_t last = 0;

	for (size_t index = 0; index < handler->sites.count; index++) {
		size_t layer = syscall_layer_of(handler, index);

		last = MAX(last, layer);
	}
	return last + 1;
}

/* With newer headers, the last rows are there twice. */
static bool is_first_row(size_t index)
{
	for (size_t earlier = 0; earlier < index; earlier++) {
		if (syscalls[earlier].number == syscalls[index].number)
			return false;
	}
	return true;
}

static int find_syscall(const struct match *match, struct error *err)
{
	const struct ir_constant *name = match_argument(match, "syscall");
	struct nearest pattern = { .wanted = name ? name->string : NULL };
	struct point point = { .is_return = match_has(match, "return"), .syscall = ANY_SYSCALL };
	bool found = false;

	if (match_has(match, "process") && select_process(match, &point.selectors, err))
		return -err->code;
	if (!name) {
		match_add(match, &point, NULL);
		return 0;
	}
	for (size_t index = 0; index < ARRAY_LENGTH(syscalls); index++) {
		point.symbol = syscalls[index].name;
		point.syscall = syscalls[index].number;
		if (name_matches(&pattern, point.symbol) && is_first_row(index))
			found = match_add(match, &point, "syscall");
	}
	if (found)
		return 0;
	error_set(err, ENOENT, "this architecture has no system call \"%s\"", name->string);
	return nearest_suggest(&pattern, err);
}

static void list_syscall_variables(struct points *points, const struct point *point,
				   struct context_variable_list *found)
{
	(void)points;
	add_event_variable(found, "syscall", C_TYPE_LONG, VALUE_SYSCALL);
	for (int index = 0; index < SYSCALL_ARGUMENTS; index++)
		add_numbered_argument(found, index, C_TYPE_LONG);
	if (point->is_return)
		add_event_variable(found, "return", C_TYPE_LONG, VALUE_RESULT);
}

static int attach_raw(struct programs *programs, struct program *program, struct error *err)
{
	const char *name = first_point_of(program->handler)->is_return ? "sys_exit" : "sys_enter";

	return programs_check_site(programs, program->handler, program->site_index,
				   programs_link_raw(programs, program->fd, name), err);
}

/* Closing the event waits for RCU grace periods, a tenth of a second for each program. Holding it
 * in a map defers that to a kernel thread. Returns the map. */
static int hold_in_map(int event_fd)
{
	const uint32_t only = 0;
	AUTO_CLOSE int map = bpf_map_create(BPF_MAP_TYPE_PERF_EVENT_ARRAY, "script_event",
					    sizeof(only), sizeof(event_fd), 1, NULL);

	if (map < 0 || bpf_map_update_elem(map, &only, &event_fd, BPF_ANY))
		return -errno;
	return file_release(&map);
}

/* The program runs on every CPU, though the event is bound to one and is never enabled. */
static int attach_through_perf(struct programs *programs, struct program *program,
			       struct error *err)
{
	struct perf_event_attr attributes = {
		.size = sizeof(attributes),
		.type = PERF_TYPE_TRACEPOINT,
		.config = programs->syscall_events[first_point_of(program->handler)->is_return],
		.disabled = true,
	};
	AUTO_CLOSE int event = perf_open(&attributes, -1, sched_getcpu());
	int result = event < 0 || ioctl(event, PERF_EVENT_IOC_SET_BPF, program->fd)
			     ? -errno
			     : programs_keep_link(programs, hold_in_map(event));

	return programs_check_site(programs, program->handler, program->site_index, result, err);
}

/* perf runs a program with preemption off, and costs a fraction of what relays do. */
static bool can_use_perf(struct programs *programs, bool is_return)
{
	long *id = &programs->syscall_events[is_return];
	size_t count = 0;

	vector_for_each(handler, &programs->script->program->handlers) {
		const struct point *point = first_point_of(*handler);

		if (point->family == &syscall_family && point->is_return == is_return)
			count += syscall_layers_of(*handler);
	}
	if (!kernel_preempts_tracepoints() || count > MAX_PERF_PROGRAMS)
		return false;
	if (!*id) {
		AUTO_CLOSE int root = tracefs_open();

		*id = tracefs_event_id(root, is_return ? "raw_syscalls/sys_exit"
						       : "raw_syscalls/sys_enter");
	}
	return *id > 0;
}

/* Returns where the layer's row starts. */
static uint32_t store_syscall_layer(struct programs *programs, const struct ir_handler *handler,
				    size_t layer)
{
	int table = routine_object_map(&programs->script->object, "syscall_sites");
	uint32_t start = programs->syscall_rows++ * syscall_limit();

	for (size_t index = 0; index < handler->sites.count; index++) {
		uint32_t key = start + site_point(handler, index)->syscall;
		uint64_t value = site_number(programs, handler, index) + 1;

		if (syscall_layer_of(handler, index) == layer)
			bpf_map_update_elem(table, &key, &value, BPF_ANY);
	}
	return start;
}

static int load_syscalls(struct programs *programs, const struct ir_handler *handler,
			 struct error *err)
{
	bool uses_perf = can_use_perf(programs, first_point_of(handler)->is_return);

	if (routine_object_load(programs->script, err))
		return -err->code;
	for (size_t layer = 0; layer < syscall_layers_of(handler); layer++) {
		struct program_request request = {
			.type = uses_perf ? BPF_PROG_TYPE_TRACEPOINT : BPF_PROG_TYPE_RAW_TRACEPOINT,
			.entry = "enter_syscall",
			.has_arguments = true,
			.relay_count = uses_perf ? 0 : USUAL_RELAYS,
		};
		struct program program = { .handler = handler,
					   .attach = uses_perf ? attach_through_perf : attach_raw };

		if (first_point_of(handler)->syscall == ANY_SYSCALL) {
			request.constants[CONSTANT_SITE] = site_number(programs, handler, layer);
		} else {
			request.constants[CONSTANT_SITE] =
				store_syscall_layer(programs, handler, layer);
			request.constants[CONSTANT_COUNT] = syscall_limit();
		}
		program.fd = programs_load_one(programs, handler, request, err);
		if (programs_add(programs, program))
			return -err->code;
	}
	return 0;
}

static const struct point_form syscall_forms[] = {
	{ "{kernel," PROCESS "}.syscall{,(\"NAME\")}{,.return}", find_syscall },
	{ NULL, NULL },
};

const struct point_family syscall_family = {
	.forms = syscall_forms,
	.list_variables = list_syscall_variables,
	.load = load_syscalls,
	.parts = "syscall_sites enter_syscall",
	.names_function = true,
};
