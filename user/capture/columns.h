/* The layout of an events block, shared by its encoder and decoder. See docs/capture-format.md. */
#pragma once

#include "capture/event.h"

/* Like values lie together, which is what lets zstd shrink them. */
enum event_column {
	COLUMN_FIRST_NUMBERS,
	COLUMN_MODULES,
	COLUMN_FRAME_MODULES,
	COLUMN_FRAME_OFFSETS,
	COLUMN_CHAINS,
	COLUMN_CHAIN_FRAMES,
	COLUMN_TYPES,
	COLUMN_TIMES,
	COLUMN_THREADS,
	COLUMN_STACKS,
	COLUMN_DETAILS,
	COLUMN_DEFINITIONS,
	/* Format 1 has none from here on. */
	COLUMN_FRAME_TYPES,
	COLUMN_LABELS,
	EVENT_COLUMN_COUNT,
};

/* In COLUMN_TYPES, beside the stored event types. */
enum {
	DEFINE_PROCESS = 64,
	DEFINE_THREAD = 65,
	/* Of the next event. */
	GIVE_RESOURCE = 66,
	GIVE_LABELS = 67,
};

enum event_field {
	HAS_THREAD = 1 << 0,
	HAS_OTHER = 1 << 1,
	HAS_CPU = 1 << 2,
	HAS_STACK = 1 << 3,
	HAS_STATE = 1 << 4,
	HAS_SYSCALL = 1 << 5,
	HAS_AFTER_LOSS = 1 << 6,
	/* And a category. */
	HAS_NAME = 1 << 7,
};

/* Which of struct event's common fields an event of this type has. */
static inline unsigned event_fields(enum event_type type)
{
	static const uint8_t fields[EVENT_STORED_TYPES] = {
		[EVENT_SAMPLE] = HAS_THREAD | HAS_CPU | HAS_STACK,
		[EVENT_SWITCH_IN] = HAS_THREAD | HAS_CPU | HAS_AFTER_LOSS,
		[EVENT_SWITCH_OUT] =
			HAS_THREAD | HAS_CPU | HAS_STACK | HAS_STATE | HAS_SYSCALL | HAS_AFTER_LOSS,
		[EVENT_WAKE] = HAS_THREAD | HAS_OTHER | HAS_CPU | HAS_STACK,
		[EVENT_BEGIN] = HAS_THREAD | HAS_OTHER | HAS_STATE,
		[EVENT_END] = HAS_THREAD,
		[EVENT_RENAME] = HAS_THREAD,
		[EVENT_EXEC] = HAS_THREAD,
		[EVENT_ASLEEP] = HAS_THREAD | HAS_STACK | HAS_SYSCALL,
		[EVENT_ZONE_END] = HAS_THREAD,
		[EVENT_ZONE_BEGIN] = HAS_THREAD | HAS_NAME,
		[EVENT_INSTANT] = HAS_THREAD | HAS_NAME,
		[EVENT_COUNTER] = HAS_THREAD | HAS_NAME,
		[EVENT_FLOW_BEGIN] = HAS_THREAD | HAS_NAME,
		[EVENT_FLOW_END] = HAS_THREAD | HAS_NAME,
		[EVENT_FRAME_MARK] = HAS_THREAD | HAS_NAME,
		[EVENT_VALUE] = HAS_THREAD | HAS_STACK,
	};

	return type < EVENT_STORED_TYPES ? fields[type] : 0;
}
