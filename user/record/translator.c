#include "record/translator.h"

#include "base/clock.h"
#include "base/secret_names.h"
#include "ingest/library_events.h"
#include "record/resources.h"
#include "record/side_stacks.h"
#include "record/stacks.h"
#include "runtime/goroutines.h"

/* Past any of these the catalog is emptied, and the capture starts a new segment. */
#define SEGMENT_MAX_NS (300 * NS_PER_SECOND)
/* Naming who had the CPU after each short wait for it would only fill the capture. */
#define LEAST_RIVALLED_NS (100 * NS_PER_US)
#define MIN_CLOCK_STEP_NS (10 * NS_PER_MS)
enum {
	SEGMENT_MAX_STACKS = 150000,
	SEGMENT_MAX_TASKS = 50000,
};

struct translator {
	struct probe_listener listener;
	struct sink *sink;
	struct code_tracker code;
	struct task_table tasks;
	struct stack_resolver stacks;
	struct goroutine_labels goroutines;
	struct resource_namer resources;
	struct side_stacks side_stacks;
	sample_taker *take_sample;
	struct library_events library;
	uint64_t segment_start;
	size_t segment_tasks;
	int64_t unix_offset;
};

static struct translator *translator_of(struct probe_listener *listener)
{
	return CONTAINER_OF(listener, struct translator, listener);
}

void translator_advance(struct translator *translator, uint64_t time)
{
	library_events_advance(&translator->library, time);
	translator->code.time = time;
}

static void send_loss(struct probe_listener *listener, enum loss_kind kind, uint64_t count,
		      uint64_t since, uint64_t time)
{
	struct translator *translator = translator_of(listener);
	struct event event = { .type = EVENT_LOSS,
			       .time = time,
			       .loss = { kind, count, MIN(since, time) } };

	translator_advance(translator, time);
	if (kind == LOSS_MAPPINGS)
		task_table_distrust_mappings(&translator->tasks);
	sink_add(translator->sink, &event);
}

/* The thread that had the CPU, by the record that tells of the next one. 0 if none did. */
static uint32_t name_rival(struct translator *translator, const struct record_header *record,
			   size_t size)
{
	const struct traced_thread *leaving =
		hash_map_get_pointer(&translator->tasks.threads, record->thread);
	char name[THREAD_NAME_BYTES] = "";

	if (record->type == RECORD_SWITCH_OUT && leaving)
		memcpy(name, leaving->thread.name, sizeof(name) - 1);
	if (record->type == RECORD_SWITCH_IN && size >= sizeof(struct switch_in_record))
		memcpy(name, ((const struct switch_in_record *)record)->previous, sizeof(name) - 1);
	if (!translator->tasks.full_commands)
		secret_mask_thread_name(name, sizeof(name));
	return *name ? resource_namer_add(&translator->resources, KIND_CPU, name) : 0;
}

static void send_switch_in(struct translator *translator, const struct record_header *record,
			   size_t size, uint64_t time)
{
	bool is_other = record->type == RECORD_SWITCH_OUT;
	struct traced_thread *thread = hash_map_get_pointer(
		&translator->tasks.threads,
		is_other ? ((const struct stack_record *)record)->other : record->thread);
	struct event event = {
		.type = EVENT_SWITCH_IN,
		.time = time,
		.cpu = record->producer,
		.after_loss =
			record->flags & (is_other ? RECORD_OTHER_AFTER_LOSS : RECORD_AFTER_LOSS),
	};

	if (!thread || !thread->watched)
		return;
	if (time >= thread->last_seen + LEAST_RIVALLED_NS)
		event.resource = name_rival(translator, record, size);
	thread->last_seen = time;
	event.thread = &thread->thread;
	sink_add(translator->sink, &event);
}

static void fill_wake(struct translator *translator, const struct stack_record *record,
		      struct event *event)
{
	struct traced_thread *waker =
		task_table_thread(&translator->tasks, record->other, event->time);
	struct resolved_stack resolved = stack_resolver_resolve(&translator->stacks, record,
								waker ? &waker->owner->code : NULL);
	const void *trailer = record->stack.frames + record->stack.kernel_count;

	event->stack = resolved.stack;
	event->source = resolved.source;
	if (resolved.source == WAKE_TIMER || resolved.source == WAKE_INTERRUPT)
		return;
	side_stacks_apply(&translator->side_stacks, record, waker, event);
	if (waker)
		event->other = &waker->thread;
	else if (record->header.flags & RECORD_OUTSIDER)
		event->other = task_table_outsider(&translator->tasks, trailer);
}

static enum loss_kind loss_kind_of(enum event_type type)
{
	if (type == EVENT_SAMPLE)
		return LOSS_SAMPLES;
	if (type == EVENT_VALUE)
		return LOSS_VALUES;
	return type == EVENT_WAKE ? LOSS_WAKES : LOSS_SWITCHES;
}

