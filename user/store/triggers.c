#include "store/triggers.h"

#include <fnmatch.h>

#include "analysis/sites.h"
#include "base/clock.h"
#include "base/text.h"

#define LOOK_INTERVAL_NS (100 * NS_PER_MS)

/* A wait or a zone, up to its end or the present. */
struct stretch {
	const struct live_thread *live;
	/* One of these is set. */
	const struct interval *wait;
	const char *zone;
	uint64_t start;
	uint64_t end;
	bool is_over;
	/* It is the tail of a longer stretch, which `wait` triggers see instead. */
	bool is_part;
};

static struct resource resource_of(struct trigger_watch *watch, const struct stretch *stretch)
{
	return catalog_resource(watch->threads.catalog,
				live_threads_resource(&watch->threads, stretch->wait));
}

static uint64_t contention_of(const struct trigger_watch *watch, const struct stretch *stretch)
{
	return stretch->is_over && stretch->wait->kind == INTERVAL_WAITING
		       ? hash_map_get(&watch->contended, stretch->wait->thread_id)
		       : 0;
}

static bool is_of_kind(struct trigger_watch *watch, const struct stretch *stretch,
		       enum wait_kind wanted)
{
	enum wait_kind kind = live_threads_wait_kind(&watch->threads, stretch->wait);

	return kind == wanted ||
	       (wanted == WAIT_LOCK && kind == WAIT_POLL && contention_of(watch, stretch));
}

static bool matches_glob(struct trigger_watch *watch, const char *glob,
			 const struct stretch *stretch)
{
	const struct catalog *catalog = watch->threads.catalog;

	if (!glob || !fnmatch(glob, stretch->live->thread.name, 0))
		return true;
	if (!stretch->wait)
		return !fnmatch(glob, stretch->zone, 0);
	if (!fnmatch(glob, resource_of(watch, stretch).name, 0))
		return true;
	for (uint32_t stack = live_threads_stack(&watch->threads, stretch->wait);
	     !stack_is_empty(stack); stack = stack_caller(catalog, stack)) {
		if (!fnmatch(glob, frame_name(catalog, stack_leaf(catalog, stack)), 0))
			return true;
	}
	return false;
}

/* An open stretch fires once: in the periodic check during which it passes the threshold. */
static bool is_too_long(const struct trigger_watch *watch, const struct trigger *trigger,
			const struct stretch *stretch)
{
	uint64_t due = stretch->start + MAX(trigger->threshold_ns, watch->timeout_ns);

	if (stretch->is_over)
		return stretch->end - stretch->start >= trigger->threshold_ns;
	return due > watch->looked_at && due <= stretch->end;
}

static bool matches(struct trigger_watch *watch, const struct trigger *trigger,
		    const struct stretch *stretch)
{
	if ((trigger->subject == TRIGGER_ZONE) != !stretch->wait ||
	    !is_too_long(watch, trigger, stretch))
		return false;
	if (trigger->subject == TRIGGER_WAIT_OF_KIND
		    ? !is_of_kind(watch, stretch, trigger->wait_kind)
		    : stretch->is_part)
		return false;
	return matches_glob(watch, trigger->glob, stretch);
}

static void describe_wait(struct trigger_watch *watch, const struct stretch *stretch,
			  struct buffer *text)
{
	struct sites sites = { .catalog = watch->threads.catalog, .without_lines = true };
	uint32_t stack = live_threads_stack(&watch->threads, stretch->wait);
	const struct site *site = sites_get(&sites, sites_add(&sites, stack));
	struct resource resource = resource_of(watch, stretch);
	const struct live_thread *holder =
		live_threads_find(&watch->threads, MAX(contention_of(watch, stretch), 1) - 1);

	buffer_printf(text, "%s %s (%s)", stretch->is_over ? "waited" : "has been waiting for",
		      text_duration(stretch->end - stretch->start).text,
		      wait_kind_names[live_threads_wait_kind(&watch->threads, stretch->wait)]);
	if (*resource.name) {
		buffer_printf(text, stretch->wait->kind == INTERVAL_WAITING ? " on " : " behind ");
		text_append_printable(text, resource.name);
	}
	for (int depth = 0; depth < 2 && site->functions[depth]; depth++) {
		buffer_printf(text, depth ? " ← " : " in ");
		text_append_printable(text, sites_text(&sites, site->functions[depth]));
	}
	sites_free(&sites);
	if (holder) {
		buffer_printf(text, ", held by ");
		text_append_printable(text, holder->thread.name);
		buffer_printf(text, " (tid %u)", holder->thread.tid);
	} else if (stretch->wait->waker.known) {
		buffer_printf(text, ", woken by ");
		text_append_printable(text, waker_text(&stretch->wait->waker));
	}
}

static void check(struct trigger_watch *watch, const struct stretch *stretch)
{
	AUTO_BUFFER struct buffer text = { 0 };
	bool matched = false;

	vector_for_each(trigger, watch->triggers)
		matched = matched || matches(watch, trigger, stretch);
	if (!matched)
		return;
	text_append_printable(&text, stretch->live->thread.name);
	buffer_printf(&text, " (tid %u) ", stretch->live->thread.tid);
	if (!stretch->wait) {
		buffer_printf(&text, "%s %s in the zone ", stretch->is_over ? "spent" : "has spent",
			      text_duration(stretch->end - stretch->start).text);
		text_append_printable(&text, stretch->zone);
	} else {
		describe_wait(watch, stretch, &text);
	}
	watch->fire(watch, &(struct stall){ stretch->start, stretch->end, buffer_text(&text) });
}

