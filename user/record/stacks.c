#include "record/stacks.h"

#include "binary/demangle.h"

static const enum cut_cause cut_causes[UNWIND_STATUS_COUNT] = {
	[UNWIND_ROOT] = CUT_NONE,
	[UNWIND_DEFERRED] = CUT_NOT_COPIED,
	[UNWIND_NO_CFI] = CUT_NO_CFI,
	[UNWIND_BAD_RULE] = CUT_BAD_RULE,
	[UNWIND_UNREADABLE] = CUT_UNREADABLE,
	[UNWIND_TOO_DEEP] = CUT_TOO_DEEP,
	[UNWIND_UNMAPPED] = CUT_UNMAPPED,
	[UNWIND_NOT_COPIED] = CUT_NOT_COPIED,
	[UNWIND_RACED] = CUT_RACED,
	[UNWIND_32_BIT] = CUT_32_BIT,
};

static const enum module_kind module_kinds[] = {
	[IMAGE_ELF] = MODULE_ELF,
	[IMAGE_UNREAD] = MODULE_UNREAD,
};

struct code_context {
	struct code_tracker *tracker;
	struct process_code *code;
};

static struct stack_copy *copy_of_producer(struct stack_resolver *resolver, uint16_t producer)
{
	struct stack_copy *copy = hash_map_get_pointer(&resolver->copies, producer);

	if (!copy) {
		copy = must_calloc(1, sizeof(*copy));
		hash_map_set_pointer(&resolver->copies, producer, copy);
	}
	return copy;
}

void stack_resolver_add_copy(struct stack_resolver *resolver, const struct record_header *record,
			     size_t size)
{
	struct stack_copy *copy = copy_of_producer(resolver, record->producer);
	const struct stack_page_record *page = (const void *)record;

	if (record->type == RECORD_CURSOR)
		stack_copy_start(copy, &((const struct cursor_record *)record)->cursor);
	else
		stack_copy_add(copy, page->address, page->bytes,
			       size - offsetof(struct stack_page_record, bytes));
}

static uint32_t module_of(struct stack_resolver *resolver, const struct image *image)
{
	uint32_t number = hash_map_get(&resolver->modules, image->digest);
	struct module module = {
		.kind = module_kinds[image->kind],
		.has_build_id = image->build_id.length,
		.path = image->path,
	};

	if (number)
		return number;
	module.id = image_module_id(image);
	number = catalog_add_module(resolver->catalog, &module);
	hash_map_set(&resolver->modules, image->digest, number);
	return number;
}

static uint32_t file_frame_at(struct stack_resolver *resolver, const struct mapping *mapping,
			      uint64_t address)
{
	uint32_t module = module_of(resolver, mapping->image);
	uint64_t offset = address - mapping->bias;
	uint32_t frame = catalog_find_frame(resolver->catalog, module, offset);
	bool is_go = offset >= mapping->image->go_start && offset < mapping->image->go_end;
	struct frame_type type = { image_frame_kind(mapping->image),
				   is_go ? LANGUAGE_GO : LANGUAGE_NATIVE };
	struct image_function function;
	AUTO_FREE char *name = NULL;

	if (frame)
		return frame;
	line_service_ask(resolver->tracker->images.lines,
			 &resolver->catalog->modules.items[module].id, offset);
	if (!image_find_function(mapping->image, offset, &function))
		return catalog_add_typed_frame(resolver->catalog, module, offset, NULL, type);
	name = demangle(function.name);
	return catalog_add_typed_frame(
		resolver->catalog, module, offset,
		&(struct symbol){ function.start, function.end - function.start, name }, type);
}

static uint32_t frame_at(struct stack_resolver *resolver, const struct process_code *code,
			 const struct mapping *mapping, uint64_t address)
{
	if (mapping->image->kind == IMAGE_ANONYMOUS)
		return jit_frame_at(resolver->tracker, resolver->catalog, code,
				    mapping->image->digest, address);
	return file_frame_at(resolver, mapping, address);
}

