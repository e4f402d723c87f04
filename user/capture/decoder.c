#include "capture/decoder.h"

#include "base/command_outline.h"
#include "base/secret_names.h"
#include "capture/folding.h"
#include "capture/labels.h"

enum {
	/* Far above the kernel's limit; it only keeps a malformed number from sizing a table. */
	MAX_CPUS = 1 << 16,
};

/* So that no sum of amounts overflows, in one capture or in a diff's two. */
#define MAX_TOTAL_AMOUNT (1ULL << 62)

/* A number in the catalog, and the stack's depth. */
union known_stack {
	struct {
		uint32_t number;
		uint16_t stored;
		uint16_t inlined;
	};
	uint64_t bits;
};

struct known_thread {
	struct thread thread;
	size_t open_zones;
};

static uint64_t take_long(struct decoder *decoder, enum event_column column)
{
	uint64_t value = slice_varint(&decoder->columns[column]);

	decoder->failed |= decoder->columns[column].failed;
	return value;
}

/* Most numbers take one byte. */
static inline uint64_t take(struct decoder *decoder, enum event_column column)
{
	struct slice *slice = &decoder->columns[column];

	return slice->left && *slice->next < 0x80 ? slice_byte(slice) : take_long(decoder, column);
}

/* 0, with the block failed, unless the value is below `limit`. */
static inline uint64_t take_below(struct decoder *decoder, enum event_column column, uint64_t limit)
{
	uint64_t value = take(decoder, column);

	if (value < limit)
		return value;
	decoder->failed = true;
	return 0;
}

static struct slice take_bytes(struct decoder *decoder, enum event_column column)
{
	struct slice bytes = slice_take_sized(&decoder->columns[column]);

	if (bytes.left > CAPTURE_MAX_TEXT_BYTES)
		slice_fail(&bytes);
	decoder->failed |= bytes.failed;
	return bytes;
}

static const char *take_text(struct decoder *decoder, enum event_column column)
{
	struct slice text = take_bytes(decoder, column);

	return interner_keep(&decoder->texts, text.next, text.left);
}

void decoder_start_segment(struct decoder *decoder)
{
	hash_map_free(&decoder->modules);
	hash_map_free(&decoder->frames);
	hash_map_free(&decoder->stacks);
	hash_map_free(&decoder->label_sets);
	vector_free(&decoder->first_stacks);
}

void decoder_start_recording(struct decoder *decoder)
{
	decoder_start_segment(decoder);
	hash_map_free_with_pointers(&decoder->threads);
	hash_map_free_with_pointers(&decoder->processes);
	decoder->time = 0;
}

static void read_modules(struct decoder *decoder)
{
	while (decoder->columns[COLUMN_MODULES].left && !decoder->failed) {
		struct module module = { .kind = take_below(decoder, COLUMN_MODULES,
							    MODULE_KIND_COUNT) };
		struct slice id;

		module.has_build_id = take(decoder, COLUMN_MODULES);
		id = take_bytes(decoder, COLUMN_MODULES);
		module.id = module_id_from_bytes(id.next, id.left);
		module.path = take_text(decoder, COLUMN_MODULES);
		if (!decoder->failed)
			hash_map_set(&decoder->modules, decoder->next_module++,
				     catalog_add_module(decoder->catalog, &module));
	}
}

static bool may_expand(const struct decoder *decoder)
{
	const struct catalog *catalog = decoder->catalog;

	return catalog->frames.count + catalog->stacks.count < decoder->expansion_limit;
}

/* What format 1 does not say, or only a later release knows, goes by the module. */
static struct frame_type take_frame_type(struct decoder *decoder, uint32_t module)
{
	struct frame_type type = module_frame_type(&decoder->catalog->modules.items[module]);
	uint64_t kind;
	uint64_t language;

	if (!decoder->columns[COLUMN_FRAME_TYPES].left)
		return type;
	kind = take(decoder, COLUMN_FRAME_TYPES);
	language = take(decoder, COLUMN_FRAME_TYPES);
	return (struct frame_type){ kind < FRAME_KIND_COUNT ? kind : type.kind,
				    language < LANGUAGE_COUNT ? language : type.language };
}

static uint32_t add_frame(struct decoder *decoder, uint32_t module, uint64_t offset,
			  struct frame_type type)
{
	struct catalog *catalog = decoder->catalog;
	const struct module_id *id = &catalog->modules.items[module].id;
	uint32_t frame = catalog_find_frame(catalog, module, offset);
	bool expand;

