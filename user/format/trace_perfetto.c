/* Perfetto's track events. Names are interned in a table of fixed size; once that is full, further
 * ones are spelled out in each event. */
#include "format/perfetto_fields.h"
#include "format/trace.h"

/* What a slot of the table stands for. A counter's scope also holds its pid. */
enum {
	SCOPE_CATEGORY = INTERNED_EVENT_CATEGORIES,
	SCOPE_NAME = INTERNED_EVENT_NAMES,
	SCOPE_FIRST_COUNTER,
};

/* By the name's text (FNV-1a), so that equal names at two addresses are one counter. */
static uint64_t counter_uuid(const struct trace_event *event)
{
	uint64_t hash = 0xcbf29ce484222325 ^ (uint64_t)event->pid << 32;

	for (const char *next = event->name; *next; next++)
		hash = (hash ^ (uint8_t)*next) * 0x100000001b3;
	return track_uuid(TRACK_OF_COUNTER, hash);
}

/* The text's number, or 0 if the table is full. `is_new` says whether the file lacks it so far. */
static uint32_t look_up(struct trace_writer *writer, const char *text, uint32_t scope, bool *is_new)
{
	size_t index = (((uintptr_t)text + scope) * 0x9e3779b97f4a7c15 >> 32) % TRACE_NAME_SLOTS;

	*is_new = false;
	for (; writer->names[index].text; index = (index + 1) % TRACE_NAME_SLOTS) {
		if (writer->names[index].text == text && writer->names[index].scope == scope)
			return writer->names[index].number;
	}
	*is_new = true;
	if (writer->name_count >= (size_t)TRACE_NAME_SLOTS / 4 * 3)
		return 0;
	writer->names[index] = (struct trace_name){ text, scope, ++writer->name_count };
	return writer->name_count;
}

static void open_packet(struct protobuf *out)
{
	protobuf_open(out, TRACE_PACKET);
	protobuf_varint(out, PACKET_SEQUENCE_ID, SEQUENCE_OF_TRACK_EVENTS);
}

static void open_track(struct protobuf *out, uint64_t uuid)
{
	open_packet(out);
	protobuf_open(out, PACKET_TRACK_DESCRIPTOR);
	protobuf_varint(out, TRACK_UUID, uuid);
}

/* With the descriptor inside it. */
static void close_track(struct protobuf *out)
{
	protobuf_close(out);
	protobuf_close(out);
	protobuf_close(out);
}

static void name_process(struct trace_writer *writer, uint32_t pid, const char *name,
			 const char *label)
{
	struct protobuf *out = &writer->protobuf;

	open_track(out, track_uuid(TRACK_OF_PROCESS, pid));
	protobuf_open(out, TRACK_PROCESS);
	protobuf_varint(out, TRACK_PROCESS_PID, pid);
	protobuf_text(out, TRACK_PROCESS_NAME, name);
	if (label)
		protobuf_text(out, TRACK_PROCESS_LABEL, label);
	close_track(out);
}

static void name_thread(struct trace_writer *writer, uint32_t pid, uint32_t tid, const char *name)
{
	struct protobuf *out = &writer->protobuf;

	open_track(out, track_uuid(TRACK_OF_THREAD, tid));
	protobuf_open(out, TRACK_THREAD);
	protobuf_varint(out, TRACK_THREAD_PID, pid);
	protobuf_varint(out, TRACK_THREAD_TID, tid);
	protobuf_text(out, TRACK_THREAD_NAME, name);
	close_track(out);
}

static uint64_t counter_track(struct trace_writer *writer, const struct trace_event *event)
{
	struct protobuf *out = &writer->protobuf;
	uint64_t uuid = counter_uuid(event);
	bool is_new;

	look_up(writer, event->name, SCOPE_FIRST_COUNTER + event->pid, &is_new);
	if (!is_new)
		return uuid;
	open_track(out, uuid);
	protobuf_text(out, TRACK_NAME, event->name);
	protobuf_varint(out, TRACK_PARENT_UUID, track_uuid(TRACK_OF_PROCESS, event->pid));
	protobuf_open(out, TRACK_COUNTER);
	close_track(out);
	return uuid;
}

/* The text's id, defined in a packet of its own if need be; 0 if it has none. */
static uint32_t intern(struct trace_writer *writer, uint32_t scope, const char *text)
{
	struct protobuf *out = &writer->protobuf;
	bool is_new;
	uint32_t id = text ? look_up(writer, text, scope, &is_new) : 0;

	if (!id || !is_new)
		return id;
	open_packet(out);
	protobuf_open(out, PACKET_INTERNED_DATA);
	protobuf_open(out, scope);
	protobuf_varint(out, INTERNED_ID, id);
	protobuf_text(out, INTERNED_TEXT, text);
	protobuf_close(out);
	protobuf_close(out);
	protobuf_close(out);
	return id;
}

