/* Tracy's wire protocol, as its profiled side speaks it: items, packed into LZ4 frames.
 *
 * Every field is appended by itself, so no padding or stray memory can go out. */
#pragma once

#include "base/bytes.h"

enum {
	TRACY_PROTOCOL_0_13 = 76,
	TRACY_PROTOCOL_0_14 = 82,
};

#define TRACY_RELEASES "Tracy 0.13 (protocol 76) and 0.14 (protocol 82)"

enum tracy_item {
	TRACY_THREAD_CONTEXT,
	TRACY_ZONE_BEGIN,
	TRACY_ZONE_END,
	TRACY_ZONE_TEXT,
	TRACY_MESSAGE,
	TRACY_APP_INFO,
	TRACY_PLOT,
	TRACY_FRAME_MARK,
	TRACY_SAMPLE,
	TRACY_WAIT_STACK,
	TRACY_SWITCH,
	TRACY_WAKE_UP,
	TRACY_TID_TO_PID,
	TRACY_TERMINATE,

	TRACY_FIRST_STRING,
	TRACY_SECOND_STRING,
	TRACY_STACK,
	TRACY_LOCATION,
	TRACY_STRING,
	TRACY_THREAD_NAME,
	TRACY_PLOT_NAME,
	TRACY_FRAME_NAME,
	TRACY_PROCESS_NAME,
	TRACY_SWITCHED_THREAD_NAME,

	TRACY_FRAME_COUNT,
	TRACY_FRAME,
	TRACY_SYMBOL,
	TRACY_ACKNOWLEDGE,
	TRACY_NO_SOURCE,
	TRACY_NO_CODE,
	TRACY_ITEM_COUNT,
};

/* Appends valid UTF-8, cut so that two such texts fit an item's 16-bit length. */
void wire_append_text(struct buffer *out, const char *text);

/* Zero it, then set `protocol`. */
struct wire {
	uint32_t protocol;
	/* The items that are in no frame yet. */
	struct buffer items;
	/* Ready for the socket. */
	struct buffer out;
};

/* What a viewer is told first. */
struct welcome {
	uint64_t start_ns;
	uint64_t start_unix_ns;
	uint64_t period_ns;
	uint32_t pid;
	bool is_arm;
	char program[64];
	char host[1024];
};

void wire_welcome(struct wire *wire, const struct welcome *welcome);

/* Starts an item; wire_put() appends its fields. */
void wire_item(struct wire *wire, enum tracy_item item);

static inline void wire_put(struct wire *wire, uint64_t value, size_t width)
{
	buffer_append_fixed(&wire->items, value, width);
}

/* These write whole items. The first is for the two strings that a later item takes. */
void wire_string(struct wire *wire, enum tracy_item item, const char *text);
void wire_keyed(struct wire *wire, enum tracy_item item, uint64_t key, const void *bytes,
		size_t length);
void wire_keyed_text(struct wire *wire, enum tracy_item item, uint64_t key, const char *text);
void wire_zone_end(struct wire *wire, uint64_t delta);
void wire_sample(struct wire *wire, enum tracy_item item, uint64_t delta, uint32_t tid);
void wire_message(struct wire *wire, uint64_t time, const char *text, bool is_warning);

/* Moves the items into a frame in `out`. */
void wire_flush(struct wire *wire);

void wire_free(struct wire *wire);
