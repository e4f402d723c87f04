#include "probe/diagnosis.h"

#include <errno.h>
#include <inttypes.h>
#include <linux/capability.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/file.h"

#define PARANOID_PATH "/proc/sys/kernel/perf_event_paranoid"

enum {
	/* The kernel's clock event never fires sooner than 10 µs after the last. */
	MAX_CLOCK_HZ = 100000,
	/* Above this level, Debian's and Ubuntu's kernels refuse all but CAP_SYS_ADMIN. */
	USUAL_PARANOID_LEVEL = 2,
};

bool has_capability(int capability)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = { 0 };

	syscall(SYS_capget, &header, sets);
	return sets[CAP_TO_INDEX(capability)].effective & CAP_TO_MASK(capability);
}

void raise_soft_limits(void)
{
	static const int resources[] = { RLIMIT_NOFILE, RLIMIT_MEMLOCK };

	for (size_t index = 0; index < ARRAY_LENGTH(resources); index++) {
		struct rlimit limit;

		if (getrlimit(resources[index], &limit))
			continue;
		limit.rlim_cur = limit.rlim_max;
		setrlimit(resources[index], &limit);
	}
}

int check_sample_rate(uint64_t rate_hz, struct error *err)
{
	long limit = file_read_number("/proc/sys/kernel/perf_event_max_sample_rate", MAX_CLOCK_HZ);

	if (rate_hz > MAX_CLOCK_HZ)
		return error_set(
			err, ERANGE,
			"cannot sample at %" PRIu64
			" Hz: the kernel's clock, and its perf_event_max_sample_rate, allow %ld\n"
			"  lower -F",
			rate_hz, MIN(limit, MAX_CLOCK_HZ));
	if (rate_hz > (uint64_t)limit)
		return error_set(
			err, ERANGE,
			"cannot sample at %" PRIu64 " Hz: the kernel allows %ld\n"
			"  lower -F, or run: sudo sysctl kernel.perf_event_max_sample_rate=%" PRIu64,
			rate_hz, limit, rate_hz);
	return 0;
}

bool kernel_is_at_least(long major, long minor)
{
	struct utsname system;
	char *rest;
	long own_major;

	uname(&system);
	own_major = strtol(system.release, &rest, 10);
	return own_major > major ||
	       (own_major == major && *rest && strtol(rest + 1, NULL, 10) >= minor);
}

int check_kernel_version(struct error *err)
{
	struct utsname system;

	if (kernel_is_at_least(6, 1))
		return 0;
	uname(&system);
	return error_set(err, ENOTSUP,
			 "Linux %s is too old for bpfprof's BPF programs\n"
			 "  use Linux 6.1 or later",
			 system.release);
}

int check_btf(struct error *err)
{
	if (!access(KERNEL_BTF_PATH, R_OK))
		return 0;
	return error_set(err, ENOTSUP,
			 "the kernel's BTF is missing from /sys/kernel/btf/vmlinux\n"
			 "  mount /sys, or use a kernel built with CONFIG_DEBUG_INFO_BTF=y");
}

int explain_unreadable_btf(int code, struct error *err)
{
	if (code == EMFILE || code == ENOMEM)
		return explain_bpf_failure("open", code, err);
	return error_set(err, ENOTSUP,
			 "cannot read the kernel's BTF: %s\n"
			 "  the kernel may be newer than this bpfprof or its libbpf can follow",
			 strerror(code));
}

static bool is_in_user_namespace(void)
{
	AUTO_FREE char *map = file_read_text("/proc/self/uid_map");

	return map && !strstr(map, " 4294967295\n");
}

int check_bpf_capabilities(struct error *err)
{
	bool has_bpf = has_capability(CAP_BPF);
	bool has_perfmon = has_capability(CAP_PERFMON);
	const char *missing = has_bpf       ? "CAP_PERFMON"
			      : has_perfmon ? "CAP_BPF"
					    : "CAP_BPF and CAP_PERFMON";

	if (has_capability(CAP_SYS_ADMIN) || (has_bpf && has_perfmon))
		return 0;
	return error_set(err, EPERM, "BPF needs %s\n  %s", missing,
			 geteuid() ? "run bpfprof with sudo"
				   : "start the container with --cap-add BPF --cap-add PERFMON");
}

int check_lockdown(struct error *err)
{
	AUTO_FREE char *modes = file_read_text("/sys/kernel/security/lockdown");

	if (!modes || !strstr(modes, "[confidentiality]"))
		return 0;
	return error_set(err, EPERM,
			 "kernel lockdown is in confidentiality mode, "
			 "which forbids BPF to read kernel memory\n"
			 "  boot with lockdown=integrity");
}

