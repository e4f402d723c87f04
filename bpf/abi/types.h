/* Fixed-width types for the headers that compile both for BPF and for the host. */
#pragma once

#ifdef __bpf__
#include "vmlinux/vmlinux.h"

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>
#else
#include <linux/types.h>
#include <stdbool.h>

/* Hides a value's origin from the compiler, so that a bounds check reaches the verifier. */
#define barrier_var(variable) ((void)(variable))
#endif

#define SHARED_INLINE static inline __attribute__((always_inline))

#if defined(__TARGET_ARCH_x86) || defined(__x86_64__)
#define ARCH_X86_64 1
#elif defined(__TARGET_ARCH_arm64) || defined(__aarch64__)
#define ARCH_ARM64 1
#else
#error "bpfprof supports x86-64 and arm64"
#endif

/* 2^64 over the golden ratio. */
#define HASH_FACTOR 0x9e3779b97f4a7c15ULL

SHARED_INLINE __u64 hash_mix(__u64 hash, __u64 word)
{
	hash = (hash ^ word) * HASH_FACTOR;
	return hash ^ hash >> 29;
}

/* A plain value must not stand in for a hash: it would cancel out against the next word. */
SHARED_INLINE __u64 hash_start(__u64 word)
{
	return hash_mix(HASH_FACTOR, word);
}

#ifdef __bpf__
/* For a loop's second bound. Newer clangs would merge it with the constant one into a test for
 * equality, in which Linux 6.1's verifier sees no end. */
static __always_inline __u32 opaque(__u32 bound)
{
	barrier_var(bound);
	return bound;
}
#endif
