/* Kernel functions: through fentry and fexit where the kernel takes those, else through kprobes. */
#include <bpf/bpf.h>
#include <errno.h>
#include <sched.h>

#include "base/file.h"
#include "probe/perf_ring.h"
#include "script/programs.h"

enum {
	/* Each trampoline needs a program of its own, and kprobes share one. */
	MOST_TRAMPOLINES = 16,
	MODULE_NAME_BYTES = 64,
	NO_PROGRAM = -1,
};

struct kprobe_programs {
	int handler;
	/* Goes with a kretprobe, to save the arguments. */
	int saver;
};

static bool has_kprobes(void)
{
	return perf_source_type("kprobe") >= 0;
}

static const struct kprobe_programs *
load_kprobes(struct programs *programs, const struct ir_handler *handler, struct error *err)
{
	struct kprobe_programs *kept = hash_map_get_pointer(&programs->kprobes, (uintptr_t)handler);
	bool is_return = first_point_of(handler)->is_return;
	struct program_request request = { .type = BPF_PROG_TYPE_KPROBE };
	struct kprobe_programs loaded = { 0 };

	if (kept)
		return kept;
	request.entry = is_return ? "enter_kernel_return" : "enter_breakpoint";
	loaded.handler = programs_load_one(programs, handler, request, err);
	request.entry = "save_kernel_call";
	if (is_return && loaded.handler >= 0)
		loaded.saver = programs_load_one(programs, NULL, request, err);
	if (loaded.handler < 0 || loaded.saver < 0)
		return NULL;
	kept = must_calloc(1, sizeof(*kept));
	*kept = loaded;
	hash_map_set_pointer(&programs->kprobes, (uintptr_t)handler, kept);
	return kept;
}

static int link_kprobe(struct programs *programs, const struct program *program, int fd,
		       bool is_return)
{
	const struct point *point = site_point(program->handler, program->site_index);
	const char *module = point->kernel.module;
	AUTO_FREE char *name =
		must_format("%s%s%s", module ? module : "", module ? ":" : "", point->symbol);
	struct perf_event_attr attributes = { .size = sizeof(attributes),
					      .type = perf_source_type("kprobe"),
					      .config = is_return,
					      .kprobe_func = (uintptr_t)name };

	return programs_link_event(programs, fd, perf_open(&attributes, -1, sched_getcpu()),
				   site_number(programs, program->handler, program->site_index));
}

/* Some kernels load a trampoline's program, and only then refuse to attach it. */
static int attach(struct programs *programs, struct program *program, struct error *err)
{
	bool is_return = first_point_of(program->handler)->is_return;
	int result = program->fd >= 0 ? programs_link_traced(programs, program->fd) : -EINVAL;
	const struct kprobe_programs *kprobes;

	if (result && has_kprobes()) {
		kprobes = load_kprobes(programs, program->handler, err);
		if (!kprobes)
			return -err->code;
		result = is_return ? link_kprobe(programs, program, kprobes->saver, false) : 0;
		if (!result)
			result = link_kprobe(programs, program, kprobes->handler, is_return);
	}
	return programs_check_site(programs, program->handler, program->site_index, result, err);
}

static int open_module_btf(const char *module)
{
	for (uint32_t id = 0; !bpf_btf_get_next_id(id, &id);) {
		AUTO_CLOSE int fd = bpf_btf_get_fd_by_id(id);
		char name[MODULE_NAME_BYTES] = "";
		struct bpf_btf_info info = { .name = (uintptr_t)name, .name_len = sizeof(name) };
		uint32_t size = sizeof(info);

		if (!bpf_obj_get_info_by_fd(fd, &info, &size) && info.kernel_btf &&
		    !strcmp(name, module))
			return file_release(&fd);
	}
	return -1;
}

static int load_trampoline(struct programs *programs, const struct ir_handler *handler,
			   size_t index, struct error *err)
{
	const struct point *point = site_point(handler, index);
	AUTO_CLOSE int module = point->kernel.module ? open_module_btf(point->kernel.module) : -1;
	struct program_request request = {
		.type = BPF_PROG_TYPE_TRACING,
		.attach_type = point->is_return ? BPF_TRACE_FEXIT : BPF_TRACE_FENTRY,
		.attach_btf_id = point->kernel.btf_id,
		.attach_btf_fd = GREATER(module, 0),
		.entry = "enter_trampoline",
		.constants = { [CONSTANT_SITE] = site_number(programs, handler, index),
			       [CONSTANT_COUNT] = point->kernel.words },
	};

	return programs_load_one(programs, handler, request, err);
}

int load_kernel_functions(struct programs *programs, const struct ir_handler *handler,
			  struct error *err)
{
	bool kprobes = has_kprobes();
	/* A trampoline saves no registers. */
	bool prefers_kprobes = kprobes && (handler->sites.count > MOST_TRAMPOLINES ||
					   script_calls(programs->script, "__needs_registers"));

	for (size_t index = 0; index < handler->sites.count; index++) {
		const struct point *point = site_point(handler, index);
		struct program program = { NO_PROGRAM, handler, index, attach, true };

		if (!prefers_kprobes && point->kernel.btf_id) {
			program.fd = load_trampoline(programs, handler, index, err);
			if (program.fd < 0 && !kprobes && !point->is_from_wildcard)
				return -err->code;
		}
		if (program.fd < 0 && kprobes && !load_kprobes(programs, handler, err))
			return -err->code;
		vector_push(&programs->all, program);
	}
	return 0;
}