int check_bpf_prerequisites(struct error *err)
{
	if (check_bpf_capabilities(err) || check_kernel_version(err) || check_btf(err) ||
	    check_lockdown(err))
		return -err->code;
	return 0;
}

const char *why_no_kernel_stacks(uint64_t text_start)
{
	if (!file_read_number(MAX_STACK_PATH, 1))
		return "kernel stacks are turned off; run: "
		       "sudo sysctl kernel.perf_event_max_stack=127";
	if (text_start)
		return NULL;
	if (file_read_number("/proc/sys/kernel/kptr_restrict", 0) > 1)
		return "the kernel hides its names; run: sudo sysctl kernel.kptr_restrict=1";
	if (!has_capability(CAP_SYSLOG))
		return "kernel names need CAP_SYSLOG";
	return "/proc/kallsyms gives no addresses; a container must leave it unmasked";
}

static bool has_seccomp_filter(void)
{
	AUTO_FREE char *status = file_read_text("/proc/self/status");

	return status && strstr(status, "\nSeccomp:\t2");
}

/* For a refusal that capabilities and sysctls do not account for. */
static int explain_refusal(const char *system_call, struct error *err)
{
	if (has_seccomp_filter())
		return error_set(err, EPERM,
				 "a seccomp filter seems to forbid %s()\n"
				 "  allow it in the container's profile, "
				 "or use --security-opt seccomp=unconfined",
				 system_call);
	if (is_in_user_namespace())
		return error_set(err, EPERM,
				 "%s() ignores capabilities inside a user namespace\n"
				 "  run bpfprof on the host",
				 system_call);
	return error_set(err, EPERM,
			 "the kernel refused %s()\n"
			 "  look for a denial by SELinux, AppArmor or lockdown in dmesg",
			 system_call);
}

static int explain_descriptor_shortage(const char *why, struct error *err)
{
	struct rlimit limit = { 0 };

	getrlimit(RLIMIT_NOFILE, &limit);
	return error_set(err, EMFILE,
			 "out of descriptors at the limit of %ju: %s\n"
			 "  raise ulimit -n",
			 (uintmax_t)limit.rlim_cur, why);
}

static bool bpf_call_is_refused(void)
{
	/* The kernel itself would answer EINVAL to this command. */
	return syscall(SYS_bpf, -1, NULL, 0) < 0 &&
	       (errno == EPERM || errno == ENOSYS || errno == EACCES);
}

int explain_bpf_failure(const char *verb, int code, struct error *err)
{
	if (code == EPERM || bpf_call_is_refused())
		return explain_refusal("bpf", err);
	if (code == EMFILE)
		return explain_descriptor_shortage("the BPF programs need about 60", err);
	error_set(err, code == ENOTSUP ? EINVAL : code, "cannot %s the BPF programs: %s", verb,
		  strerror(code));
	if (code == ENOMEM)
		return error_append(err, "\n  free some memory, or raise this cgroup's limit");
	return error_append(err, "\n  this is not expected; "
				 "report it with the output of BPFPROF_DEBUG=1 bpfprof check");
}

int explain_perf_failure(int code, enum perf_scope scope, struct error *err)
{
	long paranoid = file_read_number(PARANOID_PATH, USUAL_PARANOID_LEVEL);

	if (code == EMFILE)
		return explain_descriptor_shortage(
			scope == PERF_PER_CPU
				? "each CPU needs one"
				: "without privilege, each thread needs one for each CPU; "
				  "with sudo it needs none",
			err);
	if (code != EACCES && code != EPERM && code != ENOSYS)
		return error_set(err, code, "cannot open a perf clock event: %s", strerror(code));
	if (code == EACCES && paranoid > USUAL_PARANOID_LEVEL && !has_capability(CAP_SYS_ADMIN))
		return error_set(
			err, EPERM,
			"kernel.perf_event_paranoid is %ld, "
			"which forbids perf events to all but root\n"
			"  run bpfprof with sudo, or run: sudo sysctl kernel.perf_event_paranoid=2",
			paranoid);
	if (code == EACCES && scope == PERF_PER_TASK)
		return error_set(err, EPERM,
				 "no permission to open perf events on the target\n"
				 "  run bpfprof with sudo");
	return explain_refusal("perf_event_open", err);
}

int explain_ring_failure(int code, struct error *err)
{
	if (code != EPERM)
		return error_set(err, code, "cannot map a perf ring: %s", strerror(code));
	return error_set(err, ENOMEM,
			 "too little locked memory is allowed for the perf rings\n"
			 "  raise ulimit -l, or run: sudo sysctl kernel.perf_event_mlock_kb=2048");
}
