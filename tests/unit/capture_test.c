#include <inttypes.h>
#include <unistd.h>
#include <zstd.h>

#include "analysis/live_summary.h"
#include "base/file.h"
#include "capture/block.h"
#include "capture/columns.h"
#include "capture/labels.h"
#include "capture/reader.h"
#include "capture/writer.h"
#include "unit.h"

enum {
	THREADS = 5,
};

/* Writes down each event in full, so that two streams can be compared as text. */
struct transcript {
	struct sink sink;
	const struct catalog *catalog;
	struct buffer text;
};

static void transcribe(struct sink *sink, const struct event *event)
{
	struct transcript *transcript = CONTAINER_OF(sink, struct transcript, sink);
	const struct catalog *catalog = transcript->catalog;
	struct buffer *text = &transcript->text;

	if (event->type >= EVENT_STORED_TYPES)
		return;
	buffer_printf(text, "%d %" PRIu64 " %u %d %d %d", event->type, event->time, event->cpu,
		      event->state, event->syscall, event->after_loss);
	if (event->thread)
		buffer_printf(text, " %u/%u %s (%s)", event->thread->process->pid,
			      event->thread->tid, event->thread->name,
			      event->thread->process->command);
	if (event->other)
		buffer_printf(text, " by %u %d", event->other->tid, event->other->outside);
	if (event->type == EVENT_WAKE)
		buffer_printf(text, " source %d", event->source);
	if (event->type == EVENT_LOSS)
		buffer_printf(text, " %d %" PRIu64 " %" PRIu64, event->loss.kind, event->loss.count,
			      event->loss.since);
	if (event_fields(event->type) & HAS_NAME)
		buffer_printf(text, " %s/%s %g %" PRIu64, event->mark.category, event->mark.name,
			      event->mark.value, event->mark.flow_id);
	for (uint32_t stack = event->stack; !stack_is_empty(stack);
	     stack = stack_caller(catalog, stack))
		buffer_printf(text, " %s@%" PRIx64 " %d %d",
			      frame_name(catalog, stack_leaf(catalog, stack)),
			      stack_leaf(catalog, stack)->offset,
			      stack_leaf(catalog, stack)->type.kind,
			      stack_leaf(catalog, stack)->type.language);
	if (event->type == EVENT_VALUE)
		buffer_printf(text, " %d=%" PRId64, event->value.kind, event->value.amount);
	buffer_printf(text, " on %s:%s", catalog_resource(catalog, event->resource).kind,
		      catalog_resource(catalog, event->resource).name);
	catalog_for_each_label(label, catalog, event->labels)
		buffer_printf(text, " %s=%s", label.key, label.value);
	buffer_printf(text, " cut %d\n", stack_cut(catalog, event->stack));
}

/* Functions are 0x100 long; every third has no name, and every fifth no symbol at all. */
static uint32_t random_stack(struct catalog *catalog, uint64_t *seed)
{
	uint32_t stack = next_random(seed) % CUT_DAMAGED;

	for (uint64_t depth = next_random(seed) % 6; depth; depth--) {
		uint64_t which = next_random(seed) % 3;
		struct module module = { MODULE_ELF, which, module_id_from_digest(which),
					 which ? "/lib/a.so" : "/bin/b" };
		uint64_t function = next_random(seed) % 30;
		AUTO_FREE char *name = must_format("f%" PRIu64 "_%" PRIu64, which, function);
		struct symbol symbol = { function << 8, 0x100, function % 3 ? name : "" };

		stack = catalog_add_stack(
			catalog, stack,
			catalog_add_typed_frame(catalog, catalog_add_module(catalog, &module),
						symbol.start + next_random(seed) % 4 * 0x55,
						function % 5 ? &symbol : NULL,
						(struct frame_type){ function % FRAME_KIND_COUNT,
								     function % LANGUAGE_COUNT }));
	}
	return stack;
}

/* Often none. */
static uint32_t random_labels(struct catalog *catalog, uint64_t *seed)
{
	AUTO_BUFFER struct buffer set = { 0 };

	while (next_random(seed) % 3 == 0)
		label_set_append(&set, next_random(seed) % 2 ? "task" : "",
				 event_type_names[next_random(seed) % EVENT_STORED_TYPES]);
	return catalog_add_labels(catalog, slice_of(set.items, set.count));
}

