#include "script/programs.h"

#include <bpf/bpf.h>
#include <bpf/btf.h>
#include <errno.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "probe/diagnosis.h"
#include "probe/relays.h"
#include "script/uprobes/uprobes.h"

enum {
	/* ENOTSUPP, which is internal to the kernel and unknown to strerror. */
	KERNEL_NOT_SUPPORTED = 524,
};

/* Before Linux 6.15 no routine may be called with preemption off. */
static int find_preemption_kfuncs(struct programs *programs, struct program_request *request,
				  struct error *err)
{
	struct kernel_types *types = &programs->script->points->types;

	if (request->type == BPF_PROG_TYPE_PERF_EVENT ||
	    request->type == BPF_PROG_TYPE_TRACEPOINT || !kernel_is_at_least(6, 15))
		return 0;
	if (kernel_types_open(types, err))
		return -err->code;
	request->preempt_disable_id =
		kernel_types_find_kind(types, BTF_KIND_FUNC, "bpf_preempt_disable");
	request->preempt_enable_id =
		kernel_types_find_kind(types, BTF_KIND_FUNC, "bpf_preempt_enable");
	return 0;
}

static int load_relays(struct programs *programs, const struct program_request *request, int fd,
		       struct error *err)
{
	struct hook hook = { request->type, request->attach_type, request->attach_btf_id,
			     request->attach_btf_fd, request->never_nests };
	struct relays *relays = relays_load(&hook, fd, request->relay_count);

	if (!relays)
		return explain_bpf_failure("load", errno, err);
	hash_map_set_pointer(&programs->relays, fd, relays);
	return 0;
}

int programs_load_one(struct programs *programs, const struct ir_handler *handler,
		      struct program_request request, struct error *err)
{
	int fd;

	if (handler) {
		request.handlers = &handler;
		request.handler_count = 1;
		request.constants[CONSTANT_SELECTORS] = first_point_of(handler)->selectors;
		request.constants[CONSTANT_IS_RETURN] = first_point_of(handler)->is_return;
	}
	if (!kernel_preempts_tracepoints())
		request.relay_count = 0;
	if (find_preemption_kfuncs(programs, &request, err))
		return -err->code;
	fd = runtime_load(programs->script->runtime, &request, err);
	if (fd < 0)
		return fd;
	vector_push(&programs->loaded, fd);
	return request.relay_count && load_relays(programs, &request, fd, err) ? -err->code : fd;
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

int programs_keep_link(struct programs *programs, int link)
{
	if (link >= 0)
		vector_push(&programs->links, link);
	return MIN(link, 0);
}

int programs_link_raw(struct programs *programs, int program_fd, const char *tracepoint)
{
	struct relays *relays = hash_map_get_pointer(&programs->relays, program_fd);

	if (relays)
		return relays_attach(relays, tracepoint);
	return programs_keep_link(programs, bpf_raw_tracepoint_open(tracepoint, program_fd));
}

int programs_link_traced(struct programs *programs, int program_fd)
{
	return programs_link_raw(programs, program_fd, NULL);
}

int programs_link_event(struct programs *programs, int program_fd, int event_fd, uint64_t cookie)
{
	LIBBPF_OPTS(bpf_link_create_opts, options, .perf_event.bpf_cookie = cookie);
	AUTO_CLOSE int event = event_fd;

	if (event < 0)
		return -errno;
	return programs_keep_link(programs,
				  bpf_link_create(program_fd, event, BPF_PERF_EVENT, &options));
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
	} else if (result == -KERNEL_NOT_SUPPORTED || result == -EINVAL || result == -ENOENT)
		reason = "the kernel cannot probe that point";
	return diagnostic_set(err, handler->position, "cannot attach to %s: %s", point->base.name,
			      reason);
}

int programs_add(struct programs *programs, struct program program)
{
	if (program.fd >= 0)
		vector_push(&programs->all, program);
	return MIN(program.fd, 0);
}

int programs_load(struct programs *programs, struct error *err)
{
	vector_for_each(handler, &programs->script->program->handlers) {
		if (handler_is_event(*handler) &&
		    first_point_of(*handler)->family->load(programs, *handler, err))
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
	if (uprobes_attach(programs->script->uprobes, err))
		return -err->code;
	if (programs->left_out)
		warnf(&programs->script->options->warnings,
		      "the kernel cannot probe %zu of the points that wildcards matched, such as %s",
		      programs->left_out, programs->first_left_out);
	return 0;
}

void programs_report_misses(const struct programs *programs)
{
	const struct warner *warner = &programs->script->options->warnings;
	const struct routine_state *state = programs->script->object.state;
	uint64_t misses = 0;

	vector_for_each(fd, &programs->loaded) {
		const struct relays *relays = hash_map_get_pointer(&programs->relays, *fd);

		misses += relays ? relays_last_misses(relays) : program_misses(*fd);
	}
	if (misses)
		warnf(warner, "the kernel skipped %s %s that came while a handler was running",
		      text_count(misses).text, text_plural(misses, "event", "events"));
	if (programs->missed_returns)
		warnf(warner,
		      "the kernel skipped %s %s, because too many calls were under way for a kprobe",
		      text_count(programs->missed_returns).text,
		      text_plural(programs->missed_returns, "return", "returns"));
	if (state && state->tasks_lost)
		warnf(warner, "%s %s could not be followed, for want of kernel memory",
		      text_count(state->tasks_lost).text,
		      text_plural(state->tasks_lost, "task", "tasks"));
	if (state && state->saw_32_bit_syscall)
		warnf(warner, "32-bit system calls were made, which no probe sees");
	if (state && state->arguments_lost)
		warnf(warner,
		      "arguments could not be read %s %s: a mark got 0, or a return was skipped",
		      text_count(state->arguments_lost).text,
		      text_plural(state->arguments_lost, "time", "times"));
	uprobes_report(programs->script->uprobes);
}

/* A kretprobe tracks a limited number of calls at once. From Linux 6.7 the link reports its
 * misses. */
static uint64_t count_missed_returns(int link)
{
	/* struct bpf_link_info, as newer headers have it. */
	struct {
		uint32_t type, id, program_id, padding;
		uint32_t event_type, more_padding;
		uint64_t name;
		uint32_t name_length, offset;
		uint64_t address, missed;
	} info = { 0 };
	uint32_t size = sizeof(info);

	return bpf_obj_get_info_by_fd(link, &info, &size) ? 0 : info.missed;
}

void programs_detach(struct programs *programs)
{
	uprobes_detach(programs->script->uprobes);
	vector_for_each(fd, &programs->kretprobe_links)
		programs->missed_returns += count_missed_returns(*fd);
	vector_free(&programs->kretprobe_links);
	vector_for_each(fd, &programs->links)
		close(*fd);
	vector_free(&programs->links);
	hash_map_for_each(entry, &programs->relays)
		relays_detach(entry->pointer);
}

void programs_close(struct programs *programs)
{
	programs_detach(programs);
	hash_map_for_each(entry, &programs->relays)
		relays_free(entry->pointer);
	hash_map_free(&programs->relays);
	vector_for_each(fd, &programs->loaded)
		close(*fd);
	vector_free(&programs->loaded);
	vector_free(&programs->all);
	hash_map_free_with_pointers(&programs->kprobes);
}
