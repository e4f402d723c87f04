#include "target/target.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "base/command_mask.h"
#include "base/file.h"
#include "base/secret_names.h"
#include "base/text.h"
#include "target/lookup.h"

void target_request_free(struct target_request *request)
{
	command_words_free(&request->command);
	pid_list_free(&request->pids);
	pid_list_free(&request->tids);
	vector_free(&request->thread_globs);
}

struct launch_options target_launch_options(const struct target_request *request,
					    const struct signal_watch *signals,
					    const struct invoker *invoker)
{
	return (struct launch_options){
		.command = &request->command,
		.signals = signals,
		.user = invoker->known && !request->keep_root ? invoker : NULL,
	};
}

int target_open(struct target *target, const struct target_request *request,
		const struct launch_options *launch, const struct warner *warner, struct error *err)
{
	AUTO_FREE char *command = NULL;

	if (request->kind != TARGET_COMMAND)
		return target_attach(target, request, warner, err);
	command = command_words_text(&request->command);
	*target = (struct target){ .request = request };
	target->description =
		request->full_commands ? must_strdup(command) : command_mask_script(command);
	if (launch_fork(&target->launch, launch, err))
		return -err->code;
	vector_push(&target->processes,
		    (struct target_process){ target->launch.pid, target->launch.pidfd });
	return 0;
}

static bool has_process(const struct target *target, pid_t pid)
{
	vector_for_each(process, &target->processes) {
		if (process->pid == pid)
			return true;
	}
	return false;
}

/* Without its maps, not one frame of a process could be named. */
static int check_readable(pid_t pid, struct error *err)
{
	AUTO_CLOSE int directory = proc_open_live(pid);
	AUTO_CLOSE int maps = directory < 0 ? -1 : openat(directory, "maps", O_RDONLY | O_CLOEXEC);

	if (directory < 0 || maps >= 0 || (errno != EACCES && errno != EPERM))
		return 0;
	return error_set(err, EACCES,
			 "cannot attach to process %d: no permission to inspect it\n"
			 "  run bpfprof with sudo, or give it CAP_SYS_PTRACE",
			 pid);
}

static int add_process(struct target *target, pid_t pid, struct error *err)
{
	AUTO_CLOSE int pidfd = -1;

	if (has_process(target, pid))
		return 0;
	if (pid == getpid())
		return error_set(err, EINVAL,
				 "cannot attach to process %d: that is this bpfprof\n"
				 "  find the id with: pgrep NAME",
				 pid);
	pidfd = proc_open_pidfd(pid);
	if (pidfd < 0 && errno != ESRCH && errno != EINVAL && errno != ENOENT)
		return error_set(err, errno, "cannot attach to process %d: %s", pid,
				 strerror(errno));
	if (pidfd < 0)
		return error_set(err, ESRCH,
				 "cannot attach to process %d: no such process\n"
				 "  find the id with pgrep NAME, or attach by name with -n NAME",
				 pid);
	if (!pidfd_is_alive(pidfd))
		return error_set(err, ESRCH,
				 "cannot attach to process %d: it has exited, "
				 "and is a zombie until its parent reaps it\n"
				 "  to record a short run, launch it: bpfprof -- COMMAND",
				 pid);
	if (check_readable(pid, err))
		return -err->code;
	vector_push(&target->processes, (struct target_process){ pid, file_release(&pidfd) });
	return 0;
}

static pid_t process_of(pid_t id)
{
	long group = proc_is_ours() ? proc_status_number(id, "Tgid") : -1;

	return group > 0 ? (pid_t)group : id;
}

static int add_requested(struct target *target, const struct warner *warner, struct error *err)
{
	const struct target_request *request = target->request;

	vector_for_each(id, &request->pids) {
		pid_t pid = process_of(*id);

		if (pid != *id)
			warnf(warner,
			      "%d is a thread of process %d, which is traced whole; "
			      "-t %d means that thread alone",
			      *id, pid, *id);
		if (add_process(target, pid, err))
			return -err->code;
	}
	if (request->pids.count)
		return 0;
	vector_for_each(tid, &request->tids) {
		if (add_process(target, process_of(*tid), err))
			return -err->code;
	}
	return 0;
}

static int check_threads(const struct target *target, struct error *err)
{
	AUTO_PIDS struct pid_list all = { 0 };
	AUTO_PIDS struct pid_list threads = { 0 };

	if (!target->request->tids.count)
		return 0;
	vector_for_each(process, &target->processes) {
		proc_list_threads(process->pid, &threads);
		vector_for_each(tid, &threads)
			vector_push(&all, *tid);
	}
	vector_for_each(tid, &target->request->tids) {
		if (!pid_list_has(&all, *tid))
			return error_set(err, ESRCH,
					 "cannot record thread %d: it is not a thread of %s\n"
					 "  list its threads with: ps -T -p %d",
					 *tid, target->description, target->processes.items[0].pid);
	}
	return 0;
}

static char *describe_processes(const struct target *target)
{
	struct buffer text = { 0 };

	vector_for_each(process, &target->processes) {
		AUTO_FREE char *name = proc_name(process->pid);

		if (!target->request->full_commands)
			secret_mask_thread_name(name, strlen(name) + 1);
		if (text.count)
			buffer_printf(&text, ", ");
		text_append_printable(&text, name);
		buffer_printf(&text, " (pid %d)", process->pid);
	}
	return buffer_text(&text);
}

int target_attach(struct target *target, const struct target_request *request,
		  const struct warner *warner, struct error *err)
{
	pid_t pid;

	*target = (struct target){ .request = request };
	if (request->kind == TARGET_MACHINE) {
		target->description = must_strdup("the whole machine");
		return 0;
	}
	if (request->kind == TARGET_CGROUP) {
		target->description = must_format("cgroup %s", request->cgroup_path);
		return lookup_cgroup(request->cgroup_path, &target->cgroup_id, err);
	}
	if (request->kind == TARGET_NAME
		    ? lookup_name(request->name, &pid, err) || add_process(target, pid, err)
		    : add_requested(target, warner, err))
		return -err->code;
	target->description = describe_processes(target);
	return check_threads(target, err);
}

int target_check_alive(const struct target *target, struct error *err)
{
	vector_for_each(process, &target->processes) {
		if (pidfd_is_alive(process->pidfd))
			return 0;
	}
	if (!target->processes.count)
		return 0;
	return error_set(err, ESRCH,
			 "%s exited while bpfprof was starting\n"
			 "  to record a short run, launch it: bpfprof -- COMMAND",
			 target->description);
}

void target_close(struct target *target)
{
	if (!target->request)
		return;
	if (target_is_launched(target)) {
		launch_close(&target->launch);
	} else {
		vector_for_each(process, &target->processes)
			file_close(&process->pidfd);
	}
	vector_free(&target->processes);
	free(target->description);
}
