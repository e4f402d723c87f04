#include "report/dump_text.h"

#include "capture/columns.h"
#include "report/info_text.h"

struct dumper {
	struct sink sink;
	struct json json;
	const struct catalog *catalog;
};

static void dump_thread(struct json *json, const struct thread *thread)
{
	json_unsigned(json, "pid", thread->process->pid);
	json_unsigned(json, "tid", thread->tid);
	json_string(json, "thread", thread->name);
	json_unsigned(json, "process_id", thread->process->id);
	json_unsigned(json, "thread_id", thread->id);
}

static void dump_other(struct json *json, const char *key, const struct thread *thread)
{
	if (!thread) {
		json_null(json, key);
		return;
	}
	json_open_object(json, key);
	dump_thread(json, thread);
	json_bool(json, "outside", thread->outside);
	json_close_object(json);
}

static void dump_stack(struct json *json, const struct catalog *catalog, uint32_t stack)
{
	enum cut_cause cut = stack_cut(catalog, stack);

	json_string(json, "cut", cut == CUT_NONE ? NULL : cut_descriptions[cut].name);
	json_open_array(json, "stack");
	for (; !stack_is_empty(stack); stack = stack_caller(catalog, stack)) {
		const struct frame *frame = stack_leaf(catalog, stack);

		json_open_object(json, NULL);
		json_string(json, "function", frame_name(catalog, frame));
		json_string(json, "module", catalog->modules.items[frame->module].path);
		json_unsigned(json, "offset", frame->offset);
		json_bool(json, "kernel", frame_is_kernel(frame));
		json_string(json, "kind", frame_kind_names[frame->type.kind]);
		json_string(json, "language", language_names[frame->type.language]);
		if (frame->file) {
			json_string(json, "file", frame->file);
			json_unsigned(json, "line", frame->line);
		}
		if (frame->inlined)
			json_bool(json, "inlined", true);
		json_close_object(json);
	}
	json_close_array(json);
}

/* Pairs, since a key may repeat. */
static void dump_labels(struct json *json, const struct catalog *catalog, uint32_t labels)
{
	json_open_array(json, "labels");
	catalog_for_each_label(label, catalog, labels) {
		json_open_array(json, NULL);
		json_string(json, NULL, label.key);
		json_string(json, NULL, label.value);
		json_close_array(json);
	}
	json_close_array(json);
}

static void dump_own_fields(struct json *json, const struct event *event)
{
	switch (event->type) {
	case EVENT_WAKE:
		json_string(json, "source", wake_source_names[event->source]);
		dump_other(json, "waker", event->other);
		break;
	case EVENT_BEGIN:
		json_string(json, "reason", begin_reason_names[event->begin_reason]);
		dump_other(json, "creator", event->other);
		json_string(json, "command", event->thread->process->command);
		break;
	case EVENT_EXEC:
		json_string(json, "command", event->thread->process->command);
		break;
	case EVENT_END:
		json_string(json, "reason", end_reason_names[event->end.reason]);
		json_unsigned(json, "wait_status", event->end.status);
		break;
	case EVENT_LOSS:
		json_string(json, "kind", loss_kind_names[event->loss.kind]);
		json_unsigned(json, "count", event->loss.count);
		json_unsigned(json, "since_ns", event->loss.since);
		break;
	case EVENT_COUNTER:
		json_double(json, "value", event->mark.value);
		break;
	case EVENT_FLOW_BEGIN:
	case EVENT_FLOW_END:
		json_unsigned(json, "flow_id", event->mark.flow_id);
		break;
	case EVENT_NOTE:
		json_string(json, "text", event->note);
		break;
	case EVENT_VALUE:
		json_string(json, "kind", value_kind_names[event->value.kind]);
		json_signed(json, "value", event->value.amount);
		break;
	case EVENT_START:
	case EVENT_STOP:
		json_recording_fields(json, event->recording, event->type == EVENT_START);
		break;
	default:
		break;
	}
}

static const char *type_name(enum event_type type)
{
	if (type < EVENT_STORED_TYPES)
		return event_type_names[type];
	return type == EVENT_START ? "start" : "stop";
}

static void dump_event(struct sink *sink, const struct event *event)
{
	struct dumper *dumper = CONTAINER_OF(sink, struct dumper, sink);
	struct json *json = &dumper->json;
	unsigned fields = event_fields(event->type);

	json_open_object(json, NULL);
	json_string(json, "type", type_name(event->type));
	json_unsigned(json, "time_ns", event->time);
	if (fields & HAS_THREAD)
		dump_thread(json, event->thread);
	if (fields & HAS_CPU)
		json_unsigned(json, "cpu", event->cpu);
	if (fields & HAS_STATE)
		json_string(json, "state", thread_state_names[event->state]);
	if (fields & HAS_SYSCALL && event->syscall < 0)
		json_null(json, "syscall");
	else if (fields & HAS_SYSCALL)
		json_unsigned(json, "syscall", event->syscall);
	if (fields & HAS_AFTER_LOSS)
		json_bool(json, "after_loss", event->after_loss);
	if (fields & HAS_NAME) {
		json_string(json, "name", event->mark.name);
		json_string(json, "category", event->mark.category);
	}
	dump_own_fields(json, event);
	if (event->resource)
		json_resource(json, catalog_resource(dumper->catalog, event->resource));
	if (event->labels)
		dump_labels(json, dumper->catalog, event->labels);
	if (fields & HAS_STACK)
		dump_stack(json, dumper->catalog, event->unfolded_stack ?: event->stack);
	json_close_object(json);
	json_end_line(json);
}

void print_dump(FILE *out, struct capture_reader *reader)
{
	struct dumper dumper = { { dump_event }, { .out = out }, capture_reader_catalog(reader) };

	capture_reader_replay(reader, &dumper.sink);
}
