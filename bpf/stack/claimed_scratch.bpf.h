/* Scratch space for programs that run with interrupts on, and so cannot use their CPU's own. */
#pragma once

#include "bpf/stack/record.bpf.h"

/* Such programs can be preempted and interrupted, so a CPU needs several. */
#define SCRATCHES_PER_CPU 8

struct claimed_scratch {
	__u32 claimed;
	__u16 producer;
	/* Only a script uses these, to fingerprint a stack. */
	__u64 hash;
	__u64 program_start, program_end, heap_start, heap_end;
	struct scratch scratch;
};

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, SCRATCHES_PER_CPU);
	__type(key, __u32);
	__type(value, struct claimed_scratch);
} stack_scratch SEC(".maps");

/* Returns the index of the slot that was claimed, or SCRATCHES_PER_CPU. */
__noinline int claim_scratch(void)
{
	for (__u32 index = 0; index < SCRATCHES_PER_CPU; index++) {
		__u32 key = index;
		struct claimed_scratch *slot = bpf_map_lookup_elem(&stack_scratch, &key);

		if (slot && !__sync_lock_test_and_set(&slot->claimed, 1)) {
			slot->producer = FIRST_SLOT_PRODUCER +
					 bpf_get_smp_processor_id() * SCRATCHES_PER_CPU + index;
			return (int)index;
		}
	}
	return SCRATCHES_PER_CPU;
}

/* NULL if all of this CPU's are taken. */
static __always_inline struct claimed_scratch *take_scratch(void)
{
	__u32 index = claim_scratch();

	return bpf_map_lookup_elem(&stack_scratch, &index);
}

static __always_inline void give_back_scratch(struct claimed_scratch *slot)
{
	__sync_lock_test_and_set(&slot->claimed, 0);
}