	if (frame)
		return frame;
	frame = catalog_add_typed_frame(catalog, module, offset,
					name_table_find(decoder->names, id, offset), type);
	if (!line_table_find(decoder->lines, id, offset, &decoder->source))
		return frame;
	expand = decoder->expand_inlines && may_expand(decoder);
	decoder->folded_inlines |=
		expand != decoder->expand_inlines && decoder->source.levels.count > 1;
	catalog_add_source(catalog, &decoder->source, expand);
	return frame;
}

static void push_frame(struct decoder *decoder, union known_stack *stack, uint32_t frame)
{
	struct catalog *catalog = decoder->catalog;

	stack->number = catalog_add_stack(catalog, stack->number, frame);
	decoder->failed |= ++stack->stored > CAPTURE_MAX_DEPTH;
	while (++frame < catalog->frames.count && catalog->frames.items[frame].inlined) {
		if (stack->inlined == CAPTURE_MAX_INLINED_DEPTH || !may_expand(decoder)) {
			decoder->folded_inlines = true;
			break;
		}
		stack->number = catalog_add_stack(catalog, stack->number, frame);
		stack->inlined++;
	}
}

/* 0 if the frame's or its module's definition was lost. */
static uint32_t take_frame(struct decoder *decoder)
{
	uint64_t number = take(decoder, COLUMN_CHAIN_FRAMES);
	struct frame_type type;
	uint32_t module;
	uint64_t offset;
	uint32_t frame;

	if (number)
		return hash_map_get(&decoder->frames, number);
	number = decoder->next_frame++;
	module = hash_map_get(&decoder->modules, take(decoder, COLUMN_FRAME_MODULES));
	offset = take(decoder, COLUMN_FRAME_OFFSETS);
	type = take_frame_type(decoder, module);
	if (!module || decoder->failed)
		return 0;
	frame = add_frame(decoder, module, offset, type);
	hash_map_set(&decoder->frames, number, frame);
	return frame;
}

static const union known_stack damaged_stack = { .number = CUT_DAMAGED };

static inline union known_stack known_stack(const struct decoder *decoder, uint64_t number)
{
	union known_stack stack;

	if (number < STACK_ROOT_COUNT)
		return (union known_stack){ .number = number };
	if (number - STACK_ROOT_COUNT < decoder->first_stacks.count)
		return decoder->first_stacks.items[number - STACK_ROOT_COUNT];
	stack.bits = hash_map_get(&decoder->stacks, number);
	return stack.bits ? stack : damaged_stack;
}

static uint32_t take_chain(struct decoder *decoder)
{
	union known_stack stack = known_stack(decoder, take(decoder, COLUMN_CHAINS));

	for (uint64_t left = take(decoder, COLUMN_CHAINS); left && !decoder->failed; left--) {
		uint32_t frame = take_frame(decoder);

		if (frame)
			push_frame(decoder, &stack, frame);
		else
			stack = damaged_stack;
		if (decoder->failed)
			break;
		if (decoder->next_stack == STACK_ROOT_COUNT + decoder->first_stacks.count)
			vector_push(&decoder->first_stacks, stack);
		else
			hash_map_set(&decoder->stacks, decoder->next_stack, stack.bits);
		decoder->next_stack++;
	}
	return stack.number;
}

static uint32_t take_stack(struct decoder *decoder)
{
	uint64_t reference = take(decoder, COLUMN_STACKS);

	return reference ? known_stack(decoder, reference - 1).number : take_chain(decoder);
}

static struct process *process_with_id(struct decoder *decoder, uint64_t id)
{
	struct process *process = hash_map_get_pointer(&decoder->processes, id);

	if (process)
		return process;
	process = must_calloc(1, sizeof(*process));
	*process = (struct process){ .id = ++decoder->last_id, .command = "" };
	hash_map_set_pointer(&decoder->processes, id, process);
	return process;
}

static uint32_t take_near(struct decoder *decoder, uint32_t near)
{
	return near + (uint32_t)unzigzag(take(decoder, COLUMN_DEFINITIONS));
}

static const char *outline_of(struct decoder *decoder, const char *command)
{
	char *outline = hash_map_get_pointer(&decoder->outlines, (uintptr_t)command);

	if (!outline) {
		outline = command_outline(command);
		hash_map_set_pointer(&decoder->outlines, (uintptr_t)command, outline);
	}
	return outline;
}

static void read_process(struct decoder *decoder)
{
	uint32_t id = take_near(decoder, decoder->last_thread_id);
	uint32_t parent_id = take_near(decoder, id);
	struct process *process = process_with_id(decoder, id);

	process->parent_id = parent_id ? process_with_id(decoder, parent_id)->id : 0;
	process->command = take_text(decoder, COLUMN_DEFINITIONS);
	if (decoder->outline_commands)
		process->command = outline_of(decoder, process->command);
}