/* A blocking wait counts up to the next run, so its stretch includes the time queued for a CPU. Of
 * a wait that was under way at the attach, the length is unknown. */
static void check_wait(struct trigger_watch *watch, const struct interval *last, bool is_over)
{
	struct stretch stretch = { .live = live_threads_find(&watch->threads, last->thread_id),
				   .start = last->off_cpu_since,
				   .end = last->end,
				   .is_over = is_over };
	bool was_woken = last->kind == INTERVAL_RUNNABLE && last->waker.known &&
			 last->start > last->off_cpu_since;
	struct interval whole = *last;

	if (was_woken)
		whole.kind = INTERVAL_WAITING;
	stretch.wait = &whole;
	if (stretch.start)
		check(watch, &stretch);
	if (was_woken) {
		stretch.wait = last;
		stretch.start = last->start;
		stretch.is_part = true;
		check(watch, &stretch);
	}
}

static void check_zone(struct trigger_watch *watch, const struct live_thread *live,
		       const struct open_zone *zone, uint64_t time, bool is_over)
{
	check(watch, &(struct stretch){ .live = live,
					.zone = open_zone_name(live, zone),
					.start = zone->start,
					.end = time,
					.is_over = is_over });
}

static void end_wait(struct thread_states *states, const struct interval *last)
{
	check_wait(CONTAINER_OF(states, struct trigger_watch, threads.states), last, true);
}

static uint64_t label_wait(struct thread_states *states, const struct event *event)
{
	return span_label(&CONTAINER_OF(states, struct trigger_watch, judged_states)->maker, event);
}

static void judge_wait(struct thread_states *states, const struct interval *interval)
{
	struct trigger_watch *watch = CONTAINER_OF(states, struct trigger_watch, judged_states);
	struct span span;

	span_make(&watch->maker, &span, interval);
	if (interval->kind != INTERVAL_RUNNABLE)
		hash_map_set(&watch->contended, interval->thread_id,
			     span.is_contention ? span.holder + 1ULL : 0);
}

static void drop_resource(struct thread_states *states, struct interval *open)
{
	(void)states;
	open->resource = 0;
}

static void judge(struct trigger_watch *watch, const struct event *event)
{
	if (event->thread && event->type != EVENT_BEGIN &&
	    !live_threads_find(&watch->threads, event->thread->id))
		return;
	wait_classifier_add(&watch->maker.classifier, event);
	thread_states_add(&watch->judged_states, event);
	if (event->type == EVENT_FORGET_STACKS) {
		thread_states_relabel(&watch->judged_states, drop_resource);
		contention_restart(&watch->maker.contention, event->time);
	} else if (event->thread && event->type == EVENT_END) {
		thread_states_end(&watch->judged_states, event->thread->id, event->time);
		contention_end_thread(&watch->maker.contention, event->thread->id);
		hash_map_remove(&watch->contended, event->thread->id);
	}
}

void trigger_watch_init(struct trigger_watch *watch, struct catalog *catalog)
{
	watch->threads = live_threads_of(catalog);
	if (watch->triggers->count)
		watch->threads.states.off_cpu_ended = end_wait;
	watch->maker = span_maker_of(catalog);
	vector_for_each(trigger, watch->triggers) {
		if (trigger->subject == TRIGGER_WAIT_OF_KIND && trigger->wait_kind == WAIT_LOCK)
			watch->judged_states =
				(struct thread_states){ .label = label_wait,
							.interval_ended = judge_wait };
	}
}

void trigger_watch_add(struct trigger_watch *watch, const struct event *event)
{
	const struct live_thread *live =
		event->type == EVENT_ZONE_END
			? live_threads_find(&watch->threads, event->thread->id)
			: NULL;

	if (live && live->zones.count && !live->zones_left_out)
		check_zone(watch, live, vector_last(&live->zones), event->time, true);
	if (watch->judged_states.label)
		judge(watch, event);
	live_threads_add(&watch->threads, event);
}

void trigger_watch_advance(struct trigger_watch *watch, uint64_t now)
{
	if (!watch->triggers->count || now < watch->looked_at + LOOK_INTERVAL_NS)
		return;
	hash_map_for_each(entry, &watch->threads.by_id) {
		const struct live_thread *live = entry->pointer;
		struct interval open = thread_states_peek(&watch->threads.states, entry->key, now);

		if (interval_is_off_cpu(&open))
			check_wait(watch, &open, false);
		vector_for_each(zone, &live->zones)
			check_zone(watch, live, zone, now, false);
	}
	watch->looked_at = now;
}

void trigger_watch_free(struct trigger_watch *watch)
{
	live_threads_free(&watch->threads);
	thread_states_free(&watch->judged_states);
	span_maker_free(&watch->maker);
	hash_map_free(&watch->contended);
}
