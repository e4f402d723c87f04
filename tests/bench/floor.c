/* floor HZ [TRACEPOINT...]: the least that a BPF profiler can cost. Runs a program that does
 * nothing on the recorder's timer on every CPU, and on each tracepoint, until the hold is released.
 */
#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <linux/perf_event.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>

#include "tests/workloads/work.h"

static int load_empty(enum bpf_prog_type type, const struct bpf_prog_load_opts *options)
{
	static const struct bpf_insn return_zero[] = { { .code = BPF_ALU64 | BPF_MOV | BPF_K },
						       { .code = BPF_JMP | BPF_EXIT } };
	int program = bpf_prog_load(type, "empty", "GPL", return_zero, 2, options);

	must(program >= 0, "bpf_prog_load");
	return program;
}

static void attach_to_timers(long hz)
{
	struct perf_event_attr timer = {
		.size = sizeof(timer),
		.type = PERF_TYPE_SOFTWARE,
		.config = PERF_COUNT_SW_CPU_CLOCK,
		.sample_period = 1000000000 / hz,
		.exclude_idle = 1,
	};
	int program = load_empty(BPF_PROG_TYPE_PERF_EVENT, NULL);

	for (int cpu = 0; cpu < sysconf(_SC_NPROCESSORS_CONF); cpu++) {
		int event = (int)syscall(SYS_perf_event_open, &timer, -1, cpu, -1, 0);

		if (event < 0 && errno == ENODEV)
			continue;
		must(event >= 0, "perf_event_open");
		must(!ioctl(event, PERF_EVENT_IOC_SET_BPF, program), "PERF_EVENT_IOC_SET_BPF");
	}
}

static void attach_to_tracepoint(const char *name)
{
	int type_id = libbpf_find_vmlinux_btf_id(name, BPF_TRACE_RAW_TP);
	struct bpf_prog_load_opts options = { .sz = sizeof(options),
					      .expected_attach_type = BPF_TRACE_RAW_TP,
					      .attach_btf_id = type_id };

	must(type_id > 0, name);
	must(bpf_raw_tracepoint_open(NULL, load_empty(BPF_PROG_TYPE_TRACING, &options)) >= 0, name);
}

int main(int argc, char **argv)
{
	long hz = argc > 1 ? number(argv[1]) : 0;

	must(hz > 0, "usage");
	attach_to_timers(hz);
	for (int index = 2; index < argc; index++)
		attach_to_tracepoint(argv[index]);
	hold();
	return 0;
}
