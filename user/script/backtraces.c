#include "script/backtraces.h"

#include <bpf/bpf.h>
#include <inttypes.h>
#include <sys/queue.h>

#include "base/clock.h"
#include "base/text.h"
#include "base/thread.h"
#include "binary/demangle.h"
#include "binary/kallsyms.h"
#include "bpf/abi/script_control.h"
#include "probe/boost.h"
#include "probe/diagnosis.h"
#include "record/translator.h"

#define LOST_STACK "[lost: too many stacks]"

enum {
	/* The kernel's set of sent handles holds at most half as many. So a handle that it does not
	 * resend is still here when it is printed. */
	RECENT_STACKS = 2 * MAX_SCRIPT_STACKS,
};

struct named_frame {
	uint64_t address;
	/* NULL where there is none. */
	const char *function;
	const char *module;
	/* From the function's start, or without one from the module's. */
	uint64_t offset;
	uint64_t function_size;
};

struct named_stack {
	TAILQ_ENTRY(named_stack) link;
	uint64_t handle;
	enum cut_cause cut;
	size_t count;
	struct named_frame frames[];
};

struct backtraces {
	const struct warner *warner;
	struct kallsyms kernel_symbols;
	bool has_read_kernel_symbols;

	struct probe *probe;
	pthread_t thread;
	bool running;

	/* Used only by the thread. */
	struct translator *translator;
	struct catalog *catalog;
	struct sink sink;
	struct interner names;
	size_t received_since_reset;

	pthread_mutex_t lock;
	/* By handle, and least recently received first. */
	struct hash_map stacks;
	TAILQ_HEAD(, named_stack) by_age;
	size_t max_stacks;
	int sent_map_fd;
};

/* The catalog's caller addresses are inside the call instruction; a backtrace shows the return
 * address. */
static struct named_frame name_frame(struct backtraces *backtraces, const struct frame *frame,
				     uint64_t address, bool is_caller)
{
	const struct catalog *catalog = backtraces->catalog;
	const struct symbol *symbol = &catalog->symbols.items[frame->symbol];
	struct named_frame named = {
		.address = address + is_caller,
		.module = interner_keep_text(&backtraces->names,
					     catalog->modules.items[frame->module].path),
		.offset = frame->offset + is_caller,
	};

	if (frame->symbol && *symbol->name) {
		named.function = interner_keep_text(&backtraces->names, symbol->name);
		named.offset -= symbol->start;
		named.function_size = symbol->size;
	}
	return named;
}

static void drop_stack(struct backtraces *backtraces, struct named_stack *stack)
{
	TAILQ_REMOVE(&backtraces->by_age, stack, link);
	hash_map_remove(&backtraces->stacks, stack->handle);
	free(stack);
}

/* Frees space for new handles. Those that recur are then resent, which keeps them recent. */
static void clear_sent_handles(int map_fd)
{
	AUTO_FREE uint64_t *handles = must_calloc(MAX_SCRIPT_STACKS, sizeof(*handles));
	AUTO_FREE bool *values = must_calloc(MAX_SCRIPT_STACKS, sizeof(*values));
	uint32_t count = MAX_SCRIPT_STACKS;
	uint32_t position;
	BOOST_IN_SCOPE;

	bpf_map_lookup_and_delete_batch(map_fd, NULL, &position, handles, values, &count, NULL);
}

static void keep_stack(struct backtraces *backtraces, struct named_stack *stack)
{
	struct named_stack *kept;

	pthread_mutex_lock(&backtraces->lock);
	kept = hash_map_get_pointer(&backtraces->stacks, stack->handle);
	if (kept) {
		/* A handle's text never changes, since it may be an array's key. */
		free(stack);
		stack = kept;
		TAILQ_REMOVE(&backtraces->by_age, stack, link);
	}
	hash_map_set_pointer(&backtraces->stacks, stack->handle, stack);
	TAILQ_INSERT_TAIL(&backtraces->by_age, stack, link);
	if (backtraces->stacks.count > backtraces->max_stacks)
		drop_stack(backtraces, TAILQ_FIRST(&backtraces->by_age));
	if (++backtraces->received_since_reset > MAX_SCRIPT_STACKS) {
		clear_sent_handles(backtraces->sent_map_fd);
		backtraces->received_since_reset = 0;
	}
	pthread_mutex_unlock(&backtraces->lock);
}

/* The handle follows the frames. */
static void store_stack(struct sink *sink, const struct stack_record *record, uint32_t number,
			const uint64_t *addresses)
{
	struct backtraces *backtraces = CONTAINER_OF(sink, struct backtraces, sink);
	const struct catalog *catalog = backtraces->catalog;
	struct named_stack *stack;
	size_t count = 0;

	for (uint32_t rest = number; !stack_is_empty(rest); rest = stack_caller(catalog, rest))
		count++;
	stack = must_calloc(1, sizeof(*stack) + count * sizeof(stack->frames[0]));
	stack->handle = record->stack.frames[record->stack.user_count];
	stack->cut = stack_cut(catalog, number);
	for (uint32_t rest = number; stack->count < count; stack->count++) {
		stack->frames[stack->count] = name_frame(backtraces, stack_leaf(catalog, rest),
							 addresses[stack->count], stack->count);
		rest = stack_caller(catalog, rest);
	}
	keep_stack(backtraces, stack);
}

