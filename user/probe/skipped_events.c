#include "probe/skipped_events.h"

#include "base/clock.h"
#include "probe/relays.h"
#include "recorder.skel.h"

#define CHECK_INTERVAL_NS (NS_PER_SECOND / 4)

enum {
	POLLS_PER_WINDOW = 12,
};

static void count_up_to(struct skipped_events *skipped, enum lost_kind kind, uint64_t total)
{
	if (total <= skipped->counted[kind])
		return;
	__atomic_add_fetch(&skipped->programs->skeleton->bss->counters.lost[kind],
			   total - skipped->counted[kind], __ATOMIC_RELAXED);
	skipped->counted[kind] = total;
}

static void poll_misses(struct skipped_events *skipped, bool is_last)
{
	const struct recorder_bpf *skeleton = skipped->programs->skeleton;
	uint64_t tasks = recorder_programs_task_misses(skipped->programs, is_last);

	count_up_to(skipped, LOST_SWITCH,
		    program_misses(bpf_program__fd(skeleton->progs.on_switch)));
	count_up_to(skipped, LOST_WAKE, program_misses(bpf_program__fd(skeleton->progs.on_waking)));
	/* An event on its way to a later relay looks like a miss, so count only the minimum over a
	 * window. */
	if (is_last || !skipped->polls || tasks < skipped->min_task_misses)
		skipped->min_task_misses = tasks;
	skipped->polls = (skipped->polls + 1) % POLLS_PER_WINDOW;
	if (is_last || !skipped->polls)
		count_up_to(skipped, LOST_TASK, skipped->min_task_misses);
}

static void check(struct drain_source *source, struct buffer *items, uint64_t now)
{
	struct skipped_events *skipped = CONTAINER_OF(source, struct skipped_events, source);

	(void)items;
	if (now < skipped->next_check || pthread_mutex_trylock(&skipped->lock))
		return;
	skipped->next_check = now + CHECK_INTERVAL_NS;
	if (skipped->programs)
		poll_misses(skipped, false);
	pthread_mutex_unlock(&skipped->lock);
}

void skipped_events_start(struct skipped_events *skipped, const struct recorder_programs *programs,
			  struct drain *drain)
{
	*skipped = (struct skipped_events){ .source.collect = check,
					    .lock = PTHREAD_MUTEX_INITIALIZER,
					    .programs = programs };
	drain_add_source(drain, &skipped->source);
}

void skipped_events_stop(struct skipped_events *skipped)
{
	pthread_mutex_lock(&skipped->lock);
	if (skipped->programs)
		poll_misses(skipped, true);
	skipped->programs = NULL;
	pthread_mutex_unlock(&skipped->lock);
}
