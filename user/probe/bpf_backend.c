/* Ties the BPF programs to a target and to the drain. */
#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>

#include "base/file.h"
#include "bpf/abi/control.h"
#include "probe/backend.h"
#include "probe/boost.h"
#include "probe/bpf_ring.h"
#include "probe/cpu_clocks.h"
#include "probe/cpu_queues.h"
#include "probe/loading.h"
#include "probe/recorder_programs.h"
#include "probe/repeated_pages.h"
#include "probe/skipped_events.h"
#include "probe/stack_cache.h"
#include "recorder.skel.h"
#include "target/descendants.h"

enum {
	/* Half of what copies may take of a ring. */
	STACK_PAGES_PER_READ = 256,
};

struct bpf_backend {
	struct backend backend;
	const struct target *target;
	struct drain *drain;
	struct recorder_programs programs;
	struct skipped_events skipped;
	struct bpf_rings *rings;
	struct cpu_queues *queues;
	struct cpu_clocks *clocks;
	struct table_store tables;
	struct side_walkers side_walkers;
	struct kernel_names kernel_names;

	/* The delivering thread's. */
	struct repeated_pages pages[MAX_RINGS];
	struct stack_cache stack_cache;
};

static int ask_for_name(struct kernel_names *names)
{
	struct bpf_backend *bpf = CONTAINER_OF(names, struct bpf_backend, kernel_names);
	LIBBPF_OPTS(bpf_test_run_opts, run);

	return bpf_prog_test_run_opts(bpf_program__fd(bpf->programs.skeleton->progs.name_address),
				      &run);
}

static int open_queues(struct bpf_backend *bpf, struct error *err)
{
	const struct bpf_map *map = bpf->programs.skeleton->maps.cpu_queues;

	if (!bpf_map__autocreate(map))
		return 0;
	bpf->queues = cpu_queues_open(bpf_map__fd(map), bpf_map__max_entries(map), bpf->drain, err);
	return bpf->queues ? 0 : -err->code;
}

static int open_rings(struct bpf_backend *bpf, struct error *err)
{
	struct recorder_bpf *skeleton = bpf->programs.skeleton;
	struct bpf_rings_options options = {
		.count = skeleton->rodata->settings.ring_count,
		.first_ring_fd = bpf_map__fd(skeleton->maps.ring),
		.array_fd = bpf_map__fd(skeleton->maps.rings),
		.counters = &skeleton->bss->counters,
	};

	bpf->rings = bpf_rings_open(&options, bpf->drain, err);
	return bpf->rings ? 0 : -err->code;
}

static int open_clocks(struct bpf_backend *bpf, const struct probe_abilities *abilities,
		       struct error *err)
{
	const struct recorder_bpf *skeleton = bpf->programs.skeleton;
	const struct software_event events[CPU_SOFTWARE_EVENTS] = {
		{ PERF_COUNT_SW_PAGE_FAULTS_MIN, 1,
		  bpf_program__fd(skeleton->progs.on_minor_fault) },
		{ PERF_COUNT_SW_PAGE_FAULTS_MAJ, 1,
		  bpf_program__fd(skeleton->progs.on_major_fault) },
	};

	bpf->clocks = cpu_clocks_open(bpf->drain, abilities->tick_ns,
				      bpf_program__fd(skeleton->progs.on_tick), events, err);
	return bpf->clocks ? 0 : -err->code;
}

static int load(struct bpf_backend *bpf, const struct probe_options *options,
		const struct probe_abilities *abilities, struct error *err)
{
	struct recorder_bpf *skeleton;

	if (recorder_programs_load(&bpf->programs, options, abilities, err))
		return -err->code;
	skeleton = bpf->programs.skeleton;
	bpf->backend.object = skeleton->obj;
	bpf->tables.rules_fd = bpf_map__fd(skeleton->maps.unwind_rules);
	bpf->tables.pages_fd = bpf_map__fd(skeleton->maps.unwind_pages);
	bpf->tables.mapping_tables_fd = bpf_map__fd(skeleton->maps.mapping_tables);
	bpf->tables.mapping_changes = &skeleton->bss->counters.mapping_changes;
	bpf->side_walkers.recorder = skeleton->obj;
	bpf->side_walkers.counters = &skeleton->bss->counters;
	skeleton->bss->counters.last_serial = bpf->target->processes.count;

	if (abilities->kernel_stacks) {
		bpf->kernel_names =
			(struct kernel_names){ ask_for_name, &skeleton->data_names->name_query,
					       abilities->kernel_text_start, 0 };
		bpf->backend.kernel_names = &bpf->kernel_names;
	}
	skipped_events_start(&bpf->skipped, &bpf->programs, bpf->drain);
	/* In this order, since the rings end their part of a round by allowing the next wake-up. */
	if (open_queues(bpf, err) || open_rings(bpf, err))
		return -err->code;

	/* The programs do nothing until a task is seeded, so they can be attached this early. */
	if (recorder_programs_attach(&bpf->programs, err))
		return -err->code;
	return open_clocks(bpf, abilities, err);
}

