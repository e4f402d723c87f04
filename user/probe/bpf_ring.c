/* libbpf's reader cannot tell an empty ring from one that is blocked by an uncommitted record, and
 * merging several rings needs to know. */
#include "probe/bpf_ring.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/file.h"
#include "base/thread.h"
#include "capture/event.h"
#include "probe/repeated_pages.h"

enum {
	INSTALLER_STACK_BYTES = 256 << 10,
};

struct bpf_ring {
	struct drain_source source;
	const struct bpf_rings *rings;
	int fd;
	/* Each is at the start of an mmap; the data follows the producer position's page. */
	uint64_t *consumer_position;
	uint64_t *producer_position;
	struct repeated_pages pages;

	pthread_t installer;
	int install_error;
};

struct bpf_rings {
	struct bpf_rings_options options;
	struct drain_source losses;
	uint64_t lost_so_far[LOST_KIND_COUNT];
	uint64_t last_round;
	struct bpf_ring all[MAX_RINGS];
};

static const enum loss_kind loss_kinds[LOST_KIND_COUNT] = {
	[LOST_SAMPLE] = LOSS_SAMPLES, [LOST_SWITCH] = LOSS_SWITCHES, [LOST_WAKE] = LOSS_WAKES,
	[LOST_TASK] = LOSS_TASKS,     [LOST_VALUE] = LOSS_VALUES,
};

uint32_t bpf_ring_count(int cpus)
{
	return MIN((cpus + CPUS_PER_RING - 1) / CPUS_PER_RING, MAX_RINGS);
}

static void collect_records(struct drain_source *source, struct buffer *items, uint64_t now)
{
	struct bpf_ring *ring = CONTAINER_OF(source, struct bpf_ring, source);
	const uint8_t *data = (const uint8_t *)ring->producer_position + getpagesize();
	uint64_t end = __atomic_load_n(ring->producer_position, __ATOMIC_ACQUIRE);
	uint64_t position = *ring->consumer_position;

	(void)now;
	while (position < end) {
		const uint32_t *header = (const void *)(data + position % RING_BYTES);
		uint32_t length = __atomic_load_n(header, __ATOMIC_ACQUIRE);
		const struct record_header *record;
		struct item *item;

		if (length & BPF_RINGBUF_BUSY_BIT)
			break;
		item = item_append(items, ITEM_BPF_RECORD, 0, NULL, length);
		ring_copy_out(item->payload, data, RING_BYTES, position + BPF_RINGBUF_HDR_SZ,
			      length);
		record = (const void *)item->payload;
		item->time = record->time;
		item->ring = ring - ring->rings->all;
		item_shorten(items, item, repeated_pages_shorten(&ring->pages, record, length));
		position += BPF_RINGBUF_HDR_SZ + padded_to_word(length);
	}
	source->has_busy_record = position < end;
	__atomic_store_n(ring->consumer_position, position, __ATOMIC_RELEASE);
}

/* Comes after the rings in each round. */
static void collect_losses(struct drain_source *source, struct buffer *items, uint64_t now)
{
	struct bpf_rings *rings = CONTAINER_OF(source, struct bpf_rings, losses);
	struct counters *counters = rings->options.counters;

	__atomic_store_n(&counters->drain_woken, 0, __ATOMIC_RELEASE);
	for (int kind = 0; kind < LOST_KIND_COUNT; kind++) {
		uint64_t lost = __atomic_load_n(&counters->lost[kind], __ATOMIC_RELAXED);
		struct loss_item loss = {
			.count = lost - rings->lost_so_far[kind],
			.since = rings->last_round,
			.kind = loss_kinds[kind],
		};

		if (loss.count)
			item_append(items, ITEM_LOSS, now, &loss, sizeof(loss));
		rings->lost_so_far[kind] = lost;
	}
	rings->last_round = now;
}

static void *map_part(int fd, size_t offset, size_t bytes, int protection)
{
	void *memory = mmap(NULL, bytes, protection, MAP_SHARED, fd, (off_t)offset);

	return memory == MAP_FAILED ? NULL : memory;
}

static int open_ring(struct bpf_rings *rings, uint32_t number, struct error *err)
{
	struct bpf_ring *ring = &rings->all[number];
	size_t page = getpagesize();

	ring->source.collect = collect_records;
	ring->rings = rings;
	ring->fd = number ? bpf_map_create(BPF_MAP_TYPE_RINGBUF, "ring", 0, 0, RING_BYTES, NULL)
			  : rings->options.first_ring_fd;
	if (ring->fd >= 0)
		ring->consumer_position = map_part(ring->fd, 0, page, PROT_READ | PROT_WRITE);
	if (ring->consumer_position)
		ring->producer_position = map_part(ring->fd, page, page + RING_BYTES, PROT_READ);
	if (ring->producer_position)
		return 0;
	return error_set(err, errno,
			 "cannot set up BPF ring %u of %u: %s\n"
			 "  each takes %d MiB of memory and a file descriptor",
			 number + 1, rings->options.count, strerror(errno), RING_BYTES >> 20);
}

static void *install_ring(void *context)
{
	struct bpf_ring *ring = context;
	uint32_t number = ring - ring->rings->all;

	if (bpf_map_update_elem(ring->rings->options.array_fd, &number, &ring->fd, BPF_ANY))
		ring->install_error = errno;
	return NULL;
}

/* Storing a map in an array waits for an RCU grace period; threads wait for the same one. */
static int install_rings(struct bpf_rings *rings, struct error *err)
{
	uint32_t started = 0;
	int result = 0;

	while (started < rings->options.count && !result) {
		struct bpf_ring *ring = &rings->all[started];

		result = thread_start(&ring->installer, "bpfprof-rings", INSTALLER_STACK_BYTES,
				      install_ring, ring, err);
		started += !result;
	}
	for (struct bpf_ring *ring = rings->all; ring < rings->all + started; ring++) {
		pthread_join(ring->installer, NULL);
		if (ring->install_error && !result)
			result = error_set(err, ring->install_error,
					   "cannot hand a ring to the BPF programs: %s",
					   strerror(ring->install_error));
	}
	return result;
}

struct bpf_rings *bpf_rings_open(const struct bpf_rings_options *options, struct drain *drain,
				 struct error *err)
{
	struct bpf_rings *rings = must_calloc(1, sizeof(*rings));
	int result = 0;

	rings->options = *options;
	rings->losses.collect = collect_losses;
	rings->last_round = drain_now(drain);
	for (uint32_t number = 0; number < options->count && !result; number++)
		result = open_ring(rings, number, err);
	if (result || (options->count > 1 && install_rings(rings, err))) {
		bpf_rings_free(rings);
		return NULL;
	}
	for (struct bpf_ring *ring = rings->all; ring < rings->all + options->count; ring++) {
		drain_add_source(drain, &ring->source);
		drain_wake_on(drain, ring->fd);
	}
	drain_add_source(drain, &rings->losses);
	drain_raise_queue_limit(drain, (size_t)options->count * RING_BYTES);
	return rings;
}

void bpf_rings_free(struct bpf_rings *rings)
{
	for (uint32_t number = 0; rings && number < rings->options.count; number++) {
		struct bpf_ring *ring = &rings->all[number];

		if (ring->consumer_position)
			munmap(ring->consumer_position, getpagesize());
		if (ring->producer_position)
			munmap(ring->producer_position, getpagesize() + RING_BYTES);
		repeated_pages_free(&ring->pages);
		if (number && ring->rings)
			file_close(&ring->fd);
	}
	free(rings);
}
