#include "capture/encoder.h"

#include "capture/labels.h"

static inline void put(struct encoder *encoder, enum event_column column, uint64_t value)
{
	struct buffer *out = &encoder->columns[column];

	/* Most are one byte, and worth no call. */
	if (value < 0x80 && out->count < out->capacity)
		out->items[out->count++] = (uint8_t)value;
	else
		buffer_append_varint(out, value);
}

static uint32_t *slot_for(struct numbering *numbering, uint32_t catalog_number)
{
	vector_extend_to(&numbering->assigned, (size_t)catalog_number + 1);
	return &numbering->assigned.items[catalog_number];
}

static void restart_numbering(struct numbering *numbering, uint32_t first)
{
	numbering->assigned.count = 0;
	numbering->next = first;
}

void encoder_start_segment(struct encoder *encoder)
{
	restart_numbering(&encoder->modules, 1);
	restart_numbering(&encoder->symbols, 1);
	restart_numbering(&encoder->frames, 1);
	restart_numbering(&encoder->stacks, STACK_ROOT_COUNT);
	restart_numbering(&encoder->label_sets, 1);
	hash_map_free(&encoder->processes);
	encoder_start_block(encoder);
}

void encoder_start_block(struct encoder *encoder)
{
	for (int column = 0; column < EVENT_COLUMN_COUNT; column++)
		encoder->columns[column].count = 0;
	encoder->new_names.count = 0;
	encoder->new_name_bytes = 0;
	encoder->event_count = 0;
	encoder->thread_count = 0;
	encoder->last_thread_id = 0;
	encoder->last_tid = 0;
	hash_map_free(&encoder->threads);
	interner_free(&encoder->mark_texts);
	put(encoder, COLUMN_FIRST_NUMBERS, encoder->modules.next);
	put(encoder, COLUMN_FIRST_NUMBERS, encoder->frames.next);
	put(encoder, COLUMN_FIRST_NUMBERS, encoder->stacks.next);
	put(encoder, COLUMN_FIRST_NUMBERS, encoder->label_sets.next);
}

static uint32_t module_number(struct encoder *encoder, uint32_t catalog_number)
{
	const struct module *module = &encoder->catalog->modules.items[catalog_number];
	uint32_t *number = slot_for(&encoder->modules, catalog_number);
	struct buffer *out = &encoder->columns[COLUMN_MODULES];

	if (*number)
		return *number;
	buffer_append_varint(out, module->kind);
	buffer_append_varint(out, module->has_build_id);
	buffer_append_sized(out, module->id.bytes, module->id.length);
	buffer_append_sized_text(out, module->path);
	*number = encoder->modules.next++;
	return *number;
}

static void name_frame(struct encoder *encoder, const struct frame *frame)
{
	uint32_t *named = slot_for(&encoder->symbols, frame->symbol);
	struct named_range range = {
		.module = encoder->catalog->modules.items[frame->module].id,
		.symbol = encoder->catalog->symbols.items[frame->symbol],
	};

	if (!frame->symbol || *named)
		return;
	*named = encoder->symbols.next++;
	vector_push(&encoder->new_names, range);
	encoder->new_name_bytes += strlen(range.symbol.name);
}

/* Writes the frame's number, or 0 and its definition. */
static void put_frame(struct encoder *encoder, uint32_t catalog_number)
{
	const struct frame *frame = &encoder->catalog->frames.items[catalog_number];
	uint32_t *number = slot_for(&encoder->frames, catalog_number);

	put(encoder, COLUMN_CHAIN_FRAMES, *number);
	if (*number)
		return;
	*number = encoder->frames.next++;
	put(encoder, COLUMN_FRAME_MODULES, module_number(encoder, frame->module));
	put(encoder, COLUMN_FRAME_OFFSETS, frame->offset);
	put(encoder, COLUMN_FRAME_TYPES, frame->type.kind);
	put(encoder, COLUMN_FRAME_TYPES, frame->type.language);
	name_frame(encoder, frame);
}

static uint32_t known_stack(struct encoder *encoder, uint32_t stack)
{
	return stack_is_empty(stack) ? stack : *slot_for(&encoder->stacks, stack);
}

