/* Reads kernel memory by address. Since Linux 6.2 that can be a plain load, where a helper takes
 * three calls and a copy. */
#pragma once

#include "bpf/transport/ring.bpf.h"

extern void *bpf_rdonly_cast(const void *address, __u32 type_id) __ksym __weak;

static __always_inline bool can_load_kernel_words(void)
{
	return settings.has_rdonly_cast;
}

/* 0 if it cannot be read. */
static __always_inline __u64 kernel_word(__u64 address)
{
	__u64 word = 0;

	if (can_load_kernel_words())
		return *(const volatile __u64 *)bpf_rdonly_cast(
			(void *)address, bpf_core_type_id_kernel(struct pt_regs));
	bpf_probe_read_kernel(&word, sizeof(word), (void *)address);
	return word;
}
