#include "tracy/server.h"

#include <errno.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "base/thread.h"
#include "tracy/listener.h"
#include "tracy/viewer.h"

enum {
	/* The polling interval for conditions that have no descriptor. */
	RETRY_MS = 20,
};

enum {
	WATCH_WAKE,
	WATCH_VIEWER,
	WATCH_LISTENER,
	WATCH_COUNT = WATCH_LISTENER + LISTENER_POLL_COUNT,
};

struct tracy_server {
	struct tracy_options options;
	struct listener listener;
	struct address_table table;
	struct backlog backlog;
	struct feed feed;
	pthread_t thread;
	bool running;
	/* Readable once the thread is done. */
	int done_fd;

	atomic_bool had_viewer;
	/* When the input ended; 0 until then. */
	_Atomic uint64_t ended_at;
	atomic_bool quitting;

	/* Used only by the server's thread. */
	struct viewer *viewer;
};

static void tell_of_gaps(const struct tracy_server *server, const struct tracy_stream *stream)
{
	const struct warner *warner = server->options.warner;

	if (stream->missed.events)
		warnf(warner,
		      "Tracy missed %s events (%s samples) by coming late or reading slowly; "
		      "the capture has them\n  raise --tracy-memory, or use: bpfprof replay --tracy",
		      text_count(stream->missed.events).text,
		      text_count(stream->missed.samples).text);
	if (stream->refused)
		warnf(warner,
		      "left out %s %s that Tracy cannot hold: it takes 65,000 threads, 256 CPUs, "
		      "10,000 plots and only finite values",
		      text_count(stream->refused).text,
		      text_plural(stream->refused, "event", "events"));
}

static void disconnect_viewer(struct tracy_server *server, enum viewer_state state)
{
	static const char *const reasons[] = {
		[VIEWER_CONNECTED] = "was cut off",
		[VIEWER_LEFT] = "left",
		[VIEWER_PROTOCOL_ERROR] = "broke the protocol, and was cut off",
		[VIEWER_STALLED] = "stalled, and was cut off",
	};
	const struct tracy_stream *stream = &server->viewer->stream;
	struct short_text samples = text_count(stream->samples);
	const char *unit = text_plural(stream->samples, "sample", "samples");

	if (state == VIEWER_DONE)
		warnf(server->options.announcer, "sent %s %s to Tracy", samples.text, unit);
	else
		warnf(state == VIEWER_LEFT ? server->options.announcer : server->options.warner,
		      "the Tracy viewer %s after at most %s %s", reasons[state], samples.text,
		      unit);
	tell_of_gaps(server, stream);
	viewer_free(server->viewer);
	server->viewer = NULL;
}

static void serve_viewer(struct tracy_server *server)
{
	uint64_t timeout = server->options.request->stall_timeout_ns;
	uint64_t ended_at = server->ended_at;
	enum viewer_state state = viewer_serve(server->viewer, ended_at);

	if (state == VIEWER_CONNECTED && ended_at && !server->options.is_replay &&
	    clock_now() > MAX(ended_at, server->viewer->active_at) + timeout)
		state = VIEWER_STALLED;
	if (state != VIEWER_CONNECTED)
		disconnect_viewer(server, state);
}

static void serve_callers(struct tracy_server *server)
{
	uint32_t protocol = 0;
	int fd = listener_serve(&server->listener, server->viewer, &protocol,
				server->options.warner);

	if (fd < 0)
		return;
	server->viewer = viewer_new(fd, protocol, &server->feed);
	server->had_viewer = true;
	warnf(server->options.announcer, "a Tracy viewer has connected (protocol %u)", protocol);
}

static bool has_work(const struct tracy_server *server)
{
	uint64_t ended_at = server->ended_at;

	if (server->quitting || server->viewer)
		return !server->quitting;
	if (server->had_viewer)
		return !ended_at && !server->options.is_replay;
	return !ended_at || clock_now() - ended_at < server->options.request->connect_timeout_ns;
}

