/* One story, told to everything that shows thread states. They must all give the same answer. */
#include <unistd.h>

#include "analysis/selection.h"
#include "base/clock.h"
#include "capture/writer.h"
#include "store/triggers.h"
#include "top/slices.h"
#include "tracy/feed.h"
#include "tracy/stream.h"
#include "unit.h"

#define STEP_NS (10 * NS_PER_MS)

enum {
	FUTEX_CALL = 202,
};

/* In steps. */
struct waits {
	uint64_t lock;
	uint64_t queued;
	uint64_t preempted;
};

static const struct process process = { .id = 1, .pid = 7, .command = "" };
static const struct thread thread = { .id = 1, .tid = 7, .name = "main", .process = &process };

/* One letter for each step: the thread begins running (b) or asleep (a), is switched in (i, or I
 * after a loss), waits on a futex (s), is preempted (p), is woken (w), is sampled (t) or leaves the
 * target (u). Returns the time after the last step. */
static uint64_t tell(struct sink *sink, const char *story)
{
	static const struct event meanings[128] = {
		['b'] = { .type = EVENT_BEGIN, .state = THREAD_RUNNING },
		['a'] = { .type = EVENT_BEGIN, .state = THREAD_SLEEPING },
		['i'] = { .type = EVENT_SWITCH_IN },
		['I'] = { .type = EVENT_SWITCH_IN, .after_loss = true },
		['s'] = { .type = EVENT_SWITCH_OUT,
			  .state = THREAD_SLEEPING,
			  .syscall = FUTEX_CALL },
		['p'] = { .type = EVENT_SWITCH_OUT, .state = THREAD_RUNNABLE },
		['w'] = { .type = EVENT_WAKE, .source = WAKE_TIMER },
		['t'] = { .type = EVENT_SAMPLE },
		['u'] = { .type = EVENT_END, .end.reason = END_UNMATCHED },
	};
	struct recording recording = recording_blank();
	uint64_t time = recording.start_ns = NS_PER_SECOND;

	recording.arch = "x86_64";
	recording.has_scheduler_events = true;
	sink_add(sink,
		 &(struct event){ .type = EVENT_START, .time = time, .recording = &recording });
	for (; *story; story++, time += STEP_NS) {
		struct event event = meanings[(int)*story];

		event.time = time;
		event.thread = &thread;
		if (*story != '.')
			sink_add(sink, &event);
	}
	return time;
}

static void add_wait(struct waits *waits, enum wait_kind kind, uint64_t ns)
{
	waits->lock += kind == WAIT_LOCK ? ns / STEP_NS : 0;
	waits->queued += kind == WAIT_QUEUED ? ns / STEP_NS : 0;
	waits->preempted += kind == WAIT_PREEMPTED ? ns / STEP_NS : 0;
}

static void add_cost(void *waits, const struct cost *cost)
{
	if (cost->span && cost->span->state != INTERVAL_UNKNOWN)
		add_wait(waits, cost->span->wait, cost->ns);
}

static struct waits waits_in_report(struct catalog *catalog, const char *story)
{
	int fd = file_holding(NULL, 0);
	AUTO_FREE char *path = must_format("/proc/self/fd/%d", fd);
	AUTO_BUFFER struct buffer warnings = { 0 };
	struct warner warner = warner_into(&warnings);
	struct capture_writer *writer = capture_writer_new(fd, catalog);
	struct recording recording = recording_blank();
	struct filter filter = { .view = VIEW_WALL };
	struct capture_reader *reader;
	struct selection selection;
	struct timeline *timeline;
	struct waits waits = { 0 };
	struct error err;

	recording.end_ns = tell(capture_writer_sink(writer), story);
	sink_add(capture_writer_sink(writer), &(struct event){ .type = EVENT_STOP,
							       .time = recording.end_ns,
							       .recording = &recording });
	capture_writer_free(writer);
	reader = capture_reader_open((const char *[]){ path }, 1, &warner, &err);
	timeline = timeline_load(reader, &(struct timeline_options){ 0 });
	assert_int_equal(selection_init(&selection, timeline, &filter, &err), 0);
	selection_visit(&selection, add_cost, &waits);
	selection_free(&selection);
	timeline_free(timeline);
	capture_reader_free(reader);
	close(fd);
	return waits;
}

static struct waits waits_in_top(struct catalog *catalog, const char *story)
{
	struct top_slicer *slicer = top_slicer_new(catalog, NS_PER_SECOND);
	struct live_sink *live = top_slicer_sink(slicer);
	struct top_window window = { .length_ns = NS_PER_SECOND };
	struct waits waits = { 0 };

	live->advance(live, tell(&live->sink, story) + NS_PER_SECOND);
	assert_true(top_slicer_take(slicer, &window));
	vector_for_each(activity, &window.slices.items[0]->activities)
		add_wait(&waits, activity->wait.at.kind, activity->ns);
	top_window_free(&window);
	top_slicer_free(slicer);
	return waits;
}

struct watcher {
	struct sink sink;
	struct trigger_watch watch;
	uint64_t steps;
};

static void add_to_watch(struct sink *sink, const struct event *event)
{
	trigger_watch_add(&CONTAINER_OF(sink, struct watcher, sink)->watch, event);
}

static void add_stall(struct trigger_watch *watch, const struct stall *stall)
{
	CONTAINER_OF(watch, struct watcher, watch)->steps += (stall->end - stall->start) / STEP_NS;
}

