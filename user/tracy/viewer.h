/* The connection to one viewer, after its handshake. It never blocks. */
#pragma once

#include "tracy/feed.h"
#include "tracy/queries.h"

enum viewer_state {
	VIEWER_CONNECTED,
	/* It has received everything, and has no queries left. */
	VIEWER_DONE,
	VIEWER_LEFT,
	VIEWER_PROTOCOL_ERROR,
	VIEWER_STALLED,
};

struct viewer {
	int fd;
	struct backlog *backlog;
	struct wire wire;
	struct tracy_stream stream;
	struct queries queries;
	struct buffer records;
	/* The start of a query. */
	struct buffer received;
	bool stream_is_complete;
	/* The backlog was empty when it last looked. */
	bool caught_up;
	/* When it last took or sent anything. */
	uint64_t active_at;
};

/* Takes over the socket. `feed->described` must be set. */
struct viewer *viewer_new(int fd, uint32_t protocol, struct feed *feed);

/* Does a bounded amount of work. With `input_ended`, nothing more will be put in the backlog. */
enum viewer_state viewer_serve(struct viewer *viewer, bool input_ended);

/* What poll() should wait for, beside the backlog. */
short viewer_poll_events(const struct viewer *viewer);

void viewer_free(struct viewer *viewer);
