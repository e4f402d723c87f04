/* Loads the BPF programs that a recording needs, seeds its target, and attaches them. */
#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <sys/sysinfo.h>

#include "binary/kallsyms.h"
#include "bpf/control.h"
#include "probe/backend.h"
#include "probe/bpf_ring.h"
#include "probe/cpu_clocks.h"
#include "probe/diagnosis.h"
#include "probe/early_attach.h"
#include "probe/lane_queues.h"
#include "probe/loading.h"
#include "probe/name_matcher.h"
#include "probe/parallel_load.h"
#include "probe/trimmed_btf.h"
#include "recorder.skel.h"

enum {
	/* Half of what copies may take of a ring. */
	STACK_PAGES_PER_READ = 256,
};

struct bpf_backend {
	struct backend backend;
	const struct target *target;
	struct drain *drain;
	struct recorder_bpf *skeleton;
	struct early_attach *early;
	struct parallel_load *hooked_programs;
	struct bpf_rings *rings;
	struct lane_queues *queues;
	struct cpu_clocks *clocks;
	struct table_store tables;
	struct kernel_names kernel_names;
};

static int configure(struct bpf_backend *bpf, const struct probe_options *options,
		     const struct probe_abilities *abilities, struct error *err)
{
	const struct target_request *request = bpf->target->request;
	struct settings *settings = (struct settings *)&bpf->skeleton->rodata->settings;
	uint32_t queue_count =
		options->rate_hz || options->scheduler_events ? lane_queue_count() : 0;
	bool attaching = !target_is_launched(bpf->target);

	*settings = (struct settings){
		.cgroup_id = bpf->target->cgroup_id,
		.ring_count = bpf_ring_count(get_nprocs()),
		.word_type_id = parallel_load_word_type(bpf->hooked_programs),
		.follow_all = target_is_system_wide(request),
		/* No thread of a child could be among those chosen by id. */
		.follow_children = !request->no_children &&
				   (!request->tids.count || request->thread_globs.count),
		.kernel_stacks = abilities->kernel_stacks,
		.has_lane_queues = queue_count,
		.filter_threads = request->tids.count || request->thread_globs.count,
	};
	if (settings_describe_host(settings, err))
		return -err->code;
	bpf_map__set_max_entries(bpf->skeleton->maps.ring, RING_BYTES);
	bpf_map__set_max_entries(bpf->skeleton->maps.pc_cache, libbpf_num_possible_cpus());
	bpf_map__set_max_entries(bpf->skeleton->maps.lane_queues, queue_count);
	bpf_map__set_autocreate(bpf->skeleton->maps.lane_queues, queue_count);
	bpf_map__set_autocreate(bpf->skeleton->maps.rings, settings->ring_count > 1);
	bpf_map__set_autocreate(bpf->skeleton->maps.stack_cache, options->scheduler_events);
	bpf_program__set_autoload(bpf->skeleton->progs.name_address, abilities->kernel_stacks);
	bpf_program__set_autoload(bpf->skeleton->progs.on_tick, options->rate_hz != 0);
	bpf_program__set_autoload(bpf->skeleton->progs.on_switch, options->scheduler_events);
	bpf_program__set_autoload(bpf->skeleton->progs.on_waking, options->scheduler_events);
	bpf_program__set_autoload(bpf->skeleton->progs.find_tasks, attaching);
	bpf_program__set_autoload(bpf->skeleton->progs.find_sleepers,
				  attaching && options->scheduler_events);
	return name_matcher_compile(&settings->thread_names, request->thread_globs.items,
				    request->thread_globs.count, err);
}

static void ask_for_name(struct kernel_names *names)
{
	struct bpf_backend *bpf = CONTAINER_OF(names, struct bpf_backend, kernel_names);
	LIBBPF_OPTS(bpf_test_run_opts, run);

	bpf_prog_test_run_opts(bpf_program__fd(bpf->skeleton->progs.name_address), &run);
}

static int open_queues(struct bpf_backend *bpf, struct error *err)
{
	const struct bpf_map *map = bpf->skeleton->maps.lane_queues;

	if (!bpf_map__autocreate(map))
		return 0;
	bpf->queues =
		lane_queues_open(bpf_map__fd(map), bpf_map__max_entries(map), bpf->drain, err);
	return bpf->queues ? 0 : -err->code;
}

static int open_rings(struct bpf_backend *bpf, struct error *err)
{
	struct recorder_bpf *skeleton = bpf->skeleton;
	struct bpf_rings_options options = {
		.count = skeleton->rodata->settings.ring_count,
		.first_ring_fd = bpf_map__fd(skeleton->maps.ring),
		.array_fd = bpf_map__fd(skeleton->maps.rings),
		.counters = &skeleton->bss->counters,
	};

	bpf->rings = bpf_rings_open(&options, bpf->drain, err);
	return bpf->rings ? 0 : -err->code;
}

