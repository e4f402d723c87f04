#include "base/clock.h"
#include "store/triggers.h"
#include "unit.h"

struct watcher {
	struct trigger_watch watch;
	struct buffer fired;
};

static void write_down(struct trigger_watch *watch, const struct stall *stall)
{
	buffer_printf(&CONTAINER_OF(watch, struct watcher, watch)->fired, "%d-%d ",
		      (int)(stall->start / NS_PER_SECOND), (int)(stall->end / NS_PER_SECOND));
}

/* One letter for each second: a thread is found asleep (a), is switched in (i, or I after a loss),
 * sleeps (s), is preempted (p) or throttled (t), is woken (w) or is sampled (r). The threshold is 3
 * s. */
static void assert_fires(struct trigger trigger, const char *story, const char *expected)
{
	static const struct event meanings[128] = {
		['a'] = { .type = EVENT_BEGIN, .state = THREAD_SLEEPING },
		['i'] = { .type = EVENT_SWITCH_IN },
		['I'] = { .type = EVENT_SWITCH_IN, .after_loss = true },
		['s'] = { .type = EVENT_SWITCH_OUT, .state = THREAD_SLEEPING },
		['p'] = { .type = EVENT_SWITCH_OUT, .state = THREAD_RUNNABLE },
		['t'] = { .type = EVENT_SWITCH_OUT, .state = THREAD_THROTTLED },
		['w'] = { .type = EVENT_WAKE },
		['r'] = { .type = EVENT_SAMPLE },
		['.'] = { .type = EVENT_RENAME },
	};
	struct thread thread = { .id = 1, .process = &(struct process){ .command = "" } };
	struct catalog *catalog = catalog_new();
	struct watcher watcher = { .watch = { .triggers = &(struct trigger_list){ &trigger, 1, 1 },
					      .timeout_ns = 8 * NS_PER_SECOND,
					      .fire = write_down } };

	trigger_watch_init(&watcher.watch, catalog);
	watcher.watch.threads.states.has_scheduler_events = true;
	trigger.threshold_ns = 3 * NS_PER_SECOND;
	for (size_t second = 0; story[second]; second++) {
		struct event event = meanings[(int)story[second]];

		event.time = second * NS_PER_SECOND;
		event.thread = &thread;
		trigger_watch_add(&watcher.watch, &event);
		trigger_watch_advance(&watcher.watch, event.time);
	}
	assert_string_equal(buffer_text(&watcher.fired), expected);
	buffer_free(&watcher.fired);
	trigger_watch_free(&watcher.watch);
	catalog_free(catalog);
}

TEST(a_trigger_fires_only_for_waits_that_are_known_to_be_long)
{
	struct trigger any = { .subject = TRIGGER_ANY_WAIT };

	assert_fires(any, "ais.is.wi", "5-8 ");
	assert_fires(any, "a..........is....I", "");
	assert_fires(any, "ais...........i", "2-10 2-14 ");
}

TEST(a_run_that_no_switch_began_is_no_wait)
{
	struct trigger any = { .subject = TRIGGER_ANY_WAIT };

	assert_fires(any, "aisrrrrrrrrrrsi", "");
	assert_fires(any, "ais...si", "2-6 ");
	assert_fires(any, "ais...rrrrrrrrsi", "2-6 ");
}

TEST(a_trigger_tells_the_waits_for_a_cpu_apart)
{
	struct trigger trigger = { .subject = TRIGGER_WAIT_OF_KIND };
	const char *story = "aip..it..is...w..i";

	trigger.wait_kind = WAIT_PREEMPTED;
	assert_fires(trigger, story, "2-5 ");
	trigger.wait_kind = WAIT_THROTTLED;
	assert_fires(trigger, story, "6-9 ");
	trigger.wait_kind = WAIT_QUEUED;
	assert_fires(trigger, story, "14-17 ");
}

static void keep_description(struct trigger_watch *watch, const struct stall *stall)
{
	buffer_printf(&CONTAINER_OF(watch, struct watcher, watch)->fired, "%s", stall->description);
}

TEST(a_trigger_names_a_wait_as_the_summary_does)
{
	struct thread thread = { .id = 1, .process = &(struct process){ .command = "" } };
	struct catalog *catalog = catalog_new();
	uint32_t libc = catalog_add_module(
		catalog, &(struct module){ .kind = MODULE_ELF, .path = "/lib/libc.so.6" });
	uint32_t frame = catalog_add_frame(
		catalog, libc, 1, &(struct symbol){ 1, 1, "__new_sem_wait_slow64.constprop.0" });
	struct trigger trigger = { .subject = TRIGGER_ANY_WAIT, .threshold_ns = 1 };
	struct watcher watcher = { .watch = { .triggers = &(struct trigger_list){ &trigger, 1, 1 },
					      .fire = keep_description } };
	struct event events[] = {
		{ .type = EVENT_BEGIN, .state = THREAD_RUNNING },
		{ .type = EVENT_SWITCH_OUT,
		  .state = THREAD_SLEEPING,
		  .stack = catalog_add_stack(catalog, CUT_NONE, frame) },
		{ .type = EVENT_SWITCH_IN },
	};

	trigger_watch_init(&watcher.watch, catalog);
	watcher.watch.threads.states.has_scheduler_events = true;
	for (size_t second = 0; second < ARRAY_LENGTH(events); second++) {
		events[second].time = second * NS_PER_SECOND;
		events[second].thread = &thread;
		trigger_watch_add(&watcher.watch, &events[second]);
	}
	assert_non_null(strstr(buffer_text(&watcher.fired), " in sem_wait"));
	buffer_free(&watcher.fired);
	trigger_watch_free(&watcher.watch);
	catalog_free(catalog);
}
