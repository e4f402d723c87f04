/* Serves a recording to the Tracy profiler, one viewer at a time, from a thread of its own.
 *
 *   events → feed → backlog → stream → wire → socket
 *              └→ addresses ← queries ←───────┘
 */
#pragma once

#include <sys/types.h>

#include "base/error.h"
#include "capture/catalog.h"
#include "capture/live_sink.h"

struct tracy_server;

/* What the user asked for. */
struct tracy_request {
	bool enabled;
	/* NULL for loopback, and then only for root, our own user, and the one who ran sudo. */
	const char *host;
	uid_t invoker;
	/* 0 for the first free one of Tracy's. */
	uint16_t port;
	/* For the events that no viewer has taken yet. */
	uint64_t backlog_bytes;
	/* How long to wait at the end for a first viewer, and for one that has stalled. */
	uint64_t connect_timeout_ns;
	uint64_t stall_timeout_ns;
};

/* All borrowed. The warner and the announcer are called on any thread. */
struct tracy_options {
	const struct tracy_request *request;
	const struct catalog *catalog;
	/* The events can wait: the sink blocks rather than drop any, and one viewer is served. */
	bool is_replay;
	/* The target's command has not been through a reader, so send only its outline
	 * (base/command_outline.h). */
	bool outline_target;
	const struct warner *warner;
	const struct warner *announcer;
};

/* Takes the port, and starts no thread yet. Returns NULL and fills err on failure. */
struct tracy_server *tracy_server_open(const struct tracy_options *options, struct error *err);

struct live_sink *tracy_server_sink(struct tracy_server *server);

int tracy_server_start(struct tracy_server *server, struct error *err);

/* Call after the last event. Returns once the viewer has had all, or has left or stalled, or when
 * `interrupt_fd` is readable. If none has come yet, it waits only with `awaits_viewer`. */
void tracy_server_finish(struct tracy_server *server, bool awaits_viewer, int interrupt_fd);

/* Before the catalog is freed. */
void tracy_server_free(struct tracy_server *server);