static void send_stack_event(struct translator *translator, const struct stack_record *record,
			     enum event_type type, uint64_t time)
{
	struct traced_thread *thread =
		task_table_thread(&translator->tasks, record->header.thread, time);
	struct event event = {
		.type = type,
		.time = time,
		.cpu = type == EVENT_ASLEEP ? 0 : record->header.producer,
		.syscall = record->syscall < 0 ? SYSCALL_NONE : record->syscall,
		.state = thread_state_of(record->run_state),
		.after_loss = record->header.flags & RECORD_AFTER_LOSS,
	};

	/* Its description is still on its way, from another CPU, or it exited long ago. */
	if (!thread) {
		send_loss(&translator->listener, loss_kind_of(type), 1, time, time);
		return;
	}
	/* The kernel watches a renamed thread an instant before it says so. */
	if (!thread->watched)
		return;
	event.thread = &thread->thread;
	thread->switches |= type == EVENT_SWITCH_OUT;
	if (type == EVENT_SAMPLE)
		event.labels = goroutine_labels_of(&translator->goroutines,
						   translator->stacks.catalog, record);
	if (type == EVENT_VALUE)
		event.value = (typeof(event.value)){
			record->other, (int64_t)record->stack.frames[record->stack.user_count]
		};
	if (type == EVENT_WAKE)
		fill_wake(translator, record, &event);
	else
		event.stack =
			stack_resolver_resolve(&translator->stacks, record, &thread->owner->code)
				.stack;
	if (type != EVENT_WAKE)
		side_stacks_apply(&translator->side_stacks, record, thread, &event);
	if (record->resource)
		event.resource = resource_namer_name(&translator->resources, record, &event,
						     &thread->owner->code);
	if (translator->take_sample)
		translator->take_sample(translator->sink, record, event.stack,
					record->stack.status == UNWIND_DEFERRED
						? translator->stacks.user.frames
						: (const uint64_t *)record->stack.frames);
	else
		sink_add(translator->sink, &event);
}

static void send_switch(struct translator *translator, const struct stack_record *record,
			size_t size, uint64_t time)
{
	struct traced_thread *dead;

	send_stack_event(translator, record, EVENT_SWITCH_OUT, time);
	/* This may name the thread that leaves. */
	send_switch_in(translator, &record->header, size, time);
	if (record->run_state != RUN_STATE_DEAD)
		return;
	dead = task_table_thread(&translator->tasks, record->header.thread, time);
	if (dead && dead->watched)
		task_table_remove(&translator->tasks, dead, time);
}

static void translate_record(struct probe_listener *listener, const struct record_header *record,
			     size_t size, uint64_t time)
{
	struct translator *translator = translator_of(listener);
	const struct stack_record *with_stack = (const void *)record;

	translator_advance(translator, time);
	switch (record->type) {
	case RECORD_TASK:
		translator->segment_tasks++;
		task_table_update(&translator->tasks, (const void *)record, size, time);
		library_events_notice_process(&translator->library,
					      (pid_t)((const struct task_record *)record)->pid);
		break;
	case RECORD_SAMPLE:
		send_stack_event(translator, with_stack, EVENT_SAMPLE, time);
		break;
	case RECORD_SWITCH_OUT:
		send_switch(translator, with_stack, size, time);
		break;
	case RECORD_SWITCH_IN:
		send_switch_in(translator, record, size, time);
		break;
	case RECORD_DESCRIPTION:
		resource_namer_describe(&translator->resources, (const void *)record);
		break;
	case RECORD_WAKE:
		send_stack_event(translator, with_stack, EVENT_WAKE, time);
		break;
	case RECORD_VALUE:
		send_stack_event(translator, with_stack, EVENT_VALUE, time);
		break;
	case RECORD_ASLEEP:
		send_stack_event(translator, with_stack, EVENT_ASLEEP, time);
		break;
	case RECORD_GOROUTINE:
		goroutine_labels_add(&translator->goroutines, (const void *)record, size);
		break;
	default:
		if (!side_stacks_take(&translator->side_stacks, record, size))
			stack_resolver_add_copy(&translator->stacks, record, size);
	}
}

static bool add_mapping(struct probe_listener *listener, pid_t pid,
			const struct code_mapping *mapping, uint64_t time)
{
	struct translator *translator = translator_of(listener);
	struct traced_process *process = task_table_process_by_pid(&translator->tasks, pid);

	translator_advance(translator, time);
	if (process)
		process_code_map(&translator->code, &process->code, mapping);
	return process;
}

static void drop_mappings(struct probe_listener *listener, pid_t pid, uint64_t time)
{
	struct translator *translator = translator_of(listener);
	struct traced_process *process = task_table_process_by_pid(&translator->tasks, pid);

	translator_advance(translator, time);
	if (process)
		process_code_clear(&translator->code, &process->code);
}

static void pass_note(struct probe_listener *listener, const char *text)
{
	warnf(translator_of(listener)->code.images.warner, "%s", text);
}