static void wait_for_activity(struct tracy_server *server)
{
	const struct viewer *viewer = server->viewer;
	bool described = server->feed.described;
	struct pollfd watched[WATCH_COUNT] = {
		[WATCH_WAKE] = { .fd = server->backlog.wake_fd, .events = POLLIN },
		[WATCH_VIEWER] = { .fd = -1 },
	};
	bool must_retry =
		!described || server->ended_at || (viewer && viewer->queries.waiting.count);
	eventfd_t count;

	if (viewer)
		watched[WATCH_VIEWER] =
			(struct pollfd){ viewer->fd, viewer_poll_events(viewer), 0 };
	listener_prepare_poll(&server->listener, watched + WATCH_LISTENER);
	poll(watched, described ? WATCH_COUNT : WATCH_LISTENER, must_retry ? RETRY_MS : -1);
	eventfd_read(server->backlog.wake_fd, &count);
}

static void *run_server(void *context)
{
	struct tracy_server *server = context;

	while (has_work(server)) {
		wait_for_activity(server);
		if (server->viewer)
			serve_viewer(server);
		if (server->feed.described && has_work(server))
			serve_callers(server);
	}
	if (server->viewer)
		disconnect_viewer(server, VIEWER_CONNECTED);
	backlog_abandon(&server->backlog);
	eventfd_write(server->done_fd, 1);
	return NULL;
}

struct tracy_server *tracy_server_open(const struct tracy_options *options, struct error *err)
{
	struct tracy_server *server = must_calloc(1, sizeof(*server));
	const struct tracy_request *request = options->request;

	server->options = *options;
	server->table = (struct address_table){ .lock = PTHREAD_MUTEX_INITIALIZER };
	server->backlog = (struct backlog){
		.max_bytes = request->backlog_bytes,
		.lossless = options->is_replay,
		.wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
		.lock = PTHREAD_MUTEX_INITIALIZER,
		.has_space = PTHREAD_COND_INITIALIZER,
	};
	server->done_fd = eventfd(0, EFD_CLOEXEC);
	feed_init(&server->feed, options->catalog, &server->backlog, &server->table);
	server->feed.outline_target = options->outline_target;
	if (!listener_open(&server->listener, request->host, request->port, request->invoker,
			   err)) {
		if (server->backlog.wake_fd >= 0 && server->done_fd >= 0)
			return server;
		error_set(err, EMFILE, "cannot set up the Tracy stream\n  check ulimit -n");
	}
	tracy_server_free(server);
	return NULL;
}

struct live_sink *tracy_server_sink(struct tracy_server *server)
{
	return &server->feed.live;
}

int tracy_server_start(struct tracy_server *server, struct error *err)
{
	warnf(server->options.announcer, "listening for Tracy on %s", server->listener.address);
	if (thread_start(&server->thread, "bpfprof-tracy", 0, run_server, server, err))
		return -err->code;
	server->running = true;
	return 0;
}

static void stop_thread(struct tracy_server *server)
{
	server->quitting = true;
	eventfd_write(server->backlog.wake_fd, 1);
	if (server->running)
		pthread_join(server->thread, NULL);
	server->running = false;
}

void tracy_server_finish(struct tracy_server *server, bool awaits_viewer, int interrupt_fd)
{
	struct pollfd watched[] = { { server->done_fd, POLLIN, 0 }, { interrupt_fd, POLLIN, 0 } };
	const struct tracy_options *options = &server->options;

	server->ended_at = clock_now();
	eventfd_write(server->backlog.wake_fd, 1);
	if (!server->had_viewer && awaits_viewer && !options->is_replay)
		warnf(options->announcer,
		      "waiting up to %s for a Tracy viewer on %s; Ctrl-C gives up",
		      text_duration(options->request->connect_timeout_ns).text,
		      server->listener.address);
	if (server->had_viewer || awaits_viewer)
		TEMP_FAILURE_RETRY(poll(watched, ARRAY_LENGTH(watched), -1));
	stop_thread(server);
	if (!server->had_viewer)
		warnf(options->warner,
		      "no Tracy viewer came; serve the capture later with: bpfprof replay --tracy");
	else if (server->table.overflowed)
		warnf(options->warner, "the stream has named all the code that it can; "
				       "Tracy shows later frames as [too many functions]");
}

void tracy_server_free(struct tracy_server *server)
{
	if (!server)
		return;
	stop_thread(server);
	listener_close(&server->listener);
	backlog_abandon(&server->backlog);
	feed_free(&server->feed);
	address_table_free(&server->table);
	file_close(&server->backlog.wake_fd);
	file_close(&server->done_fd);
	free(server);
}
