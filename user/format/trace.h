/* Slices, instants, counters and flows on threads' tracks, as Perfetto packets or as Chrome's JSON.
 * It needs no heap, takes no lock and never aborts. One thread at a time. */
#pragma once

#include "format/json.h"
#include "format/protobuf.h"

enum {
	/* A stream's buffer of this size holds any event with at most four arguments. */
	TRACE_BUFFER_BYTES = 256 * 1024,
	TRACE_NAME_SLOTS = 8192,
};

enum trace_event_type {
	TRACE_BEGIN,
	/* Ends the thread's innermost open slice. Some of Chrome's readers want its name again. */
	TRACE_END,
	/* A whole slice. Write it before the slices inside it. */
	TRACE_SLICE,
	TRACE_INSTANT,
	/* An instant of the whole process, such as a frame mark. */
	TRACE_PROCESS_INSTANT,
	/* Each process has a counter of each name. */
	TRACE_COUNTER,
	/* Instants that arrows join, across processes too, if they have the same `flow`. */
	TRACE_FLOW_BEGIN,
	TRACE_FLOW_STEP,
	TRACE_FLOW_END,
	TRACE_EVENT_TYPE_COUNT,
};

struct trace_argument {
	const char *name;
	/* NULL for a number. */
	const char *text;
	int64_t number;
};

/* Threads may interleave in any way, but each one's events come in time order. */
struct trace_event {
	enum trace_event_type type;
	uint32_t pid;
	uint32_t tid;
	uint64_t time_ns;
	/* Any bytes. The writer caches these two by address, so what is there must not change until
	 * it is closed. The category may be NULL. */
	const char *name;
	const char *category;
	union {
		uint64_t duration_ns;
		double value;
		uint64_t flow;
	};
	/* Not for counters. */
	const struct trace_argument *arguments;
	size_t argument_count;
};

/* Large: keep it off a small stack. Perfetto packets of other kinds may be written to `protobuf`,
 * and Chrome events to `json`, between calls. */
struct trace_writer {
	const struct trace_format *format;
	struct protobuf protobuf;
	struct json json;
	/* Perfetto: the names and counters that the file has defined. */
	size_t name_count;
	struct trace_name {
		const char *text;
		uint32_t scope;
		uint32_t number;
	} names[TRACE_NAME_SLOTS];
};

struct trace_format {
	/* What `open` writes, which identifies an earlier trace. */
	const char *signature;
	void (*open)(struct trace_writer *writer);
	void (*name_process)(struct trace_writer *writer, uint32_t pid, const char *name,
			     const char *label);
	void (*name_thread)(struct trace_writer *writer, uint32_t pid, uint32_t tid,
			    const char *name);
	void (*add)(struct trace_writer *writer, const struct trace_event *event);
	void (*close)(struct trace_writer *writer);
};

extern const struct trace_format trace_format_perfetto;
extern const struct trace_format trace_format_chrome;

static inline void trace_open(struct trace_writer *writer, const struct trace_format *format,
			      struct stream *stream)
{
	memset(writer, 0, sizeof(*writer));
	writer->format = format;
	writer->protobuf.stream = stream;
	writer->json.stream = stream;
	format->open(writer);
}

/* Name each process, and then each of its threads, before their events. `label` may be NULL. */
static inline void trace_name_process(struct trace_writer *writer, uint32_t pid, const char *name,
				      const char *label)
{
	writer->format->name_process(writer, pid, name, label);
}

static inline void trace_name_thread(struct trace_writer *writer, uint32_t pid, uint32_t tid,
				     const char *name)
{
	writer->format->name_thread(writer, pid, tid, name);
}

static inline void trace_add(struct trace_writer *writer, const struct trace_event *event)
{
	writer->format->add(writer, event);
}

/* Flushes the stream. Returns 0, or its first failure as a negative errno value. */
static inline int trace_close(struct trace_writer *writer)
{
	if (writer->format->close)
		writer->format->close(writer);
	return stream_flush(writer->protobuf.stream);
}

/* Starts a Chrome event of another kind with the fields that all have; the caller closes it. */
void trace_chrome_open_event(struct json *json, const char *phase, const struct trace_event *event);
