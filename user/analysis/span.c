#include "analysis/span.h"

#include "analysis/sites.h"

#define LABEL_IS_CONTENTION (1ULL << 40)

/* Remembered by stack, since a lock's depends on the name of a function. */
static bool is_contention(struct wait_classifier *classifier, enum wait_kind kind, uint32_t stack)
{
	const struct catalog *catalog = classifier->catalog;
	uint64_t known;
	uint32_t site;

	if (kind != WAIT_LOCK || stack_is_empty(stack))
		return wait_is_contention(kind, NULL);
	known = hash_map_get(&classifier->contended_locks, stack);
	if (!known) {
		site = stack_site(catalog, stack);
		known = 1 +
			wait_is_contention(kind, frame_name(catalog, stack_leaf(catalog, site)));
		hash_map_set(&classifier->contended_locks, stack, known);
	}
	return known - 1;
}

uint64_t span_label(struct wait_classifier *classifier, const struct event *event)
{
	enum wait_kind kind;

	if (event->type == EVENT_WAKE)
		return event->stack;
	kind = wait_classifier_kind(classifier, event);
	return pair_key(kind, event->stack) |
	       (is_contention(classifier, kind, event->stack) ? LABEL_IS_CONTENTION : 0);
}

struct span span_of_interval(const struct interval *interval)
{
	enum wait_kind blocked_on = (uint8_t)(interval->label >> 32);
	enum wait_kind kind = interval_wait_kind(interval, blocked_on);
	bool is_waiting = interval->kind == INTERVAL_WAITING;
	bool uninterruptible = is_waiting && interval->state == THREAD_UNINTERRUPTIBLE;

	return (struct span){
		.start = interval->start,
		.end = interval->end,
		.stack = interval->kind == INTERVAL_UNKNOWN ? 0 : (uint32_t)interval->label,
		.waker = interval->waker.thread_id,
		.waker_stack = interval->waker.label,
		.cpu = interval->cpu,
		.state = interval->kind,
		.wake_source = interval->waker.known ? interval->waker.source : WAKE_UNKNOWN,
		.uninterruptible = uninterruptible,
		/* Only the kernel's own locks are waited for uninterruptibly. */
		.is_contention = is_waiting && kind == blocked_on &&
				 (interval->label & LABEL_IS_CONTENTION ||
				  (kind == WAIT_LOCK && uninterruptible)),
		.wait = kind,
	};
}
