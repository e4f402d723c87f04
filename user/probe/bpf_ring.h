/* The BPF programs' ring and loss counters, as a source for the drain. */
#pragma once

#include "bpf/control.h"
#include "probe/drain.h"

struct bpf_ring {
	struct drain_source source;
	struct ring_buffer *reader;
	size_t bytes;
	/* Shared with the programs. */
	struct counters *counters;
	uint64_t lost_so_far[LOST_KIND_COUNT];
	uint64_t last_round;
	struct buffer *items;
};

/* A power of two that suits this machine. */
size_t bpf_ring_bytes(void);

/* Adds the ring to the drain, which must stop before it is closed. */
int bpf_ring_open(struct bpf_ring *ring, int map_fd, struct counters *counters, struct drain *drain,
		  struct error *err);
void bpf_ring_close(struct bpf_ring *ring);