static void read_thread(struct decoder *decoder)
{
	uint32_t id = take_near(decoder, decoder->last_thread_id);
	struct thread *thread = hash_map_get_pointer(&decoder->threads, id);
	struct process *process;
	struct slice name;

	if (!thread) {
		thread = must_calloc(1, sizeof(struct known_thread));
		thread->id = ++decoder->last_id;
		hash_map_set_pointer(&decoder->threads, id, thread);
	}
	thread->tid = take_near(decoder, decoder->last_tid);
	decoder->last_thread_id = id;
	decoder->last_tid = thread->tid;
	process = process_with_id(decoder, take_near(decoder, id));
	process->pid = take_near(decoder, thread->tid);
	thread->process = process;
	thread->outside = take(decoder, COLUMN_DEFINITIONS);
	name = take_bytes(decoder, COLUMN_DEFINITIONS);
	memset(thread->name, 0, sizeof(thread->name));
	if (name.left)
		memcpy(thread->name, name.next, MIN(name.left, sizeof(thread->name) - 1));
	if (decoder->outline_commands)
		secret_mask_thread_name(thread->name, sizeof(thread->name));
	vector_push(&decoder->block_threads, thread);
}

static inline const struct thread *take_thread(struct decoder *decoder, bool required)
{
	uint64_t number = take_below(decoder, COLUMN_THREADS, decoder->block_threads.count + 1);

	decoder->failed |= required && !number;
	return number ? decoder->block_threads.items[decoder->block_threads.count - number] : NULL;
}

static const char *take_mark_text(struct decoder *decoder)
{
	uint64_t number = take_below(decoder, COLUMN_DETAILS, decoder->block_texts.count + 1);

	if (number)
		return decoder->block_texts.items[number - 1];
	vector_push(&decoder->block_texts, take_text(decoder, COLUMN_DEFINITIONS));
	return *vector_last(&decoder->block_texts);
}

/* 0 if its definition was lost. */
static uint32_t take_label_set(struct decoder *decoder)
{
	uint64_t number = take(decoder, COLUMN_LABELS);
	uint32_t set;

	if (number)
		return hash_map_get(&decoder->label_sets, number);
	set = catalog_add_labels(decoder->catalog, take_bytes(decoder, COLUMN_DEFINITIONS));
	decoder->failed |= !set;
	hash_map_set(&decoder->label_sets, decoder->next_label_set++, set);
	return set;
}

static double take_double(struct decoder *decoder)
{
	uint64_t bits = slice_fixed(&decoder->columns[COLUMN_DETAILS], sizeof(bits));
	double value;

	decoder->failed |= decoder->columns[COLUMN_DETAILS].failed;
	memcpy(&value, &bits, sizeof(value));
	return value;
}

static void count_zones(struct decoder *decoder, const struct event *event)
{
	struct known_thread *thread = CONTAINER_OF(event->thread, struct known_thread, thread);

	if (event->type == EVENT_ZONE_END)
		thread->open_zones -= thread->open_zones > 0;
	else if (thread->open_zones < CAPTURE_MAX_ZONE_DEPTH)
		thread->open_zones++;
	else
		decoder->failed = true;
}

/* VALUE_KIND_COUNT for one that is unknown. */
static enum value_kind take_value_kind(struct decoder *decoder)
{
	uint64_t kind = take(decoder, COLUMN_DETAILS);

	return MIN(kind, VALUE_KIND_COUNT);
}

static void count_amount(struct decoder *decoder, int64_t amount)
{
	uint64_t magnitude = amount < 0 ? -(uint64_t)amount : (uint64_t)amount;

	if (magnitude <= MAX_TOTAL_AMOUNT - decoder->total_amount)
		decoder->total_amount += magnitude;
	else
		decoder->failed = true;
}

static void take_own_fields(struct decoder *decoder, struct event *event)
{
	switch (event->type) {
	case EVENT_WAKE:
		event->source = take_below(decoder, COLUMN_DETAILS, WAKE_SOURCE_COUNT);
		break;
	case EVENT_BEGIN:
		event->begin_reason = take_below(decoder, COLUMN_DETAILS, BEGIN_REASON_COUNT);
		break;
	case EVENT_END:
		event->end.reason = take_below(decoder, COLUMN_DETAILS, END_REASON_COUNT);
		event->end.status = take(decoder, COLUMN_DETAILS);
		break;
	case EVENT_LOSS:
		event->loss.kind = take_below(decoder, COLUMN_DETAILS, LOSS_KIND_COUNT);
		event->loss.count = take(decoder, COLUMN_DETAILS);
		event->loss.since =
			event->time - take_below(decoder, COLUMN_DETAILS, event->time + 1);
		break;
	case EVENT_ZONE_END:
		event->mark.name = event->mark.category = "";
		break;
	case EVENT_COUNTER:
		event->mark.value = take_double(decoder);
		break;
	case EVENT_FLOW_BEGIN:
	case EVENT_FLOW_END:
		event->mark.flow_id = take(decoder, COLUMN_DETAILS);
		break;
	case EVENT_NOTE:
		event->note = take_text(decoder, COLUMN_DETAILS);
		break;
	case EVENT_VALUE:
		event->value.kind = take_value_kind(decoder);
		event->value.amount = unzigzag(take(decoder, COLUMN_DETAILS));
		if (event->value.kind != VALUE_KIND_COUNT)
			count_amount(decoder, event->value.amount);
		break;
	default:
		break;
	}
}

