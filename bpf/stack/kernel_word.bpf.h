/* Reads kernel memory by address. With bpf_rdonly_cast() that is a plain load, where a helper takes
 * three calls and a copy. kernel_word() gives 0 for an unreadable address. */
#pragma once

#include "bpf/abi/types.h"

#ifdef HAS_KFUNCS

#define CAN_LOAD_KERNEL_WORDS true

extern void *bpf_rdonly_cast(const void *address, __u32 type_id) __ksym;

/* Any struct that starts with a 64-bit integer would do; this one starts with thread_info.flags. */
static __always_inline __u64 kernel_word(__u64 address)
{
	__u32 type_id = bpf_core_type_id_kernel(struct task_struct);

	return *(const volatile __u64 *)bpf_rdonly_cast((void *)address, type_id);
}

#else

#define CAN_LOAD_KERNEL_WORDS false

static __always_inline __u64 kernel_word(__u64 address)
{
	__u64 word = 0;

	bpf_probe_read_kernel(&word, sizeof(word), (void *)address);
	return word;
}

#endif
