#include "target/descendants.h"

#include <fcntl.h>
#include <unistd.h>

#include "base/file.h"
#include "base/hash_map.h"

enum {
	/* A taker that cannot tell what it follows already would never see the end of a build. */
	MAX_LISTINGS = 8,
};

struct search {
	descendant_taker *take;
	void *context;
	struct hash_map offered;
	size_t taken;
};

/* A zombie has no maps, and without them no frame could be named. */
static bool can_inspect(pid_t pid)
{
	AUTO_CLOSE int directory = proc_open_live(pid);
	AUTO_CLOSE int maps = directory < 0 ? -1 : openat(directory, "maps", O_RDONLY | O_CLOEXEC);

	return maps >= 0;
}

static int offer(struct search *search, pid_t pid, pid_t parent_pid, struct error *err)
{
	AUTO_CLOSE int pidfd = -1;
	int result;

	if (hash_map_get(&search->offered, pid))
		return 0;
	pidfd = proc_open_pidfd(pid);
	/* The id may have been reused since it was listed. */
	if (pidfd < 0 || !proc_is_child_of(pid, parent_pid) || !can_inspect(pid))
		return 0;
	hash_map_set(&search->offered, pid, true);
	result = search->take(search->context, &(struct found_process){ pid, parent_pid, pidfd },
			      err);
	search->taken += result > 0;
	return MIN(result, 0);
}

static int compare_parents(const void *left, const void *right)
{
	return COMPARE(((const struct parentage *)left)->parent_pid,
		       ((const struct parentage *)right)->parent_pid);
}

static int walk_tree(struct search *search, const struct target *target, struct error *err)
{
	struct parentages all = proc_list_parents();
	AUTO_PIDS struct pid_list queue = { 0 };
	struct hash_map queued = { 0 };
	int result = 0;

	vector_sort(&all, compare_parents);
	hash_map_set(&queued, getpid(), true);
	vector_for_each(process, &target->processes) {
		hash_map_set(&queued, process->pid, true);
		if (pidfd_is_alive(process->pidfd))
			vector_push(&queue, process->pid);
	}
	for (size_t next = 0; next < queue.count && !result; next++) {
		uint64_t parent = queue.items[next];

		for (size_t index = vector_count_up_to(&all, parent_pid, parent - 1);
		     index < all.count && all.items[index].parent_pid == parent && !result;
		     index++) {
			pid_t pid = all.items[index].pid;

			if (hash_map_get(&queued, pid))
				continue;
			hash_map_set(&queued, pid, true);
			vector_push(&queue, pid);
			result = offer(search, pid, (pid_t)parent, err);
		}
	}
	hash_map_free(&queued);
	vector_free(&all);
	return result;
}

int target_take_descendants(const struct target *target, descendant_taker *take, void *context,
			    struct error *err)
{
	const struct target_request *request = target->request;
	struct search search = { take, context, .taken = 1 };
	int result = 0;

	if (!request || (request->kind != TARGET_PROCESSES && request->kind != TARGET_NAME) ||
	    request->no_children || (request->tids.count && !request->thread_globs.count))
		return 0;
	for (int listing = 0; search.taken && !result && listing < MAX_LISTINGS; listing++) {
		search.taken = 0;
		result = walk_tree(&search, target, err);
	}
	hash_map_free(&search.offered);
	return result;
}
