#include "base/clock.h"
#include "base/file.h"
#include "capture/reader.h"
#include "store/excerpt.h"
#include "store/flight_log.h"
#include "unit.h"

/* A thread that falls asleep at once, and one that is sampled every millisecond. */
struct flight {
	struct live_threads threads;
	struct flight_log log;
	struct recording recording;
	struct process process;
	struct thread sleeper;
	struct thread worker;
	uint64_t now;
};

struct dump_reading {
	struct sink sink;
	const struct catalog *catalog;
	uint64_t start;
	uint64_t samples;
	uint64_t begins;
	struct buffer sleep;
};

static void add(struct flight *flight, struct event event)
{
	event.time = flight->now;
	flight_log_add(&flight->log, &event);
	live_threads_add(&flight->threads, &event);
}

static uint32_t call(struct flight *flight, uint32_t caller, const char *name, uint64_t offset)
{
	struct catalog *catalog = flight->threads.catalog;
	uint32_t module = catalog_add_module(
		catalog, &(struct module){ .id = module_id_from_digest(1), .path = "/bin/server" });

	return catalog_add_stack(
		catalog, caller,
		catalog_add_frame(catalog, module, offset, &(struct symbol){ offset, 1, name }));
}

static void take_off(struct flight *flight, uint64_t window_ns, uint64_t max_bytes)
{
	*flight = (struct flight){
		.threads = live_threads_of(catalog_new()),
		.log = { .threads = &flight->threads,
			 .window_ns = window_ns,
			 .max_bytes = max_bytes },
		.recording = recording_blank(),
		.process = { .id = 1, .pid = 7, .command = "server" },
		.sleeper = { .id = 1, .tid = 7, .name = "sleeper", .process = &flight->process },
		.worker = { .id = 2, .tid = 8, .name = "worker", .process = &flight->process },
	};
	flight_log_open(&flight->log);
	add(flight, (struct event){ .type = EVENT_START, .recording = &flight->recording });
	add(flight, (struct event){ .type = EVENT_BEGIN, .thread = &flight->sleeper });
	add(flight, (struct event){ .type = EVENT_BEGIN, .thread = &flight->worker });
	add(flight,
	    (struct event){ .type = EVENT_SWITCH_OUT,
			    .thread = &flight->sleeper,
			    .state = THREAD_SLEEPING,
			    .stack = call(flight, call(flight, 0, "main", 1), "pause", 2) });
}

/* The catalog is emptied every three seconds, as a recorder's is now and then. */
static void fly(struct flight *flight, int milliseconds)
{
	uint64_t seed = 1;

	for (int tick = 1; tick <= milliseconds; tick++) {
		uint32_t stack = call(flight, 0, "work", 100 + next_random(&seed) % 50000);

		add(flight, (struct event){ .thread = &flight->worker, .stack = stack });
		flight->now += NS_PER_MS;
		if (tick % 3000 == 0) {
			add(flight, (struct event){ .type = EVENT_FORGET_STACKS });
			catalog_clear(flight->threads.catalog);
		}
		if (tick % 100)
			continue;
		capture_writer_flush(flight->log.writer);
		flight_log_advance(&flight->log, flight->now);
		assert_true(flight->log.bytes <= flight->log.max_bytes);
	}
}

static void read_event(struct sink *sink, const struct event *event)
{
	struct dump_reading *reading = CONTAINER_OF(sink, struct dump_reading, sink);
	const struct catalog *catalog = reading->catalog;

	reading->samples += event->type == EVENT_SAMPLE;
	reading->begins += event->type == EVENT_BEGIN;
	if (event->type == EVENT_START)
		reading->start = event->recording->start_ns;
	if (event->type != EVENT_ASLEEP)
		return;
	for (uint32_t at = event->stack; !stack_is_empty(at); at = stack_caller(catalog, at))
		buffer_printf(&reading->sleep, "%s ", frame_name(catalog, stack_leaf(catalog, at)));
}

/* Returns how many milliseconds the dump holds, having checked that it holds all of them. */
static uint64_t land(struct flight *flight)
{
	struct recording excerpt =
		excerpt_between(&flight->recording, flight_log_start(&flight->log), flight->now);
	struct dump_reading reading = { .sink.add = read_event };
	AUTO_BUFFER struct buffer warnings = { 0 };
	AUTO_BUFFER struct buffer dump = { 0 };
	struct warner warner = warner_into(&warnings);
	AUTO_FREE char *path = NULL;
	AUTO_CLOSE int fd = -1;
	struct capture_reader *reader;
	struct error err;

	flight_log_dump(&flight->log, &excerpt, &dump);
	fd = file_holding(dump.items, dump.count);
	path = must_format("/proc/self/fd/%d", fd);
	reader = capture_reader_open(&(const char *){ path }, 1, &warner, &err);
	reading.catalog = capture_reader_catalog(reader);
	capture_reader_replay(reader, &reading.sink);
	assert_string_equal(buffer_text(&warnings), "");
	assert_string_equal(buffer_text(&reading.sleep), "pause main ");
	assert_int_equal(reading.begins, 2);
	assert_int_equal(reading.samples, (flight->now - reading.start) / NS_PER_MS);

	buffer_free(&reading.sleep);
	capture_reader_free(reader);
	flight_log_free(&flight->log);
	live_threads_free(&flight->threads);
	catalog_free(flight->threads.catalog);
	return reading.samples;
}

TEST(a_dump_holds_the_window_and_a_sleep_from_long_before)
{
	struct flight flight;

	take_off(&flight, 800 * NS_PER_MS, 1 << 20);
	fly(&flight, 7000);
	assert_false(flight.log.fell_short);
	assert_in_range(land(&flight), 800, 900);
}

TEST(the_flight_log_gives_up_time_rather_than_exceed_its_memory)
{
	struct flight flight;

	take_off(&flight, 3600 * NS_PER_SECOND, 24 << 10);
	fly(&flight, 7000);
	assert_true(flight.log.fell_short);
	assert_in_range(land(&flight), 500, 5000);
}
