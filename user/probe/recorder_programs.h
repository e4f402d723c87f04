/* The recorder's BPF object, with only the programs and maps that a recording needs. */
#pragma once

#include "base/vector.h"
#include "probe/probe.h"

struct bpf_program;
struct recorder_bpf;

/* A zeroed one holds nothing. */
struct recorder_programs {
	struct recorder_bpf *skeleton;
	/* The tracepoints of tasks' lives, on a kernel that preempts their programs. */
	VECTOR(struct relays *) relays;
};

/* Free them even if this fails. */
int recorder_programs_load(struct recorder_programs *programs, const struct probe_options *options,
			   const struct probe_abilities *abilities, struct error *err);

/* All but the sampler, which goes on the CPUs' clocks. */
int recorder_programs_attach(struct recorder_programs *programs, struct error *err);
void recorder_programs_detach(struct recorder_programs *programs);

/* How many events of tasks' lives the kernel has kept from the programs. Until they are detached,
 * that may be a few too many; see relays_misses(). */
uint64_t recorder_programs_task_misses(const struct recorder_programs *programs);

void recorder_programs_free(struct recorder_programs *programs);
