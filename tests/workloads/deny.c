/* deny CALL[,CALL] COMMAND...: runs the command under a seccomp filter that refuses bpf or
 * perf_event_open, as a container's default profile does. */
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "work.h"

static void deny(unsigned system_call)
{
	struct sock_filter steps[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, system_call, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};
	struct sock_fprog filter = { sizeof(steps) / sizeof(steps[0]), steps };

	must(!prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter), "seccomp");
}

int main(int argc, char **argv)
{
	must(argc > 2, "usage");
	if (strstr(argv[1], "bpf"))
		deny(SYS_bpf);
	if (strstr(argv[1], "perf_event_open"))
		deny(SYS_perf_event_open);
	execv(argv[2], argv + 2);
	must(false, argv[2]);
}
