#include "target/launch.h"

#include <errno.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/library_protocol.h"
#include "base/text.h"
#include "target/proc.h"

/* For processes that we may not stop. */
#define STOP_TIMEOUT_NS (5 * NS_PER_SECOND)

enum {
	STOP_POLL_US = 200,
};

struct child_failure {
	int code;
	bool while_changing_user;
};

/* The kernel picks a free abstract name. A named socket survives closed descriptors and changes of
 * user, and the command inherits nothing but its name. */
static int listen_for_library(struct launch *launch, struct sockaddr_un *address)
{
	socklen_t size = sizeof(*address);
	int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);

	launch->library_listener = fd;
	return fd < 0 || bind(fd, address, sizeof(address->sun_family)) ||
	       getsockname(fd, address, &size) || listen(fd, SOMAXCONN);
}

/* The child changes user before it waits, so that per-task events opened on it stay valid. */
static __attribute__((noreturn)) void run_child(const struct launch_options *options, int channel)
{
	struct child_failure failure = { .while_changing_user = true };
	char **words = options->command->words.items;
	char release;

	signal_watch_undo(options->signals);
	if (options->stdout_to_stderr)
		dup2(STDERR_FILENO, STDOUT_FILENO);
	if (options->user)
		failure.code = -invoker_become(options->user);
	if (TEMP_FAILURE_RETRY(read(channel, &release, sizeof(release))) != sizeof(release))
		_exit(EXIT_RECORDER_FAILED);
	if (!failure.code) {
		execvp(words[0], words);
		failure = (struct child_failure){ .code = errno };
	}
	send(channel, &failure, sizeof(failure), MSG_NOSIGNAL);
	_exit(failure.code == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN);
}

int launch_fork(struct launch *launch, const struct launch_options *options, struct error *err)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	int channel[2];
	int code;

	*launch = (struct launch){
		.command = options->command, .pidfd = -1, .channel = -1, .library_listener = -1
	};
	if ((options->listen_for_library && listen_for_library(launch, &address)) ||
	    socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, channel))
		return error_set(err, errno, "cannot start the command: %s", strerror(errno));
	launch->channel = channel[0];
	launch->pid = fork();
	if (!launch->pid) {
		close(channel[0]);
		if (options->listen_for_library)
			setenv(RECORDER_VARIABLE, address.sun_path + 1, 1);
		run_child(options, channel[1]);
	}
	file_close(&channel[1]);
	if (launch->pid > 0)
		launch->pidfd = proc_open_pidfd(launch->pid);
	code = launch->pidfd < 0 ? errno : -witness_start(&launch->witness);
	return code ? error_set(err, code, "cannot start the command: %s", strerror(code)) : 0;
}

bool launch_release(struct launch *launch)
{
	char release = 0;

	return send(launch->channel, &release, sizeof(release), MSG_NOSIGNAL) == sizeof(release);
}

static int explain_failure(const char *program, const struct child_failure *failure,
			   struct error *err)
{
	AUTO_FREE char *name = text_printable(program);
	bool has_path = strchr(program, '/');

	if (failure->while_changing_user)
		return error_set(err, failure->code,
				 "cannot run \"%s\" as the user who called sudo: %s\n"
				 "  run it as root with --keep-root",
				 name, strerror(failure->code));
	if (failure->code == ENOENT && has_path && !access(program, F_OK))
		return error_set(err, ENOENT,
				 "cannot run \"%s\": its interpreter was not found\n"
				 "  check its #! line, or the loader that `file` names",
				 name);
	if (failure->code == ENOENT && !has_path && !access(program, X_OK))
		return error_set(err, ENOENT,
				 "cannot run \"%s\": command not found\n"
				 "  for the file here, write ./%s",
				 name, name);
	if (failure->code == ENOENT)
		return error_set(err, ENOENT,
				 "cannot run \"%s\": command not found\n"
				 "  check the spelling%s",
				 name,
				 has_path ? ""
					  : ", or give its full path; sudo has a PATH of its own");
	error_set(err, failure->code, "cannot run \"%s\": %s", name, strerror(failure->code));
	if (failure->code == EACCES)
		error_append(err, "\n  check that it is a file, and executable: chmod +x");
	return -failure->code;
}

int launch_read_outcome(struct launch *launch, struct error *err)
{
	struct child_failure failure;
	ssize_t length = TEMP_FAILURE_RETRY(read(launch->channel, &failure, sizeof(failure)));

	file_close(&launch->channel);
	if (length != sizeof(failure))
		return 0;
	return explain_failure(launch->command->words.items[0], &failure, err);
}

