#include "probe/recorder_programs.h"

#include <bpf/libbpf.h>
#include <errno.h>
#include <sys/sysinfo.h>

#include "base/file.h"
#include "probe/bpf_ring.h"
#include "probe/cpu_queues.h"
#include "probe/diagnosis.h"
#include "probe/early_attach.h"
#include "probe/loading.h"
#include "probe/name_matcher.h"
#include "probe/parallel_load.h"
#include "probe/relays.h"
#include "probe/trimmed_btf.h"
#include "recorder.skel.h"

enum {
	/* Maps, programs, their stand-ins, and libbpf's own. */
	LOADING_DESCRIPTORS = 40,
};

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
		.cgroup_id = options->target->cgroup_id,
		.ring_count = bpf_ring_count(get_nprocs()),
		.word_type_id = parallel_load_word_type(programs->hooked),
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

static int load_against(struct recorder_programs *programs, const struct btf_image *kernel,
			const struct probe_options *options,
			const struct probe_abilities *abilities, struct error *err)
{
	AUTO_TRIMMED_BTF struct trimmed_btf types = trimmed_btf_new();
	LIBBPF_OPTS(bpf_object_open_opts, opening, .btf_custom_path = types.path);
	int result;

	programs->hooked = parallel_load_new(kernel);
	programs->skeleton = recorder_bpf__open_opts(&opening);
	if (!programs->skeleton)
		return explain_bpf_failure("open", errno, err);
	if (configure(programs, options, abilities, err))
		return -err->code;
	result = trimmed_btf_fill(&types, kernel, bpf_object__btf(programs->skeleton->obj));
	if (!result)
		result = recorder_bpf__load(programs->skeleton);
	if (!result)
		result = parallel_load_finish(programs->hooked);
	return result ? explain_bpf_failure("load", -result, err) : 0;
}

int recorder_programs_load(struct recorder_programs *programs, const struct probe_options *options,
			   const struct probe_abilities *abilities, struct error *err)
{
	struct btf_image kernel = { 0 };
	struct btf_file file;
	int result;

	/* Short of descriptors, libbpf concludes that the kernel lacks features, and fails
	 * obscurely. */
	if (!file_can_open(LOADING_DESCRIPTORS))
		return explain_bpf_failure("load", EMFILE, err);
	quieten_libbpf();
	programs->early = early_attach_start();
	result = btf_file_open(&file);
	if (!result)
		result = btf_image_index(&kernel, file.bytes, file.size);
	if (result)
		result = explain_unreadable_btf(-result, err);
	else
		result = load_against(programs, &kernel, options, abilities, err);
	btf_image_free(&kernel);
	btf_file_close(&file);
	return result;
}

int recorder_programs_attach(struct recorder_programs *programs, struct error *err)
{
	int result = parallel_load_attach(programs->hooked);

	return result ? explain_bpf_failure("attach", -result, err) : 0;
}

void recorder_programs_detach(struct recorder_programs *programs)
{
	parallel_load_free(programs->hooked);
	early_attach_free(programs->early);
	programs->hooked = NULL;
	programs->early = NULL;
}

void recorder_programs_free(struct recorder_programs *programs)
{
	recorder_programs_detach(programs);
	recorder_bpf__destroy(programs->skeleton);
	programs->skeleton = NULL;
}
