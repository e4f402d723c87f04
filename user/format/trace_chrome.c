/* Chrome's trace event format: one object whose traceEvents array holds the events. */
#include "format/trace.h"

enum {
	US_DECIMALS = 3,
};

static const struct {
	const char *phase;
	const char *scope;
	/* A flow's event is not drawn itself: it binds to a slice at its time. */
	const char *flow_phase;
} spellings[TRACE_EVENT_TYPE_COUNT] = {
	[TRACE_BEGIN] = { .phase = "B" },
	[TRACE_END] = { .phase = "E" },
	[TRACE_SLICE] = { .phase = "X" },
	[TRACE_INSTANT] = { .phase = "i", .scope = "t" },
	[TRACE_PROCESS_INSTANT] = { .phase = "i", .scope = "p" },
	[TRACE_COUNTER] = { .phase = "C" },
	[TRACE_FLOW_BEGIN] = { .phase = "X", .flow_phase = "s" },
	[TRACE_FLOW_STEP] = { .phase = "X", .flow_phase = "t" },
	[TRACE_FLOW_END] = { .phase = "X", .flow_phase = "f" },
};

void trace_chrome_open_event(struct json *json, const char *phase, const struct trace_event *event)
{
	json_open_object(json, NULL);
	json_string(json, "ph", phase);
	json_unsigned(json, "pid", event->pid);
	json_unsigned(json, "tid", event->tid);
	json_decimal(json, "ts", event->time_ns, US_DECIMALS);
	json_string(json, "name", event->name ? event->name : "");
	if (event->category)
		json_string(json, "cat", event->category);
}

static void write_arguments(struct json *json, const struct trace_event *event)
{
	if (!event->argument_count)
		return;
	json_open_object(json, "args");
	for (size_t index = 0; index < event->argument_count; index++) {
		const struct trace_argument *argument = &event->arguments[index];

		if (argument->text)
			json_string(json, argument->name, argument->text);
		else
			json_signed(json, argument->name, argument->number);
	}
	json_close_object(json);
}

static void write_name(struct json *json, const char *what, uint32_t pid, uint32_t tid,
		       const char *name, const char *label)
{
	const struct trace_argument arguments[] = { { .name = "name", .text = name },
						    { .name = "label", .text = label } };
	const struct trace_event event = {
		.pid = pid,
		.tid = tid,
		.name = what,
		.category = "__metadata",
		.arguments = arguments,
		.argument_count = label ? 2 : 1,
	};

	trace_chrome_open_event(json, "M", &event);
	write_arguments(json, &event);
	json_close_object(json);
}

static void name_process(struct trace_writer *writer, uint32_t pid, const char *name,
			 const char *label)
{
	write_name(&writer->json, "process_name", pid, pid, name, label);
}

static void name_thread(struct trace_writer *writer, uint32_t pid, uint32_t tid, const char *name)
{
	write_name(&writer->json, "thread_name", pid, tid, name, NULL);
}

/* Readers join flows by name and category as well as by id, and lose the low bits of a number. */
static void write_flow(struct json *json, const char *phase, struct trace_event event)
{
	char id[24];

	snprintf(id, sizeof(id), "0x%jx", (uintmax_t)event.flow);
	event.name = "flow";
	event.category = "flow";
	trace_chrome_open_event(json, phase, &event);
	json_string(json, "id", id);
	json_string(json, "bp", "e");
	json_close_object(json);
}

static void add_event(struct trace_writer *writer, const struct trace_event *event)
{
	const char *flow_phase = spellings[event->type].flow_phase;
	struct json *json = &writer->json;

	trace_chrome_open_event(json, spellings[event->type].phase, event);
	if (spellings[event->type].scope)
		json_string(json, "s", spellings[event->type].scope);
	if (event->type == TRACE_SLICE || flow_phase)
		json_decimal(json, "dur", flow_phase ? 0 : event->duration_ns, US_DECIMALS);
	if (event->type == TRACE_COUNTER) {
		json_open_object(json, "args");
		json_double(json, "value", event->value);
		json_close_object(json);
	} else {
		write_arguments(json, event);
	}
	json_close_object(json);
	if (flow_phase)
		write_flow(json, flow_phase, *event);
}

static void open_trace(struct trace_writer *writer)
{
	json_open_object(&writer->json, NULL);
	json_string(&writer->json, "displayTimeUnit", "ns");
	json_open_array(&writer->json, "traceEvents");
}

static void close_trace(struct trace_writer *writer)
{
	json_close_array(&writer->json);
	json_close_object(&writer->json);
	json_end_line(&writer->json);
}

const struct trace_format trace_format_chrome = {
	.signature = "{\"displayTimeUnit\":\"ns\",\"traceEvents\":[",
	.open = open_trace,
	.name_process = name_process,
	.name_thread = name_thread,
	.add = add_event,
	.close = close_trace,
};
