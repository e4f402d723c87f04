/* Calls the side walkers that are loaded. A tail call from a subprogram returns to that
 * subprogram's caller, so it serves as a call to a program that is loaded later. */
#pragma once

#include "bpf/stack/record.bpf.h"
#include "bpf/stack/side_request.bpf.h"

#ifdef ARCH_X86_64
#define FUTEX_SYSCALL 202
#define FIRST_ARGUMENT(saved) ((saved)->di)
#else
#define FUTEX_SYSCALL 98
#define FIRST_ARGUMENT(saved) ((saved)->x[0])
#endif

/* A program can call only those that are made for the same hook. */
#define SIDE_WALKERS_OF(program)                                                 \
	struct {                                                                 \
		__uint(type, BPF_MAP_TYPE_PROG_ARRAY);                           \
		__uint(max_entries, SIDE_WALKER_COUNT);                          \
		__type(key, __u32);                                              \
		__type(value, __u32);                                            \
	} program##_side SEC(".maps");                                           \
                                                                                 \
	static __noinline int call_##program##_side(void *context, __u32 walker) \
	{                                                                        \
		int nothing = 0;                                                 \
                                                                                 \
		bpf_tail_call(context, &program##_side, walker);                 \
		barrier_var(nothing);                                            \
		return nothing;                                                  \
	}

SIDE_WALKERS_OF(on_tick)
SIDE_WALKERS_OF(on_switch)
SIDE_WALKERS_OF(on_waking)

/* Call from a program's top level, with its call_PROGRAM_side(), once the record has its stacks.
 * `thread` is the current one. */
static __always_inline void add_side_stack(void *context, int (*call)(void *, __u32),
					   struct scratch *scratch, __u32 thread)
{
	struct stack_record *record = &scratch->record;
	struct side_request *request;

	if (!counters.has_side_walkers || !record->stack.space)
		return;
	request = this_cpus_side_request();
	if (!request)
		return;
	request->thread_pointer = scratch->registers.thread_pointer;
	request->futex =
		record->syscall == FUTEX_SYSCALL ? FIRST_ARGUMENT(&scratch->registers.saved) : 0;
	request->thread = thread;
	request->space = record->stack.space;
	request->ancestor_space = scratch->walker.mappings_space;
	request->record_type = record->header.type;
	request->was_sent = false;
#pragma unroll
	for (__u32 walker = 0; walker < SIDE_WALKER_COUNT; walker++)
		call(context, walker);
	record->header.flags |= *(volatile __u8 *)&request->was_sent * RECORD_HAS_SIDE_STACK;
}