static uint64_t steps_in_trigger(struct catalog *catalog, const char *story, enum wait_kind kind)
{
	struct trigger trigger = { TRIGGER_WAIT_OF_KIND, kind, STEP_NS, NULL };
	struct watcher watcher = {
		.sink.add = add_to_watch,
		.watch = { .triggers = &(struct trigger_list){ &trigger, 1, 1 },
			   .fire = add_stall },
	};

	trigger_watch_init(&watcher.watch, catalog);
	tell(&watcher.sink, story);
	trigger_watch_free(&watcher.watch);
	return watcher.steps;
}

static void assert_waits_equal(struct waits actual, struct waits expected)
{
	assert_int_equal(actual.lock, expected.lock);
	assert_int_equal(actual.queued, expected.queued);
	assert_int_equal(actual.preempted, expected.preempted);
}

/* A story has at most one lock wait, and a trigger on that also counts the queue after it. */
static void assert_all_agree(const char *story, struct waits expected)
{
	struct catalog *catalog = catalog_new();

	assert_waits_equal(waits_in_report(catalog, story), expected);
	assert_waits_equal(waits_in_top(catalog, story), expected);
	expected.lock += expected.lock ? expected.queued : 0;
	assert_waits_equal((struct waits){ steps_in_trigger(catalog, story, WAIT_LOCK),
					   steps_in_trigger(catalog, story, WAIT_QUEUED),
					   steps_in_trigger(catalog, story, WAIT_PREEMPTED) },
			   expected);
	catalog_free(catalog);
}

TEST(report_top_and_triggers_agree_on_a_plain_wait)
{
	assert_all_agree("bs..w.ip...i", (struct waits){ .lock = 3, .queued = 2, .preempted = 4 });
}

TEST(report_top_and_triggers_agree_on_a_wake_up_before_its_switch_out)
{
	assert_all_agree("bws....i", (struct waits){ .queued = 5 });
	/* This first wake-up only prevented a sleep. */
	assert_all_agree("bws..w.i", (struct waits){ .lock = 3, .queued = 2 });
}

TEST(report_top_and_triggers_agree_on_an_untraced_switch_in)
{
	assert_all_agree("bs.w..ttt.p.i", (struct waits){ .lock = 2, .queued = 3, .preempted = 2 });
	assert_all_agree("bs..p.i", (struct waits){ .lock = 3, .preempted = 2 });
}

TEST(report_top_and_triggers_leave_out_the_time_across_a_loss)
{
	assert_all_agree("bs....I", (struct waits){ 0 });
}

TEST(top_ends_a_wait_at_the_sample_that_shows_the_thread_running)
{
	struct catalog *catalog = catalog_new();

	assert_waits_equal(waits_in_top(catalog, "bs..ttt"), (struct waits){ .lock = 3 });
	catalog_free(catalog);
}

struct replayer {
	struct sink sink;
	struct live_threads threads;
	struct sink replay;
	enum thread_state state;
	int32_t syscall;
};

static void add_to_threads(struct sink *sink, const struct event *event)
{
	live_threads_add(&CONTAINER_OF(sink, struct replayer, sink)->threads, event);
}

static void take_replay(struct sink *sink, const struct event *event)
{
	struct replayer *replayer = CONTAINER_OF(sink, struct replayer, replay);

	if (event->type == EVENT_BEGIN)
		replayer->state = event->state;
	else
		replayer->syscall = event->syscall;
}

static bool runs_in_tracy(struct catalog *catalog, const char *story)
{
	struct address_table table = { .lock = PTHREAD_MUTEX_INITIALIZER };
	struct wire wire = { .protocol = TRACY_PROTOCOL_0_13 };
	struct tracy_stream stream = { .wire = &wire };
	struct feed feed;
	bool runs;

	feed_init(&feed, catalog, NULL, &table);
	tell(&feed.live.sink, story);
	stream_add(&stream, slice_of(feed.records.items, feed.records.count),
		   (struct event_count){ 0 });
	runs = stream.cpus[0];
	stream_free(&stream);
	wire_free(&wire);
	feed_free(&feed);
	address_table_free(&table);
	return runs;
}

static void assert_ends_as(const char *story, enum thread_state state, int32_t syscall)
{
	struct catalog *catalog = catalog_new();
	struct replayer replayer = {
		{ add_to_threads }, live_threads_of(catalog), { take_replay }, THREAD_DEAD, 0
	};

	live_threads_replay(&replayer.threads, tell(&replayer.sink, story), &replayer.replay);
	assert_int_equal(replayer.state, state);
	assert_int_equal(replayer.syscall, syscall);
	assert_int_equal(runs_in_tracy(catalog, story), state == THREAD_RUNNING);
	live_threads_free(&replayer.threads);
	catalog_free(catalog);
}

TEST(a_rotated_file_opens_in_the_state_that_tracy_shows)
{
	assert_ends_as("a", THREAD_SLEEPING, 0);
	assert_ends_as("bts", THREAD_SLEEPING, FUTEX_CALL);
	assert_ends_as("btsw", THREAD_RUNNABLE, FUTEX_CALL);
	assert_ends_as("btswi", THREAD_RUNNING, 0);
	assert_ends_as("btst", THREAD_RUNNING, 0);
	assert_ends_as("btu", THREAD_DEAD, 0);
}
