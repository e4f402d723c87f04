/* The unprivileged backend: a clock event for each thread and CPU, which its children inherit. */
#include <bpf/libbpf.h>
#include <errno.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/file.h"
#include "probe/backend.h"
#include "probe/diagnosis.h"
#include "probe/name_matcher.h"
#include "probe/task_records.h"
#include "target/descendants.h"

enum {
	/* Every sample takes this much of the ring, however little of it is stack. */
	STACK_COPY_BYTES = 48 << 10,
	MAX_RING_BYTES = 4 << 20,
	/* What kernel.perf_event_mlock_kb grants each CPU unless it was changed. */
	FREE_RING_BYTES = 512 << 10,
	MIN_RING_BYTES = 128 << 10,
	/* Threads may be created faster than they can be listed. */
	MAX_LISTINGS = 8,
};

struct shared_ring {
	struct perf_ring ring;
	/* Of the event that the ring was mapped through. */
	int fd;
};

struct task_backend {
	struct backend backend;
	const struct target *target;
	struct drain *drain;
	struct perf_event_attr attributes;
	VECTOR(struct shared_ring) rings;
	VECTOR(int) events;
	struct task_translator translator;

	/* Gives the task records of the threads found at the start. */
	struct drain_source found_source;
	struct buffer found;
	/* Of the processes among them, by pid. */
	struct hash_map serials;
};

static size_t ring_bytes(size_t cpu_count)
{
	struct rlimit locked = { 0 };
	size_t bytes = MAX_RING_BYTES;

	getrlimit(RLIMIT_MEMLOCK, &locked);
	while (bytes > FREE_RING_BYTES && bytes - FREE_RING_BYTES > locked.rlim_cur / cpu_count)
		bytes /= 2;
	return bytes;
}

static int connect_to_ring(struct task_backend *tasks, struct shared_ring *shared, int fd,
			   struct error *err)
{
	int result;

	if (shared->ring.control)
		return ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, shared->fd)
			       ? explain_ring_failure(errno, err)
			       : 0;
	result = perf_ring_map(&shared->ring, fd, ring_bytes(tasks->rings.count), MIN_RING_BYTES);
	if (result)
		return explain_ring_failure(-result, err);
	shared->fd = fd;
	drain_wake_on(tasks->drain, fd);
	return 0;
}

/* Returns how many events it opened, which is 0 if the thread has ended, or a negative errno. */
static int open_thread(struct task_backend *tasks, pid_t tid, struct error *err)
{
	int opened = 0;

	vector_for_each(shared, &tasks->rings) {
		int fd = perf_open(&tasks->attributes, tid, (int)(shared - tasks->rings.items));
		uint64_t event_id = 0;

		if (fd < 0 && (errno == ESRCH || errno == ENODEV))
			continue;
		if (fd < 0)
			return explain_perf_failure(errno, PERF_PER_TASK, err);
		vector_push(&tasks->events, fd);
		if (connect_to_ring(tasks, shared, fd, err))
			return -err->code;
		ioctl(fd, PERF_EVENT_IOC_ID, &event_id);
		hash_map_set(&tasks->translator.event_owners, event_id, tid);
		opened++;
	}
	return opened;
}

/* Returns how many threads were new, or a negative errno. */
static int open_new_threads(struct task_backend *tasks, const struct task_record *process,
			    struct error *err)
{
	bool held = target_is_launched(tasks->target);
	AUTO_PIDS struct pid_list tids = { 0 };
	int new_threads = 0;

	proc_list_threads((pid_t)process->pid, &tids);
	vector_for_each(tid, &tids) {
		const struct task_record *found;
		int opened = hash_map_get_pointer(&tasks->translator.threads, *tid)
				     ? 0
				     : open_thread(tasks, *tid, err);

		if (opened < 0)
			return opened;
		if (!opened)
			continue;
		new_threads++;
		found = task_translator_add(&tasks->translator, process, *tid, held);
		if (!held)
			item_append(&tasks->found, ITEM_BPF_RECORD, 0, found, sizeof(*found));
	}
	return new_threads;
}

static void collect_found(struct drain_source *source, struct buffer *items, uint64_t now)
{
	struct task_backend *tasks = CONTAINER_OF(source, struct task_backend, found_source);

	(void)now;
	*items = tasks->found;
	tasks->found = (struct buffer){ 0 };
}

/* `process` has only its ids and its serial numbers. Returns 0 or a negative errno. */
static int open_process(struct task_backend *tasks, const struct task_record *process,
			struct error *err)
{
	int new_threads = 1;