static void open_event(struct protobuf *out, uint32_t type, uint64_t track, uint64_t time_ns)
{
	open_packet(out);
	protobuf_varint(out, PACKET_TIMESTAMP, time_ns);
	protobuf_varint(out, PACKET_SEQUENCE_FLAGS, SEQUENCE_NEEDS_STATE);
	protobuf_open(out, PACKET_TRACK_EVENT);
	protobuf_varint(out, TRACK_EVENT_TYPE, type);
	protobuf_varint(out, TRACK_EVENT_TRACK_UUID, track);
}

static void close_event(struct protobuf *out)
{
	protobuf_close(out);
	protobuf_close(out);
}

static void write_arguments(struct protobuf *out, const struct trace_event *event)
{
	for (size_t index = 0; index < event->argument_count; index++) {
		const struct trace_argument *argument = &event->arguments[index];

		protobuf_open(out, TRACK_EVENT_ANNOTATION);
		protobuf_text(out, ANNOTATION_NAME, argument->name);
		if (argument->text)
			protobuf_text(out, ANNOTATION_TEXT, argument->text);
		else
			protobuf_varint(out, ANNOTATION_NUMBER, argument->number);
		protobuf_close(out);
	}
}

static void write_named(struct trace_writer *writer, uint32_t type, uint64_t track,
			const struct trace_event *event)
{
	uint32_t name = intern(writer, SCOPE_NAME, event->name);
	uint32_t category = intern(writer, SCOPE_CATEGORY, event->category);
	struct protobuf *out = &writer->protobuf;

	open_event(out, type, track, event->time_ns);
	if (name)
		protobuf_varint(out, TRACK_EVENT_NAME_ID, name);
	else if (event->name)
		protobuf_text(out, TRACK_EVENT_NAME, event->name);
	if (category)
		protobuf_varint(out, TRACK_EVENT_CATEGORY_ID, category);
	else if (event->category)
		protobuf_text(out, TRACK_EVENT_CATEGORY, event->category);
	if (event->type == TRACE_FLOW_BEGIN || event->type == TRACE_FLOW_STEP)
		protobuf_fixed64(out, TRACK_EVENT_FLOW_ID, event->flow);
	if (event->type == TRACE_FLOW_END)
		protobuf_fixed64(out, TRACK_EVENT_ENDING_FLOW_ID, event->flow);
	write_arguments(out, event);
	close_event(out);
}

static void add_event(struct trace_writer *writer, const struct trace_event *event)
{
	uint64_t thread = track_uuid(TRACK_OF_THREAD, event->tid);
	struct protobuf *out = &writer->protobuf;

	switch (event->type) {
	case TRACE_BEGIN:
		write_named(writer, TRACK_TYPE_BEGIN, thread, event);
		break;
	case TRACE_END:
		open_event(out, TRACK_TYPE_END, thread, event->time_ns);
		write_arguments(out, event);
		close_event(out);
		break;
	case TRACE_SLICE:
		write_named(writer, TRACK_TYPE_BEGIN, thread, event);
		open_event(out, TRACK_TYPE_END, thread, event->time_ns + event->duration_ns);
		close_event(out);
		break;
	case TRACE_PROCESS_INSTANT:
		write_named(writer, TRACK_TYPE_INSTANT, track_uuid(TRACK_OF_PROCESS, event->pid),
			    event);
		break;
	case TRACE_COUNTER:
		open_event(out, TRACK_TYPE_COUNTER, counter_track(writer, event), event->time_ns);
		protobuf_double(out, TRACK_EVENT_COUNTER_VALUE, event->value);
		close_event(out);
		break;
	default:
		write_named(writer, TRACK_TYPE_INSTANT, thread, event);
	}
}

static void open_trace(struct trace_writer *writer)
{
	open_packet(&writer->protobuf);
	protobuf_varint(&writer->protobuf, PACKET_SEQUENCE_FLAGS, SEQUENCE_STATE_CLEARED);
	protobuf_close(&writer->protobuf);
}

const struct trace_format trace_format_perfetto = {
	.signature = "\x0a\x04\x50\x01\x68\x01",
	.open = open_trace,
	.name_process = name_process,
	.name_thread = name_thread,
	.add = add_event,
};
