#include "probe/bpf_ring.h"

#include <bpf/libbpf.h>
#include <errno.h>
#include <sys/sysinfo.h>

#include "capture/event.h"

enum {
	LEAST_BYTES = 4 << 20,
	BYTES_PER_CPU = 1 << 20,
	MOST_BYTES = 64 << 20,
};

static const enum loss_kind loss_kinds[LOST_KIND_COUNT] = {
	[LOST_SAMPLE] = LOSS_SAMPLES,
	[LOST_SWITCH] = LOSS_SWITCHES,
	[LOST_WAKE] = LOSS_WAKES,
	[LOST_TASK] = LOSS_TASKS,
};

size_t bpf_ring_bytes(void)
{
	size_t wanted = LESSER((size_t)get_nprocs() * BYTES_PER_CPU, MOST_BYTES);
	size_t bytes = LEAST_BYTES;

	while (bytes < wanted)
		bytes *= 2;
	return bytes;
}

static int take_record(void *context, void *record, size_t size)
{
	struct bpf_ring *ring = context;

	item_append(ring->items, ITEM_BPF_RECORD, ((struct record_header *)record)->time, record,
		    size);
	/* By now the round has all that the ring held when it began; the rest could go on for ever.
	 */
	return ring->items->count > ring->bytes + ring->bytes / 4 ? -EAGAIN : 0;
}

static void collect_losses(struct bpf_ring *ring, struct buffer *items, uint64_t now)
{
	for (int kind = 0; kind < LOST_KIND_COUNT; kind++) {
		uint64_t lost = __atomic_load_n(&ring->counters->lost[kind], __ATOMIC_RELAXED);
		struct loss_item loss = {
			.count = lost - ring->lost_so_far[kind],
			.since = ring->last_round,
			.kind = loss_kinds[kind],
		};

		if (loss.count)
			item_append(items, ITEM_LOSS, now, &loss, sizeof(loss));
		ring->lost_so_far[kind] = lost;
	}
	ring->last_round = now;
}

static void collect(struct drain_source *source, struct buffer *items, uint64_t now)
{
	struct bpf_ring *ring = CONTAINER_OF(source, struct bpf_ring, source);

	ring->items = items;
	ring_buffer__consume(ring->reader);
	__atomic_store_n(&ring->counters->drain_woken, 0, __ATOMIC_RELEASE);
	collect_losses(ring, items, now);
}

int bpf_ring_open(struct bpf_ring *ring, int map_fd, struct counters *counters, struct drain *drain,
		  struct error *err)
{
	*ring = (struct bpf_ring){
		.source.collect = collect,
		.bytes = bpf_ring_bytes(),
		.counters = counters,
		.last_round = drain_now(drain),
	};
	ring->reader = ring_buffer__new(map_fd, take_record, ring, NULL);
	if (!ring->reader)
		return error_set(err, errno, "cannot map the BPF ring: %s", strerror(errno));
	drain_add_source(drain, &ring->source);
	drain_wake_on(drain, map_fd);
	return 0;
}

void bpf_ring_close(struct bpf_ring *ring)
{
	ring_buffer__free(ring->reader);
	ring->reader = NULL;
}