static int load_against(struct bpf_backend *bpf, const struct btf_image *kernel,
			const struct probe_options *options,
			const struct probe_abilities *abilities, struct error *err)
{
	AUTO_TRIMMED_BTF struct trimmed_btf types = trimmed_btf_new();
	LIBBPF_OPTS(bpf_object_open_opts, opening, .btf_custom_path = types.path);
	int result;

	quieten_libbpf();
	bpf->hooked_programs = parallel_load_new(kernel);
	bpf->skeleton = recorder_bpf__open_opts(&opening);
	if (!bpf->skeleton)
		return explain_bpf_failure("open", errno, err);
	if (configure(bpf, options, abilities, err))
		return -err->code;
	result = trimmed_btf_fill(&types, kernel, bpf->skeleton->obj);
	if (!result)
		result = recorder_bpf__load(bpf->skeleton);
	if (!result)
		result = parallel_load_finish(bpf->hooked_programs);
	return result ? explain_bpf_failure("load", -result, err) : 0;
}

static int load_programs(struct bpf_backend *bpf, const struct probe_options *options,
			 const struct probe_abilities *abilities, struct error *err)
{
	struct btf_image kernel = { 0 };
	struct btf_file file;
	int result = btf_file_open(&file);

	if (!result)
		result = btf_image_index(&kernel, file.bytes, file.size);
	if (result)
		result = explain_unreadable_btf(-result, err);
	else
		result = load_against(bpf, &kernel, options, abilities, err);
	btf_image_free(&kernel);
	btf_file_close(&file);
	return result;
}

static int load(struct bpf_backend *bpf, const struct probe_options *options,
		const struct probe_abilities *abilities, struct error *err)
{
	struct recorder_bpf *skeleton;
	int result;

	bpf->early = early_attach_start();
	if (load_programs(bpf, options, abilities, err))
		return -err->code;
	skeleton = bpf->skeleton;
	bpf->backend.object = skeleton->obj;
	bpf->tables.rules_fd = bpf_map__fd(skeleton->maps.unwind_rules);
	bpf->tables.pages_fd = bpf_map__fd(skeleton->maps.unwind_pages);
	bpf->tables.views_fd = bpf_map__fd(skeleton->maps.unwind_views);
	bpf->tables.view_changes = &skeleton->bss->counters.view_changes;
	skeleton->bss->counters.last_serial = bpf->target->processes.count;

	if (abilities->kernel_stacks) {
		bpf->kernel_names =
			(struct kernel_names){ ask_for_name, &skeleton->data_names->name_query,
					       kallsyms_text_start() };
		bpf->backend.kernel_names = &bpf->kernel_names;
	}
	/* In this order, since the rings end their part of a round by allowing the next wake-up. */
	if (open_queues(bpf, err) || open_rings(bpf, err))
		return -err->code;

	/* The programs do nothing until a task is seeded, so they can be attached this early. */
	result = parallel_load_attach(bpf->hooked_programs);
	if (result)
		return explain_bpf_failure("attach", -result, err);
	bpf->clocks = cpu_clocks_open(bpf->drain, abilities->period_ns,
				      bpf_program__fd(skeleton->progs.on_tick), err);
	return bpf->clocks ? 0 : -err->code;
}

static int seed(const struct bpf_backend *bpf, struct error *err)
{
	const struct target *target = bpf->target;

	if (store_chosen_threads(bpf_map__fd(bpf->skeleton->maps.chosen_threads),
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

		if (bpf_map_update_elem(bpf_map__fd(bpf->skeleton->maps.task_states),
					&process->pidfd, &state, BPF_ANY) &&
		    pidfd_is_alive(process->pidfd))
			return error_set(err, errno, "cannot follow process %d: %s", process->pid,
					 strerror(errno));
	}
	return 0;
}

static void catch_up(void *drain)
{
	drain_catch_up(drain);
}

static int run_iterator(const struct bpf_backend *bpf, const struct bpf_program *iterator,
			struct error *err)
{
	int link_fd = parallel_load_link_fd(bpf->hooked_programs, iterator);

	if (link_fd < 0)
		return 0;
	return run_task_iterator(link_fd, STACK_PAGES_PER_READ, catch_up, bpf->drain, err);
}

static int start(struct backend *backend, struct error *err)
{
	struct bpf_backend *bpf = CONTAINER_OF(backend, struct bpf_backend, backend);

	cpu_clocks_enable(bpf->clocks);
	if (drain_start(bpf->drain, err) || seed(bpf, err) ||
	    run_iterator(bpf, bpf->skeleton->progs.find_tasks, err) ||
	    run_iterator(bpf, bpf->skeleton->progs.find_sleepers, err))
		return -err->code;
	/* From here on, the mappings of the processes that were found no longer depend on /proc. */
	if (!target_is_launched(bpf->target))
		drain_catch_up(bpf->drain);
	return 0;
}

static void stop(struct backend *backend)
{
	struct bpf_backend *bpf = CONTAINER_OF(backend, struct bpf_backend, backend);

	__atomic_store_n(&bpf->skeleton->bss->counters.stopped, 1, __ATOMIC_SEQ_CST);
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
	lane_queues_free(bpf->queues);
	parallel_load_free(bpf->hooked_programs);
	early_attach_free(bpf->early);
	recorder_bpf__destroy(bpf->skeleton);
	free(bpf);
}

struct backend *bpf_backend_open(const struct probe_options *options,
				 const struct probe_abilities *abilities, struct drain *drain,
				 struct error *err)
{
	struct bpf_backend *bpf = must_calloc(1, sizeof(*bpf));

	bpf->backend = (struct backend){
		.tables = &bpf->tables,
		.start = start,
		.stop = stop,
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
