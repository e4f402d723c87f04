/* What all kinds of event share, and the simple kinds: tracepoints, system calls and samples. */
#include "script/programs.h"

#include <bpf/bpf.h>
#include <bpf/btf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "probe/diagnosis.h"
#include "probe/perf_ring.h"
#include "script/points/syscalls.h"

enum {
	/* The kernel's own, which strerror does not know. */
	KERNEL_NOT_SUPPORTED = 524,
};

int programs_load_one(struct programs *programs, const struct ir_handler *handler,
		      struct program_request request, struct error *err)
{
	int fd;

	if (handler) {
		request.handlers = &handler;
		request.handler_count = 1;
		request.constants[CONSTANT_SELECTORS] = first_point_of(handler)->selectors;
		request.constants[CONSTANT_IS_RETURN] = first_point_of(handler)->is_return;
		request.has_arguments = request.entry &&
					first_point_of(handler)->kind != POINT_SAMPLE &&
					!(first_point_of(handler)->kind == POINT_USER_CODE &&
					  first_point_of(handler)->is_return);
	}
	fd = runtime_load(programs->script->runtime, &request, err);
	if (fd >= 0)
		vector_push(&programs->loaded, fd);
	return fd;
}

int programs_load_on_tracepoint(struct programs *programs, const struct ir_handler *handler,
				const char *tracepoint, struct program_request request,
				struct error *err)
{
	struct kernel_types *types = &programs->script->points->types;
	AUTO_FREE char *name = must_format("btf_trace_%s", tracepoint);

	if (kernel_types_open(types, err))
		return -err->code;
	request.type = BPF_PROG_TYPE_TRACING;
	request.attach_type = BPF_TRACE_RAW_TP;
	request.attach_btf_id = kernel_types_find_kind(types, BTF_KIND_TYPEDEF, name);
	if (!request.attach_btf_id)
		return error_set(err, ENOTSUP, "this kernel was built without the tracepoint %s",
				 tracepoint);
	return programs_load_one(programs, handler, request, err);
}

static int keep_link(struct programs *programs, int link)
{
	if (link >= 0)
		vector_push(&programs->links, link);
	return LESSER(link, 0);
}

int programs_link_traced(struct programs *programs, int program_fd)
{
	return keep_link(programs, bpf_raw_tracepoint_open(NULL, program_fd));
}

int programs_link_event(struct programs *programs, int program_fd, int event_fd, uint64_t cookie)
{
	LIBBPF_OPTS(bpf_link_create_opts, options, .perf_event.bpf_cookie = cookie);
	AUTO_CLOSE int event = event_fd;

	if (event < 0)
		return -errno;
	return keep_link(programs, bpf_link_create(program_fd, event, BPF_PERF_EVENT, &options));
}

int programs_check_site(struct programs *programs, const struct ir_handler *handler,
			size_t site_index, int result, struct error *err)
{
	const struct point *point = site_point(handler, site_index);
	const char *reason = strerror(-result);

	if (!result)
		return 0;
	if (result == -EMFILE)
		reason = "out of descriptors\n  raise ulimit -n, or probe fewer points";
	else if (result == -EPERM || result == -EACCES)
		reason = "the kernel refused it\n  run bpfprof with sudo";
	else if (point->is_from_wildcard) {
		if (!programs->left_out++)
			programs->first_left_out = point->base.name;
		return 0;
	} else if (point->kind == POINT_SAMPLE && (result == -ENOENT || result == -EOPNOTSUPP))
		reason = "this machine cannot sample that event\n  use timer.profile, or perf.sw";
	else if (result == -KERNEL_NOT_SUPPORTED || result == -EINVAL || result == -ENOENT)
		reason = "the kernel cannot probe that place";
	return diagnostic_set(err, handler->position, "cannot attach to %s: %s", point->base.name,
			      reason);
}

static int add_program(struct programs *programs, struct program program)
{
	if (program.fd >= 0)
		vector_push(&programs->all, program);
	return LESSER(program.fd, 0);
}

static int attach_tracepoint(struct programs *programs, struct program *program, struct error *err)
{
	const char *name = site_point(program->handler, program->site_index)->symbol;

	return programs_check_site(programs, program->handler, program->site_index,
				   keep_link(programs, bpf_raw_tracepoint_open(name, program->fd)),
				   err);
}

/* Before Linux 6.10 a tracepoint has no cookie, so each site needs a program. */
static int load_tracepoints(struct programs *programs, const struct ir_handler *handler,
			    struct error *err)
{
	for (size_t index = 0; index < handler->sites.count; index++) {
		struct program_request request = { .type = BPF_PROG_TYPE_RAW_TRACEPOINT,
						   .site = site_number(programs, handler, index) };
		int fd = programs_load_one(programs, handler, request, err);

		if (add_program(programs,
				(struct program){ fd, handler, index, attach_tracepoint, false }))
			return -err->code;
	}
	return 0;
}

