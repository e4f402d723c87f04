#include "analysis/span.h"

#include "analysis/sites.h"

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
