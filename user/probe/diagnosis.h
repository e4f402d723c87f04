/* Why the kernel would refuse, or has refused, part of a recording, and what to do about it.
 * An error with the code EPERM or ENOTSUP means that BPF is unavailable. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"

#define BTF_DIRECTORY "/sys/kernel/btf"
#define KERNEL_BTF_PATH BTF_DIRECTORY "/vmlinux"
#define MAX_STACK_PATH "/proc/sys/kernel/perf_event_max_stack"

enum perf_scope {
	PERF_PER_CPU,
	PERF_PER_TASK,
};

bool has_capability(int capability);

/* Raises RLIMIT_NOFILE and RLIMIT_MEMLOCK to their hard limits. */
void raise_soft_limits(void);

int check_sample_rate(uint64_t rate_hz, struct error *err);

bool kernel_is_at_least(long major, long minor);

int check_kernel_version(struct error *err);
int check_btf(struct error *err);
int check_bpf_capabilities(struct error *err);
int check_lockdown(struct error *err);

/* The four above. */
int check_bpf_prerequisites(struct error *err);

/* Why kernel frames could not be named, and the fix; NULL if they can. Takes what
 * kallsyms_text_start() gave. */
const char *why_no_kernel_stacks(uint64_t text_start);

/* These fill err from a failed call's errno, and return -err->code. */
int explain_unreadable_btf(int code, struct error *err);
int explain_bpf_failure(const char *verb, int code, struct error *err);
int explain_perf_failure(int code, enum perf_scope scope, struct error *err);
int explain_ring_failure(int code, struct error *err);
