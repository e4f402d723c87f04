/* The recorder's programs, as one object so that they share their maps. */
#include "bpf/kernel_names.bpf.h"
#include "bpf/lifecycle.bpf.h"
#include "bpf/sampler.bpf.h"
#include "bpf/scheduler.bpf.h"
#include "bpf/sleepers.bpf.h"

/* The kernel lets only GPL-compatible programs read memory and stacks. */
char program_license[] SEC("license") = "Dual MIT/GPL";