static struct event random_event(struct catalog *catalog, struct thread *threads, uint64_t time,
				 uint64_t *seed)
{
	struct event event = { .type = next_random(seed) % EVENT_STORED_TYPES,
			       .time = time,
			       .syscall = SYSCALL_NONE };
	struct thread *thread = &threads[next_random(seed) % THREADS];
	unsigned fields = event_fields(event.type);

	if (event.type == EVENT_RENAME)
		thread->name[0] = (char)('a' + next_random(seed) % 26);
	event.thread = fields & HAS_THREAD ? thread : NULL;
	event.other = fields & HAS_OTHER && next_random(seed) % 2 ? &threads[0] : NULL;
	event.cpu = fields & HAS_CPU ? next_random(seed) % 300 : 0;
	event.stack = fields & HAS_STACK ? random_stack(catalog, seed) : 0;
	event.state = fields & HAS_STATE ? next_random(seed) % THREAD_STATE_COUNT : 0;
	event.after_loss = fields & HAS_AFTER_LOSS && next_random(seed) % 2;
	if (fields & HAS_SYSCALL)
		event.syscall = (int32_t)(next_random(seed) % 400) - 1;
	if (event.type == EVENT_WAKE)
		event.source = next_random(seed) % WAKE_SOURCE_COUNT;
	if (event.type == EVENT_LOSS)
		event.loss = (typeof(event.loss)){ LOSS_WAKES, next_random(seed), time - 7 };
	event.resource = random_labels(catalog, seed);
	event.labels = random_labels(catalog, seed);
	if (event.type == EVENT_VALUE)
		event.value = (typeof(event.value)){ next_random(seed) % VALUE_KIND_COUNT,
						     (int64_t)next_random(seed) - INT32_MAX };
	if (event.type == EVENT_NOTE)
		event.note = "a note";
	if (fields & HAS_NAME) {
		event.mark.name = event_type_names[next_random(seed) % EVENT_STORED_TYPES];
		event.mark.category = next_random(seed) % 2 ? "audio" : "";
	}
	if (event.type == EVENT_COUNTER)
		event.mark.value = (double)(next_random(seed) % 1000) / -8;
	if (event.type == EVENT_FLOW_BEGIN || event.type == EVENT_FLOW_END)
		event.mark.flow_id = next_random(seed);
	return event;
}

/* Several blocks in several segments. Returns the file, and what went into it in `expected`. */
static int write_random_capture(int event_count, struct buffer *expected)
{
	struct catalog *catalog = catalog_new();
	int fd = file_holding(NULL, 0);
	struct capture_writer *writer = capture_writer_new(fd, catalog);
	struct sink *sink = capture_writer_sink(writer);
	struct transcript transcript = { { transcribe }, catalog, { 0 } };
	struct process process = { .id = 9, .pid = 100, .command = "server --flag" };
	struct recording recording = recording_blank();
	struct thread threads[THREADS];
	uint64_t time = 1000;
	uint64_t seed = 2;

	for (uint32_t index = 0; index < THREADS; index++)
		threads[index] =
			(struct thread){ index + 1, 100 + index, !index, "name", &process };
	recording.has_scheduler_events = true;
	recording.ending = ENDING_SIGNAL;
	sink_add(sink,
		 &(struct event){ .type = EVENT_START, .time = time, .recording = &recording });
	for (int index = 1; index <= event_count; index++) {
		struct event event = random_event(catalog, threads,
						  time += next_random(&seed) % 3 * 999999, &seed);

		sink_add(sink, &event);
		sink_add(&transcript.sink, &event);
		if (index % (event_count / 7) == 0)
			assert_int_equal(capture_writer_flush(writer), 0);
		if (index % (event_count / 3 + 1) == 0) {
			sink_add(sink,
				 &(struct event){ .type = EVENT_FORGET_STACKS, .time = time });
			catalog_clear(catalog);
		}
	}
	sink_add(sink,
		 &(struct event){ .type = EVENT_STOP, .time = time, .recording = &recording });
	capture_writer_free(writer);
	catalog_free(catalog);
	*expected = transcript.text;
	return fd;
}

struct replay {
	struct sink sink;
	struct transcript transcript;
	struct live_summary *summary;
};

static void transcribe_and_summarize(struct sink *sink, const struct event *event)
{
	struct replay *replay = CONTAINER_OF(sink, struct replay, sink);

	sink_add(&replay->transcript.sink, event);
	sink_add(&replay->summary->sink, event);
}

/* Returns the transcript, which is empty if the file cannot be opened. Its error counts as a
 * warning. */
static struct buffer read_back(int fd, struct buffer *warnings)
{
	AUTO_FREE char *path = must_format("/proc/self/fd/%d", fd);
	struct warner warner = warner_into(warnings);
	struct replay replay = { .sink = { transcribe_and_summarize },
				 .transcript.sink = { transcribe } };
	struct error err;
	struct capture_reader *reader =
		capture_reader_open((const char *[]){ path }, 1, &warner, &err);

	if (!reader) {
		warnf(&warner, "%s", err.message);
		return replay.transcript.text;
	}
	replay.transcript.catalog = capture_reader_catalog(reader);
	capture_reader_catalog(reader)->shows_interpreters = true;
	replay.summary = live_summary_new(replay.transcript.catalog);
	capture_reader_replay(reader, &replay.sink);
	live_summary_finish(replay.summary);
	live_summary_free(replay.summary);
	capture_reader_free(reader);
	return replay.transcript.text;
}

TEST(what_is_written_is_read_back_across_blocks_and_segments)
{
	AUTO_BUFFER struct buffer expected = { 0 };
	AUTO_BUFFER struct buffer warnings = { 0 };
	AUTO_CLOSE int fd = write_random_capture(20000, &expected);
	AUTO_BUFFER struct buffer actual = read_back(fd, &warnings);

	assert_string_equal(buffer_text(&warnings), "");
	assert_true(!strcmp(buffer_text(&actual), buffer_text(&expected)));
}