static int seed(const struct bpf_backend *bpf, struct error *err)
{
	const struct target *target = bpf->target;

	if (store_chosen_threads(bpf_map__fd(bpf->programs.skeleton->maps.chosen_threads),
				 &target->request->tids, err))
		return -err->code;
	vector_for_each(process, &target->processes) {
		uint32_t serial = process - target->processes.items + 1;
		struct task_state state = {
			.thread = serial,
			.process = serial,
			.space = serial,
			.held = target_is_launched(target),
			.seed = !target_is_launched(target),
		};

		if (bpf_map_update_elem(bpf_map__fd(bpf->programs.skeleton->maps.task_states),
					&process->pidfd, &state, BPF_ANY) &&
		    pidfd_is_alive(process->pidfd))
			return error_set(err, errno, "cannot follow process %d: %s", process->pid,
					 strerror(errno));
	}
	return 0;
}

static int seed_descendant(void *context, const struct found_process *descendant, struct error *err)
{
	BOOST_IN_SCOPE;
	struct recorder_bpf *skeleton = context;
	int map = bpf_map__fd(skeleton->maps.task_states);
	uint32_t serial =
		__atomic_add_fetch(&skeleton->bss->counters.last_serial, 1, __ATOMIC_SEQ_CST);
	struct task_state state = {
		.thread = serial, .process = serial, .space = serial, .seed = true
	};
	AUTO_CLOSE int parent_pidfd = proc_open_pidfd(descendant->parent_pid);
	struct task_state parent;

	if (!bpf_map_lookup_elem(map, &parent_pidfd, &parent))
		state.parent_process = parent.process;
	if (!bpf_map_update_elem(map, &descendant->pidfd, &state, BPF_NOEXIST))
		return 1;
	if (errno == EEXIST || !pidfd_is_alive(descendant->pidfd))
		return 0;
	return error_set(err, errno, "cannot follow process %d: %s", descendant->pid,
			 strerror(errno));
}

static void catch_up(void *drain)
{
	drain_catch_up(drain);
}

/* An iterator that was not loaded has no link. */
static int run_iterator(const struct bpf_backend *bpf, const struct bpf_link *link,
			struct error *err)
{
	if (!link)
		return 0;
	return run_task_iterator(bpf_link__fd(link), STACK_PAGES_PER_READ, catch_up, bpf->drain,
				 err);
}

static int start(struct backend *backend, struct error *err)
{
	struct bpf_backend *bpf = CONTAINER_OF(backend, struct bpf_backend, backend);

	cpu_clocks_enable(bpf->clocks);
	if (drain_start(bpf->drain, err) || seed(bpf, err) ||
	    target_take_descendants(bpf->target, seed_descendant, bpf->programs.skeleton, err) ||
	    run_iterator(bpf, bpf->programs.skeleton->links.find_tasks, err) ||
	    run_iterator(bpf, bpf->programs.skeleton->links.find_sleepers, err))
		return -err->code;
	/* From here on, the mappings of the processes that were found no longer depend on /proc. */
	if (!target_is_launched(bpf->target))
		drain_catch_up(bpf->drain);
	return 0;
}

static void stop(struct backend *backend)
{
	struct bpf_backend *bpf = CONTAINER_OF(backend, struct bpf_backend, backend);

	__atomic_store_n(&bpf->programs.skeleton->bss->counters.stopped, 1, __ATOMIC_SEQ_CST);
	/* Finishing the capture may take seconds, and the whole machine pays for the hooks. */
	recorder_programs_detach(&bpf->programs);
	skipped_events_stop(&bpf->skipped);
}

static const struct record_header *restore(struct backend *backend, const struct item *item,
					   size_t *size)
{
	struct bpf_backend *bpf = CONTAINER_OF(backend, struct bpf_backend, backend);
	const struct record_header *record = (const void *)item->payload;

	record = repeated_pages_restore(&bpf->pages[item->ring], record, size);
	return stack_cache_expand(&bpf->stack_cache, record, size);
}

static void translate(struct backend *backend, const struct perf_event_header *record,
		      uint64_t time, struct probe_listener *listener)
{
	(void)backend;
	if (record->type == PERF_RECORD_LOST)
		listener->lost(listener, LOSS_MAPPINGS, perf_record_lost_count(record), time, time);
}

static void free_backend(struct backend *backend)
{
	struct bpf_backend *bpf = CONTAINER_OF(backend, struct bpf_backend, backend);

	cpu_clocks_free(bpf->clocks);
	bpf_rings_free(bpf->rings);
	cpu_queues_free(bpf->queues);
	side_walkers_free(&bpf->side_walkers);
	recorder_programs_free(&bpf->programs);
	for (size_t ring = 0; ring < MAX_RINGS; ring++)
		repeated_pages_free(&bpf->pages[ring]);
	stack_cache_free(&bpf->stack_cache);
	free(bpf);
}

struct backend *bpf_backend_open(const struct probe_options *options,
				 const struct probe_abilities *abilities, struct drain *drain,
				 struct error *err)
{
	struct bpf_backend *bpf = must_calloc(1, sizeof(*bpf));

	bpf->backend = (struct backend){
		.tables = &bpf->tables,
		.side_walkers = &bpf->side_walkers,
		.stack_cache_hits = &bpf->stack_cache.hits,
		.start = start,
		.stop = stop,
		.restore = restore,
		.translate = translate,
		.free = free_backend,
	};
	bpf->target = options->target;
	bpf->drain = drain;
	if (!load(bpf, options, abilities, err))
		return &bpf->backend;
	free_backend(&bpf->backend);
	return NULL;
}