static void read_event(struct decoder *decoder, enum event_type type)
{
	struct event event = { .type = type,
			       .resource = decoder->resource,
			       .labels = decoder->labels,
			       .syscall = SYSCALL_NONE };
	unsigned fields = event_fields(type);

	decoder->resource = decoder->labels = 0;
	event.time = decoder->time +
		     take_below(decoder, COLUMN_TIMES, decoder->last_time - decoder->time + 1);
	decoder->time = event.time;
	if (fields & HAS_THREAD)
		event.thread = take_thread(decoder, true);
	if (fields & HAS_OTHER)
		event.other = take_thread(decoder, false);
	if (fields & HAS_STACK) {
		event.stack = take_stack(decoder);
		event_fold_stack(decoder->catalog, &event);
	}
	if (fields & HAS_CPU)
		event.cpu = take_below(decoder, COLUMN_DETAILS, MAX_CPUS);
	if (fields & HAS_STATE)
		event.state = take_below(decoder, COLUMN_DETAILS, THREAD_STATE_COUNT);
	if (fields & HAS_SYSCALL)
		event.syscall = (int32_t)unzigzag(take(decoder, COLUMN_DETAILS));
	if (fields & HAS_AFTER_LOSS)
		event.after_loss = take(decoder, COLUMN_DETAILS);
	if (fields & HAS_NAME) {
		event.mark.name = take_mark_text(decoder);
		event.mark.category = take_mark_text(decoder);
	}
	take_own_fields(decoder, &event);
	if (!decoder->failed && (type == EVENT_ZONE_BEGIN || type == EVENT_ZONE_END))
		count_zones(decoder, &event);
	if (event_is_value(&event, VALUE_KIND_COUNT))
		decoder->skipped_events++;
	else if (!decoder->failed)
		sink_add(decoder->sink, &event);
}

bool decoder_read_block(struct decoder *decoder, struct slice columns[EVENT_COLUMN_COUNT],
			uint64_t first_time, uint64_t last_time)
{
	if (first_time < decoder->time || last_time < first_time || last_time >= INT64_MAX)
		return false;
	decoder->columns = columns;
	decoder->failed = false;
	decoder->time = first_time;
	decoder->last_time = last_time;
	decoder->block_threads.count = 0;
	decoder->block_texts.count = 0;
	decoder->last_thread_id = 0;
	decoder->last_tid = 0;
	decoder->next_module = take(decoder, COLUMN_FIRST_NUMBERS);
	decoder->next_frame = take(decoder, COLUMN_FIRST_NUMBERS);
	decoder->next_stack = take(decoder, COLUMN_FIRST_NUMBERS);
	if (columns[COLUMN_FIRST_NUMBERS].left)
		decoder->next_label_set = take(decoder, COLUMN_FIRST_NUMBERS);
	decoder->resource = decoder->labels = 0;
	read_modules(decoder);

	while (columns[COLUMN_TYPES].left && !decoder->failed) {
		uint64_t type = take(decoder, COLUMN_TYPES);

		if (type < EVENT_STORED_TYPES)
			read_event(decoder, type);
		else if (type == DEFINE_PROCESS)
			read_process(decoder);
		else if (type == DEFINE_THREAD)
			read_thread(decoder);
		else if (type == GIVE_RESOURCE)
			decoder->resource = take_label_set(decoder);
		else if (type == GIVE_LABELS)
			decoder->labels = take_label_set(decoder);
		else
			decoder->failed = true;
	}
	return !decoder->failed;
}

void decoder_free(struct decoder *decoder)
{
	decoder_start_recording(decoder);
	vector_free(&decoder->block_threads);
	vector_free(&decoder->block_texts);
	interner_free(&decoder->texts);
	hash_map_free_with_pointers(&decoder->outlines);
	source_free(&decoder->source);
}
