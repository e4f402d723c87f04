#include "analysis/thread_states.h"
#include "unit.h"

struct timeline {
	struct thread_states states;
	struct buffer text;
};

static uint64_t label_by_time(struct thread_states *states, const struct event *event)
{
	(void)states;
	return event->time;
}

static void write_down(struct thread_states *states, const struct interval *interval)
{
	static const char *const kinds[] = { "run", "ready", "wait", "unknown" };
	struct buffer *text = &CONTAINER_OF(states, struct timeline, states)->text;

	buffer_printf(text, "%s %d-%d", kinds[interval->kind], (int)interval->start,
		      (int)interval->end);
	if (interval->waker.known)
		buffer_printf(text, " by %d", (int)interval->waker.label);
	buffer_printf(text, ", ");
}

/* One letter for each nanosecond: a thread begins running or asleep (b, a), is switched in (i, or
 * I after a loss), sleeps (s or S), is preempted (p), is woken (w), is sampled (t), exits (x) or
 * dies (d). L tells of switches lost since time 3. Returns how many switches were missing. */
static uint64_t assert_intervals(const char *story, const char *expected)
{
	static const struct event meanings[128] = {
		['b'] = { .type = EVENT_BEGIN, .state = THREAD_RUNNING },
		['a'] = { .type = EVENT_BEGIN, .state = THREAD_SLEEPING },
		['i'] = { .type = EVENT_SWITCH_IN },
		['I'] = { .type = EVENT_SWITCH_IN, .after_loss = true },
		['s'] = { .type = EVENT_SWITCH_OUT, .state = THREAD_SLEEPING },
		['S'] = { .type = EVENT_SWITCH_OUT, .state = THREAD_SLEEPING, .after_loss = true },
		['t'] = { .type = EVENT_SAMPLE },
		['p'] = { .type = EVENT_SWITCH_OUT, .state = THREAD_RUNNABLE },
		['d'] = { .type = EVENT_SWITCH_OUT, .state = THREAD_DEAD },
		['L'] = { .type = EVENT_LOSS, .loss = { LOSS_SWITCHES, 1, 3 } },
		['w'] = { .type = EVENT_WAKE },
		['x'] = { .type = EVENT_END },
	};
	struct timeline timeline = { .states = { label_by_time, write_down,
						 .has_scheduler_events = true } };
	struct thread thread = { .id = 1 };

	for (size_t time = 0; story[time]; time++) {
		struct event event = meanings[(int)story[time]];

		event.time = time;
		event.thread = event.type == EVENT_LOSS ? NULL : &thread;
		if (story[time] != '.')
			thread_states_add(&timeline.states, &event);
	}
	thread_states_add(&timeline.states,
			  &(struct event){ .type = EVENT_STOP, .time = strlen(story) });
	assert_string_equal(buffer_text(&timeline.text), expected);
	buffer_free(&timeline.text);
	return timeline.states.missing_switches;
}

TEST(a_life_is_running_waiting_and_runnable_without_gaps)
{
	assert_intervals(
		"b.s..w.i.p.ixd..",
		"run 0-2, wait 2-5 by 5, ready 5-7 by 5, run 7-9, ready 9-11, run 11-13, ");
}

TEST(a_wait_that_is_open_at_both_ends_counts)
{
	assert_intervals("a...", "wait 0-4, ");
}

TEST(a_wake_that_overtakes_its_switch_makes_the_sleep_runnable)
{
	assert_intervals("bws.i.", "run 0-2, ready 2-4 by 1, run 4-6, ");
}

TEST(a_wake_that_prevented_a_sleep_is_not_credited_with_the_next)
{
	assert_intervals("bws.wi", "run 0-2, wait 2-4 by 4, ready 4-5 by 4, run 5-6, ");
}

TEST(time_across_a_loss_is_unknown)
{
	assert_intervals("bs..I.", "run 0-1, unknown 1-4, run 4-6, ");
}

TEST(a_loss_that_no_later_switch_bounds_is_unknown_to_the_end)
{
	assert_intervals("bs...L..", "run 0-1, wait 1-3, unknown 3-8, ");
	assert_intervals("bs...Li.", "run 0-1, wait 1-6, run 6-8, ");
}

TEST(a_thread_whose_last_switch_is_missing_ends_at_its_exit)
{
	assert_intervals("b.x....", "run 0-2, ");
}

TEST(a_run_that_no_switch_began_counts_from_its_first_sample)
{
	assert_int_equal(
		assert_intervals("bs.w.tts.",
				 "run 0-1, wait 1-3 by 3, ready 3-5 by 3, run 5-7, wait 7-9, "),
		1);
	assert_int_equal(assert_intervals("bs..s.tw.", "run 0-1, wait 1-4, wait 4-6, run 6-9, "),
			 2);
	assert_int_equal(assert_intervals("btsit.", "run 0-2, wait 2-3, run 3-6, "), 0);
}

TEST(a_sample_does_not_explain_the_time_across_a_loss)
{
	assert_int_equal(assert_intervals("bs.t.S.", "run 0-1, unknown 1-5, wait 5-7, "), 0);
	assert_int_equal(assert_intervals("bs..Lt.", "run 0-1, wait 1-3, unknown 3-7, "), 0);
}
