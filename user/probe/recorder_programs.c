#include "probe/recorder_programs.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <sys/sysinfo.h>

#include "base/file.h"
#include "base/thread.h"
#include "probe/bpf_ring.h"
#include "probe/cpu_queues.h"
#include "probe/diagnosis.h"
#include "probe/loading.h"
#include "probe/name_matcher.h"
#include "probe/relays.h"
#include "recorder.skel.h"
#include "recorder_kfuncs.skel.h"

/* The programs whose tracepoints fire where a task can be preempted. */
#define LIFECYCLE_PROGRAMS(skeleton)                                           \
	{                                                                      \
		(skeleton)->progs.on_new_task, (skeleton)->progs.on_exec,      \
			(skeleton)->progs.on_rename, (skeleton)->progs.on_exit \
	}

enum {
	/* Maps, programs, and libbpf's own. */
	LOADING_DESCRIPTORS = 40,
};

/* The two objects have the same maps, programs and variables, so one skeleton serves both. Returns
 * NULL with errno set. */
static struct recorder_bpf *open_skeleton(void)
{
	struct recorder_bpf *skeleton = must_calloc(1, sizeof(*skeleton));
	int result = recorder_bpf__create_skeleton(skeleton);

	if (!result && kernel_is_at_least(6, 10))
		skeleton->skeleton->data =
			(void *)recorder_kfuncs_bpf__elf_bytes(&skeleton->skeleton->data_sz);
	if (!result)
		result = bpf_object__open_skeleton(skeleton->skeleton, NULL);
	if (!result)
		return skeleton;
	recorder_bpf__destroy(skeleton);
	errno = -result;
	return NULL;
}

static int configure(struct recorder_programs *programs, const struct probe_options *options,
		     const struct probe_abilities *abilities, struct error *err)
{
	struct recorder_bpf *skeleton = programs->skeleton;
	const struct target_request *request = options->target->request;
	struct settings *settings = (struct settings *)&skeleton->rodata->settings;
	uint32_t queue_count =
		options->rate_hz || options->scheduler_events ? cpu_queue_count() : 0;
	bool attaching = !target_is_launched(options->target);

	*settings = (struct settings){
		.surplus_tick_share = abilities->surplus_tick_share,
		.cgroup_id = options->target->cgroup_id,
		.ring_count = bpf_ring_count(get_nprocs()),
		.follow_all = target_is_system_wide(request),
		/* No thread of a child could be among those chosen by id. */
		.follow_children = !request->no_children &&
				   (!request->tids.count || request->thread_globs.count),
		.kernel_stacks = abilities->kernel_stacks,
		.has_cpu_queues = queue_count,
		.is_preemptible = kernel_preempts_tracepoints(),
		.filter_threads = request->tids.count || request->thread_globs.count,
	};
	if (settings_describe_host(settings, err))
		return -err->code;
	bpf_map__set_max_entries(skeleton->maps.ring, RING_BYTES);
	bpf_map__set_max_entries(skeleton->maps.pc_cache, libbpf_num_possible_cpus());
	bpf_map__set_max_entries(skeleton->maps.cpu_queues, queue_count);
	bpf_map__set_autocreate(skeleton->maps.cpu_queues, queue_count);
	bpf_map__set_autocreate(skeleton->maps.rings, settings->ring_count > 1);
	bpf_map__set_autocreate(skeleton->maps.stack_cache, options->scheduler_events);
	bpf_map__set_autocreate(skeleton->maps.resource_work, options->scheduler_events);
	bpf_map__set_autocreate(skeleton->maps.stack_scratch, options->memory);
	bpf_program__set_autoload(skeleton->progs.on_minor_fault, options->memory);
	bpf_program__set_autoload(skeleton->progs.on_major_fault, options->memory);
	bpf_program__set_autoload(skeleton->progs.name_address, abilities->kernel_stacks);
	bpf_program__set_autoload(skeleton->progs.on_tick, options->rate_hz != 0);
	bpf_program__set_autoload(skeleton->progs.on_switch, options->scheduler_events);
	bpf_program__set_autoload(skeleton->progs.on_waking, options->scheduler_events);
	bpf_program__set_autoload(skeleton->progs.find_tasks, attaching);
	bpf_program__set_autoload(skeleton->progs.find_sleepers,
				  attaching && options->scheduler_events);
	return name_matcher_compile(&settings->thread_names, request->thread_globs.items,
				    request->thread_globs.count, err);
}

