/* The recorder's programs, as one object so that they share their maps. */

/* First, so that the others are verified while these are. */
#include "bpf/scheduler.bpf.h"

#include "bpf/kernel_names.bpf.h"
#include "bpf/lifecycle.bpf.h"
#include "bpf/sampler.bpf.h"
#include "bpf/sleepers.bpf.h"

char program_license[] SEC("license") = PROGRAM_LICENSE;
