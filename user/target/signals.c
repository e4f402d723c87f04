#include "target/signals.h"

#include <errno.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "base/file.h"

static bool is_ignored(int number)
{
	struct sigaction action;

	return !sigaction(number, NULL, &action) && action.sa_handler == SIG_IGN;
}

static void do_nothing(int number)
{
	(void)number;
}

/* An exec resets a handler, whereas it would pass on SIG_IGN or a mask. */
void signal_disarm_user_signals(void)
{
	const struct sigaction action = { .sa_handler = do_nothing, .sa_flags = SA_RESTART };

	if (!is_ignored(SIGUSR1))
		sigaction(SIGUSR1, &action, NULL);
	if (!is_ignored(SIGUSR2))
		sigaction(SIGUSR2, &action, NULL);
}

int signal_watch_open(struct signal_watch *watch, struct error *err)
{
	sigset_t signals;

	sigemptyset(&signals);
	sigaddset(&signals, SIGINT);
	sigaddset(&signals, SIGTERM);
	sigaddset(&signals, SIGQUIT);
	/* Under nohup, a hang-up must end nothing. */
	if (!is_ignored(SIGHUP))
		sigaddset(&signals, SIGHUP);
	watch->watched = signals;
	watch->fd = signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK);
	if (watch->fd < 0)
		return error_set(err, errno, "cannot watch for signals: %s", strerror(errno));

	sigaddset(&signals, SIGPIPE);
	sigaddset(&signals, SIGXFSZ);
	/* Even an empty handler would interrupt the verifier. */
	sigaddset(&signals, SIGUSR1);
	sigaddset(&signals, SIGUSR2);
	sigprocmask(SIG_BLOCK, &signals, &watch->inherited_mask);
	/* Otherwise the kernel would reap the command, and its status would be lost. */
	watch->inherited_child_ignored = is_ignored(SIGCHLD);
	signal(SIGCHLD, SIG_DFL);
	return 0;
}

void signal_watch_add(struct signal_watch *watch, int number)
{
	sigaddset(&watch->watched, number);
	sigprocmask(SIG_BLOCK, &watch->watched, NULL);
	signalfd(watch->fd, &watch->watched, 0);
}

bool signal_watch_take(struct signal_watch *watch, struct received_signal *received)
{
	struct signalfd_siginfo info;

	if (read(watch->fd, &info, sizeof(info)) != sizeof(info))
		return false;
	*received = (struct received_signal){ (int)info.ssi_signo, (pid_t)info.ssi_pid };
	return true;
}

void signal_watch_undo(const struct signal_watch *watch)
{
	if (watch->inherited_child_ignored)
		signal(SIGCHLD, SIG_IGN);
	sigprocmask(SIG_SETMASK, &watch->inherited_mask, NULL);
}

void signal_watch_close(struct signal_watch *watch)
{
	file_close(&watch->fd);
}
