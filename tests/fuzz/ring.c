/* The memory that a process shares through libbpfprof, from its offer to the events that it gives.
 * An input is a row of steps, since the process may write between any two of the recorder's:
 *
 *	step = WRITE_... OFFSET LENGTH BYTES | POLL TIME | TAKE COUNT, and the first POLL opens it
 */
#include <fcntl.h>
#include <unistd.h>

#include "base/file.h"
#include "ingest/marks.h"
#include "tests/fuzz/fuzz.h"

enum step {
	WRITE_HEADER,
	WRITE_TEXTS,
	WRITE_LAST_TEXTS,
	WRITE_STATES,
	WRITE_CHUNKS,
	POLL,
	TAKE,
	STEP_COUNT,
};

struct recorder {
	struct sink sink;
	int fd;
	struct shared_ring ring;
	bool is_open;
	struct code_tracker code;
	struct task_table tasks;
	struct traced_process process;
	struct traced_thread thread;
	struct mark_builder marks;
	size_t open_zones;
};

static void check_event(struct sink *sink, const struct event *event)
{
	struct recorder *recorder = CONTAINER_OF(sink, struct recorder, sink);

	assert(event_is_mark(event) || event->type == EVENT_RENAME);
	if (event_is_mark(event))
		assert(strlen(event->mark.name) <= RING_TEXT_MAX_LENGTH &&
		       strlen(event->mark.category) <= RING_TEXT_MAX_LENGTH);
	recorder->open_zones += event->type == EVENT_ZONE_BEGIN;
	assert(event->type != EVENT_ZONE_END || recorder->open_zones);
	recorder->open_zones -= event->type == EVENT_ZONE_END;
}

static void write_memory(const struct recorder *recorder, enum step step, struct slice *input)
{
	const size_t starts[] = {
		[WRITE_TEXTS] = RING_CHUNK_BYTES,
		[WRITE_LAST_TEXTS] = RING_CHUNK_BYTES + RING_TEXTS_BYTES - UINT8_MAX,
		[WRITE_STATES] = RING_CHUNK_BYTES + RING_TEXTS_BYTES,
		[WRITE_CHUNKS] = ring_chunks_offset(RING_MIN_CHUNKS),
	};
	size_t offset = starts[step] + slice_fixed(input, sizeof(uint16_t));
	struct slice bytes = slice_take(input, slice_byte(input));

	if (bytes.left)
		(void)!pwrite(recorder->fd, bytes.next, bytes.left, (off_t)offset);
}

static void take_events(struct recorder *recorder, size_t count)
{
	for (; count && shared_ring_next_time(&recorder->ring) != UINT64_MAX; count--) {
		struct shared_event event = shared_ring_take(&recorder->ring);

		assert(event.record.time <= recorder->ring.horizon);
		assert(event.record.kind < RING_KIND_COUNT);
		marks_add(&recorder->marks, &recorder->thread, &recorder->ring, &event.record);
	}
	shared_ring_has_more(&recorder->ring);
}

static void take_step(struct recorder *recorder, struct slice *input)
{
	enum step step = slice_byte(input) % STEP_COUNT;

	if (step == POLL && !recorder->is_open)
		recorder->is_open = !shared_ring_open(&recorder->ring, recorder->fd);
	if (step < POLL)
		write_memory(recorder, step, input);
	else if (!recorder->is_open)
		input->left = 0;
	else if (step == POLL)
		shared_ring_poll(&recorder->ring, recorder->ring.horizon + slice_byte(input));
	else
		take_events(recorder, slice_byte(input));
}

void fuzz_one(struct slice input)
{
	struct recorder recorder = {
		.sink.add = check_event,
		.fd = fuzz_file((struct slice){ 0 }),
		.tasks = { .code = &recorder.code, .sink = &recorder.sink },
		.thread = { .thread.id = 1, .owner = &recorder.process, .watched = true },
		.marks = { .tasks = &recorder.tasks, .sink = &recorder.sink },
	};

	if (ftruncate(recorder.fd, (off_t)ring_bytes(RING_MIN_CHUNKS)) ||
	    fcntl(recorder.fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW))
		abort();
	while (input.left)
		take_step(&recorder, &input);
	if (recorder.is_open) {
		/* Whatever state the ring is in, reading it must end. */
		take_events(&recorder, SIZE_MAX);
		marks_end_ring(&recorder.marks, &recorder.ring, recorder.ring.horizon);
		shared_ring_close(&recorder.ring);
	}
	assert(!recorder.open_zones);
	marks_free(&recorder.marks);
	file_close(&recorder.fd);
}
