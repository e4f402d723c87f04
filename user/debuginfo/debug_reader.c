#include "debuginfo/debug_reader.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <spawn.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"
#include "capture/names.h"

enum {
	BACKGROUND_NICENESS = 10,
	RECEIVE_BYTES = 64 << 10,
	/* Above the deepest answer with the longest texts. */
	MAX_REPLY_BYTES = 4 << 20,
};

/* In its own process group, it does not get the terminal's Ctrl-C. */
static int spawn(pid_t *pid, int channel, const struct debug_files *files)
{
	char *arguments[] = { "bpfprof", DEBUG_READER_ARGUMENT, NULL };
	posix_spawn_file_actions_t actions;
	posix_spawnattr_t attributes;
	int code;

	posix_spawnattr_init(&attributes);
	posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);
	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_adddup2(&actions, channel, STDIN_FILENO);
	posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
	posix_spawn_file_actions_adddup2(&actions, STDOUT_FILENO, STDERR_FILENO);
	/* dup2() onto itself clears FD_CLOEXEC. */
	if (files->fd >= 0)
		posix_spawn_file_actions_adddup2(&actions, files->fd, files->fd);
	if (files->shared_fd >= 0)
		posix_spawn_file_actions_adddup2(&actions, files->shared_fd, files->shared_fd);
	code = posix_spawn(pid, "/proc/self/exe", &actions, &attributes, arguments, environ);
	posix_spawn_file_actions_destroy(&actions);
	posix_spawnattr_destroy(&attributes);
	return code;
}

int debug_reader_start(struct debug_reader *reader, const struct debug_files *files,
		       struct error *err)
{
	int ends[2] = { -1, -1 };
	pid_t pid = 0;
	int code = socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends)
			   ? errno
			   : spawn(&pid, ends[1], files);

	file_close(&ends[1]);
	if (code) {
		file_close(&ends[0]);
		return error_set(err, code, "cannot start a process to read its lines: %s",
				 strerror(code));
	}
	*reader = (struct debug_reader){ .pid = pid, .channel = ends[0] };
	send(reader->channel, files, sizeof(*files), MSG_NOSIGNAL | MSG_DONTWAIT);
	return 0;
}

/* Without CAP_SYS_NICE a priority cannot be raised again, so then go no lower than
 * READER_BACKGROUND. */
void debug_reader_set_priority(struct debug_reader *reader, enum reader_priority priority)
{
	const struct sched_param none = { 0 };
	struct sched_param own;
	bool has_come_back;
	int usual;

	if (!reader->pid || reader->priority == priority)
		return;
	usual = getpriority(PRIO_PROCESS, 0);
	if (reader->priority == READER_IDLE && !sched_getparam(0, &own))
		sched_setscheduler(reader->pid, sched_getscheduler(0), &own);
	reader->priority = priority;
	if (priority != READER_FOREGROUND)
		setpriority(PRIO_PROCESS, reader->pid, usual + BACKGROUND_NICENESS);
	has_come_back =
		priority != READER_BACKGROUND && !setpriority(PRIO_PROCESS, reader->pid, usual);
	if (priority == READER_IDLE && has_come_back)
		sched_setscheduler(reader->pid, SCHED_IDLE, &none);
}

/* A child that has ended is noticed when receiving. */
void debug_reader_ask(struct debug_reader *reader, const uint64_t *offsets, size_t count)
{
	send(reader->channel, offsets, count * sizeof(*offsets), MSG_NOSIGNAL | MSG_DONTWAIT);
}

bool debug_reader_receive(struct debug_reader *reader)
{
	struct buffer *received = &reader->received;
	ssize_t length;

	vector_splice(received, 0, reader->taken, 0);
	reader->taken = 0;
	vector_reserve(received, received->count + RECEIVE_BYTES);
	length = recv(reader->channel, received->items + received->count, RECEIVE_BYTES,
		      MSG_DONTWAIT);
	if (length < 0)
		return errno == EAGAIN || errno == EINTR;
	received->count += length;
	return length && received->count <= MAX_REPLY_BYTES;
}

static const char *take_text(struct slice *reply)
{
	struct slice text = names_take_text(reply);

	return text.failed ? "" : (const char *)text.next;
}

static void take_source(struct slice *reply, struct source *source)
{
	source->symbol.start = slice_varint(reply);
	source->symbol.size = slice_varint(reply);
	source->symbol.name = take_text(reply);
	for (source->levels.count = 0; reply->left && source->levels.count < SOURCE_MAX_LEVELS;) {
		struct source_level level;

		level.function = take_text(reply);
		level.file = take_text(reply);
		level.line = slice_varint(reply);
		vector_push(&source->levels, level);
	}
}

bool debug_reader_take(struct debug_reader *reader, struct debug_reply *reply)
{
	struct slice rest = slice_of(reader->received.items + reader->taken,
				     reader->received.count - reader->taken);
	struct slice message = slice_take(&rest, slice_fixed(&rest, sizeof(uint32_t)));

	if (rest.failed)
		return false;
	reader->taken = reader->received.count - rest.left;
	reply->type = slice_byte(&message);
	if (reply->type == DEBUG_REPLY_ANSWER)
		take_source(&message, &reply->source);
	else
		reply->warning = take_text(&message);
	return true;
}

int debug_reader_stop(struct debug_reader *reader)
{
	int status = 0;

	if (!reader->pid)
		return 0;
	/* Even exiting takes CPU time. */
	debug_reader_set_priority(reader, READER_FOREGROUND);
	kill(reader->pid, SIGKILL);
	TEMP_FAILURE_RETRY(waitpid(reader->pid, &status, 0));
	file_close(&reader->channel);
	buffer_free(&reader->received);
	reader->pid = 0;
	return status;
}
