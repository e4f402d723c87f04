#include "probe/perf_ring.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <time.h>
#include <unistd.h>

struct mmap2_record {
	struct perf_event_header header;
	uint32_t pid;
	uint32_t tid;
	uint64_t address;
	uint64_t length;
	uint64_t file_offset;
	uint32_t device_major;
	uint32_t device_minor;
	uint64_t inode;
	uint64_t inode_generation;
	uint32_t protection;
	uint32_t flags;
	char path[];
};

struct lost_record {
	struct perf_event_header header;
	uint64_t event_id;
	uint64_t count;
};

struct perf_event_attr perf_clock_attributes(uint64_t period_ns)
{
	return (struct perf_event_attr){
		.size = sizeof(struct perf_event_attr),
		.type = PERF_TYPE_SOFTWARE,
		.config = PERF_COUNT_SW_CPU_CLOCK,
		.sample_period = period_ns,
		.sample_type = PERF_SAMPLE_TIME | PERF_SAMPLE_ID | PERF_SAMPLE_CPU,
		.sample_id_all = 1,
		.disabled = 1,
		.exclude_idle = 1,
		.mmap = 1,
		.mmap2 = 1,
		.comm = 1,
		.comm_exec = 1,
		.use_clockid = 1,
		.clockid = CLOCK_MONOTONIC,
		/* Every record may wake the drain. */
		.watermark = 1,
		.wakeup_watermark = 1,
	};
}

int perf_open(const struct perf_event_attr *attributes, pid_t tid, int cpu)
{
	return (int)syscall(SYS_perf_event_open, attributes, tid, cpu, -1, PERF_FLAG_FD_CLOEXEC);
}

static void collect(struct drain_source *source, struct buffer *items, uint64_t now)
{
	struct perf_ring *ring = CONTAINER_OF(source, struct perf_ring, source);
	const uint8_t *data;
	uint64_t head;
	uint64_t tail;

	(void)now;
	if (!ring->control)
		return;
	data = (const uint8_t *)ring->control + getpagesize();
	head = __atomic_load_n(&ring->control->data_head, __ATOMIC_ACQUIRE);
	for (tail = ring->control->data_tail; tail < head;) {
		struct perf_event_header header;
		struct item *item;

		ring_copy_out(&header, data, ring->data_bytes, tail, sizeof(header));
		item = item_append(items, ITEM_PERF_RECORD, 0, NULL, header.size);
		ring_copy_out(item->payload, data, ring->data_bytes, tail, header.size);
		item->time = perf_record_identity((const void *)item->payload)->time;
		tail += header.size;
	}
	__atomic_store_n(&ring->control->data_tail, tail, __ATOMIC_RELEASE);
}

void perf_ring_init(struct perf_ring *ring)
{
	*ring = (struct perf_ring){ .source.collect = collect };
}

int perf_ring_map(struct perf_ring *ring, int fd, size_t wanted_bytes, size_t min_bytes)
{
	for (size_t bytes = wanted_bytes;; bytes /= 2) {
		void *memory = mmap(NULL, getpagesize() + bytes, PROT_READ | PROT_WRITE, MAP_SHARED,
				    fd, 0);

		if (memory != MAP_FAILED) {
			ring->control = memory;
			ring->data_bytes = bytes;
			return 0;
		}
		if ((errno != EPERM && errno != ENOMEM) || bytes <= min_bytes)
			return -errno;
	}
}

void perf_ring_unmap(struct perf_ring *ring)
{
	if (ring->control)
		munmap(ring->control, getpagesize() + ring->data_bytes);
	ring->control = NULL;
}

const struct perf_identity *perf_record_identity(const struct perf_event_header *record)
{
	if (record->type == PERF_RECORD_SAMPLE)
		return (const void *)(record + 1);
	return (const void *)((const uint8_t *)record + record->size -
			      sizeof(struct perf_identity));
}

pid_t perf_record_pid(const struct perf_event_header *record)
{
	return *(const pid_t *)(record + 1);
}

struct code_mapping perf_record_mapping(const struct perf_event_header *record)
{
	const struct mmap2_record *mapped = (const void *)record;

	return (struct code_mapping){
		.start = mapped->address,
		.end = mapped->address + mapped->length,
		.file_offset = mapped->file_offset,
		.inode = mapped->inode,
		.device = makedev(mapped->device_major, mapped->device_minor),
		.path = mapped->path,
	};
}

uint64_t perf_record_lost_count(const struct perf_event_header *record)
{
	return ((const struct lost_record *)record)->count;
}