static void ignore_event(struct sink *sink, const struct event *event)
{
	(void)sink;
	(void)event;
}

static void *receive_stacks(void *context)
{
	struct backtraces *backtraces = context;
	uint64_t next_tidy = clock_now() + NS_PER_SECOND;

	while (probe_deliver(backtraces->probe, translator_listener(backtraces->translator))) {
		if (clock_now() < next_tidy)
			continue;
		next_tidy = clock_now() + NS_PER_SECOND;
		translator_tidy(backtraces->translator);
	}
	return NULL;
}

struct backtraces *backtraces_new(const struct warner *warner)
{
	struct backtraces *backtraces = must_calloc(1, sizeof(*backtraces));

	backtraces->warner = warner;
	backtraces->sink.add = ignore_event;
	TAILQ_INIT(&backtraces->by_age);
	pthread_mutex_init(&backtraces->lock, NULL);
	return backtraces;
}

int backtraces_follow(struct backtraces *backtraces, const struct target *target, struct error *err)
{
	struct translator_options options = { .target = target,
					      .sink = &backtraces->sink,
					      .warner = backtraces->warner,
					      .take_sample = store_stack,
					      .no_lines = true };

	backtraces->probe =
		probe_open(&(struct probe_options){ .target = target }, backtraces->warner, err);
	if (!backtraces->probe)
		return -err->code;
	options.probe = backtraces->probe;
	options.catalog = backtraces->catalog = catalog_new();
	backtraces->translator = translator_new(&options);
	if (thread_start(&backtraces->thread, "bpfprof-stacks", DEMANGLE_STACK_BYTES,
			 receive_stacks, backtraces, err))
		return -err->code;
	backtraces->running = true;
	return probe_start(backtraces->probe, err);
}

void backtraces_expect(struct backtraces *backtraces, int sent_map_fd, size_t array_elements)
{
	pthread_mutex_lock(&backtraces->lock);
	backtraces->sent_map_fd = sent_map_fd;
	backtraces->max_stacks = RECENT_STACKS + array_elements;
	pthread_mutex_unlock(&backtraces->lock);
}

const struct bpf_object *backtraces_recorder_object(const struct backtraces *backtraces)
{
	return backtraces->probe ? probe_object(backtraces->probe) : NULL;
}

/* Returns with the lock held, also if there is no such stack. A stack enters its ring before its
 * handle is used, so one that is not there once the ring is read was lost or dropped. */
static const struct named_stack *lock_user_stack(struct backtraces *backtraces, uint64_t handle)
{
	for (bool caught_up = !handle || !backtraces->running;;) {
		const struct named_stack *stack;

		pthread_mutex_lock(&backtraces->lock);
		stack = hash_map_get_pointer(&backtraces->stacks, handle);
		if (stack || caught_up)
			return stack;
		pthread_mutex_unlock(&backtraces->lock);
		caught_up = probe_catch_up(backtraces->probe);
	}
}

static void append_symbol(const struct named_frame *frame, enum frame_style style,
			  struct buffer *out)
{
	bool is_long = style == STYLE_FULL || style == STYLE_DATA;

	if (frame->function)
		text_append_printable(out, frame->function);
	else
		buffer_printf(out, "0x%" PRIx64, frame->address);
	if (frame->function && style != STYLE_NAME)
		buffer_printf(out, "+0x%" PRIx64, frame->offset);
	if (frame->function && is_long)
		buffer_printf(out, "/0x%" PRIx64, frame->function_size);
	if (!frame->module || (!is_long && style != STYLE_SHORT))
		return;
	buffer_printf(out, " [");
	text_append_printable(out, is_long ? frame->module : text_base_name(frame->module));
	if (!frame->function)
		buffer_printf(out, "+0x%" PRIx64, frame->offset);
	buffer_printf(out, "]");
}

static void append_frame(const struct named_frame *frame, bool is_first, enum frame_style style,
			 struct buffer *out)
{
	if (style == STYLE_ADDRESSES) {
		buffer_printf(out, "%s0x%" PRIx64, is_first ? "" : " ", frame->address);
		return;
	}
	if (style == STYLE_MODULE) {
		text_append_printable(out, frame->module ? frame->module : "<unknown>");
		return;
	}
	if (style == STYLE_FULL)
		buffer_printf(out, " 0x%" PRIx64 " :", frame->address);
	if (style == STYLE_FULL || style == STYLE_BRIEF)
		buffer_printf(out, " ");
	append_symbol(frame, style, out);
	if (style < STYLE_NAME)
		buffer_printf(out, "\n");
}

