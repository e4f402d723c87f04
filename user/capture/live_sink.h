/* A sink of a recording that is under way, where time passes also without events. */
#pragma once

#include "capture/event.h"

struct live_sink {
	struct sink sink;
	/* No later event is older than `now`. Called at least ten times a second between
	 * EVENT_START and EVENT_STOP, unless the recorder is behind. May be NULL. */
	void (*advance)(struct live_sink *live, uint64_t now);
};
