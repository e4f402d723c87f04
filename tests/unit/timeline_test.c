/* Stories of a few threads, written to a capture and read back as a timeline. */
#include <stdio.h>
#include <unistd.h>

#include "analysis/breakdown.h"
#include "analysis/call_tree.h"
#include "analysis/zone_stats.h"
#include "capture/writer.h"
#include "report/names.h"
#include "unit.h"

enum {
	STORY_THREADS = 8,
	ORIGIN = 5000,
	PERIOD = 10,
	FUTEX_CALL = 202,
};

struct teller {
	struct catalog *catalog;
	struct sink *sink;
	struct recording recording;
	struct process process;
	struct thread threads[STORY_THREADS];
};

struct story {
	struct capture_reader *reader;
	struct timeline *timeline;
	struct selection selection;
	struct buffer text;
};

/* One letter for each function, root first; L takes a lock. */
static uint32_t stack_of(struct catalog *catalog, const char *letters)
{
	uint32_t module = catalog_add_module(
		catalog, &(struct module){ .id.length = 1, .path = "/bin/story" });
	uint32_t stack = CUT_NONE;

	for (; *letters; letters++) {
		char name[] = { *letters, 0 };
		struct symbol symbol = { (uint8_t)*letters, 1,
					 *letters == 'L' ? "pthread_mutex_lock" : name };

		stack = catalog_add_stack(
			catalog, stack, catalog_add_frame(catalog, module, symbol.start, &symbol));
	}
	return stack;
}

static void send_edge(struct teller *teller, enum event_type type, uint64_t time)
{
	*(type == EVENT_START ? &teller->recording.start_ns : &teller->recording.end_ns) = time;
	sink_add(teller->sink,
		 &(struct event){ .type = type, .time = time, .recording = &teller->recording });
}

/* TIME, a thread's letter, and what it does: begins running (r) or asleep (a), is created by
 * another (c), sleeps (s), is preempted (p), is woken by another (w) or a timer (t), is switched in
 * (i, or I after a loss), is sampled (m), exits (x), dies (d), opens a zone ([) or closes one (]).
 * The rest of the word is the other thread, the stack or the zone's name. After a colon comes a
 * name for both its resource and its label `task`. TIME|| cuts the recording
 * in two.
 */
static void tell(struct teller *teller, char *word)
{
	static const struct event meanings[128] = {
		['r'] = { .type = EVENT_BEGIN, .state = THREAD_RUNNING },
		['a'] = { .type = EVENT_BEGIN, .state = THREAD_SLEEPING },
		['c'] = { .type = EVENT_BEGIN,
			  .state = THREAD_RUNNABLE,
			  .begin_reason = BEGIN_CREATED },
		['s'] = { .type = EVENT_SWITCH_OUT,
			  .state = THREAD_SLEEPING,
			  .syscall = FUTEX_CALL },
		['p'] = { .type = EVENT_SWITCH_OUT, .state = THREAD_RUNNABLE },
		['d'] = { .type = EVENT_SWITCH_OUT, .state = THREAD_DEAD },
		['w'] = { .type = EVENT_WAKE },
		['t'] = { .type = EVENT_WAKE, .source = WAKE_TIMER },
		['i'] = { .type = EVENT_SWITCH_IN },
		['I'] = { .type = EVENT_SWITCH_IN, .after_loss = true },
		['m'] = { .type = EVENT_SAMPLE },
		['x'] = { .type = EVENT_END },
		['['] = { .type = EVENT_ZONE_BEGIN },
		[']'] = { .type = EVENT_ZONE_END },
	};
	char *rest;
	uint64_t time = ORIGIN + strtoull(word, &rest, 10);
	struct event event = meanings[(int)rest[1]];
	char *name = strchr(word, ':');

	if (name) {
		*name++ = 0;
		event.labels = event.resource = catalog_add_resource(teller->catalog, "task", name);
	}
	event.time = time;
	event.thread = &teller->threads[rest[0] - 'A'];
	if (rest[1] == 'w' || rest[1] == 'c')
		event.other = &teller->threads[rest[2] - 'A'];
	else if (event.type == EVENT_ZONE_BEGIN)
		event.mark = (typeof(event.mark)){ rest + 2, "", 0, 0 };
	else
		event.stack = stack_of(teller->catalog, rest + 2);
	sink_add(teller->sink, &event);
}

