#include "record/triggers.h"

#include <fnmatch.h>

#include "analysis/roster_wait.h"
#include "analysis/sites.h"
#include "base/clock.h"
#include "base/text.h"

#define LOOK_INTERVAL_NS (100 * NS_PER_MS)

/* A wait or a zone, up to its end or the present. */
struct span {
	struct roster_entry *entry;
	/* NULL for a wait. */
	const char *zone;
	uint64_t start;
	uint64_t end;
	bool is_over;
	/* The part of a wait that follows its wake-up. */
	bool is_queued;
};

static enum wait_kind kind_of_wait(struct trigger_watch *watch, const struct span *span)
{
	return span->is_queued ? WAIT_QUEUED
			       : roster_wait_kind(watch->roster, span->entry, watch->arch);
}

static bool matches_glob(struct trigger_watch *watch, const char *glob, const struct span *span)
{
	const struct catalog *catalog = watch->roster->catalog;

	if (!glob || !fnmatch(glob, span->entry->thread.name, 0))
		return true;
	if (span->zone)
		return !fnmatch(glob, span->zone, 0);
	for (uint32_t stack = roster_stack(watch->roster, span->entry); !stack_is_empty(stack);
	     stack = stack_caller(catalog, stack)) {
		if (!fnmatch(glob, frame_name(catalog, stack_leaf(catalog, stack)), 0))
			return true;
	}
	return false;
}

/* A span that goes on counts once: in the look during which it became too long. */
static bool is_too_long(const struct trigger_watch *watch, const struct trigger *trigger,
			const struct span *span)
{
	uint64_t due = span->start + GREATER(trigger->threshold_ns, watch->patience_ns);

	if (span->is_over)
		return span->end - span->start >= trigger->threshold_ns;
	return due > watch->looked_at && due <= span->end;
}

static bool matches(struct trigger_watch *watch, const struct trigger *trigger,
		    const struct span *span)
{
	if ((trigger->subject == TRIGGER_ZONE) != (span->zone != NULL) ||
	    !is_too_long(watch, trigger, span))
		return false;
	if (trigger->subject == TRIGGER_WAIT_OF_KIND
		    ? kind_of_wait(watch, span) != trigger->wait_kind
		    : span->is_queued)
		return false;
	return matches_glob(watch, trigger->glob, span);
}

static void describe_wait(struct trigger_watch *watch, const struct span *span, struct buffer *text)
{
	const struct catalog *catalog = watch->roster->catalog;
	struct roster_entry *entry = span->entry;
	uint32_t site = stack_site(catalog, roster_stack(watch->roster, entry));

	buffer_printf(text, "%s %s (%s)", span->is_over ? "waited" : "has been waiting for",
		      text_duration(span->end - span->start).text,
		      wait_kind_names[kind_of_wait(watch, span)]);
	for (int depth = 0; depth < 2 && !stack_is_empty(site); depth++) {
		buffer_printf(text, depth ? " ← " : " in ");
		text_append_printable(text, frame_name(catalog, stack_leaf(catalog, site)));
		site = stack_caller(catalog, site);
	}
	if (entry->woken_at) {
		buffer_printf(text, ", woken by ");
		text_append_printable(text, roster_waker(entry));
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
	text_append_printable(&text, span->entry->thread.name);
	buffer_printf(&text, " (tid %u) ", span->entry->thread.tid);
	if (span->zone) {
		buffer_printf(&text, "%s %s in the zone ", span->is_over ? "spent" : "has spent",
			      text_duration(span->end - span->start).text);
		text_append_printable(&text, span->zone);
	} else {
		describe_wait(watch, span, &text);
	}
	watch->fire(watch, &(struct stall){ span->start, span->end, buffer_text(&text) });
}

/* Of a wait that was under way at the attach, the length is unknown. */
static void check_wait(struct trigger_watch *watch, struct roster_entry *entry, uint64_t time,
		       bool is_over)
{
	if (entry->state != THREAD_RUNNING && entry->change_seen)
		check(watch, &(struct span){ entry, NULL, entry->since, time, is_over, false });
	if (entry->woken_at)
		check(watch, &(struct span){ entry, NULL, entry->woken_at, time, is_over, true });
}

static void check_zone(struct trigger_watch *watch, struct roster_entry *entry,
		       const struct open_zone *zone, uint64_t time, bool is_over)
{
	check(watch, &(struct span){ entry, roster_zone_name(entry, zone), zone->start, time,
				     is_over, false });
}

void trigger_watch_add(struct trigger_watch *watch, const struct event *event)
{
	struct roster_entry *entry;

	if (!watch->triggers->count || !(entry = roster_find(watch->roster, event)))
		return;
	if (roster_switch_ends_wait(entry, event))
		check_wait(watch, entry, event->time, true);
	if (event->type == EVENT_ZONE_END && entry->zones.count && !entry->zones_left_out)
		check_zone(watch, entry, vector_last(&entry->zones), event->time, true);
}

void trigger_watch_advance(struct trigger_watch *watch, uint64_t now)
{
	if (!watch->triggers->count || now < watch->looked_at + LOOK_INTERVAL_NS)
		return;
	hash_map_for_each(slot, &watch->roster->entries) {
		struct roster_entry *entry = slot->pointer;

		check_wait(watch, entry, now, false);
		vector_for_each(zone, &entry->zones)
			check_zone(watch, entry, zone, now, false);
	}
	watch->looked_at = now;
}