static int attach_syscalls(struct programs *programs, struct program *program, struct error *err)
{
	return programs_check_site(programs, program->handler, program->site_index,
				   programs_link_traced(programs, program->fd), err);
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
	bool is_return = first_point_of(handler)->is_return;

	if (routine_object_load(programs->script, err))
		return -err->code;
	for (size_t layer = 0; layer < syscall_layers_of(handler); layer++) {
		struct program_request request = { .entry = is_return ? "enter_syscall_return"
								      : "enter_syscall" };
		int fd;

		if (first_point_of(handler)->syscall == ANY_SYSCALL) {
			request.constants[CONSTANT_SITE] = site_number(programs, handler, layer);
		} else {
			request.constants[CONSTANT_SITE] =
				store_syscall_layer(programs, handler, layer);
			request.constants[CONSTANT_COUNT] = syscall_limit();
		}
		fd = programs_load_on_tracepoint(
			programs, handler, is_return ? "sys_exit" : "sys_enter", request, err);
		if (add_program(programs,
				(struct program){ fd, handler, 0, attach_syscalls, false }))
			return -err->code;
	}
	return 0;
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
		int result = programs_link_event(programs, program->fd,
						 perf_open(&attributes, -1, cpu), site);
		bool is_offline = result == -ENODEV;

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
		if (add_program(programs,
				(struct program){ fd, handler, index, attach_samples, false }))
			return -err->code;
	}
	return 0;
}

int programs_load(struct programs *programs, struct error *err)
{
	static handler_loader *const loaders[POINT_KIND_COUNT] = {
		[POINT_SYSCALL] = load_syscalls,
		[POINT_TRACEPOINT] = load_tracepoints,
		[POINT_KERNEL_FUNCTION] = load_kernel_functions,
		[POINT_USER_CODE] = load_user_code,
		[POINT_MARK] = load_user_code,
		[POINT_SAMPLE] = load_samples,
	};

	vector_for_each(handler, &programs->script->program->handlers) {
		handler_loader *load = loaders[first_point_of(*handler)->kind];

		if (load && load(programs, *handler, err))
			return -err->code;
	}
	/* Last, so that a handler on a task's exit still finds it in the target's set. */
	return script_follows_tasks(programs->script) ? load_task_programs(programs, err) : 0;
}

int programs_attach(struct programs *programs, struct error *err)
{
	vector_for_each(program, &programs->all) {
		if (!program->attaches_in_front && program->attach(programs, program, err))
			return -err->code;
	}
	for (size_t index = programs->all.count; index--;) {
		struct program *program = &programs->all.items[index];

		if (program->attaches_in_front && program->attach(programs, program, err))
			return -err->code;
	}
	if (programs->left_out)
		warnf(&programs->script->options->warnings,
		      "the kernel cannot probe %zu of the places that wildcards matched, such as %s",
		      programs->left_out, programs->first_left_out);
	return 0;
}

void programs_report_misses(const struct programs *programs)
{
	const struct warner *warner = &programs->script->options->warnings;
	const struct routine_state *state = programs->script->object.state;
	uint64_t misses = 0;

	vector_for_each(fd, &programs->loaded) {
		struct bpf_prog_info info = { 0 };
		uint32_t size = sizeof(info);

		if (!bpf_obj_get_info_by_fd(*fd, &info, &size))
			misses += info.recursion_misses;
	}
	if (misses)
		warnf(warner, "the kernel skipped %s %s that came while a handler was running",
		      text_count(misses).text, text_plural(misses, "event", "events"));
	if (state && state->tasks_lost)
		warnf(warner, "%s %s could not be followed, for want of kernel memory",
		      text_count(state->tasks_lost).text,
		      text_plural(state->tasks_lost, "task", "tasks"));
	if (state && state->arguments_lost)
		warnf(warner,
		      "arguments could not be read %s %s: a mark got 0, or a return was skipped",
		      text_count(state->arguments_lost).text,
		      text_plural(state->arguments_lost, "time", "times"));
}

void programs_close(struct programs *programs)
{
	vector_for_each(fd, &programs->links)
		close(*fd);
	vector_for_each(fd, &programs->loaded)
		close(*fd);
	vector_free(&programs->links);
	vector_free(&programs->loaded);
	vector_free(&programs->all);
	hash_map_free_with_pointers(&programs->kprobes);
}