/* Those found before are kept, since they are reparented when their shell exits. */
static void find_descendants(struct launch *launch)
{
	AUTO_PIDS struct pid_list family = { 0 };
	AUTO_PIDS struct pid_list all = { 0 };
	AUTO_FREE long *parents = NULL;

	/* /proc reports parents in its own PID namespace. */
	if (!proc_is_ours())
		return;
	proc_list_processes(&all);
	parents = must_calloc(all.count, sizeof(*parents));
	for (size_t index = 0; index < all.count; index++)
		parents[index] = proc_status_number(all.items[index], "PPid");
	vector_push(&family, launch->pid);
	vector_for_each(known, &launch->descendants) {
		if (pidfd_is_alive(known->pidfd))
			vector_push(&family, known->pid);
	}
	for (size_t done = 0; done < family.count; done++) {
		for (size_t index = 0; index < all.count; index++) {
			pid_t pid = all.items[index];
			AUTO_CLOSE int pidfd = -1;

			if (parents[index] != family.items[done] || pid_list_has(&family, pid))
				continue;
			/* Asked again with the pidfd held, in case the id has been reused. */
			pidfd = proc_open_pidfd(pid);
			if (pidfd < 0 || !pidfd_is_alive(pidfd) ||
			    proc_status_number(pid, "PPid") != family.items[done])
				continue;
			vector_push(&family, pid);
			vector_push(&launch->descendants,
				    (struct descendant){ pid, file_release(&pidfd) });
		}
	}
}

static void send_signal(int pidfd, int number)
{
	syscall(SYS_pidfd_send_signal, pidfd, number, NULL, 0);
}

/* A stopped process would keep the signal pending, and us waiting. */
static void signal_process(pid_t pid, int pidfd, int number, bool group_has_it)
{
	AUTO_CLOSE int directory = proc_open_live(pid);
	AUTO_FREE char *status = file_read_text_in(directory, "status");

	if (!group_has_it || getpgid(pid) != getpgrp())
		send_signal(pidfd, number);
	if (status && strstr(status, "\nState:\tT"))
		send_signal(pidfd, SIGCONT);
}

/* A fork that is under way goes on after SIGSTOP, so its child may show only once this returns. */
static void stop_process(pid_t pid, int pidfd, uint64_t deadline)
{
	send_signal(pidfd, SIGSTOP);
	while (proc_is_running(pid) && clock_now() < deadline)
		usleep(STOP_POLL_US);
}

/* Stops the command and its descendants, so that none can fork a child that goes unseen. */
static void freeze(struct launch *launch)
{
	uint64_t deadline = clock_now() + STOP_TIMEOUT_NS;
	size_t stopped = 0;

	stop_process(launch->pid, launch->pidfd, deadline);
	do {
		for (; stopped < launch->descendants.count; stopped++) {
			const struct descendant *next = &launch->descendants.items[stopped];

			stop_process(next->pid, next->pidfd, deadline);
		}
		find_descendants(launch);
	} while (stopped < launch->descendants.count && clock_now() < deadline);
}

static void signal_command(struct launch *launch, int number, bool group_has_it)
{
	if (launch->command->through_shell && number == SIGKILL)
		freeze(launch);
	else if (launch->command->through_shell)
		find_descendants(launch);
	signal_process(launch->pid, launch->pidfd, number, group_has_it);
	vector_for_each(descendant, &launch->descendants)
		signal_process(descendant->pid, descendant->pidfd, number, group_has_it);
}

void launch_signal(struct launch *launch, int number)
{
	signal_command(launch, number, false);
}

void launch_forward(struct launch *launch, const struct received_signal *received)
{
	signal_command(launch, received->number, witness_got(&launch->witness, received));
}

int launch_survivor(const struct launch *launch)
{
	if (pidfd_is_alive(launch->pidfd))
		return launch->pidfd;
	vector_for_each(descendant, &launch->descendants) {
		if (pidfd_is_alive(descendant->pidfd))
			return descendant->pidfd;
	}
	return -1;
}

void launch_reap(struct launch *launch)
{
	if (launch->pid > 0)
		TEMP_FAILURE_RETRY(wait4(launch->pid, &launch->wait_status, 0, &launch->usage));
	launch->pid = 0;
}

int launch_exit_status(const struct launch *launch)
{
	if (WIFSIGNALED(launch->wait_status))
		return 128 + WTERMSIG(launch->wait_status);
	return WEXITSTATUS(launch->wait_status);
}

void launch_close(struct launch *launch)
{
	if (launch->pid > 0)
		kill(launch->pid, SIGKILL);
	launch_reap(launch);
	witness_stop(&launch->witness);
	vector_for_each(descendant, &launch->descendants)
		file_close(&descendant->pidfd);
	vector_free(&launch->descendants);
	file_close(&launch->pidfd);
	if (launch->command)
		file_close(&launch->library_listener);
	file_close(&launch->channel);
}
