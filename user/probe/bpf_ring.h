/* The BPF programs' rings and loss counters, as sources for the drain. */
#pragma once

#include "bpf/abi/control.h"
#include "probe/drain.h"

struct bpf_rings;

/* The maps are borrowed. */
struct bpf_rings_options {
	uint32_t count;
	int first_ring_fd;
	/* The array that is to hold all of them; unused if there is only one. */
	int array_fd;
	/* Shared with the programs. */
	struct counters *counters;
};

/* How many suit a machine with this many CPUs online. */
uint32_t bpf_ring_count(int cpus);

/* Makes the rings after the first, and adds all to the drain, which must stop before they are
 * freed. */
struct bpf_rings *bpf_rings_open(const struct bpf_rings_options *options, struct drain *drain,
				 struct error *err);
void bpf_rings_free(struct bpf_rings *rings);