static void write_story(int fd, const char *text, enum recording_ending ending)
{
	struct teller teller = { .catalog = catalog_new(),
				 .recording = recording_blank(),
				 .process = { 1, 0, 100, "story" } };
	struct capture_writer *writer = capture_writer_new(fd, teller.catalog);
	AUTO_FREE char *words = must_strdup(text);
	uint64_t time = ORIGIN;

	teller.sink = capture_writer_sink(writer);
	teller.recording.period_ns = PERIOD;
	teller.recording.has_scheduler_events = teller.recording.has_kernel_time = true;
	teller.recording.ending = ending;
	for (uint32_t index = 0; index < STORY_THREADS; index++)
		teller.threads[index] = (struct thread){
			index + 1, 100 + index, false, { (char)('A' + index) }, &teller.process
		};
	send_edge(&teller, EVENT_START, time);
	for (char *rest = words, *word; (word = strsep(&rest, " "));) {
		time = ORIGIN + strtoull(word, NULL, 10);
		if (strstr(word, "||")) {
			send_edge(&teller, EVENT_STOP, time);
			capture_writer_free(writer);
			writer = capture_writer_new(fd, teller.catalog);
			teller.sink = capture_writer_sink(writer);
			send_edge(&teller, EVENT_START, time);
		} else if (word[strspn(word, "0123456789")]) {
			tell(&teller, word);
		}
	}
	send_edge(&teller, EVENT_STOP, time);
	capture_writer_free(writer);
	catalog_free(teller.catalog);
}

static void story_free(struct story *story)
{
	selection_free(&story->selection);
	timeline_free(story->timeline);
	capture_reader_free(story->reader);
	buffer_free(&story->text);
}

#define AUTO_STORY __attribute__((cleanup(story_free)))

/* The last word's time is the end. */
static void story_load(struct story *story, const char *text, enum recording_ending ending,
		       struct filter filter)
{
	struct warner warner = warner_into(&story->text);
	int fd = file_holding(NULL, 0);
	AUTO_FREE char *path = must_format("/proc/self/fd/%d", fd);
	struct error err;

	write_story(fd, text, ending);
	story->reader = capture_reader_open((const char *[]){ path }, 1, &warner, &err);
	assert_non_null(story->reader);
	story->timeline = timeline_load(story->reader, &(struct timeline_options){ 0 });
	assert_string_equal(buffer_text(&story->text), "");
	assert_int_equal(selection_init(&story->selection, story->timeline, &filter, &err), 0);
	close(fd);
}

static void assert_path(const char *text, enum recording_ending ending, struct filter filter,
			const char *expected)
{
	AUTO_STORY struct story story = { 0 };

	filter.path = PATH_STEPS;
	story_load(&story, text, ending, filter);
	for (size_t place = 0; place < story.selection.path.steps.count; place++) {
		struct path_step step = path_step(&story.selection.path.steps, place);

		buffer_printf(&story.text, "%s %d-%d, ",
			      story.timeline->threads.items[step.thread].name, (int)step.start,
			      (int)step.end);
	}
	assert_string_equal(buffer_text(&story.text), expected);
}

static void write_cost(void *story_pointer, const struct cost *cost)
{
	struct story *story = story_pointer;
	const struct catalog *catalog = story->timeline->catalog;

	buffer_printf(&story->text, "%s %s %d, ", cost->thread_name,
		      stack_is_empty(cost->stack)
			      ? "-"
			      : frame_name(catalog, stack_leaf(catalog, cost->stack)),
		      (int)cost->weight);
}

static void assert_costs(const char *text, struct filter filter, const char *expected)
{
	AUTO_STORY struct story story = { 0 };

	story_load(&story, text, ENDING_DURATION, filter);
	selection_visit(&story.selection, write_cost, &story);
	assert_string_equal(buffer_text(&story.text), expected);
}

static const struct filter everything;