/* Writes the stack's number plus one, or 0 and the chain of frames that is new in it. */
static void put_stack(struct encoder *encoder, uint32_t stack)
{
	encoder->chain.count = 0;
	while (!stack_is_empty(stack) && !known_stack(encoder, stack)) {
		vector_push(&encoder->chain, stack);
		stack = stack_caller(encoder->catalog, stack);
	}
	if (!encoder->chain.count) {
		put(encoder, COLUMN_STACKS, known_stack(encoder, stack) + 1ULL);
		return;
	}
	put(encoder, COLUMN_STACKS, 0);
	put(encoder, COLUMN_CHAINS, known_stack(encoder, stack));
	put(encoder, COLUMN_CHAINS, encoder->chain.count);
	while (encoder->chain.count) {
		stack = encoder->chain.items[--encoder->chain.count];
		put_frame(encoder, stack_frame(encoder->catalog, stack));
		*slot_for(&encoder->stacks, stack) = encoder->stacks.next++;
	}
}

/* Ids come in runs and a process shares its leader's, so the differences are tiny. */
static void put_near(struct encoder *encoder, uint32_t value, uint32_t near)
{
	put(encoder, COLUMN_DEFINITIONS, zigzag((int32_t)(value - near)));
}

static void define_process(struct encoder *encoder, const struct process *process)
{
	put(encoder, COLUMN_TYPES, DEFINE_PROCESS);
	put_near(encoder, process->id, encoder->last_thread_id);
	put_near(encoder, process->parent_id, process->id);
	buffer_append_sized_text(&encoder->columns[COLUMN_DEFINITIONS], process->command);
	hash_map_set(&encoder->processes, process->id, true);
}

/* Each block defines its threads again, so that losing one block loses no thread's name. */
static uint32_t define_thread(struct encoder *encoder, const struct thread *thread)
{
	put(encoder, COLUMN_TYPES, DEFINE_THREAD);
	put_near(encoder, thread->id, encoder->last_thread_id);
	put_near(encoder, thread->tid, encoder->last_tid);
	put_near(encoder, thread->process->id, thread->id);
	put_near(encoder, thread->process->pid, thread->tid);
	put(encoder, COLUMN_DEFINITIONS, thread->outside);
	buffer_append_sized_text(&encoder->columns[COLUMN_DEFINITIONS], thread->name);
	encoder->last_thread_id = thread->id;
	encoder->last_tid = thread->tid;
	hash_map_set(&encoder->threads, thread->id, ++encoder->thread_count);
	return encoder->thread_count;
}

static uint32_t thread_number(struct encoder *encoder, const struct thread *thread)
{
	uint32_t number = thread ? hash_map_get(&encoder->threads, thread->id) : 0;

	if (number || !thread)
		return number;
	if (!hash_map_get(&encoder->processes, thread->process->id))
		define_process(encoder, thread->process);
	return define_thread(encoder, thread);
}

/* Counted back from the latest definition, since the newest threads are the busiest. */
static void put_thread(struct encoder *encoder, uint32_t number)
{
	put(encoder, COLUMN_THREADS, number ? encoder->thread_count - number + 1 : 0);
}

/* Writes the text's number in this block, or 0 and the text. */
static void put_mark_text(struct encoder *encoder, const char *text)
{
	size_t known = encoder->mark_texts.strings.count;
	uint32_t number = interner_add_text(&encoder->mark_texts, text);

	put(encoder, COLUMN_DETAILS, number <= known ? number : 0);
	if (number > known)
		buffer_append_sized_text(&encoder->columns[COLUMN_DEFINITIONS], text);
}

/* Writes the set's number, or 0 and the set. */
static void give_label_set(struct encoder *encoder, uint64_t type, uint32_t catalog_number)
{
	uint32_t *number = slot_for(&encoder->label_sets, catalog_number);
	struct slice set = catalog_label_bytes(encoder->catalog, catalog_number);

	put(encoder, COLUMN_TYPES, type);
	put(encoder, COLUMN_LABELS, *number);
	if (*number)
		return;
	*number = encoder->label_sets.next++;
	buffer_append_sized(&encoder->columns[COLUMN_DEFINITIONS], set.next, set.left);
}

