/* Breakpoints in user code: functions, addresses and marks. */
#include <bpf/bpf.h>
#include <errno.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "probe/diagnosis.h"
#include "probe/perf_ring.h"
#include "script/points/family.h"

enum {
	EVERY_PROCESS = -1,
	SEMAPHORE_CONFIG_SHIFT = 32,
	/* BPF_TRACE_UPROBE_MULTI, which is newer than the oldest headers that we build with. */
	ATTACH_MANY_UPROBES = 48,
};

/* That attachment's part of union bpf_attr. */
struct many_uprobes {
	uint32_t program_fd, target_fd, attach_type, link_flags;
	const char *path;
	const uint64_t *offsets, *semaphore_offsets, *cookies;
	uint32_t count, is_return, pid, reserved;
};

/* One link for all of a file's sites is far quicker to remove. Earlier kernels that have it
 * confine it to a thread, and not to its process. */
static bool can_attach_many(void)
{
	return kernel_is_at_least(6, 10);
}

static char *path_of(const struct probed_file *file)
{
	return must_format("/proc/self/fd/%d", file->fd);
}

static int attach_many(struct programs *programs, const struct program *program, pid_t pid)
{
	const struct ir_handler *handler = program->handler;
	size_t count = handler->sites.count;
	AUTO_FREE char *path = path_of(first_point_of(handler)->file);
	AUTO_FREE uint64_t *columns = must_calloc(3 * count, sizeof(*columns));
	struct many_uprobes request = {
		.program_fd = program->fd,
		.attach_type = ATTACH_MANY_UPROBES,
		.path = path,
		.offsets = columns,
		.semaphore_offsets = columns + count,
		.cookies = columns + 2 * count,
		.count = count,
		.is_return = first_point_of(handler)->is_return,
		.pid = GREATER(pid, 0),
	};
	int link;

	for (size_t index = 0; index < count; index++) {
		columns[index] = site_point(handler, index)->user.offset;
		columns[count + index] = site_point(handler, index)->user.semaphore_offset;
		columns[2 * count + index] = site_number(programs, handler, index);
	}
	link = (int)syscall(SYS_bpf, BPF_LINK_CREATE, &request, sizeof(request));
	if (link < 0)
		return -errno;
	vector_push(&programs->links, link);
	return 0;
}

static int attach_each(struct programs *programs, const struct ir_handler *handler, int program_fd,
		       pid_t pid, struct error *err)
{
	AUTO_FREE char *path = path_of(first_point_of(handler)->file);

	for (size_t index = handler->sites.count; index--;) {
		const struct point *point = site_point(handler, index);
		struct perf_event_attr attributes = {
			.size = sizeof(attributes),
			.type = perf_source_type("uprobe"),
			.config = point->is_return | point->user.semaphore_offset
							     << SEMAPHORE_CONFIG_SHIFT,
			.uprobe_path = (uintptr_t)path,
			.probe_offset = point->user.offset,
		};
		/* The program runs on every CPU, whichever one the event has. */
		int event = perf_open(&attributes, pid, pid == EVERY_PROCESS ? sched_getcpu() : -1);
		int result = programs_link_event(programs, program_fd, event,
						 site_number(programs, handler, index));

		if (result != -ESRCH && programs_check_site(programs, handler, index, result, err))
			return -err->code;
	}
	return 0;
}

static int load(struct programs *programs, const struct ir_handler *handler, bool for_many,
		struct error *err)
{
	struct program_request request = {
		.type = BPF_PROG_TYPE_KPROBE,
		.attach_type = for_many ? (enum bpf_attach_type)ATTACH_MANY_UPROBES : 0,
		.entry = first_point_of(handler)->family == &mark_family ? "enter_mark"
									 : "enter_breakpoint",
		.has_arguments = !first_point_of(handler)->is_return,
	};

	vector_for_each(site, &handler->sites)
		request.constants[CONSTANT_COUNT] =
			GREATER(request.constants[CONSTANT_COUNT],
				point_of(site->point)->user.argument_count);
	return programs_load_one(programs, handler, request, err);
}

/* The kernel knows a process's memory through its main thread, which may have exited. */
static void choose_processes(const struct script *script, uint32_t selectors, struct pid_list *pids)
{
	script_confining_pids(script, selectors, pids);
	vector_for_each(pid, pids) {
		if (proc_status_number(*pid, "VmSize") < 0 &&
		    proc_status_number(*pid, "Threads") > 1)
			pids->count = 0;
	}
	if (!pids->count)
		vector_push(pids, EVERY_PROCESS);
}

static int attach(struct programs *programs, struct program *program, struct error *err)
{
	AUTO_PIDS struct pid_list pids = { 0 };

	choose_processes(programs->script, first_point_of(program->handler)->selectors, &pids);
	vector_for_each(pid, &pids) {
		int fd = program->fd;

		if (can_attach_many() && !attach_many(programs, program, *pid))
			continue;
		/* One place that cannot be probed fails them all; this finds which. */
		if (can_attach_many())
			fd = load(programs, program->handler, false, err);
		if (fd < 0 || attach_each(programs, program->handler, fd, *pid, err))
			return -err->code;
	}
	return 0;
}

static void warn_of_exceptions(const struct programs *programs, const struct point *point)
{
	vector_for_each(program, &programs->all) {
		const struct point *earlier = first_point_of(program->handler);

		if (earlier->file == point->file && earlier->is_return)
			return;
	}
	if (probed_file_may_throw(point->file))
		warnf(&programs->script->options->warnings,
		      "%s is C++ or Rust: an exception or a panic that passes through a function with "
		      "a return probe aborts the program\n"
		      "  probe the returns only of functions that cannot throw",
		      point->file->path);
}

int load_breakpoints(struct programs *programs, const struct ir_handler *handler, struct error *err)
{
	const struct point *point = first_point_of(handler);
	struct program program = { .handler = handler,
				   .attach = attach,
				   .attaches_in_front = true };

	if (perf_source_type("uprobe") < 0)
		return diagnostic_set(err, handler->position,
				      "this kernel cannot probe user code\n"
				      "  use one that was built with CONFIG_UPROBE_EVENTS=y");
	if (point->is_return)
		warn_of_exceptions(programs, point);
	program.fd = load(programs, handler, can_attach_many(), err);
	if (program.fd < 0)
		return -err->code;

	vector_push(&programs->all, program);
	return 0;
}
