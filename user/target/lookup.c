#include "target/lookup.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "base/command_mask.h"
#include "base/file.h"
#include "base/hash_map.h"
#include "base/text.h"
#include "target/proc.h"

enum {
	/* The kernel keeps this much of a name. */
	NAME_MAX_BYTES = 15,
	MATCHES_LISTED = 20,
	MAX_MATCHES = 64,
	LISTED_COMMAND_WIDTH = 70,
};

/* 0, or an errno for why its executable cannot be read: ESRCH for a zombie or a kernel thread. */
static int executable_problem(pid_t pid)
{
	AUTO_CLOSE int directory = proc_open_live(pid);

	if (directory < 0)
		return ESRCH;
	return faccessat(directory, "exe", R_OK, AT_EACCESS) ? errno : 0;
}

static int refuse_several(const char *name, const struct pid_list *matches, struct error *err)
{
	error_set(err, EINVAL, "cannot attach to \"%s\": %zu processes match", name,
		  matches->count);
	for (size_t index = 0; index < MIN(matches->count, MATCHES_LISTED); index++) {
		AUTO_FREE char *command = proc_command(matches->items[index], LISTED_COMMAND_WIDTH);
		AUTO_FREE char *masked = command_mask(command);
		AUTO_BUFFER struct buffer shown = { 0 };

		text_append_printable(&shown, masked);
		text_shorten(&shown, LISTED_COMMAND_WIDTH);
		error_append(err, "\n  %7d  %s", matches->items[index], buffer_text(&shown));
	}
	if (matches->count > MATCHES_LISTED)
		error_append(err, "\n  and %zu more", matches->count - MATCHES_LISTED);
	if (matches->count > MAX_MATCHES)
		return error_append(err, "\n  choose with -p PID, or several with -p PID,PID");
	error_append(err, "\n  choose with -p PID, or take all with -p ");
	vector_for_each(pid, matches)
		error_append(err, "%s%d", pid == matches->items ? "" : ",", *pid);
	return -err->code;
}

/* Leaves those that descend from no other, as a server's workers do from its master. */
static void keep_roots(struct pid_list *matches)
{
	struct parentages all = proc_list_parents();
	struct hash_map parents = { 0 };
	struct hash_map matching = { 0 };
	size_t kept = 0;

	vector_for_each(process, &all)
		hash_map_set(&parents, process->pid, process->parent_pid);
	vector_for_each(pid, matches)
		hash_map_set(&matching, *pid, true);
	vector_for_each(pid, matches) {
		uint64_t above = hash_map_get(&parents, *pid);

		/* Reused ids could make a cycle of parents. */
		for (size_t left = all.count; left && above && !hash_map_get(&matching, above);
		     left--)
			above = hash_map_get(&parents, above);
		if (!hash_map_get(&matching, above))
			matches->items[kept++] = *pid;
	}
	matches->count = kept;
	hash_map_free(&parents);
	hash_map_free(&matching);
	vector_free(&all);
}

int lookup_name(const char *name, pid_t *pid, struct error *err)
{
	AUTO_FREE char *shown = text_printable(name);
	AUTO_PIDS struct pid_list all = { 0 };
	AUTO_PIDS struct pid_list matches = { 0 };
	pid_t refused = 0;

	proc_list_processes(&all);
	vector_for_each(candidate, &all) {
		AUTO_FREE char *candidate_name = proc_name(*candidate);
		int problem;

		if (*candidate == getpid() || strncmp(candidate_name, name, NAME_MAX_BYTES) != 0)
			continue;
		problem = executable_problem(*candidate);
		if (!problem)
			vector_push(&matches, *candidate);
		else if (problem == EACCES || problem == EPERM)
			refused = *candidate;
	}
	if (matches.count > 1)
		keep_roots(&matches);
	if (matches.count > 1)
		return refuse_several(shown, &matches, err);
	if (matches.count) {
		*pid = matches.items[0];
		return 0;
	}
	if (refused)
		return error_set(err, EACCES,
				 "cannot attach to \"%s\": no permission to inspect process %d\n"
				 "  run bpfprof with sudo, or give it CAP_SYS_PTRACE",
				 shown, refused);
	return error_set(err, ESRCH,
			 "cannot attach to \"%s\": no running program has that name\n"
			 "  list names with: ps -eo pid,comm",
			 shown);
}

int lookup_cgroup(const char *path, uint64_t *id, struct error *err)
{
	static const char *const roots[] = { "", "/sys/fs/cgroup/", "/sys/fs/cgroup/unified/" };
	bool saw_version_1 = false;

	for (size_t index = 0; index < ARRAY_LENGTH(roots); index++) {
		AUTO_FREE char *full_path = must_format("%s%s", roots[index], path);
		AUTO_CLOSE int fd = open(full_path, O_PATH | O_DIRECTORY | O_CLOEXEC);
		struct statfs file_system;
		struct stat status;

		if (fd < 0 || fstatfs(fd, &file_system) || fstat(fd, &status))
			continue;
		saw_version_1 |= file_system.f_type == CGROUP_SUPER_MAGIC;
		if (file_system.f_type == CGROUP2_SUPER_MAGIC) {
			*id = status.st_ino;
			return 0;
		}
	}
	return error_set(err, ENOENT,
			 "cannot record cgroup %s: %s\n"
			 "  a process's cgroup is on the 0:: line of /proc/PID/cgroup",
			 path,
			 saw_version_1 ? "it is a version 1 cgroup, and version 2 is needed"
				       : "no such cgroup");
}