static void put_own_fields(struct encoder *encoder, const struct event *event)
{
	switch (event->type) {
	case EVENT_WAKE:
		put(encoder, COLUMN_DETAILS, event->source);
		break;
	case EVENT_BEGIN:
		put(encoder, COLUMN_DETAILS, event->begin_reason);
		break;
	case EVENT_END:
		put(encoder, COLUMN_DETAILS, event->end.reason);
		put(encoder, COLUMN_DETAILS, event->end.status);
		break;
	case EVENT_LOSS:
		put(encoder, COLUMN_DETAILS, event->loss.kind);
		put(encoder, COLUMN_DETAILS, event->loss.count);
		put(encoder, COLUMN_DETAILS, event->time - event->loss.since);
		break;
	case EVENT_COUNTER:
		buffer_append(&encoder->columns[COLUMN_DETAILS], &event->mark.value,
			      sizeof(event->mark.value));
		break;
	case EVENT_FLOW_BEGIN:
	case EVENT_FLOW_END:
		put(encoder, COLUMN_DETAILS, event->mark.flow_id);
		break;
	case EVENT_NOTE:
		buffer_append_sized_text(&encoder->columns[COLUMN_DETAILS], event->note);
		break;
	case EVENT_VALUE:
		put(encoder, COLUMN_DETAILS, event->value.kind);
		put(encoder, COLUMN_DETAILS, zigzag(event->value.amount));
		break;
	default:
		break;
	}
}

void encoder_add(struct encoder *encoder, const struct event *event)
{
	unsigned fields = event_fields(event->type);
	uint32_t thread;
	uint32_t other;

	if (event->type == EVENT_EXEC)
		hash_map_remove(&encoder->processes, event->thread->process->id);
	if (event->type == EVENT_EXEC || event->type == EVENT_RENAME || event->type == EVENT_BEGIN)
		hash_map_remove(&encoder->threads, event->thread->id);
	thread = thread_number(encoder, event->thread);
	other = thread_number(encoder, event->other);
	if (event->resource)
		give_label_set(encoder, GIVE_RESOURCE, event->resource);
	if (event->labels)
		give_label_set(encoder, GIVE_LABELS, event->labels);

	if (!encoder->event_count++)
		encoder->first_time = encoder->last_time = event->time;
	put(encoder, COLUMN_TYPES, event->type);
	put(encoder, COLUMN_TIMES, event->time - encoder->last_time);
	encoder->last_time = event->time;
	if (fields & HAS_THREAD)
		put_thread(encoder, thread);
	if (fields & HAS_OTHER)
		put_thread(encoder, other);
	if (fields & HAS_STACK)
		put_stack(encoder, event->unfolded_stack ?: event->stack);
	if (fields & HAS_CPU)
		put(encoder, COLUMN_DETAILS, event->cpu);
	if (fields & HAS_STATE)
		put(encoder, COLUMN_DETAILS, event->state);
	if (fields & HAS_SYSCALL)
		put(encoder, COLUMN_DETAILS, zigzag(event->syscall));
	if (fields & HAS_AFTER_LOSS)
		put(encoder, COLUMN_DETAILS, event->after_loss);
	if (fields & HAS_NAME) {
		put_mark_text(encoder, event->mark.name);
		put_mark_text(encoder, event->mark.category);
	}
	put_own_fields(encoder, event);
}

void encoder_free(struct encoder *encoder)
{
	for (int column = 0; column < EVENT_COLUMN_COUNT; column++)
		buffer_free(&encoder->columns[column]);
	vector_free(&encoder->new_names);
	vector_free(&encoder->modules.assigned);
	vector_free(&encoder->symbols.assigned);
	vector_free(&encoder->frames.assigned);
	vector_free(&encoder->stacks.assigned);
	vector_free(&encoder->label_sets.assigned);
	vector_free(&encoder->chain);
	interner_free(&encoder->mark_texts);
	hash_map_free(&encoder->threads);
	hash_map_free(&encoder->processes);
}
