#include "record/side_stacks.h"

#include <fcntl.h>
#include <stdio.h>

#include "base/file.h"
#include "capture/folding.h"
#include "capture/labels.h"

struct side_producer {
	/* From the cursor of its last deferred walk. */
	struct thread_position position;
	struct side_stack_record stack;
};

struct thread_memory {
	struct side_memory memory;
	struct side_functions *functions;
	/* /proc/TID/mem, which fails where process_vm_readv() would wait for a userfaultfd. */
	int fd;
};

static struct side_producer *producer_of(struct side_stacks *stacks,
					 const struct record_header *record)
{
	struct side_producer *producer = hash_map_get_pointer(&stacks->producers, record->producer);

	if (!producer) {
		producer = must_calloc(1, sizeof(*producer));
		hash_map_set_pointer(&stacks->producers, record->producer, producer);
	}
	return producer;
}

bool side_stacks_take(struct side_stacks *stacks, const struct record_header *record, size_t size)
{
	if (record->type == RECORD_SIDE_DEFINITION)
		side_functions_define(&stacks->merger.functions, (const void *)record, size);
	else if (record->type == RECORD_SIDE_STACK)
		memcpy(&producer_of(stacks, record)->stack, record, size);
	else if (record->type == RECORD_CURSOR)
		producer_of(stacks, record)->position =
			((const struct cursor_record *)record)->position;
	return record->type == RECORD_SIDE_DEFINITION || record->type == RECORD_SIDE_STACK;
}

static bool read_memory(struct side_memory *memory, void *to, size_t size, uint64_t address)
{
	return !file_read_at(CONTAINER_OF(memory, struct thread_memory, memory)->fd, to, size,
			     address);
}

static void define(struct side_memory *memory, const struct side_definition *definition,
		   size_t size)
{
	side_functions_define(CONTAINER_OF(memory, struct thread_memory, memory)->functions,
			      definition, size);
}

/* In this order, a thread that ran in between has a switch more. */
static bool is_still_asleep(pid_t tid, const struct thread_position *position)
{
	long switches;

	if (proc_is_running(tid))
		return false;
	switches = proc_status_number(tid, "voluntary_ctxt_switches") +
		   proc_status_number(tid, "nonvoluntary_ctxt_switches");
	return switches == (long)position->switches;
}

/* For a sleep that began before the walker knew the process. No unwind table was loaded for its
 * interpreter then either, so the walk was deferred, and has a cursor. */
static bool walk_sleeper(struct side_stacks *stacks, const struct stack_record *record,
			 const struct traced_thread *thread, struct side_producer *producer)
{
	const struct process_interpreter *interpreter = &thread->owner->code.interpreter;
	struct side_process layout = process_interpreter_layout(interpreter);
	struct thread_memory memory = { { read_memory, define }, &stacks->merger.functions, -1 };
	pid_t tid = (pid_t)thread->thread.tid;
	AUTO_CLOSE int directory = -1;
	AUTO_CLOSE int fd = -1;
	struct side_request request = { .thread_pointer = producer->position.thread_pointer,
					.space = record->stack.space };

	if (record->stack.status != UNWIND_DEFERRED ||
	    (record->header.type != RECORD_ASLEEP && record->header.type != RECORD_SWITCH_OUT))
		return false;
	if (!is_still_asleep(tid, &producer->position))
		return false;
	directory = proc_open(tid);
	memory.fd = fd = openat(directory, "mem", O_RDONLY | O_CLOEXEC);
	return interpreter->file->runtime->side->walk(&layout, &request, &memory.memory,
						      &producer->stack) &&
	       is_still_asleep(tid, &producer->position);
}

static uint32_t add_labels(struct catalog *catalog, const struct side_runtime *runtime,
			   uint32_t task_frame, bool holds_lock)
{
	AUTO_BUFFER struct buffer set = { 0 };

	if (task_frame)
		label_set_append(&set, "task",
				 frame_name(catalog, &catalog->frames.items[task_frame]));
	if (holds_lock)
		label_set_append(&set, "holds", runtime->lock_name);
	return set.count ? catalog_add_labels(catalog, slice_of(set.items, set.count)) : 0;
}