static const struct mapping *find_code(void *context_pointer, uint64_t address)
{
	const struct code_context *context = context_pointer;

	return process_code_find(context->tracker, context->code, address);
}

/* Takes the frames that the kernel walked, up to the first that it may have got wrong. */
static void accept_walked_frames(struct stack_resolver *resolver, const struct walked_stack *walked,
				 struct process_code *code)
{
	const __u64 *addresses = walked->frames + walked->kernel_count;
	bool last_was_not_stepped =
		walked->status == UNWIND_NOT_COPIED || walked->status == UNWIND_32_BIT;
	struct user_stack *user = &resolver->user;

	user->status = walked->status;
	for (user->count = 0; user->count < MIN(walked->user_count, UNWIND_MAX_FRAMES);) {
		const struct mapping *mapping =
			process_code_find(resolver->tracker, code, addresses[user->count]);

		if (!mapping) {
			user->status =
				walked->status == UNWIND_32_BIT ? UNWIND_32_BIT : UNWIND_UNMAPPED;
			return;
		}
		user->frames[user->count] = addresses[user->count];
		user->count++;
		if (walked->generation < mapping->first_generation &&
		    !(last_was_not_stepped && user->count == walked->user_count)) {
			user->status = UNWIND_RACED;
			code->mappings_outdated = true;
			return;
		}
	}
}

static void cut_at_frameless_code(struct stack_resolver *resolver, struct process_code *code)
{
	struct user_stack *user = &resolver->user;

	for (size_t index = 0; code->has_anonymous_code && index + 1 < user->count; index++) {
		const struct mapping *mapping =
			address_space_find(&code->space, user->frames[index]);

		if (!mapping || mapping->image->kind != IMAGE_ANONYMOUS)
			continue;
		if (jit_may_skip_callers(resolver->tracker, code)) {
			user->count = index + 1;
			user->status = UNWIND_NO_CFI;
		}
		return;
	}
}

static uint32_t intern_user_stack(struct stack_resolver *resolver, struct process_code *code)
{
	const struct user_stack *user = &resolver->user;
	struct stack_path *path = &resolver->last;
	uint32_t stack = cut_causes[user->status];
	size_t shared = path->version == code->version && path->base == stack ? path->count : 0;

	path->version = code->version;
	path->base = stack;
	for (path->count = 0; path->count < user->count; path->count++) {
		uint64_t address = user->frames[user->count - 1 - path->count];
		const struct mapping *mapping;

		if (path->count < shared && path->addresses[path->count] == address) {
			stack = path->stacks[path->count];
			continue;
		}
		shared = 0;
		mapping = process_code_find(resolver->tracker, code, address);
		stack = mapping ? catalog_add_stack(resolver->catalog, stack,
						    frame_at(resolver, code, mapping, address))
				: CUT_UNMAPPED;
		path->addresses[path->count] = address;
		path->stacks[path->count] = stack;
	}
	return stack;
}

static uint32_t resolve_user_stack(struct stack_resolver *resolver,
				   const struct stack_record *record, struct process_code *code)
{
	struct code_context context = { resolver->tracker, code };
	struct code_source source = { find_code, &context, &resolver->tracker->images.rules };
	struct user_stack *user = &resolver->user;
	uint32_t stack;

	if (!record->stack.space)
		return CUT_NONE;
	if (!code || code->space_id != record->stack.space)
		return CUT_UNMAPPED;
	accept_walked_frames(resolver, &record->stack, code);
	if (user->status == UNWIND_DEFERRED)
		finish_walk(copy_of_producer(resolver, record->header.producer), &source, user);
	cut_at_frameless_code(resolver, code);

	stack = intern_user_stack(resolver, code);
	if (user->status != UNWIND_ROOT || record->stack.status == UNWIND_DEFERRED)
		process_code_publish(resolver->tracker, code);
	return stack;
}

