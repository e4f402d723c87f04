/* A range of one long file is read from a checkpoint, and has what reading everything finds. */
#include <stdio.h>
#include <unistd.h>

#include "analysis/selection.h"
#include "base/clock.h"
#include "store/store.h"
#include "unit.h"

enum {
	SEGMENTS = 20,
	/* Their random times do not compress, which makes skipping worthwhile. */
	SAMPLES_PER_SEGMENT = 150000,
};

#define SEGMENT_NS (300 * NS_PER_SECOND)
#define SAMPLE_NS (SEGMENT_NS / SAMPLES_PER_SEGMENT)

static uint32_t stack_named(struct catalog *catalog, const char *name)
{
	uint32_t module =
		catalog_add_module(catalog, &(struct module){ .id.length = 1, .path = "/bin/a" });
	struct symbol symbol = { (uint8_t)*name, 1, name };

	return catalog_add_stack(catalog, CUT_NONE,
				 catalog_add_frame(catalog, module, symbol.start, &symbol));
}

/* One thread sleeps from the start, and the other is sampled throughout. */
static void record(struct sink *sink, struct catalog *catalog)
{
	struct process process = { 1, 0, 100, "a" };
	struct thread sleeper = { 1, 100, false, "sleeper", &process };
	struct thread worker = { 2, 101, false, "worker", &process };
	struct recording recording = recording_blank();
	uint64_t seed = 1;

	recording.has_scheduler_events = true;
	sink_add(sink, &(struct event){ .type = EVENT_START, .recording = &recording });
	sink_add(sink, &(struct event){ .type = EVENT_BEGIN, .thread = &sleeper });
	sink_add(sink, &(struct event){ .type = EVENT_BEGIN, .thread = &worker });
	sink_add(sink, &(struct event){ .type = EVENT_SWITCH_OUT,
					.time = 1,
					.thread = &sleeper,
					.state = THREAD_SLEEPING,
					.stack = stack_named(catalog, "nap") });
	for (uint64_t start = 0; start < SEGMENTS * SEGMENT_NS; start += SEGMENT_NS) {
		struct event sample = { .type = EVENT_SAMPLE,
					.thread = &worker,
					.stack = stack_named(catalog, "work") };

		for (uint64_t tick = 0; tick < SAMPLES_PER_SEGMENT; tick++) {
			sample.time =
				start + tick * SAMPLE_NS + 1 + next_random(&seed) % (SAMPLE_NS - 1);
			sample.cpu = next_random(&seed) % 128;
			sink_add(sink, &sample);
		}
		sink_add(sink, &(struct event){ .type = EVENT_FORGET_STACKS,
						.time = start + SEGMENT_NS });
		catalog_clear(catalog);
	}
	recording.ending = ENDING_DURATION;
	recording.end_ns = SEGMENTS * SEGMENT_NS;
	sink_add(sink, &(struct event){ .type = EVENT_STOP,
					.time = recording.end_ns,
					.recording = &recording });
}

static void write_file(const char *path, const struct warner *warner)
{
	struct catalog *catalog = catalog_new();
	struct store_options options = { .request = &(struct store_request){ .path = path },
					 .invoker = &(struct invoker){ 0 },
					 .catalog = catalog,
					 .warner = warner };
	struct error err;
	struct store *store = file_store_open(&options, &err);

	assert_non_null(store);
	assert_int_equal(store->publish(store, false, &err), 0);
	record(&store->live.sink, catalog);
	assert_true(store->flush(store));
	store->free(store);
	catalog_free(catalog);
}

TEST(a_range_of_one_file_is_read_from_the_checkpoint_before_it)
{
	char directory[] = "/tmp/bpfprof-unit-XXXXXX";
	AUTO_FREE char *path = must_format("%s/long", mkdtemp(directory));
	AUTO_BUFFER struct buffer warnings = { 0 };
	struct warner warner = warner_into(&warnings);
	uint64_t last = (SEGMENTS - 1) * SEGMENT_NS;
	struct capture_range range = { last + 10 * NS_PER_SECOND, last + 11 * NS_PER_SECOND };
	struct capture_reader *reader;
	struct timeline *timeline;
	const struct timeline_thread *threads;
	struct span nap;
	struct error err;

	write_file(path, &warner);
	reader = capture_reader_open_range((const char *[]){ path }, 1, range, &warner, &err);
	timeline = timeline_load(reader, &(struct timeline_options){ 0 });
	threads = timeline->threads.items;
	assert_int_equal(timeline->facts->read.from, last);
	assert_int_equal(timeline->threads.count, 3);
	assert_in_range(threads[2].sample_count, 1, SAMPLES_PER_SEGMENT);
	assert_int_equal(thread_samples_before(&threads[2], range.to) -
				 thread_samples_before(&threads[2], range.from),
			 NS_PER_SECOND / SAMPLE_NS);
	nap = thread_span(&threads[1], thread_span_after(&threads[1], range.from));
	assert_true(nap.state == INTERVAL_WAITING && nap.start <= range.from &&
		    nap.end >= range.to);
	assert_string_equal(frame_name(timeline->catalog, stack_leaf(timeline->catalog, nap.stack)),
			    "nap");
	timeline_free(timeline);
	capture_reader_free(reader);

	/* Read whole, the checkpoints add nothing. */
	reader = capture_reader_open((const char *[]){ path }, 1, &warner, &err);
	timeline = timeline_load(reader, &(struct timeline_options){ 0 });
	assert_int_equal(timeline->totals.events[EVENT_BEGIN], 2);
	assert_int_equal(timeline->totals.events[EVENT_SAMPLE], SEGMENTS * SAMPLES_PER_SEGMENT);
	assert_string_equal(buffer_text(&warnings), "");
	timeline_free(timeline);
	capture_reader_free(reader);
	unlink(path);
	rmdir(directory);
}