TEST(a_wait_keeps_its_labels_and_resource_across_a_rotation)
{
	static const char text[] = "0Ar 0Br 5Am:x 10Asf:x 20|| 20Aa 20Br 30AwB 32Ai 35Am:y 40Asg:y "
				   "50AwB:z 51Ai 60Ash 70At 71Ai 80";
	struct filter filter = { .view = VIEW_WAIT };
	AUTO_STORY struct story story = { 0 };

	story_load(&story, text, ENDING_DURATION, filter);
	thread_for_each_span(span, &story.timeline->threads.items[1], 0, UINT64_MAX)
		buffer_printf(&story.text, "%s,",
			      catalog_resource(story.timeline->catalog, span->resource).name);
	assert_string_equal(buffer_text(&story.text), ",x,,,z,,,,,,");
	vector_push(&filter.where, "task=y");
	assert_costs(text, filter, "A g 10, A g 1, ");
	filter.view = VIEW_CPU;
	assert_costs(text, filter, "A - 1, ");
	filter_free(&filter);
}

/* A starts B and the decoy C, and waits for B, which sleeps on a timer on its way. */
static const char fork_and_join[] =
	"0Ar 10BcA 11CcA 12Bi 13Ci 20As 30Bs 50Bt 55Bi 80AwB 81Bx 85Ai 100Ax";

TEST(the_path_follows_wakers_and_creators_and_leaves_out_the_decoy)
{
	assert_path("0Ar 10BcA 11CcA 12Bi 13Ci 20As 30Bs 50Bt 55Bi 80AwB 81Bx 85Ai 95Cx 100Ax",
		    ENDING_COMMAND, everything, "A 0-10, B 10-80, A 80-100, ");
}

TEST(a_busy_thread_that_the_exit_kills_is_not_what_the_run_waited_for)
{
	assert_path("0Ar 10BcA 11Bi 90Ax 95Bx", ENDING_COMMAND, everything, "A 0-90, B 90-95, ");
	/* It goes on working after the main thread has left. */
	assert_path("0Ar 10BcA 11Bi 90Ax 9000000Bx", ENDING_COMMAND, everything,
		    "A 0-10, B 10-9000000, ");
}

TEST(a_locks_holder_is_on_the_path_only_while_it_is_waited_for)
{
	assert_path("0Ar 0Br 0Cr 50AsL 52BsL 54BwC 54Bi 60AwB 60Ai 70Bs 70Cs 100", ENDING_DURATION,
		    everything, "A 0-50, B 50-52, C 52-54, B 54-60, A 60-100, ");
	/* The same wait for work depends on all that the waker did before. */
	assert_path("0Ar 0Br 50Asq 60AwB 60Ai 70Bs 100", ENDING_DURATION, everything,
		    "B 0-60, A 60-100, ");
}

TEST(the_path_of_a_run_that_goes_on_starts_from_its_busiest_thread)
{
	assert_path(fork_and_join, ENDING_DURATION, everything, "A 0-11, C 11-100, ");
}

TEST(the_path_starts_anew_on_each_thread_whose_creator_is_unknown)
{
	assert_path("0Ar 10Ax 10Ad 20Br 20Cr 30Bx 30Bd 30Cx 30Cd 40Dr 42Er 50Dx 50Dd 55Ex 55Ed 60",
		    ENDING_DURATION, (struct filter){ 0 }, "A 0-10, B 20-30, D 40-42, E 42-55, ");
}

TEST(the_path_can_start_from_a_thread_and_a_time)
{
	uint32_t tid = 100;
	struct filter filter = { .tids = { &tid, 1, 1 }, .from = 40, .to = 90 };

	assert_path(fork_and_join, ENDING_DURATION, filter, "B 40-80, A 80-90, ");
	/* The wait has not ended by then, but it is known who will end it. */
	filter.to = 70;
	assert_path(fork_and_join, ENDING_DURATION, filter, "B 40-70, ");
	filter.to = 45;
	assert_path(fork_and_join, ENDING_DURATION, filter, "B 40-45, ");
}

