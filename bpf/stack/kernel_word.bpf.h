/* Reads kernel memory by address. Since Linux 6.2 that can be a plain load, where a helper takes
 * three calls and a copy. */
#pragma once

#include "bpf/transport/ring.bpf.h"

/* bpf_rdonly_cast(). Declaring that kfunc itself would have libbpf parse the kernel's BTF. */
static const volatile __u64 *(*const cast_for_reading)(__u64 address,
						       __u32 type_id) = (void *)CAST_STAND_IN;

static __always_inline bool can_load_kernel_words(void)
{
	return settings.word_type_id;
}

/* 0 if it cannot be read. */
static __always_inline __u64 kernel_word(__u64 address)
{
	__u64 word = 0;

	if (can_load_kernel_words())
		return *cast_for_reading(address, settings.word_type_id);
	bpf_probe_read_kernel(&word, sizeof(word), (void *)address);
	return word;
}