struct relay_job {
	struct bpf_program *program;
	pthread_t thread;
	struct relays *relays;
	int error;
	bool is_running;
};

static void *run_relay_job(void *context)
{
	struct relay_job *job = context;
	struct hook hook = { BPF_PROG_TYPE_TRACING, BPF_TRACE_RAW_TP, .never_nests = true };
	int program_fd = bpf_program__fd(job->program);
	struct bpf_prog_info info = { 0 };
	uint32_t size = sizeof(info);

	if (!bpf_obj_get_info_by_fd(program_fd, &info, &size)) {
		hook.btf_id = info.attach_btf_id;
		job->relays = relays_load(&hook, program_fd, lifecycle_relay_count());
	}
	job->error = job->relays ? 0 : errno;
	return NULL;
}

/* In threads, since the 64 relays are an eighth of the start. Returns 0 or a negative errno. */
static int load_relays(struct recorder_programs *programs)
{
	struct bpf_program *lifecycle[] = LIFECYCLE_PROGRAMS(programs->skeleton);
	struct relay_job jobs[ARRAY_LENGTH(lifecycle)] = { 0 };
	struct error ignored;
	int result = 0;

	for (size_t index = 0; index < ARRAY_LENGTH(jobs); index++) {
		struct relay_job *job = &jobs[index];

		job->program = lifecycle[index];
		bpf_program__set_autoattach(job->program, false);
		job->is_running = !thread_start(&job->thread, "bpfprof-relays", 0, run_relay_job,
						job, &ignored);
	}
	for (struct relay_job *job = jobs; job < jobs + ARRAY_LENGTH(jobs); job++) {
		if (job->is_running)
			pthread_join(job->thread, NULL);
		else
			run_relay_job(job);
		if (job->relays)
			vector_push(&programs->relays, job->relays);
		else
			result = -job->error;
	}
	return result;
}

int recorder_programs_load(struct recorder_programs *programs, const struct probe_options *options,
			   const struct probe_abilities *abilities, struct error *err)
{
	int result;

	/* Short of descriptors, libbpf concludes that the kernel lacks features, and fails
	 * obscurely. */
	if (!file_can_open(LOADING_DESCRIPTORS))
		return explain_bpf_failure("load", EMFILE, err);
	quieten_libbpf();
	programs->skeleton = open_skeleton();
	if (!programs->skeleton)
		return explain_bpf_failure("open", errno, err);
	if (configure(programs, options, abilities, err))
		return -err->code;
	result = recorder_bpf__load(programs->skeleton);
	if (!result && kernel_preempts_tracepoints())
		result = load_relays(programs);
	return result ? explain_bpf_failure("load", -result, err) : 0;
}

int recorder_programs_attach(struct recorder_programs *programs, struct error *err)
{
	int result = recorder_bpf__attach(programs->skeleton);

	for (size_t index = 0; index < programs->relays.count && !result; index++)
		result = relays_attach(programs->relays.items[index], NULL);
	return result ? explain_bpf_failure("attach", -result, err) : 0;
}

void recorder_programs_detach(struct recorder_programs *programs)
{
	recorder_bpf__detach(programs->skeleton);
	vector_for_each(relays, &programs->relays)
		relays_detach(*relays);
}

uint64_t recorder_programs_task_misses(const struct recorder_programs *programs, bool is_last)
{
	const struct bpf_program *lifecycle[] = LIFECYCLE_PROGRAMS(programs->skeleton);
	uint64_t misses = 0;

	vector_for_each(relays, &programs->relays)
		misses += is_last ? relays_last_misses(*relays) : relays_misses(*relays);
	for (size_t index = 0; !programs->relays.count && index < ARRAY_LENGTH(lifecycle); index++)
		misses += program_misses(bpf_program__fd(lifecycle[index]));
	return misses;
}

void recorder_programs_free(struct recorder_programs *programs)
{
	vector_for_each(relays, &programs->relays)
		relays_free(*relays);
	vector_free(&programs->relays);
	recorder_bpf__destroy(programs->skeleton);
	programs->skeleton = NULL;
}
