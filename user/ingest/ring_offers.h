/* Receives the ring descriptors that processes send to a launch's socket. Anyone on the machine can
 * connect. */
#pragma once

#include <sys/types.h>

#include "base/vector.h"

/* Zero it, then set `listener`, which is borrowed, and may be -1. */
struct ring_offers {
	int listener;
	/* Connections that have sent nothing yet, oldest first. */
	VECTOR(int) waiting;
};

/* Never blocks. `take` borrows the descriptor; the pid comes from the kernel, in our PID
 * namespace. */
void ring_offers_collect(struct ring_offers *offers, void (*take)(void *context, pid_t pid, int fd),
			 void *context);

void ring_offers_free(struct ring_offers *offers);
