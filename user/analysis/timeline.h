/* A capture, thread by thread. Anyone may read the fields. What grows with its length is in chunk
 * lists, so memory follows its threads and distinct stacks.
 *
 * Times are nanoseconds since the first recording's start. Several recordings lie end to end, and
 * the threads of one that continues the one before, as after a rotation, are the same threads.
 * Threads and processes are numbered by their index in the vectors, and number 0 is a blank. */
#pragma once

#include "analysis/chunk_list.h"
#include "analysis/span.h"
#include "analysis/totals.h"
#include "analysis/wait_kind.h"
#include "capture/labels.h"
#include "capture/reader.h"

struct sample {
	uint64_t time;
	uint32_t stack;
	uint32_t cpu;
	uint32_t labels;
};

/* A valued event, without its thread. */
struct value {
	uint64_t time;
	int64_t amount;
	uint32_t stack;
	uint32_t labels;
	uint32_t resource;
	enum value_kind kind;
};

/* One that is open when its thread or the recording ends is closed there. */
struct zone {
	uint64_t start;
	uint64_t end;
	/* The names of the zones around it and its own, as a stack in the catalog. */
	uint32_t stack;
	/* 0 for an outermost one. */
	uint32_t depth;
	/* Equal texts are the same pointer, here and in marks. */
	const char *name;
	const char *category;
};

/* An instant, a counter's value, an end of a flow, or a frame mark. */
struct mark {
	uint64_t time;
	enum event_type type;
	const char *name;
	const char *category;
	double value;
	uint64_t flow_id;
};

struct thread_name {
	uint64_t since;
	const char *name;
};

struct timeline_thread {
	uint32_t tid;
	uint32_t process;
	/* 0 if it was there before the recording, or its creator was not recorded. */
	uint32_t creator;
	/* Known only as a waker: it has no spans or samples. */
	bool outside;
	bool exited;
	/* Its last. Names are any bytes, never empty, and the same pointer if equal. */
	const char *name;
	uint64_t start;
	/* If it exited: when it began to. The kernel's clean-up goes on until `end`. */
	uint64_t exit_time;
	uint64_t end;
	/* These are in order of time. The spans leave no gap, unless a filter let the thread go for
	 * a while; there are none under --cpu-only. A zone comes before those inside it. */
	struct chunk_list spans;
	struct chunk_list samples;
	struct chunk_list values;
	struct chunk_list zones;
	struct chunk_list marks;
	VECTOR(struct thread_name) names;
	/* These count what was not kept, too. */
	uint64_t sample_count;
	uint64_t ns[INTERVAL_KIND_COUNT];
};

extern const struct chunk_codec span_codec, sample_codec, value_codec, zone_codec, mark_codec;

struct timeline_process {
	uint32_t pid;
	/* 0 if the parent was not recorded. */
	uint32_t parent;
	/* 0 if it was not recorded. */
	uint32_t main_thread;
	/* An index into `recordings`. */
	uint32_t recording;
	bool outside;
	/* All its threads exited, and `wait_status` is as from wait(2). */
	bool exited;
	uint32_t wait_status;
	/* Its main thread's. */
	const char *name;
	/* The last that it ran; empty if unknown. */
	const char *command;
	uint64_t start;
	uint64_t end;
};

struct timeline_recording {
	/* Its own times are on its host's clock. */
	struct recording facts;
	uint64_t start;
	uint64_t end;
};

struct loss {
	uint64_t start;
	uint64_t end;
	enum loss_kind kind;
	uint64_t count;
};

struct timeline {
	/* The reader's, with the frames of zones and of the three stacks below added. */
	struct catalog *catalog;
	struct totals totals;
	uint64_t end;
	/* The reader's. If it is partial, so are the totals and the threads' lives. */
	const struct capture_facts *facts;
	VECTOR(struct timeline_recording) recordings;
	VECTOR(struct timeline_process) processes;
	VECTOR(struct timeline_thread) threads;
	VECTOR(struct loss) losses;
	/* "[running]", for time on a CPU that no sample fell in; "[unknown]", for lost events. */
	uint32_t unsampled_stack;
	uint32_t unknown_stack;
	/* "[filtered]", for events whose labels a selection leaves out. */
	uint32_t filtered_stack;
	/* Unless it is 0, neither memory nor the scratch file could hold what came after this time.
	 */
	uint64_t full_at;
	/* The threads' lists are in it. An analysis may add its own. */
	struct chunk_store *store;

	struct interner texts;
	struct arena arena;
};

/* A zeroed one keeps everything. */
struct timeline_options {
	/* Spans, samples, zones and marks outside this range may be left out. `to` may be 0. */
	uint64_t from;
	uint64_t to;
	bool without_marks;
	/* Of packed lists, past which they go to a scratch file; 0 for the usual. */
	size_t memory_bytes;
};

/* Replays the capture. The reader must outlive the timeline. */
struct timeline *timeline_load(struct capture_reader *reader,
			       const struct timeline_options *options);
void timeline_free(struct timeline *timeline);

/* A sentence on which part was read; NULL if all was. The caller frees it. */
char *timeline_describe_part(const struct timeline *timeline);

const char *thread_name_at(const struct timeline_thread *thread, uint64_t time);

static inline bool thread_is_within(const struct timeline_thread *thread, uint64_t from,
				    uint64_t to)
{
	return from <= thread->start && thread->end <= to;
}

/* The index of the first span that ends after `time`; the count of spans if there is none. */
static inline size_t thread_span_after(const struct timeline_thread *thread, uint64_t time)
{
	return chunk_list_count_up_to(&thread->spans, &span_codec, time);
}

static inline size_t thread_samples_before(const struct timeline_thread *thread, uint64_t time)
{
	return time ? chunk_list_count_up_to(&thread->samples, &sample_codec, time - 1) : 0;
}

static inline struct span thread_span(const struct timeline_thread *thread, size_t index)
{
	return chunk_list_get(struct span, &thread->spans, index);
}

static inline struct sample thread_sample(const struct timeline_thread *thread, size_t index)
{
	return chunk_list_get(struct sample, &thread->samples, index);
}

/* The spans that overlap the range. In these loops, each item is a copy that lasts one round. */
#define thread_for_each_span(item, thread, from, to)                   \
	chunk_list_for_each_while(struct span, item, &(thread)->spans, \
				  thread_span_after(thread, from), (item)->start < (to))

#define thread_for_each_zone(item, thread) chunk_list_for_each(struct zone, item, &(thread)->zones)
#define thread_for_each_mark(item, thread) chunk_list_for_each(struct mark, item, &(thread)->marks)

static inline uint64_t span_overlap(const struct span *span, uint64_t from, uint64_t to)
{
	return MIN(span->end, to) - MAX(span->start, from);
}

static inline const struct recording *thread_recording(const struct timeline *timeline,
						       const struct timeline_thread *thread)
{
	uint32_t recording = timeline->processes.items[thread->process].recording;

	return &timeline->recordings.items[recording].facts;
}

/* It lasted until its target's end, so it holds a whole job. */
static inline bool recording_saw_target_end(const struct recording *recording)
{
	return recording->ending == ENDING_COMMAND || recording->ending == ENDING_TARGET_GONE;
}

/* The waking thread's name at that time, "[timer]" or "[interrupt]"; NULL if unknown. */
const char *span_waker_name(const struct timeline *timeline, const struct span *span);

/* What it waited on, or who had the CPU; NULL if unknown. Equal resources give the same pointer. */
static inline const char *span_resource_name(const struct timeline *timeline,
					     const struct span *span)
{
	return span->resource ? catalog_resource(timeline->catalog, span->resource).name : NULL;
}
