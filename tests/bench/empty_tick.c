/* empty_tick HZ: the least that a BPF sampler can cost. Runs the recorder's timer on every CPU with
 * a program that does nothing, until the hold is released. */
#include <bpf/bpf.h>
#include <errno.h>
#include <linux/perf_event.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>

#include "tests/workloads/work.h"

int main(int argc, char **argv)
{
	static const struct bpf_insn return_zero[] = { { .code = BPF_ALU64 | BPF_MOV | BPF_K },
						       { .code = BPF_JMP | BPF_EXIT } };
	struct perf_event_attr timer = {
		.size = sizeof(timer),
		.type = PERF_TYPE_SOFTWARE,
		.config = PERF_COUNT_SW_CPU_CLOCK,
		.exclude_idle = 1,
	};
	int program =
		bpf_prog_load(BPF_PROG_TYPE_PERF_EVENT, "empty_tick", "GPL", return_zero, 2, NULL);

	must(argc == 2 && number(argv[1]) > 0, "usage");
	must(program >= 0, "bpf_prog_load");
	timer.sample_period = 1000000000 / number(argv[1]);
	for (int cpu = 0; cpu < sysconf(_SC_NPROCESSORS_CONF); cpu++) {
		int event = (int)syscall(SYS_perf_event_open, &timer, -1, cpu, -1, 0);

		if (event < 0 && errno == ENODEV)
			continue;
		must(event >= 0, "perf_event_open");
		must(!ioctl(event, PERF_EVENT_IOC_SET_BPF, program), "PERF_EVENT_IOC_SET_BPF");
	}
	hold();
	return 0;
}
