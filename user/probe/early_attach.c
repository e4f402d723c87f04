#include "probe/early_attach.h"

#include <bpf/bpf.h>

#include "base/file.h"
#include "base/thread.h"
#include "bpf/abi/control.h"

/* Every kernel has it, and it hardly ever fires. */
#define QUIET_TRACEPOINT "sched_kthread_stop"

struct early_attach {
	pthread_t thread;
	bool is_running;
	int link_fd;
};

static void *attach_empty_program(void *context)
{
	static const struct bpf_insn empty[] = { { .code = BPF_ALU64 | BPF_MOV | BPF_K },
						 { .code = BPF_JMP | BPF_EXIT } };
	struct early_attach *early = context;
	AUTO_CLOSE int program_fd =
		bpf_prog_load(BPF_PROG_TYPE_RAW_TRACEPOINT, "early_attach", PROGRAM_LICENSE, empty,
			      ARRAY_LENGTH(empty), NULL);

	if (program_fd >= 0)
		early->link_fd = bpf_raw_tracepoint_open(QUIET_TRACEPOINT, program_fd);
	return NULL;
}

struct early_attach *early_attach_start(void)
{
	struct early_attach *early = must_calloc(1, sizeof(*early));
	struct error err;

	early->link_fd = -1;
	early->is_running = !thread_start(&early->thread, "bpfprof-attach", 0, attach_empty_program,
					  early, &err);
	return early;
}

void early_attach_free(struct early_attach *early)
{
	if (!early)
		return;
	if (early->is_running)
		pthread_join(early->thread, NULL);
	file_close(&early->link_fd);
	free(early);
}
