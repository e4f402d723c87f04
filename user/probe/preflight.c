#include "probe/preflight.h"

#include <linux/capability.h>

#include "base/file.h"
#include "binary/kallsyms.h"
#include "probe/diagnosis.h"
#include "probe/perf_ring.h"

static const struct {
	const char *subject;
	int (*check)(struct error *err);
	const char *when_ok;
} prerequisites[] = {
	{ "kernel", check_kernel_version, "Linux 6.1 or later" },
	{ "BTF", check_btf, "present" },
	{ "privilege", check_bpf_capabilities, "may load BPF programs" },
	{ "lockdown", check_lockdown, "does not forbid BPF" },
};

static const struct {
	int number;
	const char *name;
	const char *adds;
} extra_capabilities[] = {
	{ CAP_SYS_PTRACE, "CAP_SYS_PTRACE", "attaching to other users' processes" },
	{ CAP_SYSLOG, "CAP_SYSLOG", "kernel names" },
	{ CAP_CHECKPOINT_RESTORE, "CAP_CHECKPOINT_RESTORE", "names from deleted files" },
	{ CAP_DAC_READ_SEARCH, "CAP_DAC_READ_SEARCH",
	  "names from files that this user cannot read" },
};

static void report_prerequisites(uint64_t rate_hz, finding_handler *report)
{
	const char *why_not = why_no_kernel_stacks(kallsyms_text_start());
	struct error err;

	for (size_t index = 0; index < ARRAY_LENGTH(prerequisites); index++) {
		if (prerequisites[index].check(&err))
			report(FINDING_MISSING, prerequisites[index].subject, err.message);
		else
			report(FINDING_OK, prerequisites[index].subject,
			       prerequisites[index].when_ok);
	}
	if (check_sample_rate(rate_hz, &err))
		report(FINDING_MISSING, "sample rate", err.message);
	else
		report(FINDING_OK, "sample rate", "within the kernel's limit");
	report(why_not ? FINDING_MISSING : FINDING_OK, "kernel names",
	       why_not ? why_not : "readable");
}

static void report_extras(finding_handler *report)
{
	struct perf_event_attr cycles = { .size = sizeof(cycles),
					  .type = PERF_TYPE_HARDWARE,
					  .disabled = 1,
					  .exclude_kernel = 1 };
	AUTO_CLOSE int fd = perf_open(&cycles, 0, -1);

	for (size_t index = 0; index < ARRAY_LENGTH(extra_capabilities); index++) {
		AUTO_FREE char *text =
			must_format("%s would add %s", extra_capabilities[index].name,
				    extra_capabilities[index].adds);

		if (!has_capability(extra_capabilities[index].number))
			report(FINDING_INFO, "capability", text);
	}
	if (access("/sys/bus/event_source/devices/kprobe", F_OK))
		report(FINDING_INFO, "kprobes",
		       "none; scripts may be unable to probe kernel functions");
	report(FINDING_INFO, "hardware counters",
	       fd >= 0 ? "available, but not needed" : "not available, and not needed");
}

static void keep_warning(void *context, const char *text)
{
	buffer_printf(context, "%s", text);
}

enum preflight_verdict preflight_run(const struct probe_options *options, finding_handler *report)
{
	AUTO_BUFFER struct buffer warning = { 0 };
	struct warner warner = { keep_warning, &warning };
	struct probe *probe;
	struct error err;

	report_prerequisites(options->rate_hz, report);
	report_extras(report);
	probe = probe_open(options, &warner, &err);
	if (!probe) {
		report(FINDING_MISSING, "events", err.message);
		return VERDICT_NONE;
	}
	if (probe_abilities(probe)->uses_bpf) {
		report(FINDING_OK, "events",
		       "the programs, their ring and a clock on each CPU all open");
	} else {
		report(FINDING_MISSING, "events", buffer_text(&warning));
		report(FINDING_OK, "fallback", "per-task clocks open");
	}
	probe_free(probe);
	return warning.count ? VERDICT_LIMITED : VERDICT_FULL;
}