static enum wake_source find_wake_source(struct stack_resolver *resolver,
					 const struct stack_record *record,
					 struct kernel_stack *kernel)
{
	bool on_idle_cpu = !record->other && !(record->header.flags & RECORD_OUTSIDER);
	enum wake_source source = WAKE_THREAD;

	if (resolver->kernel.names)
		source = kernel_frames_wake_source(&resolver->kernel, kernel);
	else if (record->header.flags & RECORD_MAYBE_INTERRUPT)
		source = WAKE_INTERRUPT;
	return on_idle_cpu && source != WAKE_TIMER ? WAKE_INTERRUPT : source;
}

static struct resolved_stack resolve(struct stack_resolver *resolver,
				     const struct stack_record *record, struct process_code *code)
{
	struct resolved_stack resolved = { CUT_NONE, WAKE_THREAD };
	struct kernel_stack kernel = {
		.addresses = record->stack.frames,
		.count = record->stack.kernel_count,
		.exact_leaf = record->header.type == RECORD_SAMPLE,
	};

	if (!kernel.exact_leaf)
		kernel_frames_strip_tracing(&resolver->kernel, &kernel);
	if (record->header.type == RECORD_WAKE)
		resolved.source = find_wake_source(resolver, record, &kernel);
	/* The kernel stack may be truncated, so omit the user frames. */
	if (record->stack.kernel_count >= resolver->kernel_frame_limit)
		resolved.stack = CUT_TOO_DEEP;
	else if (resolved.source == WAKE_THREAD || resolved.source == WAKE_THREAD_SOFTIRQ)
		resolved.stack = resolve_user_stack(resolver, record, code);
	resolved.stack = kernel_frames_push(&resolver->kernel, kernel, resolved.stack);
	return resolved;
}

/* Covers everything that resolve() reads. */
static uint64_t hash_of(const struct stack_record *record, const struct process_code *code)
{
	const struct walked_stack *stack = &record->stack;
	size_t bytes = offsetof(struct walked_stack, frames) +
		       ((size_t)stack->kernel_count + stack->user_count) * sizeof(stack->frames[0]);
	uint64_t seed = code ? code->version : 0;

	seed = seed << 8 | record->header.type;
	seed = seed << 8 | (record->header.flags & (RECORD_OUTSIDER | RECORD_MAYBE_INTERRUPT));
	/* With a seed, hashing a long stack takes twice the time. */
	return hash_mix(hash_start(seed), hash_bytes(stack, bytes, 0));
}

struct resolved_stack stack_resolver_resolve(struct stack_resolver *resolver,
					     const struct stack_record *record,
					     struct process_code *code)
{
	struct recent_stack *recent;
	uint64_t hash;

	if (code && jit_catch_up(resolver->tracker, code))
		code->version = ++resolver->tracker->last_version;
	if (record->stack.status == UNWIND_DEFERRED) {
		resolver->finished_here++;
		return resolve(resolver, record, code);
	}
	resolver->walked_in_kernel += record->stack.space != 0;
	hash = hash_of(record, code);
	recent = &resolver->recent[hash % RECENT_STACKS];
	if (recent->hash != hash)
		*recent = (struct recent_stack){ hash, resolve(resolver, record, code) };
	return recent->resolved;
}

void stack_resolver_forget(struct stack_resolver *resolver)
{
	kernel_frames_forget(&resolver->kernel);
	line_service_forget(resolver->tracker->images.lines);
	hash_map_free(&resolver->modules);
	memset(resolver->recent, 0, sizeof(resolver->recent));
	resolver->last.version = 0;
}

void stack_resolver_free(struct stack_resolver *resolver)
{
	stack_resolver_forget(resolver);
	hash_map_for_each(entry, &resolver->copies)
		stack_copy_free(entry->pointer);
	hash_map_free_with_pointers(&resolver->copies);
}
