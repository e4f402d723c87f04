/* The map through which the recorder's programs and the side walkers talk. */
#pragma once

#include "bpf/abi/side_stack.h"

/* One for each CPU is enough: its users all run with interrupts off. */
struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct side_request);
} side_requests SEC(".maps");

static __always_inline struct side_request *this_cpus_side_request(void)
{
	__u32 only = 0;

	return bpf_map_lookup_elem(&side_requests, &only);
}
