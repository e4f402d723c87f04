/* The socket that viewers connect to, and their handshakes. It never blocks. */
#pragma once

#include <poll.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/error.h"

enum {
	/* A silent peer cannot block others: the oldest connection is dropped. */
	LISTENER_CALLERS = 8,
	LISTENER_POLL_COUNT = 1 + LISTENER_CALLERS,
	HANDSHAKE_BYTES = 12,
};

struct caller {
	int fd;
	uint8_t handshake[HANDSHAKE_BYTES];
	uint8_t received;
};

struct listener {
	int fd;
	/* Such as 127.0.0.1:8086. */
	char *address;
	/* Only root, our own user and `invoker` may connect. True unless a host was given. */
	bool is_private;
	uid_t invoker;
	struct caller callers[LISTENER_CALLERS];
	unsigned next_caller;
	/* A peer that is refused may try again and again. */
	uint64_t last_refusal;
};

/* `host` may be NULL for loopback, and `port` 0 for the first free one of Tracy's. Close it even if
 * this fails. */
int listener_open(struct listener *listener, const char *host, uint16_t port, uid_t invoker,
		  struct error *err);

void listener_prepare_poll(const struct listener *listener,
			   struct pollfd watched[LISTENER_POLL_COUNT]);

/* Returns the socket of a viewer whose handshake names a supported protocol, or -1. Others are
 * refused, and while `busy` all are. */
int listener_serve(struct listener *listener, bool busy, uint32_t *protocol,
		   const struct warner *warner);

void listener_close(struct listener *listener);
