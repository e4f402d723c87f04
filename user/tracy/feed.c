#include "tracy/feed.h"

#include <inttypes.h>
#include <stdio.h>

#include "analysis/selection.h"
#include "base/clock.h"
#include "base/command_outline.h"
#include "base/text.h"
#include "capture/finding.h"

#define HAND_OVER_NS (50 * NS_PER_MS)
/* The welcome names the first thread, but a target may have none for long. */
#define FIRST_THREAD_TIMEOUT_NS NS_PER_SECOND
#define MAX_PAUSE_NS (60 * NS_PER_SECOND)

enum {
	HAND_OVER_BYTES = 192 << 10,
	/* What an item's 16-bit length allows, and more than a recorder ever walks. */
	MAX_FRAMES = 8000,
};

static void hand_over(struct feed *feed)
{
	if (feed->records.count)
		backlog_put(feed->backlog, &feed->records, feed->count, feed->first_time,
			    feed->last_time);
	feed->records.count = 0;
	feed->count = (struct event_count){ 0 };
	feed->first_time = feed->last_time;
}

static void append_address(struct feed *feed, uint64_t address)
{
	buffer_append(&feed->records, &address, sizeof(address));
}

static void append_stack(struct feed *feed, uint32_t stack)
{
	const struct catalog *catalog = feed->catalog;

	if (stack == CUT_NONE)
		append_address(feed, address_table_add_label(feed->table, "[no stack]"));
	for (int depth = 0; !stack_is_empty(stack) && depth < MAX_FRAMES; depth++) {
		uint32_t frame = stack_frame(catalog, stack);

		vector_extend_to(&feed->addresses, (size_t)frame + 1);
		if (!feed->addresses.items[frame])
			feed->addresses.items[frame] =
				address_table_add(feed->table, catalog, stack);
		append_address(feed, feed->addresses.items[frame]);
		stack = stack_caller(catalog, stack_outside_inlines(catalog, stack));
	}
	if (stack != CUT_NONE)
		append_address(feed, address_table_add_label(feed->table, CUT_FRAME_NAME));
}

static void append_text(struct feed *feed, const char *text)
{
	wire_append_text(&feed->records, text);
	buffer_append_fixed(&feed->records, 0, 1);
}

static void append_payload(struct feed *feed, const struct event *event)
{
	AUTO_FREE char *text = NULL;

	switch (event->type) {
	case EVENT_SAMPLE:
		append_stack(feed, event->stack);
		break;
	case EVENT_SWITCH_OUT:
	case EVENT_ASLEEP:
		if (!stack_is_empty(event->stack))
			append_stack(feed, event->stack);
		break;
	case EVENT_ZONE_BEGIN:
		append_text(feed, event->mark.name);
		append_text(feed, event->mark.category);
		break;
	case EVENT_INSTANT:
	case EVENT_COUNTER:
	case EVENT_FRAME_MARK:
		append_text(feed, event->mark.name);
		break;
	case EVENT_FLOW_BEGIN:
	case EVENT_FLOW_END:
		text = must_format("flow %" PRIu64 " %s: %s", event->mark.flow_id,
				   event->type == EVENT_FLOW_END ? "ends" : "begins",
				   event->mark.name);
		break;
	case EVENT_LOSS:
		text = must_format("bpfprof lost %s %s", text_count(event->loss.count).text,
				   loss_kind_names[event->loss.kind]);
		break;
	case EVENT_NOTE:
		append_text(feed, event->note);
		break;
	default:
		break;
	}
	if (text)
		append_text(feed, text);
}