static const struct recent_merge *merge(struct side_stacks *stacks,
					const struct interpreter *interpreter, uint32_t stack,
					const struct side_stack_record *side)
{
	bool holds_lock = side && side->lock == SIDE_LOCK_HELD;
	uint64_t hash = hash_start(pair_key(stack, holds_lock));
	struct recent_merge *recent;
	struct merged_stack merged;

	if (side)
		hash = hash_mix(hash_mix(hash, side->status),
				hash_bytes(side->frames, side->count * sizeof(*side->frames), 0));
	recent = &stacks->recent[hash % RECENT_SIDE_STACKS];
	if (recent->hash == hash)
		return recent;
	merged = side_merge(&stacks->merger, interpreter, stack, side);
	*recent = (struct recent_merge){ hash, merged.stack,
					 add_labels(stacks->merger.catalog,
						    interpreter->runtime->side, merged.task_frame,
						    holds_lock) };
	return recent;
}

/* The same labels, and the thread that holds the lock if that is known. */
static uint32_t with_holder(struct side_stacks *stacks, uint32_t labels, uint64_t state_key)
{
	struct catalog *catalog = stacks->merger.catalog;
	uint64_t holder = hash_map_get(&stacks->threads_by_state, state_key);
	struct slice known = catalog_label_bytes(catalog, labels);
	AUTO_BUFFER struct buffer set = { 0 };
	char id[sizeof("4294967295")];

	if (!holder)
		return labels;
	snprintf(id, sizeof(id), "%u", (unsigned)holder);
	buffer_append(&set, known.next, known.left);
	label_set_append(&set, "holder_tid", id);
	return catalog_add_labels(catalog, slice_of(set.items, set.count));
}

static void note_lock(struct side_stacks *stacks, const struct side_stack_record *side,
		      const struct traced_thread *thread, struct event *event)
{
	struct process_code *code = &thread->owner->code;
	uint64_t seed = hash_start(code->space_id);

	hash_map_set(&stacks->threads_by_state, hash_mix(seed, side->state), thread->thread.tid);
	if (side->lock_address)
		code->interpreter.lock_address = side->lock_address;
	if (side->lock == SIDE_LOCK_AWAITED && side->holder_state != side->state)
		event->labels =
			with_holder(stacks, event->labels, hash_mix(seed, side->holder_state));
}

void side_stacks_apply(struct side_stacks *stacks, const struct stack_record *record,
		       const struct traced_thread *thread, struct event *event)
{
	const struct interpreter *interpreter =
		thread ? thread->owner->code.interpreter.file : NULL;
	const struct side_stack_record *side = NULL;
	const struct recent_merge *merged;
	struct side_producer *producer;

	/* Valued events come from programs that cannot call a walker. */
	if (!interpreter || event->type == EVENT_VALUE ||
	    record->stack.space != thread->owner->code.space_id)
		return;
	producer = producer_of(stacks, &record->header);
	if (record->header.flags & RECORD_HAS_SIDE_STACK ||
	    walk_sleeper(stacks, record, thread, producer))
		side = &producer->stack;
	merged = merge(stacks, interpreter, event->stack, side);
	event->stack = merged->stack;
	event_fold_stack(stacks->merger.catalog, event);
	/* A wake's labels would be taken for the woken thread's. */
	if (event->type != EVENT_WAKE && merged->labels)
		event->labels = merged->labels;
	if (side)
		note_lock(stacks, side, thread, event);
}

void side_stacks_forget(struct side_stacks *stacks)
{
	side_functions_forget(&stacks->merger.functions);
	hash_map_free(&stacks->threads_by_state);
	memset(stacks->recent, 0, sizeof(stacks->recent));
}

void side_stacks_free(struct side_stacks *stacks)
{
	side_merger_free(&stacks->merger);
	hash_map_free(&stacks->threads_by_state);
	hash_map_free_with_pointers(&stacks->producers);
}
