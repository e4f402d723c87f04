#include "analysis/span.h"

uint64_t span_label(struct span_maker *maker, const struct event *event)
{
	enum wait_kind kind;

	if (event->type == EVENT_WAKE)
		return event->stack;
	kind = wait_classifier_kind(&maker->classifier, event);
	return pair_key(kind, event->stack) |
	       (uint64_t)contention_place(&maker->contention, kind, event) << LABEL_PLACE_SHIFT;
}

void span_maker_free(struct span_maker *maker)
{
	wait_classifier_free(&maker->classifier);
	contention_free(&maker->contention);
}
