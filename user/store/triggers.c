#include "store/triggers.h"

#include <fnmatch.h>

#include "analysis/sites.h"
#include "base/clock.h"
#include "base/text.h"

#define LOOK_INTERVAL_NS (100 * NS_PER_MS)

/* A wait or a zone, up to its end or the present. */
struct span {
	const struct live_thread *live;
	/* One of these is set. */
	const struct interval *wait;
	const char *zone;
	uint64_t start;
	uint64_t end;
	bool is_over;
	/* It is the tail of a longer span, which `wait` triggers see instead. */
	bool is_part;
};

static bool matches_glob(struct trigger_watch *watch, const char *glob, const struct span *span)
{
	const struct catalog *catalog = watch->threads.catalog;

	if (!glob || !fnmatch(glob, span->live->thread.name, 0))
		return true;
	if (!span->wait)
		return !fnmatch(glob, span->zone, 0);
	for (uint32_t stack = live_threads_stack(&watch->threads, span->wait);
	     !stack_is_empty(stack); stack = stack_caller(catalog, stack)) {
		if (!fnmatch(glob, frame_name(catalog, stack_leaf(catalog, stack)), 0))
			return true;
	}
	return false;
}

/* An open span fires once: in the periodic check during which it passes the threshold. */
static bool is_too_long(const struct trigger_watch *watch, const struct trigger *trigger,
			const struct span *span)
{
	uint64_t due = span->start + MAX(trigger->threshold_ns, watch->timeout_ns);

	if (span->is_over)
		return span->end - span->start >= trigger->threshold_ns;
	return due > watch->looked_at && due <= span->end;
}

static bool matches(struct trigger_watch *watch, const struct trigger *trigger,
		    const struct span *span)
{
	if ((trigger->subject == TRIGGER_ZONE) != !span->wait || !is_too_long(watch, trigger, span))
		return false;
	if (trigger->subject == TRIGGER_WAIT_OF_KIND
		    ? live_threads_wait_kind(&watch->threads, span->wait) != trigger->wait_kind
		    : span->is_part)
		return false;
	return matches_glob(watch, trigger->glob, span);
}

static void describe_wait(struct trigger_watch *watch, const struct span *span, struct buffer *text)
{
	struct sites sites = { .catalog = watch->threads.catalog, .without_lines = true };
	uint32_t stack = live_threads_stack(&watch->threads, span->wait);
	const struct site *site = sites_get(&sites, sites_add(&sites, stack));

	buffer_printf(text, "%s %s (%s)", span->is_over ? "waited" : "has been waiting for",
		      text_duration(span->end - span->start).text,
		      wait_kind_names[live_threads_wait_kind(&watch->threads, span->wait)]);
	for (int depth = 0; depth < 2 && site->functions[depth]; depth++) {
		buffer_printf(text, depth ? " ← " : " in ");
		text_append_printable(text, sites_text(&sites, site->functions[depth]));
	}
	sites_free(&sites);
	if (span->wait->waker.known) {
		buffer_printf(text, ", woken by ");
		text_append_printable(text, waker_text(&span->wait->waker));
	}
}

static void check(struct trigger_watch *watch, const struct span *span)
{
	AUTO_BUFFER struct buffer text = { 0 };
	bool matched = false;

	vector_for_each(trigger, watch->triggers)
		matched = matched || matches(watch, trigger, span);
	if (!matched)
		return;
	text_append_printable(&text, span->live->thread.name);
	buffer_printf(&text, " (tid %u) ", span->live->thread.tid);
	if (!span->wait) {
		buffer_printf(&text, "%s %s in the zone ", span->is_over ? "spent" : "has spent",
			      text_duration(span->end - span->start).text);
		text_append_printable(&text, span->zone);
	} else {
		describe_wait(watch, span, &text);
	}
	watch->fire(watch, &(struct stall){ span->start, span->end, buffer_text(&text) });
}

/* A blocking wait counts up to the next run, so its span includes the time queued for a CPU. Of a
 * wait that was under way at the attach, the length is unknown. */
static void check_wait(struct trigger_watch *watch, const struct interval *last, bool is_over)
{
	struct span span = { .live = live_threads_find(&watch->threads, last->thread_id),
			     .start = last->off_cpu_since,
			     .end = last->end,
			     .is_over = is_over };
	bool was_woken = last->kind == INTERVAL_RUNNABLE && last->waker.known &&
			 last->start > last->off_cpu_since;
	struct interval whole = *last;

	if (was_woken)
		whole.kind = INTERVAL_WAITING;
	span.wait = &whole;
	if (span.start)
		check(watch, &span);
	if (was_woken) {
		span.wait = last;
		span.start = last->start;
		span.is_part = true;
		check(watch, &span);
	}
}

static void check_zone(struct trigger_watch *watch, const struct live_thread *live,
		       const struct open_zone *zone, uint64_t time, bool is_over)
{
	check(watch, &(struct span){ .live = live,
				     .zone = open_zone_name(live, zone),
				     .start = zone->start,
				     .end = time,
				     .is_over = is_over });
}

static void end_wait(struct thread_states *states, const struct interval *last)
{
	check_wait(CONTAINER_OF(states, struct trigger_watch, threads.states), last, true);
}

void trigger_watch_init(struct trigger_watch *watch, struct catalog *catalog)
{
	watch->threads = live_threads_of(catalog);
	if (watch->triggers->count)
		watch->threads.states.off_cpu_ended = end_wait;
}

void trigger_watch_add(struct trigger_watch *watch, const struct event *event)
{
	const struct live_thread *live =
		event->type == EVENT_ZONE_END
			? live_threads_find(&watch->threads, event->thread->id)
			: NULL;

	if (live && live->zones.count && !live->zones_left_out)
		check_zone(watch, live, vector_last(&live->zones), event->time, true);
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
