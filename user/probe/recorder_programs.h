/* The recorder's BPF object, with only the programs and maps that a recording needs. */
#pragma once

#include "base/vector.h"
#include "probe/probe.h"

struct recorder_bpf;

/* A zeroed one holds nothing. */
struct recorder_programs {
	struct recorder_bpf *skeleton;
	/* For fork, exec, rename and exit, on a kernel that preempts tracepoints' programs. */
	VECTOR(struct relays *) relays;
};

/* Free them even if this fails. */
int recorder_programs_load(struct recorder_programs *programs, const struct probe_options *options,
			   const struct probe_abilities *abilities, struct error *err);

/* All but the sampler, which goes on the CPUs' clocks. */
int recorder_programs_attach(struct recorder_programs *programs, struct error *err);
void recorder_programs_detach(struct recorder_programs *programs);

/* The fork, exec, rename and exit events that the kernel skipped. It may be a few too many until
 * `is_last`, which is for after the detach; see relays_misses(). */
uint64_t recorder_programs_task_misses(const struct recorder_programs *programs, bool is_last);

void recorder_programs_free(struct recorder_programs *programs);