static void append_record(struct feed *feed, const struct event *event)
{
	struct backlog_record record = { .time = feed->last_time,
					 .cpu = event->cpu,
					 .type = event->type,
					 .state = event->state };
	size_t start = feed->records.count;

	if (event->type == EVENT_COUNTER)
		record.value = event->mark.value;
	if (event->thread) {
		record.thread_id = event->thread->id;
		record.is_running = thread_states_is_running(&feed->states, event->thread->id);
		record.tid = event->thread->tid;
		record.pid = event->thread->process->pid;
		memcpy(record.thread_name, event->thread->name, THREAD_NAME_BYTES - 1);
	}
	vector_extend_to(&feed->records, start + sizeof(record));
	append_payload(feed, event);
	record.payload_bytes = feed->records.count - start - sizeof(record);
	memcpy(feed->records.items + start, &record, sizeof(record));
	feed->count.events += event->type < EVENT_STORED_TYPES;
	feed->count.samples += event->type == EVENT_SAMPLE;
}

static void describe(struct feed *feed, const struct recording *recording, uint64_t time)
{
	struct welcome *welcome = &feed->welcome;
	AUTO_FREE char *outline =
		feed->outline_target ? command_outline_target(recording->target) : NULL;

	*welcome = (struct welcome){
		.start_ns = time,
		.start_unix_ns = recording->start_unix_ns,
		.period_ns = recording->period_ns,
		.is_arm = !strcmp(recording->arch, "aarch64"),
		.program = "bpfprof",
	};
	snprintf(welcome->host, sizeof(welcome->host),
		 "OS: Linux %s\nHost: %s\nArch: %s\nCPU cores: %" PRIu64
		 "\nRecorder: bpfprof %s\nTarget: %s\n",
		 recording->kernel, recording->host, recording->arch, recording->cpus,
		 recording->recorder_version, outline ? outline : recording->target);
	feed->sources = feed->catalog->sources;
	feed->first_time = time;
	feed->started = true;
}

static void start_recording(struct feed *feed, const struct event *start)
{
	if (!feed->started)
		describe(feed, start->recording, start->time);
	else if (start->time + feed->time_shift - feed->last_time > MAX_PAUSE_NS)
		feed->time_shift = feed->last_time + NS_PER_SECOND - start->time;
}

/* Tracy shows it as a message. It has nothing like the other valued events. */
static void append_finding(struct feed *feed, const struct event *event)
{
	AUTO_FREE char *text = finding_describe(feed->catalog, event);
	AUTO_FREE char *note = text ? must_format(FINDING_NOTE_PREFIX "%s", text) : NULL;

	if (note)
		append_record(feed, &(struct event){ .type = EVENT_NOTE, .note = note });
}

static void add_event(struct sink *sink, const struct event *event)
{
	struct feed *feed = CONTAINER_OF(sink, struct feed, live.sink);

	if (event->type == EVENT_FORGET_STACKS) {
		vector_free(&feed->addresses);
		return;
	}
	if (event->type == EVENT_START)
		start_recording(feed, event);
	if (!feed->described && event->thread) {
		AUTO_FREE char *name = text_printable(event->thread->name);

		feed->welcome.pid = event->thread->process->pid;
		snprintf(feed->welcome.program, sizeof(feed->welcome.program), "%s", name);
		feed->described = true;
	}
	feed->last_time = event->time + feed->time_shift;
	thread_states_add(&feed->states, event);
	if (event->type == EVENT_VALUE)
		append_finding(feed, event);
	else
		append_record(feed, event);
	if (feed->records.count >= HAND_OVER_BYTES || event->type == EVENT_STOP) {
		feed->described = true;
		hand_over(feed);
	}
}

static void advance(struct live_sink *live, uint64_t now)
{
	struct feed *feed = CONTAINER_OF(live, struct feed, live);

	if (now >= feed->welcome.start_ns + FIRST_THREAD_TIMEOUT_NS)
		feed->described = true;
	feed->last_time = now;
	if (feed->described && now >= feed->first_time + HAND_OVER_NS)
		hand_over(feed);
}

void feed_init(struct feed *feed, const struct catalog *catalog, struct backlog *backlog,
	       struct address_table *table)
{
	*feed = (struct feed){
		.live = { { add_event }, advance },
		.catalog = catalog,
		.backlog = backlog,
		.table = table,
	};
}

void feed_free(struct feed *feed)
{
	vector_free(&feed->addresses);
	buffer_free(&feed->records);
	thread_states_free(&feed->states);
}
