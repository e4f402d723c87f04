/* A sink of a recording that is under way, where time passes also without events. */
#pragma once

#include "base/memory.h"
#include "capture/event.h"

struct live_sink {
	struct sink sink;
	/* No later event is older than `now`. Called at least ten times a second between
	 * EVENT_START and EVENT_STOP, unless the recorder is behind. May be NULL. */
	void (*advance)(struct live_sink *live, uint64_t now);
};

/* Lets an ordinary sink stand among live ones. */
struct sink_adapter {
	struct live_sink live;
	struct sink *sink;
};

static inline void sink_adapter_add(struct sink *sink, const struct event *event)
{
	sink_add(CONTAINER_OF(sink, struct sink_adapter, live.sink)->sink, event);
}

static inline struct sink_adapter sink_adapter_for(struct sink *sink)
{
	return (struct sink_adapter){ .live.sink.add = sink_adapter_add, .sink = sink };
}
