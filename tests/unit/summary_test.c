/* One long run of a server, told to the closing summary, to `top` and to a capture. */
#include <unistd.h>

#include "base/clock.h"
#include "capture/writer.h"
#include "report/report.h"
#include "top/table.h"
#include "unit.h"

enum {
	ROUNDS = 60000,
	STALL_EVERY = 7001,
	STALL_US = 50000,
	FUTEX_CALL = 202,
	POLL_CALL = 7,
};

enum actor {
	SERVER,
	HOLDER,
	SLEEPER,
	ACTOR_COUNT,
};

struct run {
	struct catalog *catalog;
	struct sink *sinks[3];
	struct process process;
	struct thread threads[ACTOR_COUNT];
	uint64_t time;
};

static uint32_t call(struct run *run, uint32_t caller, const char *name)
{
	uint32_t module = catalog_add_module(
		run->catalog, &(struct module){ .id.length = 1, .path = "/bin/server" });
	struct symbol symbol = { (uint8_t)*name, 1, name };

	return catalog_add_stack(run->catalog, caller,
				 catalog_add_frame(run->catalog, module, symbol.start, &symbol));
}

static void broadcast(struct run *run, struct event event)
{
	event.time = run->time;
	for (size_t index = 0; index < ARRAY_LENGTH(run->sinks); index++)
		sink_add(run->sinks[index], &event);
}

static void act(struct run *run, enum actor actor, const char *function, struct event event)
{
	event.thread = &run->threads[actor];
	event.stack = function ? call(run, call(run, CUT_NONE, "main"), function) : 0;
	broadcast(run, event);
}

static void fall_asleep(struct run *run, enum actor actor, const char *function, int syscall)
{
	act(run, actor, function,
	    (struct event){
		    .type = EVENT_SWITCH_OUT, .state = THREAD_SLEEPING, .syscall = syscall });
}

static void wake_server(struct run *run, uint64_t after_us)
{
	run->time += after_us * NS_PER_US;
	act(run, SERVER, "give",
	    (struct event){ .type = EVENT_WAKE, .other = &run->threads[HOLDER] });
	run->time += NS_PER_US;
	act(run, SERVER, NULL, (struct event){ .type = EVENT_SWITCH_IN });
	run->time += NS_PER_US;
}

static void serve(struct run *run, int round)
{
	fall_asleep(run, SERVER, "idle", POLL_CALL);
	wake_server(run, 100);
	act(run, SERVER, round % 3 ? "work" : "parse", (struct event){ .type = EVENT_SAMPLE });
	run->time += NS_PER_US;
	if (round % STALL_EVERY != STALL_EVERY - 1)
		return;
	fall_asleep(run, SERVER, "take_lock", FUTEX_CALL);
	/* In the midst of a stall, and of the sleeper's one wait. */
	if (round == 7 * STALL_EVERY - 1) {
		broadcast(run, (struct event){ .type = EVENT_FORGET_STACKS });
		catalog_clear(run->catalog);
	}
	wake_server(run, STALL_US);
}

static void tell(struct run *run, struct live_sink *top)
{
	static const char *const names[] = { "server", "holder", "sleeper" };
	struct recording recording = recording_blank();

	recording.arch = "x86_64";
	recording.period_ns = NS_PER_MS;
	recording.has_scheduler_events = true;
	recording.start_ns = run->time = NS_PER_SECOND;
	run->process = (struct process){ 1, 0, 100, "server" };
	broadcast(run, (struct event){ .type = EVENT_START, .recording = &recording });
	for (enum actor actor = 0; actor < ACTOR_COUNT; actor++) {
		run->threads[actor] =
			(struct thread){ actor + 1, 100 + actor, .process = &run->process };
		snprintf(run->threads[actor].name, THREAD_NAME_BYTES, "%s", names[actor]);
		act(run, actor, NULL, (struct event){ .type = EVENT_BEGIN });
	}
	fall_asleep(run, SLEEPER, "doze", FUTEX_CALL);
	for (int round = 0; round < ROUNDS; round++)
		serve(run, round);
	top->advance(top, run->time);
	recording.end_ns = run->time;
	broadcast(run, (struct event){ .type = EVENT_STOP, .recording = &recording });
}