TEST(amounts_whose_sum_could_overflow_are_damage)
{
	struct thread thread = { .id = 1, .process = &(struct process){ .id = 2, .command = "" } };
	struct event value = { .type = EVENT_VALUE,
			       .thread = &thread,
			       .value = { VALUE_MINOR_FAULTS, 1LL << 61 } };
	struct recording recording = recording_blank();

	recording.ending = ENDING_SIGNAL;
	for (int count = 2; count <= 3; count++) {
		struct catalog *catalog = catalog_new();
		AUTO_CLOSE int fd = file_holding(NULL, 0);
		struct capture_writer *writer = capture_writer_new(fd, catalog);
		struct sink *sink = capture_writer_sink(writer);
		AUTO_BUFFER struct buffer warnings = { 0 };
		struct buffer transcript;

		sink_add(sink, &(struct event){ .type = EVENT_START, .recording = &recording });
		for (int index = 0; index < count; index++)
			sink_add(sink, &value);
		sink_add(sink, &(struct event){ .type = EVENT_STOP, .recording = &recording });
		capture_writer_free(writer);
		catalog_free(catalog);
		transcript = read_back(fd, &warnings);
		buffer_free(&transcript);
		assert_int_equal(!!strstr(buffer_text(&warnings), "past the limits"), count == 3);
	}
}

TEST(a_block_that_packs_too_well_is_padded_so_that_readers_take_it)
{
	ZSTD_CCtx *compressor = ZSTD_createCCtx();

	for (size_t length = 1; length < 4 << 20; length += length / 4 + 1) {
		AUTO_BUFFER struct buffer zeros = { 0 };
		AUTO_BUFFER struct buffer file = { 0 };
		AUTO_CLOSE int fd = -1;
		struct block_index index;
		struct error err;

		vector_extend_to(&zeros, length);
		block_append(&file, compressor, &(struct block){ .type = BLOCK_NAMES }, &zeros, 1);
		fd = file_holding(file.items, file.count);
		assert_int_equal(block_index_build(&index, fd, "capture", CHECK_CONTENTS, &err), 0);
		assert_true(block_read_payload(fd, index.blocks.items, &file));
		assert_int_equal(file.count, length);
		block_index_free(&index);
	}
	ZSTD_freeCCtx(compressor);
}

TEST(a_capture_cut_at_any_byte_gives_a_true_beginning_and_says_so)
{
	AUTO_BUFFER struct buffer expected = { 0 };
	AUTO_CLOSE int fd = write_random_capture(70, &expected);
	size_t longest = 0;

	for (off_t length = lseek(fd, 0, SEEK_END) - 1; length >= 0; length--) {
		AUTO_BUFFER struct buffer warnings = { 0 };
		AUTO_BUFFER struct buffer actual = { 0 };

		assert_int_equal(ftruncate(fd, length), 0);
		actual = read_back(fd, &warnings);
		assert_true(warnings.count > 0 && actual.count <= expected.count);
		assert_true(!strncmp(buffer_text(&actual), buffer_text(&expected), actual.count));
		longest = MAX(longest, actual.count);
	}
	assert_int_equal(longest, expected.count);
}

TEST(a_flipped_bit_anywhere_is_noticed)
{
	AUTO_BUFFER struct buffer expected = { 0 };
	AUTO_CLOSE int fd = write_random_capture(70, &expected);
	uint8_t byte;

	for (off_t offset = 0; pread(fd, &byte, 1, offset) == 1; offset++) {
		AUTO_BUFFER struct buffer warnings = { 0 };
		AUTO_BUFFER struct buffer actual = { 0 };
		uint8_t flipped = byte ^ 1 << offset % 8;

		assert_int_equal(pwrite(fd, &flipped, 1, offset), 1);
		actual = read_back(fd, &warnings);
		assert_true(warnings.count > 0);
		assert_int_equal(pwrite(fd, &byte, 1, offset), 1);
	}
}

TEST(a_stack_has_one_number_in_whatever_order_frames_are_added)
{
	struct catalog *catalog = catalog_new();
	struct hash_map expected = { 0 };
	uint32_t stack = CUT_NONE;
	uint64_t seed = 3;

	for (int round = 0; round < 50000; round++) {
		uint32_t caller =
			next_random(&seed) % 4 ? stack : next_random(&seed) % catalog->stacks.count;
		uint32_t frame = next_random(&seed) % 3;
		uint64_t key = pair_key(caller, frame);

		if (!hash_map_get(&expected, key))
			hash_map_set(&expected, key, catalog->stacks.count);
		stack = catalog_add_stack(catalog, caller, frame);
		assert_int_equal(stack, hash_map_get(&expected, key));
		assert_int_equal(stack_caller(catalog, stack), caller);
	}
	hash_map_free(&expected);
	catalog_free(catalog);
}