	hash_map_set(&tasks->serials, process->pid, process->process);
	for (int listing = 0; new_threads > 0 && listing < MAX_LISTINGS; listing++)
		new_threads = open_new_threads(tasks, process, err);
	return MIN(new_threads, 0);
}

static int open_descendant(void *context, const struct found_process *descendant, struct error *err)
{
	struct task_backend *tasks = context;
	struct task_record process = {
		.process = ++tasks->translator.last_serial,
		.parent_process = hash_map_get(&tasks->serials, descendant->parent_pid),
		.pid = descendant->pid,
	};

	return open_process(tasks, &process, err) ? -err->code : 1;
}

static int open_events(struct task_backend *tasks, struct error *err)
{
	vector_extend_to(&tasks->rings, (size_t)MAX(libbpf_num_possible_cpus(), 1));
	vector_for_each(shared, &tasks->rings) {
		perf_ring_init(&shared->ring);
		drain_add_source(tasks->drain, &shared->ring.source);
	}
	drain_add_source(tasks->drain, &tasks->found_source);
	tasks->translator.last_serial = tasks->target->processes.count;
	vector_for_each(process, &tasks->target->processes) {
		struct task_record root = { .process = process - tasks->target->processes.items + 1,
					    .pid = process->pid };

		if (open_process(tasks, &root, err))
			return -err->code;
	}
	return target_take_descendants(tasks->target, open_descendant, tasks, err);
}

static int start(struct backend *backend, struct error *err)
{
	struct task_backend *tasks = CONTAINER_OF(backend, struct task_backend, backend);

	if (drain_start(tasks->drain, err))
		return -err->code;
	drain_catch_up(tasks->drain);
	return 0;
}

static void stop(struct backend *backend)
{
	struct task_backend *tasks = CONTAINER_OF(backend, struct task_backend, backend);

	vector_for_each(fd, &tasks->events)
		ioctl(*fd, PERF_EVENT_IOC_DISABLE, 0);
}

static void translate(struct backend *backend, const struct perf_event_header *record,
		      uint64_t time, struct probe_listener *listener)
{
	struct task_backend *tasks = CONTAINER_OF(backend, struct task_backend, backend);

	task_translator_translate(&tasks->translator, record, time, listener);
}

static void free_backend(struct backend *backend)
{
	struct task_backend *tasks = CONTAINER_OF(backend, struct task_backend, backend);

	vector_for_each(shared, &tasks->rings)
		perf_ring_unmap(&shared->ring);
	vector_for_each(fd, &tasks->events)
		file_close(fd);
	vector_free(&tasks->rings);
	vector_free(&tasks->events);
	buffer_free(&tasks->found);
	hash_map_free(&tasks->serials);
	task_translator_free(&tasks->translator);
	free(tasks);
}

/* An attached thread's events run from the moment they are opened, so that no thread that it
 * creates in the meantime goes unreported. */
static struct perf_event_attr attributes_for(const struct probe_options *options,
					     uint64_t period_ns)
{
	struct perf_event_attr attributes = perf_clock_attributes(period_ns);

	attributes.sample_type |= PERF_SAMPLE_TID | PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
	attributes.sample_regs_user = task_sample_register_mask();
	attributes.sample_stack_user = STACK_COPY_BYTES;
	attributes.exclude_kernel = 1;
	attributes.exclude_hv = 1;
	/* A wake-up for every switch would slow the target several times over. */
	attributes.wakeup_watermark = MIN_RING_BYTES / 2;
	attributes.inherit = 1;
	attributes.inherit_thread = options->target->request->no_children;
	attributes.task = 1;
	attributes.context_switch = options->scheduler_events;
	attributes.disabled = target_is_launched(options->target);
	attributes.enable_on_exec = attributes.disabled;
	return attributes;
}

struct backend *task_backend_open(const struct probe_options *options,
				  const struct probe_abilities *abilities, struct drain *drain,
				  struct error *err)
{
	struct task_backend *tasks = must_calloc(1, sizeof(*tasks));
	const struct target_request *request = options->target->request;

	tasks->backend = (struct backend){
		.start = start,
		.stop = stop,
		.translate = translate,
		.free = free_backend,
	};
	tasks->target = options->target;
	tasks->drain = drain;
	tasks->attributes = attributes_for(options, abilities->tick_ns);
	tasks->translator.surplus_tick_share = abilities->surplus_tick_share;
	tasks->found_source.collect = collect_found;
	tasks->translator.request = request;
	tasks->translator.scheduler_events = options->scheduler_events;
	if (!name_matcher_compile(&tasks->translator.names, request->thread_globs.items,
				  request->thread_globs.count, err) &&
	    !open_events(tasks, err))
		return &tasks->backend;
	free_backend(&tasks->backend);
	return NULL;
}