TEST(two_sleepers_that_seem_to_wake_each_other_do_not_trap_the_walk)
{
	assert_path("0Aa 0Ba 50AwB 50BwA 60Ai 100", ENDING_DURATION, everything, "A 0-100, ");
}

TEST(a_dying_thread_that_wakes_its_killer_does_not_trap_the_walk)
{
	assert_path("0Ar 0Br 10Ax 12As 15Bx 20AwB 21Bd 22Ai 25Ad 25", ENDING_COMMAND,
		    (struct filter){ 0 }, "A 0-25, ");
}

TEST(the_pieces_of_a_rotation_are_one_recording)
{
	static const char rotated[] =
		"0Ar 0Br 10A[z 20Asf 50|| 50Aa 50A[z 50Br 70AwB 70Ai 75Bs 90A] 100";
	uint32_t tid = 100;
	struct filter filter = { .view = VIEW_WAIT, .tids = { &tid, 1, 1 } };

	assert_path(rotated, ENDING_CONTINUED, filter, "B 0-70, A 70-100, ");
	assert_costs(rotated, filter, "A f 50, ");
	assert_costs(rotated, (struct filter){ .view = VIEW_ZONES }, "A z 80, ");
}

TEST(a_thread_that_is_exiting_at_a_seam_stays_one_thread)
{
	assert_path("0Ar 10BcA 10Bi 20As 45Bx 50|| 50Aa 52Bi 60AwB 60Ai 61Bd 100", ENDING_CONTINUED,
		    everything, "A 0-10, B 10-60, A 60-100, ");
}

TEST(wall_weights_add_up_to_a_threads_life)
{
	static const char text[] = "0Ar 0Br 5Amf 15Amg 25Amf 31Ash 60At 70Ai 70Bsh 71As 100";
	struct filter wall = { .view = VIEW_WALL };

	assert_costs(text, wall,
		     "A f 10, A g 11, A f 11, A h 29, A h 10, A - 29, B [running] 70, B h 30, ");
	wall.from = 10;
	wall.to = 40;
	assert_costs(text, wall, "A g 10, A f 11, A h 9, B [running] 30, ");
	assert_costs("0Ar 5Amf 100", (struct filter){ .view = VIEW_WALL },
		     "A f 20, A [running] 80, ");
}

TEST(time_across_a_loss_is_unknown_in_every_view_of_time)
{
	assert_costs("0Ar 10Asf 90AI 100", (struct filter){ .view = VIEW_WAIT },
		     "A [unknown] 80, ");
	assert_costs("0Ar 10Asf 90AI 100", (struct filter){ .view = VIEW_CRITICAL },
		     "A [running] 10, A [unknown] 80, A [running] 10, ");
}

TEST(focus_and_ignore_look_at_the_whole_stack)
{
	static const char text[] = "0Ar 1Amab 2Amac 3Amabd 4Ame 9";

	assert_costs(text, (struct filter){ .focus = "b|e" }, "A b 1, A d 1, A e 1, ");
	assert_costs(text, (struct filter){ .focus = "^a$", .ignore = "b" }, "A c 1, ");
}

static void assert_tree(struct story *story, enum call_direction direction, const char *expected)
{
	struct call_tree_options options = { direction, story->selection.focused_functions, 0,
					     CALL_TREE_MAX_DEPTH };
	struct profile profile;
	struct call_tree tree;

	profile_init(&profile, &story->selection, PROFILE_ALL_FRAMES);
	tree = call_tree_build(&profile, &options);
	story->text.count = 0;
	vector_for_each(node, &tree)
		buffer_printf(&story->text, "%.*s%s%d ", (int)node->depth, "....",
			      profile.catalog->functions.items[node->function].name,
			      (int)node->total);
	assert_string_equal(buffer_text(&story->text), expected);
	vector_free(&tree);
	profile_free(&profile);
}

static const char recursive[] = "0Ar 1Amabb 2Amabb 3Amabc 4Amac 5Amabb 9";

