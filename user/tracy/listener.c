#include "tracy/listener.h"

#include <arpa/inet.h>
#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "tracy/peer.h"
#include "tracy/wire.h"

#define HANDSHAKE_MAGIC "TracyPrf"

enum {
	FIRST_PORT = 8086,
	LAST_PORT = 8105,
	/* Small, since answers to queries wait behind what the socket buffers. */
	SEND_BUFFER_BYTES = 256 << 10,
	REFUSAL_PROTOCOL = 2,
	REFUSAL_BUSY = 3,
};

union socket_address {
	struct sockaddr any;
	struct sockaddr_in v4;
	struct sockaddr_in6 v6;
};

static bool parse_address(const char *host, union socket_address *endpoint)
{
	memset(endpoint, 0, sizeof(*endpoint));
	endpoint->any.sa_family = strchr(host, ':') ? AF_INET6 : AF_INET;
	if (endpoint->any.sa_family == AF_INET6)
		return inet_pton(AF_INET6, host, &endpoint->v6.sin6_addr) == 1;
	return inet_pton(AF_INET, host, &endpoint->v4.sin_addr) == 1;
}

/* Returns a socket, or a negative errno. Two can share a port until one of them listens, so only
 * listening tells whether it is free. */
static int listen_on(union socket_address *endpoint, uint16_t port)
{
	AUTO_CLOSE int fd =
		socket(endpoint->any.sa_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	int on = 1;

	if (endpoint->any.sa_family == AF_INET6)
		endpoint->v6.sin6_port = htons(port);
	else
		endpoint->v4.sin_port = htons(port);
	if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on)) ||
	    bind(fd, &endpoint->any, sizeof(*endpoint)) || listen(fd, LISTENER_CALLERS))
		return -errno;
	return file_release(&fd);
}

static int explain_failure(const struct listener *listener, bool is_pinned, struct error *err)
{
	int code = -listener->fd;

	if (code == EADDRINUSE && !is_pinned)
		return error_set(err, code,
				 "cannot listen for Tracy: the ports %d to %d are all taken\n"
				 "  choose another with --port N",
				 FIRST_PORT, LAST_PORT);
	error_set(err, code, "cannot listen for Tracy on %s: %s", listener->address,
		  code == EADDRINUSE ? "the port is taken" : strerror(code));
	if (code == EADDRINUSE || code == EACCES)
		return error_append(err, "\n  choose another with --port N; without --port and "
					 "TRACY_PORT, a free one is found");
	return error_append(err, "\n  give --listen one of this machine's addresses");
}

int listener_open(struct listener *listener, const char *host, uint16_t port, uid_t invoker,
		  struct error *err)
{
	AUTO_FREE char *shown = NULL;
	uint16_t chosen = port ? port : FIRST_PORT;
	union socket_address endpoint;

	*listener = (struct listener){ .fd = -1, .is_private = !host, .invoker = invoker };
	for (int index = 0; index < LISTENER_CALLERS; index++)
		listener->callers[index].fd = -1;
	if (!host || !strcmp(host, "localhost"))
		host = "127.0.0.1";
	shown = text_printable(host);
	if (!parse_address(host, &endpoint))
		return error_set(
			err, EINVAL,
			"cannot listen for Tracy on \"%s\": it is not an IP address\n"
			"  give --listen one such as 127.0.0.1 or ::1; the port goes in --port",
			shown);
	while ((listener->fd = listen_on(&endpoint, chosen)) == -EADDRINUSE && !port &&
	       chosen < LAST_PORT)
		chosen++;
	listener->address = must_format(endpoint.any.sa_family == AF_INET6 ? "[%s]:%u" : "%s:%u",
					shown, chosen);
	return listener->fd < 0 ? explain_failure(listener, port, err) : 0;
}

void listener_prepare_poll(const struct listener *listener,
			   struct pollfd watched[LISTENER_POLL_COUNT])
{
	watched[0] = (struct pollfd){ .fd = listener->fd, .events = POLLIN };
	for (int index = 0; index < LISTENER_CALLERS; index++)
		watched[1 + index] =
			(struct pollfd){ .fd = listener->callers[index].fd, .events = POLLIN };
}

static void accept_caller(struct listener *listener)
{
	int fd = accept4(listener->fd, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
	struct caller *caller = &listener->callers[listener->next_caller % LISTENER_CALLERS];
	int on = 1;

	if (fd < 0)
		return;
	setsockopt(fd, SOL_SOCKET, SO_SNDBUF, &(int){ SEND_BUFFER_BYTES }, sizeof(int));
	setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof(on));
	file_close(&caller->fd);
	*caller = (struct caller){ .fd = fd };
	listener->next_caller++;
}

/* Returns whether the handshake is complete. */
static bool read_handshake(struct caller *caller)
{
	ssize_t length = recv(caller->fd, caller->handshake + caller->received,
			      HANDSHAKE_BYTES - caller->received, 0);

	if (length > 0)
		caller->received += length;
	else if (!length || errno != EAGAIN)
		file_close(&caller->fd);
	return caller->received == HANDSHAKE_BYTES;
}

static void refuse(struct caller *caller, uint8_t reason)
{
	send(caller->fd, &reason, 1, MSG_NOSIGNAL);
	file_close(&caller->fd);
}

static bool is_new_refusal(struct listener *listener, uint64_t refusal)
{
	bool is_new = listener->last_refusal != refusal;

	listener->last_refusal = refusal;
	return is_new;
}

/* The stream has the capture's contents, which other users cannot read. */
static bool may_connect(const struct listener *listener, const struct caller *caller)
{
	uid_t user;

	return !listener->is_private || (peer_find_user(caller->fd, &user) &&
					 (!user || user == getuid() || user == listener->invoker));
}

int listener_serve(struct listener *listener, bool busy, uint32_t *protocol,
		   const struct warner *warner)
{
	accept_caller(listener);
	for (int index = 0; index < LISTENER_CALLERS; index++) {
		struct caller *caller = &listener->callers[index];

		if (caller->fd < 0 || !read_handshake(caller))
			continue;
		memcpy(protocol, caller->handshake + strlen(HANDSHAKE_MAGIC), sizeof(*protocol));
		if (memcmp(caller->handshake, HANDSHAKE_MAGIC, strlen(HANDSHAKE_MAGIC)) != 0) {
			if (is_new_refusal(listener, UINT64_MAX))
				warnf(warner, "hung up on a peer at %s that is not Tracy",
				      listener->address);
			file_close(&caller->fd);
		} else if (*protocol != TRACY_PROTOCOL_0_13 && *protocol != TRACY_PROTOCOL_0_14) {
			if (is_new_refusal(listener, *protocol + 1ULL))
				warnf(warner,
				      "refused a viewer that speaks protocol %u; "
				      "bpfprof works with " TRACY_RELEASES,
				      *protocol);
			refuse(caller, REFUSAL_PROTOCOL);
		} else if (!may_connect(listener, caller)) {
			if (is_new_refusal(listener, UINT64_MAX - 1))
				warnf(warner, "refused a viewer that is not known to be yours; "
					      "--listen 127.0.0.1 admits every local user");
			file_close(&caller->fd);
		} else if (busy) {
			refuse(caller, REFUSAL_BUSY);
		} else {
			return file_release(&caller->fd);
		}
	}
	return -1;
}

void listener_close(struct listener *listener)
{
	file_close(&listener->fd);
	for (int index = 0; index < LISTENER_CALLERS; index++)
		file_close(&listener->callers[index].fd);
	free(listener->address);
}