struct translator *translator_new(const struct translator_options *options)
{
	struct translator *translator = must_calloc(1, sizeof(*translator));
	bool is_launch = target_is_launched(options->target);

	translator->listener = (struct probe_listener){ translate_record, add_mapping,
							drop_mappings, send_loss, pass_note };
	translator->sink = options->sink;
	translator->segment_start = probe_now(options->probe);
	translator->code.images.tables = probe_tables(options->probe);
	translator->code.images.warner = options->warner;
	translator->take_sample = options->take_sample;
	if (!options->take_sample && !options->no_lines)
		translator->code.images.lines = line_service_new(options->catalog, options->warner);
	translator->code.clock_offset = clock_namespace_offset();
	translator->unix_offset = clock_unix_offset();
	translator->tasks.code = &translator->code;
	translator->tasks.sink = &translator->library.lifecycle;
	translator->tasks.full_commands = options->target->request->full_commands;
	translator->resources.classifier.catalog = translator->resources.catalog = options->catalog;
	translator->stacks.catalog = options->catalog;
	translator->stacks.tracker = &translator->code;
	translator->stacks.kernel_frame_limit = probe_abilities(options->probe)->kernel_frame_limit;
	translator->stacks.kernel.names = probe_kernel_names(options->probe);
	translator->stacks.kernel.catalog = options->catalog;
	translator->side_stacks.merger.catalog = options->catalog;
	/* A script's programs call no side walker. */
	translator->code.interpreters.warner = options->take_sample ? NULL : options->warner;
	translator->code.interpreters.walkers = probe_side_walkers(options->probe);
	library_events_init(&translator->library,
			    is_launch ? options->target->launch.library_listener : -1,
			    &translator->tasks, options->sink, options->warner);
	if (is_launch)
		task_table_expect_launch(&translator->tasks, options->target->launch.pid);
	return translator;
}

struct probe_listener *translator_listener(struct translator *translator)
{
	return &translator->listener;
}

/* A capture has one date, so it keeps what is needed to date its later events. */
static void note_clock_step(struct translator *translator)
{
	int64_t offset = clock_unix_offset();
	int64_t step = offset - translator->unix_offset;

	translator->unix_offset = offset;
	if (llabs(step) >= (int64_t)MIN_CLOCK_STEP_NS && !translator->take_sample)
		warnf(translator->code.images.warner,
		      "the wall clock jumped by %+.3f s, because the machine was suspended or the "
		      "clock was set; the capture's own times run on without the jump",
		      (double)step / NS_PER_SECOND);
}

void translator_tidy(struct translator *translator)
{
	struct event forget = { .type = EVENT_FORGET_STACKS, .time = translator->code.time };
	struct catalog *catalog = translator->stacks.catalog;

	note_clock_step(translator);
	task_table_sweep(&translator->tasks, forget.time);
	code_tracker_tidy(&translator->code);
	if (MAX(catalog->stacks.count, catalog->label_sets.strings.count) < SEGMENT_MAX_STACKS &&
	    forget.time < translator->segment_start + SEGMENT_MAX_NS &&
	    translator->segment_tasks + translator->tasks.outsiders.count < SEGMENT_MAX_TASKS)
		return;
	sink_add(translator->sink, &forget);
	catalog_clear(catalog);
	stack_resolver_forget(&translator->stacks);
	resource_namer_forget(&translator->resources);
	side_stacks_forget(&translator->side_stacks);
	task_table_forget_outsiders(&translator->tasks);
	translator->segment_start = forget.time;
	translator->segment_tasks = 0;
}

void translator_finish(struct translator *translator, const struct recording *recording)
{
	const struct kernel_names *names = translator->stacks.kernel.names;
	uint64_t end = MAX(recording->end_ns, translator->code.time);

	note_clock_step(translator);
	if (names && names->error)
		warnf(translator->code.images.warner,
		      "the kernel could not be asked for some names (%s), so those frames read [unknown kernel code]",
		      strerror(names->error));
	library_events_finish(&translator->library, end);
	code_tracker_finish(&translator->code, end - MIN(end, recording->start_ns));
}

void translator_add_totals(const struct translator *translator, struct recording *recording)
{
	recording->stacks_walked_in_kernel = translator->stacks.walked_in_kernel;
	recording->stacks_finished_in_user_space = translator->stacks.finished_here;
}

const struct task_table *translator_tasks(const struct translator *translator)
{
	return &translator->tasks;
}

void translator_free(struct translator *translator)
{
	if (!translator)
		return;
	library_events_free(&translator->library);
	stack_resolver_free(&translator->stacks);
	goroutine_labels_free(&translator->goroutines);
	resource_namer_free(&translator->resources);
	side_stacks_free(&translator->side_stacks);
	task_table_free(&translator->tasks);
	code_tracker_free(&translator->code);
	free(translator);
}