static char *report_of(int fd)
{
	AUTO_FREE char *path = must_format("/proc/self/fd/%d", fd);
	AUTO_BUFFER struct buffer warnings = { 0 };
	struct warner warner = warner_into(&warnings);
	struct report_options options = { 0 };
	struct selection selection;
	struct error err;
	struct capture_reader *reader =
		capture_reader_open((const char *[]){ path }, 1, &warner, &err);
	struct timeline *timeline = timeline_load(reader, &(struct timeline_options){ 0 });
	size_t bytes;
	char *text;
	FILE *out = open_memstream(&text, &bytes);

	for (size_t index = 0; index < report_section_count; index++) {
		if (!index || report_sections[index].write == write_stalls)
			vector_push(&options.sections, &report_sections[index]);
	}
	assert_int_equal(
		selection_init(&selection, timeline, &(struct filter){ .view = VIEW_WALL }, &err),
		0);
	write_report(out, &selection, &options);
	fclose(out);
	vector_free(&options.sections);
	selection_free(&selection);
	timeline_free(timeline);
	capture_reader_free(reader);
	return text;
}

static void assert_top_agrees(struct top_slicer *slicer, const struct summary *summary)
{
	static const char *const names[] = { "lock       doze ← main", "poll       idle ← main",
					     "lock       take_lock ← main",
					     "queued     woken, and waiting for a CPU" };
	/* The summary ranks the parked sleeper last. */
	static const size_t ranks[] = { 3, 0, 1, 2 };
	struct top_window window = { .length_ns = UINT64_MAX };
	struct top_table table = { 0 };

	top_slicer_take(slicer, &window);
	top_table_build(&table, &window, &(struct top_query){ .tab = TOP_WAITS });
	assert_int_equal(table.rows.count, ARRAY_LENGTH(names));
	for (size_t index = 0; index < ARRAY_LENGTH(names); index++) {
		assert_string_equal(table.rows.items[index].name, names[index]);
		assert_int_equal(table.rows.items[index].numbers[0],
				 summary->waits.items[ranks[index]].sum.ns);
	}
	assert_string_equal(table.rows.items[1].remark, "holder");
	top_table_free(&table);
	top_window_free(&window);
}

TEST(the_closing_summary_report_and_top_agree_across_batches_and_segments)
{
	int fd = file_holding(NULL, 0);
	struct catalog *catalog = catalog_new();
	struct capture_writer *writer = capture_writer_new(fd, catalog);
	struct live_summary *live = live_summary_new(catalog);
	struct top_slicer *slicer = top_slicer_new(catalog, UINT64_MAX);
	struct live_sink *top = top_slicer_sink(slicer);
	struct run run = { catalog,
			   .sinks = { capture_writer_sink(writer), &live->sink, &top->sink } };
	AUTO_FREE char *closing = NULL;
	AUTO_FREE char *report = NULL;
	size_t bytes;
	FILE *out = open_memstream(&closing, &bytes);

	tell(&run, top);
	capture_writer_free(writer);
	write_closing_report(out, live, NULL);
	fclose(out);
	report = report_of(fd);
	assert_string_equal(closing, report);
	assert_int_equal(live->stalls.stalls.rows.count, 1);
	assert_int_equal(live->stalls.stalls.rows.items->count, ROUNDS / STALL_EVERY);
	assert_int_equal(live->summary->waits.items[1].sum.ns,
			 ROUNDS / STALL_EVERY * NS_PER_US * STALL_US);
	assert_top_agrees(slicer, live->summary);
	top_slicer_free(slicer);
	live_summary_free(live);
	catalog_free(catalog);
	close(fd);
}
