/* The recorder's programs, as one object so that they share their maps. */
#pragma once

#include "bpf/recorder/faults.bpf.h"
#include "bpf/recorder/kernel_names.bpf.h"
#include "bpf/recorder/lifecycle.bpf.h"
#include "bpf/recorder/sampler.bpf.h"
#include "bpf/recorder/scheduler.bpf.h"
#include "bpf/recorder/sleepers.bpf.h"

char program_license[] SEC("license") = PROGRAM_LICENSE;
