#include "capture/event.h"

const char *const event_type_names[EVENT_STORED_TYPES] = {
	[EVENT_SAMPLE] = "sample",
	[EVENT_SWITCH_IN] = "switch_in",
	[EVENT_SWITCH_OUT] = "switch_out",
	[EVENT_WAKE] = "wake",
	[EVENT_BEGIN] = "begin",
	[EVENT_END] = "end",
	[EVENT_RENAME] = "rename",
	[EVENT_EXEC] = "exec",
	[EVENT_ASLEEP] = "asleep",
	[EVENT_LOSS] = "loss",
	[EVENT_NOTE] = "note",
	[EVENT_ZONE_BEGIN] = "zone_begin",
	[EVENT_ZONE_END] = "zone_end",
	[EVENT_INSTANT] = "instant",
	[EVENT_COUNTER] = "counter",
	[EVENT_FLOW_BEGIN] = "flow_begin",
	[EVENT_FLOW_END] = "flow_end",
	[EVENT_FRAME_MARK] = "frame_mark",
	[EVENT_VALUE] = "value",
};

const char *const thread_state_names[THREAD_STATE_COUNT] = {
	[THREAD_RUNNING] = "running",     [THREAD_RUNNABLE] = "runnable",
	[THREAD_SLEEPING] = "sleeping",   [THREAD_UNINTERRUPTIBLE] = "uninterruptible",
	[THREAD_STOPPED] = "stopped",     [THREAD_DEAD] = "dead",
	[THREAD_THROTTLED] = "throttled",
};

const char *const wake_source_names[WAKE_SOURCE_COUNT] = {
	[WAKE_THREAD] = "thread",
	[WAKE_THREAD_SOFTIRQ] = "thread_softirq",
	[WAKE_TIMER] = "timer",
	[WAKE_INTERRUPT] = "interrupt",
};

const char *const begin_reason_names[BEGIN_REASON_COUNT] = {
	[BEGIN_FOUND] = "found",
	[BEGIN_CREATED] = "created",
	[BEGIN_LAUNCHED] = "launched",
	[BEGIN_MATCHED] = "matched",
};

const char *const end_reason_names[END_REASON_COUNT] = {
	[END_EXITED] = "exited",
	[END_UNMATCHED] = "unmatched",
};

const char *const loss_kind_names[LOSS_KIND_COUNT] = {
	[LOSS_SAMPLES] = "samples", [LOSS_SWITCHES] = "switches", [LOSS_WAKES] = "wakes",
	[LOSS_TASKS] = "tasks",     [LOSS_MAPPINGS] = "mappings", [LOSS_ZONES] = "zones",
	[LOSS_VALUES] = "values",
};

#define VALUE_KIND_NAME(number, word) #word,

const char *const value_kind_names[VALUE_KIND_COUNT] = { FOR_EACH_VALUE_KIND(VALUE_KIND_NAME) };
