#include "probe/cpu_queues.h"

#include <ctype.h>
#include <errno.h>
#include <sys/mman.h>
#include <sys/sysinfo.h>
#include <time.h>

#include "base/clock.h"
#include "base/file.h"
#include "bpf/abi/cpu_queue.h"
#include "bpf/abi/records.h"

struct queue_source {
	struct drain_source source;
	struct cpu_queue *queue;
};

struct cpu_queues {
	struct cpu_queue *mapping;
	uint32_t count;
	struct queue_source sources[];
};

/* The list ascends, as in "0-3,6". */
static uint32_t online_cpu_limit(void)
{
	AUTO_FREE char *list = file_read_text("/sys/devices/system/cpu/online");
	unsigned long last = 0;

	for (char *next = list; next && isdigit((unsigned char)*next); next += !!*next)
		last = strtoul(next, &next, 10);
	return MAX(last + 1, (unsigned long)get_nprocs());
}

/* A CPU's records are put back in order by their timestamps, so the clock must advance during each
 * program. The jiffies clocksource does not; it also rules out high-resolution timers, which
 * clock_getres() shows. */
uint32_t cpu_queue_count(void)
{
	struct timespec step;

	if (clock_getres(CLOCK_MONOTONIC, &step) || step.tv_sec || step.tv_nsec > (long)NS_PER_US)
		return 0;
	return online_cpu_limit();
}

static void collect_entries(struct drain_source *source, struct buffer *items, uint64_t now)
{
	struct cpu_queue *queue = CONTAINER_OF(source, struct queue_source, source)->queue;
	uint64_t end = __atomic_load_n(&queue->producer_position, __ATOMIC_ACQUIRE);
	uint64_t position = queue->consumer_position;

	(void)now;
	if (position == end)
		return;
	/* An item's header is a word longer than an entry's, and an entry has three or more. */
	vector_reserve(items, (end - position) / 3 * 4);
	while (position < end) {
		const __u64 *entry = cpu_queue_entry_at(queue, position);
		const struct record_header *record = (const void *)(entry + 1);

		item_append(items, ITEM_BPF_RECORD, record->time, record, entry[0]);
		position += sizeof(*entry) + entry[0];
	}
	__atomic_store_n(&queue->consumer_position, position, __ATOMIC_RELEASE);
}

struct cpu_queues *cpu_queues_open(int map_fd, uint32_t count, struct drain *drain,
				   struct error *err)
{
	struct cpu_queue *mapping =
		mmap(NULL, count * sizeof(*mapping), PROT_READ | PROT_WRITE, MAP_SHARED, map_fd, 0);
	struct cpu_queues *queues;

	if (mapping == MAP_FAILED) {
		error_set(err, errno,
			  "cannot map the CPUs' event queues: %s\n"
			  "  each takes %d KiB of memory",
			  strerror(errno), CPU_QUEUE_BYTES >> 10);
		return NULL;
	}
	queues = must_calloc(1, sizeof(*queues) + count * sizeof(*queues->sources));
	queues->mapping = mapping;
	queues->count = count;
	for (uint32_t cpu = 0; cpu < count; cpu++) {
		queues->sources[cpu].source.collect = collect_entries;
		queues->sources[cpu].queue = &mapping[cpu];
		drain_add_source(drain, &queues->sources[cpu].source);
	}
	return queues;
}

void cpu_queues_free(struct cpu_queues *queues)
{
	if (queues)
		munmap(queues->mapping, queues->count * sizeof(*queues->mapping));
	free(queues);
}
