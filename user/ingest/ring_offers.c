#include "ingest/ring_offers.h"

#include <errno.h>
#include <poll.h>
#include <sys/socket.h>

#include "base/file.h"

enum {
	MAX_WAITING = 64,
};

/* Returns false if the message has not arrived yet. The kernel closes descriptors that do not fit
 * the control buffer. */
static bool receive_offer(int connection, void (*take)(void *, pid_t, int), void *context)
{
	_Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))];
	char byte;
	struct msghdr message = { .msg_iov = &(struct iovec){ &byte, sizeof(byte) },
				  .msg_iovlen = 1,
				  .msg_control = control,
				  .msg_controllen = CMSG_LEN(sizeof(int)) };
	AUTO_CLOSE int fd = -1;
	struct cmsghdr *header;
	struct ucred peer;
	socklen_t peer_size = sizeof(peer);

	if (recvmsg(connection, &message, MSG_DONTWAIT | MSG_CMSG_CLOEXEC) < 0)
		return errno != EAGAIN;
	header = CMSG_FIRSTHDR(&message);
	if (!header || header->cmsg_type != SCM_RIGHTS || header->cmsg_len != CMSG_LEN(sizeof(fd)))
		return true;
	memcpy(&fd, CMSG_DATA(header), sizeof(fd));
	if (!getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &peer, &peer_size))
		take(context, peer.pid, fd);
	return true;
}

/* An accept() that finds no connection still creates a socket and destroys it, at ten times this
 * cost. */
static bool has_caller(int listener)
{
	return poll(&(struct pollfd){ listener, POLLIN, 0 }, 1, 0) > 0;
}

void ring_offers_collect(struct ring_offers *offers, void (*take)(void *context, pid_t pid, int fd),
			 void *context)
{
	size_t kept = 0;

	vector_for_each(connection, &offers->waiting) {
		if (receive_offer(*connection, take, context))
			file_close(connection);
		else
			offers->waiting.items[kept++] = *connection;
	}
	offers->waiting.count = kept;

	for (int round = 0; round < SOMAXCONN && has_caller(offers->listener); round++) {
		AUTO_CLOSE int connection = accept4(offers->listener, NULL, NULL, SOCK_CLOEXEC);

		if (connection < 0)
			return;
		if (receive_offer(connection, take, context))
			continue;
		if (offers->waiting.count == MAX_WAITING) {
			file_close(&offers->waiting.items[0]);
			vector_splice(&offers->waiting, 0, 1, 0);
		}
		vector_push(&offers->waiting, file_release(&connection));
	}
}

void ring_offers_free(struct ring_offers *offers)
{
	vector_for_each(connection, &offers->waiting)
		file_close(connection);
	vector_free(&offers->waiting);
}