static void append_note(const char *note, enum frame_style style, struct buffer *out)
{
	buffer_printf(out, "%s%s%s", style == STYLE_SHORT ? "" : " ", note,
		      style == STYLE_ADDRESSES ? "" : "\n");
}

void backtraces_append_user_stack(struct backtraces *backtraces, uint64_t handle,
				  enum frame_style style, struct buffer *out)
{
	const struct named_stack *stack = lock_user_stack(backtraces, handle);

	if (handle && !stack)
		append_note(LOST_STACK, style, out);
	for (size_t index = 0; stack && index < stack->count; index++)
		append_frame(&stack->frames[index], !index, style, out);
	if (stack && stack->cut != CUT_NONE) {
		AUTO_FREE char *note = must_format("[cut: %s]", cut_descriptions[stack->cut].name);

		append_note(note, style, out);
	}
	pthread_mutex_unlock(&backtraces->lock);
}

void backtraces_append_user_address(struct backtraces *backtraces, uint64_t handle,
				    uint64_t address, enum frame_style style, struct buffer *out)
{
	const struct named_stack *stack = lock_user_stack(backtraces, handle);
	struct named_frame unknown = { .address = address };

	append_frame(stack && stack->count ? stack->frames : &unknown, true, style, out);
	pthread_mutex_unlock(&backtraces->lock);
}

static void read_kernel_symbols(struct backtraces *backtraces)
{
	const char *resource;

	if (backtraces->has_read_kernel_symbols)
		return;
	backtraces->has_read_kernel_symbols = true;
	if (!kallsyms_load(&backtraces->kernel_symbols, "/proc/kallsyms"))
		return;
	resource = why_no_kernel_stacks(kallsyms_text_start());
	if (resource)
		warnf(backtraces->warner, "kernel addresses stay unnamed: %s", resource);
}

/* Returns whether the address is in tracing code. `out` may be NULL. */
static bool append_kernel_frame(struct backtraces *backtraces, uint64_t address, bool is_first,
				enum frame_style style, struct buffer *out)
{
	const struct kallsyms *table = &backtraces->kernel_symbols;
	struct named_frame frame = { .address = address };
	const struct kernel_symbol *symbol = kallsyms_find(table, address, &frame.function_size);
	AUTO_FREE char *module = NULL;

	if (symbol) {
		const char *bracketed = table->modules.items[symbol->module].name;

		frame.module = module =
			must_format("%.*s", (int)strlen(bracketed) - 2, bracketed + 1);
		frame.function = kallsyms_name(table, symbol);
		frame.offset = address - symbol->address;
	}
	if (out)
		append_frame(&frame, is_first, style, out);
	return symbol &&
	       (!strcmp(module, "bpf") || text_starts_with(frame.function, "bpf_trace_run") ||
		text_starts_with(frame.function, "__bpf_trace_") ||
		text_starts_with(frame.function, "perf_trace_sys_") ||
		text_starts_with(frame.function, "__traceiter_"));
}

static int look_up_kernel_stack(int map_fd, uint64_t handle, struct kernel_backtrace *stack)
{
	BOOST_IN_SCOPE;

	return bpf_map_lookup_elem(map_fd, &handle, stack);
}

void backtraces_append_kernel_stack(struct backtraces *backtraces, int map_fd, uint64_t handle,
				    enum frame_style style, struct buffer *out)
{
	struct kernel_backtrace stack = { 0 };
	size_t first = 0;

	read_kernel_symbols(backtraces);
	if (handle && look_up_kernel_stack(map_fd, handle, &stack))
		append_note(LOST_STACK, style, out);
	while (first < stack.count &&
	       append_kernel_frame(backtraces, stack.frames[first], false, style, NULL))
		first++;
	for (size_t index = first; index < stack.count; index++)
		append_kernel_frame(backtraces, stack.frames[index], index == first, style, out);
}

void backtraces_append_kernel_address(struct backtraces *backtraces, uint64_t address,
				      enum frame_style style, struct buffer *out)
{
	read_kernel_symbols(backtraces);
	append_kernel_frame(backtraces, address, true, style, out);
}

void backtraces_free(struct backtraces *backtraces)
{
	if (!backtraces)
		return;
	if (backtraces->running) {
		probe_stop(backtraces->probe);
		pthread_join(backtraces->thread, NULL);
	}
	translator_free(backtraces->translator);
	probe_free(backtraces->probe);
	if (backtraces->catalog)
		catalog_free(backtraces->catalog);
	hash_map_free_with_pointers(&backtraces->stacks);
	interner_free(&backtraces->names);
	kallsyms_free(&backtraces->kernel_symbols);
	free(backtraces);
}
