#include "tracy/viewer.h"

#include <errno.h>
#include <poll.h>
#include <sys/socket.h>

#include "base/clock.h"
#include "base/file.h"

enum {
	/* Events wait for a slow viewer in the backlog, where answers can overtake them. */
	MAX_UNSENT_FOR_EVENTS = 64 << 10,
	MAX_UNSENT_FOR_QUERIES = 1 << 20,
	RECEIVE_BYTES = 1024 * QUERY_BYTES,
};

struct viewer *viewer_new(int fd, uint32_t protocol, struct feed *feed)
{
	struct viewer *viewer = must_calloc(1, sizeof(*viewer));
	struct welcome welcome = feed->welcome;
	uint64_t start = MAX(backlog_start(feed->backlog), welcome.start_ns);

	welcome.start_unix_ns += start - welcome.start_ns;
	welcome.start_ns = start;
	*viewer = (struct viewer){
		.fd = fd,
		.backlog = feed->backlog,
		.wire.protocol = protocol,
		.stream = { .wire = &viewer->wire, .time = start, .main_pid = welcome.pid },
		.queries = { .stream = &viewer->stream,
			     .table = feed->table,
			     .sources = feed->sources },
		.active_at = clock_now(),
	};
	wire_welcome(&viewer->wire, &welcome);
	return viewer;
}

static enum viewer_state receive_queries(struct viewer *viewer)
{
	struct buffer *received = &viewer->received;
	enum query_result outcome = QUERY_TAKEN;
	struct slice unread;
	ssize_t length;

	vector_reserve(received, received->count + RECEIVE_BYTES);
	length = recv(viewer->fd, received->items + received->count, RECEIVE_BYTES, 0);
	if (length <= 0)
		return length && errno == EAGAIN ? VIEWER_CONNECTED : VIEWER_LEFT;
	viewer->active_at = clock_now();
	unread = slice_of(received->items, received->count + length);
	while (unread.left >= QUERY_BYTES && outcome == QUERY_TAKEN)
		outcome = queries_take(&viewer->queries, slice_take(&unread, QUERY_BYTES));
	memmove(received->items, unread.next, unread.left);
	received->count = unread.left;
	if (outcome == QUERY_DISCONNECT)
		return viewer->stream_is_complete ? VIEWER_DONE : VIEWER_LEFT;
	return outcome == QUERY_MALFORMED ? VIEWER_PROTOCOL_ERROR : VIEWER_CONNECTED;
}

static void take_events(struct viewer *viewer, bool input_ended)
{
	struct buffer *records = &viewer->records;
	struct event_count dropped;

	viewer->caught_up = !backlog_take(viewer->backlog, records, &dropped);
	if (!viewer->caught_up) {
		stream_add(&viewer->stream, slice_of(records->items, records->count), dropped);
	} else if (input_ended && !viewer->stream_is_complete) {
		stream_end(&viewer->stream);
		viewer->stream_is_complete = true;
	}
}

static enum viewer_state send_frames(struct viewer *viewer)
{
	struct buffer *out = &viewer->wire.out;
	ssize_t length;

	wire_flush(&viewer->wire);
	if (!out->count)
		return VIEWER_CONNECTED;
	length = send(viewer->fd, out->items, out->count, MSG_NOSIGNAL);
	if (length < 0)
		return errno == EAGAIN ? VIEWER_CONNECTED : VIEWER_LEFT;
	vector_splice(out, 0, (size_t)length, 0);
	viewer->active_at = clock_now();
	return VIEWER_CONNECTED;
}

enum viewer_state viewer_serve(struct viewer *viewer, bool input_ended)
{
	if (viewer->wire.out.count < MAX_UNSENT_FOR_QUERIES) {
		enum viewer_state state = receive_queries(viewer);

		if (state != VIEWER_CONNECTED)
			return state;
		queries_answer(&viewer->queries, viewer->stream_is_complete);
	}
	viewer->caught_up = false;
	if (viewer->wire.out.count < MAX_UNSENT_FOR_EVENTS)
		take_events(viewer, input_ended);
	return send_frames(viewer);
}

short viewer_poll_events(const struct viewer *viewer)
{
	size_t unsent = viewer->wire.out.count;
	short events = 0;

	if (unsent < MAX_UNSENT_FOR_QUERIES)
		events |= POLLIN;
	if (unsent || !viewer->caught_up)
		events |= POLLOUT;
	return events;
}

void viewer_free(struct viewer *viewer)
{
	if (!viewer)
		return;
	file_close(&viewer->fd);
	wire_free(&viewer->wire);
	stream_free(&viewer->stream);
	queries_free(&viewer->queries);
	buffer_free(&viewer->records);
	buffer_free(&viewer->received);
	free(viewer);
}
