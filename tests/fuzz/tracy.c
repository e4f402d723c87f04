/* What a peer sends to the Tracy port, from its handshake on, over a socket pair. */
#include <lz4.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/file.h"
#include "tests/fuzz/fuzz.h"
#include "tracy/listener.h"
#include "tracy/viewer.h"

enum {
	WELCOME_BYTES = 1171,
	MAX_FRAME_BYTES = 256 << 10,
	FUNCTION_BYTES = 16,
};

static uint32_t make_stack(struct catalog *catalog)
{
	struct module module = { MODULE_ELF, true, module_id_from_digest(1), "/bin/program" };
	uint32_t number = catalog_add_module(catalog, &module);
	uint32_t caller = catalog_add_frame(catalog, number, 0x100, NULL);
	uint32_t leaf = catalog_add_frame(catalog, number, 0x204,
					  &(struct symbol){ 0x200, FUNCTION_BYTES, "work" });
	AUTO_SOURCE struct source source = { 0 };
	uint32_t stack;

	vector_push(&source.levels, (struct source_level){ "", "work.c", 7 });
	vector_push(&source.levels, (struct source_level){ "inlined", "work.h", 9 });
	catalog_add_source(catalog, &source, true);
	stack = catalog_add_stack(catalog, catalog_add_stack(catalog, CUT_NONE, caller), leaf);
	return catalog_add_stack(catalog, stack, leaf + 1);
}

/* Something of each kind that a viewer can ask about. */
static void record(struct feed *feed, struct catalog *catalog)
{
	struct process process = { .id = 1, .pid = 100, .command = "program" };
	struct thread thread = { .id = 1, .tid = 100, .name = "main", .process = &process };
	struct recording recording = recording_blank();
	const struct event events[] = {
		{ .type = EVENT_START, .recording = &recording },
		{ 1, &thread, .type = EVENT_SAMPLE, .stack = make_stack(catalog) },
		{ 2, &thread, .type = EVENT_COUNTER, .mark = { "plot", "", .value = 1 } },
		{ 3, &thread, .type = EVENT_FRAME_MARK,
		  .mark = { .name = "tick", .category = "" } },
		{ 4, .type = EVENT_STOP, .recording = &recording },
	};

	for (size_t index = 0; index < ARRAY_LENGTH(events); index++)
		sink_add(&feed->live.sink, &events[index]);
}

static void check_frames(struct slice sent)
{
	static char items[MAX_FRAME_BYTES];

	slice_take(&sent, WELCOME_BYTES);
	while (sent.left) {
		struct slice frame = slice_take(&sent, slice_fixed(&sent, sizeof(uint32_t)));

		assert(frame.failed || LZ4_decompress_safe((const char *)frame.next, items,
							   (int)frame.left, sizeof(items)) > 0);
	}
}

static struct viewer *greet(int fd, struct feed *feed)
{
	struct listener listener = { .fd = -1, .address = must_strdup("a socket pair") };
	uint32_t protocol = 0;

	for (int index = 0; index < LISTENER_CALLERS; index++)
		listener.callers[index].fd = index ? -1 : fd;
	fd = listener_serve(&listener, false, &protocol, &fuzz_warner);
	listener_close(&listener);
	return fd < 0 ? NULL : viewer_new(fd, protocol, feed);
}

static bool send_piece(int fd, struct slice *input, size_t length)
{
	struct slice piece = slice_take(input, MIN(length, input->left));

	return piece.left && send(fd, piece.next, piece.left, MSG_NOSIGNAL) > 0;
}

static void converse(struct slice input, struct feed *feed)
{
	size_t piece_bytes = slice_byte(&input) + 1;
	enum viewer_state state = VIEWER_CONNECTED;
	AUTO_BUFFER struct buffer answers = { 0 };
	struct viewer *viewer;
	int ends[2];

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, ends))
		abort();
	send_piece(ends[0], &input, HANDSHAKE_BYTES);
	viewer = greet(ends[1], feed);
	while (viewer && state == VIEWER_CONNECTED) {
		if (!send_piece(ends[0], &input, piece_bytes))
			shutdown(ends[0], SHUT_WR);
		state = viewer_serve(viewer, true);
		viewer_poll_events(viewer);
		file_read_all(ends[0], &answers);
	}
	check_frames(slice_of(answers.items, answers.count));
	viewer_free(viewer);
	close(ends[0]);
}

void fuzz_one(struct slice input)
{
	struct catalog *catalog = catalog_new();
	struct address_table table = { .lock = PTHREAD_MUTEX_INITIALIZER };
	struct backlog backlog = { .max_bytes = SIZE_MAX,
				   .wake_fd = -1,
				   .lock = PTHREAD_MUTEX_INITIALIZER,
				   .has_space = PTHREAD_COND_INITIALIZER };
	struct feed feed;

	feed_init(&feed, catalog, &backlog, &table);
	record(&feed, catalog);
	converse(input, &feed);
	backlog_abandon(&backlog);
	feed_free(&feed);
	address_table_free(&table);
	catalog_free(catalog);
}
