#include "target/witness.h"

#include <errno.h>
#include <limits.h>
#include <pthread.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"

/* timeout(1) and systemd signal bpfprof first, and the rest of the group just after. */
#define SENDER_TIMEOUT_NS (50 * NS_PER_MS)

enum {
	NO_SENDER = -1,
};

/* Dequeues the signal if it is pending or arrives in time, and returns its sender. */
static pid_t take_sender(int number, uint64_t timeout_ns)
{
	struct timespec timeout = clock_to_timespec(timeout_ns);
	siginfo_t info;
	sigset_t wanted;

	sigemptyset(&wanted);
	sigaddset(&wanted, number);
	if (TEMP_FAILURE_RETRY(sigtimedwait(&wanted, &info, &timeout)) < 0)
		return NO_SENDER;
	return info.si_pid;
}

struct question {
	int number;
	uint64_t timeout_ns;
};

static void *answer_questions(void *unused)
{
	struct question question;

	(void)unused;
	while (read(STDIN_FILENO, &question, sizeof(question)) == sizeof(question)) {
		pid_t sender = take_sender(question.number, question.timeout_ns);

		send(STDIN_FILENO, &sender, sizeof(sender), MSG_NOSIGNAL);
	}
	_exit(0);
}

/* pkill, killall and pidof must not find it beside bpfprof, or their signal would pass for the
 * group's. A process whose main thread has exited shows neither a command line nor a program. */
static __attribute__((noreturn)) void run_witness(int channel)
{
	pthread_t thread;

	prctl(PR_SET_NAME, "signal-witness");
	dup2(channel, STDIN_FILENO);
	closefrom(STDOUT_FILENO);
	if (!pthread_create(&thread, NULL, answer_questions, NULL))
		syscall(SYS_exit, 0);
	answer_questions(NULL);
	__builtin_unreachable();
}

int witness_start(struct witness *witness)
{
	sigset_t all;
	sigset_t mask;
	int channel[2];
	int result;
	pid_t pid;

	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, channel))
		return -errno;
	sigfillset(&all);
	sigprocmask(SIG_BLOCK, &all, &mask);
	pid = fork();
	if (!pid)
		run_witness(channel[1]);
	result = pid < 0 ? -errno : 0;
	sigprocmask(SIG_SETMASK, &mask, NULL);
	close(channel[1]);
	if (result)
		close(channel[0]);
	else
		*witness = (struct witness){ pid, channel[0] };
	return result;
}

static pid_t ask(const struct witness *witness, int number, uint64_t timeout_ns)
{
	struct question question = { number, timeout_ns };
	pid_t sender;

	/* The group may have been stopped, and only bpfprof continued. */
	kill(witness->pid, SIGCONT);
	if (send(witness->channel, &question, sizeof(question), MSG_NOSIGNAL) < 0 ||
	    TEMP_FAILURE_RETRY(read(witness->channel, &sender, sizeof(sender))) != sizeof(sender))
		return NO_SENDER;
	return sender;
}

/* The kernel signals a group while holding tasklist_lock, which this no-op call must wait for. */
static void wait_for_group_delivery(void)
{
	setpgid(INT_MAX, 0);
}

bool witness_got(const struct witness *witness, const struct received_signal *received)
{
	if (!witness->pid || ask(witness, received->number, SENDER_TIMEOUT_NS) != received->sender)
		return false;
	/* If bpfprof was signalled alone first, its copy of the group's signal is still pending. */
	wait_for_group_delivery();
	if (take_sender(received->number, 0) != NO_SENDER)
		ask(witness, received->number, 0);
	return true;
}

void witness_stop(struct witness *witness)
{
	if (!witness->pid)
		return;
	kill(witness->pid, SIGKILL);
	TEMP_FAILURE_RETRY(waitpid(witness->pid, NULL, 0));
	file_close(&witness->channel);
	witness->pid = 0;
}
