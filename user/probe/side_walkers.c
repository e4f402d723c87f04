#include "probe/side_walkers.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>

#include "probe/boost.h"

/* Returns 0 or a negative errno, as do the next two. */
static int share_maps(struct bpf_object *object, const struct bpf_object *recorder)
{
	struct bpf_map *map;
	int result = 0;

	bpf_object__for_each_map(map, object)
	{
		const char *name = bpf_map__name(map);
		const struct bpf_map *shared = bpf_object__find_map_by_name(
			recorder, bpf_map__is_internal(map) ? strchr(name, '.') : name);

		if (shared && !bpf_map__autocreate(shared))
			bpf_map__set_autocreate(map, false);
		else if (shared && !result)
			result = bpf_map__reuse_fd(map, bpf_map__fd(shared));
	}
	return result;
}

static int load(struct bpf_object *object, const struct bpf_object *recorder)
{
	struct bpf_program *program;

	bpf_object__for_each_program(program, object)
	{
		const struct bpf_program *caller =
			bpf_object__find_program_by_name(recorder, bpf_program__name(program));

		bpf_program__set_autoload(program, bpf_program__autoload(caller));
	}
	return share_maps(object, recorder) ?: bpf_object__load(object);
}

static int hook_in(struct bpf_object *object, const struct bpf_object *recorder, uint32_t walker)
{
	struct bpf_program *program;
	int result = 0;

	BOOST_IN_SCOPE;

	bpf_object__for_each_program(program, object)
	{
		AUTO_FREE char *name = must_format("%s_side", bpf_program__name(program));
		int fd = bpf_program__fd(program);

		if (bpf_program__autoload(program) && !result)
			result = bpf_map_update_elem(
				bpf_object__find_map_fd_by_name(recorder, name), &walker, &fd, 0);
	}
	return result;
}

static void try_to_load(struct side_walkers *walkers, enum side_walker walker, struct slice object)
{
	LIBBPF_OPTS(bpf_object_open_opts, options, .object_name = "side");
	struct bpf_object *opened = bpf_object__open_mem(object.next, object.left, &options);
	int result = opened ? load(opened, walkers->recorder) : -errno;

	if (!result)
		result = hook_in(opened, walkers->recorder, walker);
	if (result) {
		bpf_object__close(opened);
		walkers->refusals[walker] = -result;
		return;
	}
	walkers->objects[walker] = opened;
	__atomic_store_n(&walkers->counters->has_side_walkers, 1, __ATOMIC_RELEASE);
}

int side_walkers_load(struct side_walkers *walkers, enum side_walker walker, struct slice object,
		      struct error *err)
{
	if (!walkers->objects[walker] && !walkers->refusals[walker])
		try_to_load(walkers, walker, object);
	if (walkers->objects[walker])
		return 0;
	return error_set(err, walkers->refusals[walker],
			 "their BPF program cannot be loaded (%s); BPFPROF_DEBUG=1 shows why",
			 strerror(walkers->refusals[walker]));
}

static int processes_fd(const struct side_walkers *walkers, enum side_walker walker)
{
	return bpf_object__find_map_fd_by_name(walkers->objects[walker], "side_processes");
}

void side_walkers_add(struct side_walkers *walkers, enum side_walker walker, uint32_t space_id,
		      const struct side_process *process)
{
	BOOST_IN_SCOPE;

	bpf_map_update_elem(processes_fd(walkers, walker), &space_id, process, BPF_ANY);
}

void side_walkers_remove(struct side_walkers *walkers, enum side_walker walker, uint32_t space_id)
{
	BOOST_IN_SCOPE;

	bpf_map_delete_elem(processes_fd(walkers, walker), &space_id);
}

void side_walkers_free(struct side_walkers *walkers)
{
	for (size_t walker = 0; walker < SIDE_WALKER_COUNT; walker++)
		bpf_object__close(walkers->objects[walker]);
}
