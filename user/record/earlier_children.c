#include "record/earlier_children.h"

#include <unistd.h>

#include "base/text.h"
#include "target/proc.h"

enum {
	MAX_LISTED = 64,
	/* Reused ids could make a cycle of parents. */
	MAX_GENERATIONS = 64,
};

static bool descends_from_target(const struct task_table *tasks, const struct hash_map *parents,
				 pid_t pid)
{
	for (int step = 0; step < MAX_GENERATIONS && pid && pid != getpid(); step++) {
		pid = (pid_t)hash_map_get(parents, pid);
		if (task_table_process_by_pid(tasks, pid))
			return true;
	}
	return false;
}

static void list_unrecorded(const struct task_table *tasks, struct pid_list *children)
{
	AUTO_PIDS struct pid_list all = { 0 };
	struct hash_map parents = { 0 };

	proc_list_processes(&all);
	vector_for_each(pid, &all) {
		long parent = proc_status_number(*pid, "PPid");

		if (parent > 0)
			hash_map_set(&parents, *pid, parent);
	}
	vector_for_each(pid, &all) {
		/* A zombie has no umask. */
		if (!task_table_process_by_pid(tasks, *pid) &&
		    descends_from_target(tasks, &parents, *pid) &&
		    proc_status_number(*pid, "Umask") >= 0)
			vector_push(children, *pid);
	}
	hash_map_free(&parents);
}

void warn_of_earlier_children(const struct task_table *tasks, const struct warner *warner)
{
	AUTO_PIDS struct pid_list children = { 0 };
	AUTO_BUFFER struct buffer ids = { 0 };

	if (proc_is_ours())
		list_unrecorded(tasks, &children);
	if (!children.count)
		return;
	hash_map_for_each(entry, &tasks->processes_by_pid)
		buffer_printf(&ids, "%d,", (pid_t)entry->key);
	for (size_t index = 0; index < MIN(children.count, MAX_LISTED); index++)
		buffer_printf(&ids, "%s%d", index ? "," : "", children.items[index]);
	warnf(warner,
	      "the target hardly ran, and %zu %s that it had started before %s not recorded; "
	      "for all, use: -p %s%s",
	      children.count, text_plural(children.count, "process", "processes"),
	      text_plural(children.count, "was", "were"), buffer_text(&ids),
	      children.count > MAX_LISTED ? ",... or --cgroup PATH" : "");
}
