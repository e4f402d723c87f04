#include "lib/recorder_link.h"

#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "lib/host.h"
#include "lib/settings.h"
#include "lib/threads.h"

static int connect_to(int socket_fd, const char *name)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	size_t length = strlen(name);

	if (length >= sizeof(address.sun_path))
		return -ENAMETOOLONG;
	memcpy(address.sun_path + 1, name, length);
	length += offsetof(struct sockaddr_un, sun_path) + 1;
	return connect(socket_fd, (const void *)&address, length) ? -errno : 0;
}

static int send_descriptor(int socket_fd, int fd)
{
	_Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(fd))] = { 0 };
	char byte = 0;
	struct msghdr message = { .msg_iov = &(struct iovec){ &byte, sizeof(byte) },
				  .msg_iovlen = 1,
				  .msg_control = control,
				  .msg_controllen = sizeof(control) };
	struct cmsghdr *header = CMSG_FIRSTHDR(&message);

	header->cmsg_level = SOL_SOCKET;
	header->cmsg_type = SCM_RIGHTS;
	header->cmsg_len = CMSG_LEN(sizeof(fd));
	memcpy(CMSG_DATA(header), &fd, sizeof(fd));
	return sendmsg(socket_fd, &message, MSG_NOSIGNAL) < 0 ? -errno : 0;
}

static int share_tracer(int socket_fd, int memory_fd)
{
	struct bpfprof_options options = { 0 };
	struct tracer *tracer;
	int error;

	settings_add_defaults(&options);
	error = tracer_new(&options, memory_fd, &tracer);
	if (error)
		return error;
	tracer->ring.header->clock_offset = clock_namespace_offset();
	error = fcntl(memory_fd, F_ADD_SEALS, F_SEAL_SHRINK) ? -errno : 0;
	if (!error)
		error = connect_to(socket_fd, settings_text(RECORDER_VARIABLE));
	if (!error)
		error = send_descriptor(socket_fd, memory_fd);
	if (error)
		tracer_free(tracer);
	else
		threads_replace_tracer(DESTINATION_RECORDER, tracer);
	return error;
}

void recorder_link_open(void)
{
	int socket_fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	int memory_fd =
		socket_fd < 0 ? -1 : memfd_create("bpfprof", MFD_CLOEXEC | MFD_ALLOW_SEALING);
	int error = memory_fd < 0 ? -errno : share_tracer(socket_fd, memory_fd);

	if (error)
		host_warn("process %d cannot send its events to the recorder: %s", getpid(),
			  error == -ECONNREFUSED
				  ? "it has ended, or is in another network namespace"
				  : host_error_text(error));
	if (memory_fd >= 0)
		close(memory_fd);
	if (socket_fd >= 0)
		close(socket_fd);
}

void recorder_link_close(void)
{
	struct tracer *tracer = process.tracers[DESTINATION_RECORDER];

	if (!tracer || !threads_replace_tracer(DESTINATION_RECORDER, NULL))
		return;
	tracer->ring.header->closed_at = clock_now();
	tracer_free(tracer);
}