TEST(trees_go_down_to_callees_and_up_to_callers)
{
	AUTO_STORY struct story story = { 0 };
	AUTO_STORY struct story focused = { 0 };

	story_load(&story, recursive, ENDING_DURATION, everything);
	assert_tree(&story, TOWARDS_CALLEES, "a5 .b4 ..b3 ..c1 .c1 ");
	assert_tree(&story, TOWARDS_CALLERS, "b3 .b3 ..a3 c2 .a1 .b1 ..a1 ");
	story_load(&focused, recursive, ENDING_DURATION, (struct filter){ .focus = "b" });
	assert_tree(&focused, TOWARDS_CALLEES, "b4 .b3 .c1 ");
	assert_tree(&focused, TOWARDS_CALLERS, "b4 .a4 ");
}

TEST(recursion_counts_once_in_a_functions_total)
{
	AUTO_STORY struct story story = { 0 };
	struct profile profile;
	struct ranking ranking;

	story_load(&story, recursive, ENDING_DURATION, everything);
	profile_init(&profile, &story.selection, PROFILE_ALL_FRAMES);
	ranking = profile_rank_functions(&profile);
	vector_for_each(row, &ranking)
		buffer_printf(&story.text, "%s %d/%d, ",
			      profile.catalog->functions.items[row->number].name, (int)row->self,
			      (int)row->total);
	assert_string_equal(buffer_text(&story.text), "b 3/4, c 2/2, a 0/5, ");
	vector_free(&ranking);
	profile_free(&profile);
}

TEST(zones_have_self_time_states_and_a_waker)
{
	static const char text[] =
		"0Ar 0Br 10A[outer 20A[inner 25A[inner 30Asf 50AwB 55Ai 60A] 65A] 90A] 100";
	AUTO_STORY struct story story = { 0 };
	struct zone_rows rows;

	story_load(&story, text, ENDING_DURATION, everything);
	rows = zone_rows_of(&story.selection);
	vector_for_each(row, &rows)
		buffer_printf(&story.text, "%s x%d total %d self %d, %d+%d+%d by %s; ", row->name,
			      (int)row->lengths.count, (int)row->total_ns, (int)row->self_ns,
			      (int)row->ns[INTERVAL_RUNNING], (int)row->ns[INTERVAL_RUNNABLE],
			      (int)row->ns[INTERVAL_WAITING], row->waker);
	assert_string_equal(
		buffer_text(&story.text),
		"outer x1 total 80 self 35, 55+5+20 by B; inner x2 total 45 self 45, 20+5+20 by B; ");
	vector_free(&rows);
	assert_costs(text, (struct filter){ .view = VIEW_ZONES },
		     "A outer 10, A inner 5, A inner 35, A inner 5, A outer 25, ");
}

TEST(an_idle_thread_that_the_run_waits_for_is_not_parked)
{
	AUTO_STORY struct story story = { 0 };
	struct summary *summary;

	story_load(&story, "0Ar 1BcA 1Bi 2Asj 2Bsn 900Bt 900Bi 901AwB 901Bx 901Ai 902Ax",
		   ENDING_COMMAND, everything);
	summary = summary_of_selection(&story.selection);
	assert_int_equal(summary->waits.items->sum.ns, 898);
	assert_false(wait_row_is_parked(summary->waits.items));
	summary_free(summary);
}

TEST(waits_of_idle_threads_rank_last)
{
	/* A sleeps on a timer, B takes a lock for a while, and C and D wait for work that never
	 * comes. */
	static const char text[] =
		"0Ar 0Br 0Cr 0Dr 1Csq 1Dsq 1Asn 300Bsw 400BwE 400Bi 600At 600Ai 601Asz 1000";
	AUTO_STORY struct story story = { 0 };
	struct summary *summary;

	story_load(&story, text, ENDING_DURATION, everything);
	summary = summary_of_selection(&story.selection);
	vector_for_each(row, &summary->waits) {
		append_wait_place(&story.text, &summary->sites, &row->at, 80);
		buffer_printf(&story.text, " %d%s, ", (int)row->sum.ns,
			      wait_row_is_parked(row) ? " parked" : "");
	}
	assert_string_equal(buffer_text(&story.text), "n 599, z 399, w 100, q 1998 parked, ");
	summary_free(summary);
}
