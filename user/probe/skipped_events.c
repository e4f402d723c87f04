#include "probe/skipped_events.h"

#include "base/clock.h"
#include "probe/relays.h"
#include "recorder.skel.h"

#define CHECK_INTERVAL_NS (NS_PER_SECOND / 4)

enum {
	LOOKS_FOR_CERTAINTY = 12,
};

static void count_up_to(struct skipped_events *skipped, enum lost_kind kind, uint64_t total)
{
	if (total <= skipped->counted[kind])
		return;
	__atomic_add_fetch(&skipped->programs->skeleton->bss->counters.lost[kind],
			   total - skipped->counted[kind], __ATOMIC_RELAXED);
	skipped->counted[kind] = total;
}

static void look(struct skipped_events *skipped, bool is_last)
{
	const struct recorder_bpf *skeleton = skipped->programs->skeleton;
	uint64_t tasks = recorder_programs_task_misses(skipped->programs);

	count_up_to(skipped, LOST_SWITCH, program_misses(bpf_program__fd(skeleton->progs.on_switch)));
	count_up_to(skipped, LOST_WAKE, program_misses(bpf_program__fd(skeleton->progs.on_waking)));
	/* An event on its way to a later relay looks skipped, so only what stays so counts. */
	if (is_last || !skipped->looks || tasks < skipped->least_task_misses)
		skipped->least_task_misses = tasks;
	skipped->looks = (skipped->looks + 1) % LOOKS_FOR_CERTAINTY;
	if (is_last || !skipped->looks)
		count_up_to(skipped, LOST_TASK, skipped->least_task_misses);
}

static void check(struct drain_source *source, struct buffer *items, uint64_t now)
{
	struct skipped_events *skipped = CONTAINER_OF(source, struct skipped_events, source);

	(void)items;
	if (now < skipped->next_check || pthread_mutex_trylock(&skipped->lock))
		return;
	skipped->next_check = now + CHECK_INTERVAL_NS;
	if (skipped->programs)
		look(skipped, false);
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
		look(skipped, true);
	skipped->programs = NULL;
	pthread_mutex_unlock(&skipped->lock);
}
