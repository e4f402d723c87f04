#include "analysis/sites.h"

#include "analysis/code_origin.h"
#include "base/text.h"

enum {
	MOST_RESOURCES = 16384,
	/* The program's own code is looked for this far down. */
	MOST_WRAPPERS = 32,
};

static bool is_runtime(const struct catalog *catalog, const struct frame *frame)
{
	return frame_origin(catalog, frame) == CODE_RUNTIME;
}

/* The first frame that is not the runtime's; empty if there is none. `entered` is the one above. */
static uint32_t below_runtime(const struct catalog *catalog, uint32_t stack, uint32_t *entered)
{
	for (*entered = stack;
	     !stack_is_empty(stack) && is_runtime(catalog, stack_leaf(catalog, stack));
	     stack = stack_caller(catalog, stack))
		*entered = stack;
	return stack;
}

uint32_t stack_site(const struct catalog *catalog, uint32_t stack)
{
	uint32_t user = stack_user_part(catalog, stack);
	uint32_t entered;

	if (stack_is_empty(user))
		return stack;
	return stack_is_empty(below_runtime(catalog, user, &entered)) ? user : entered;
}

const struct frame *stack_own_line(const struct catalog *catalog, uint32_t stack)
{
	uint32_t entered;
	uint32_t own = below_runtime(catalog, stack_user_part(catalog, stack), &entered);

	if (stack_is_empty(own) || !stack_leaf(catalog, own)->file ||
	    !stack_leaf(catalog, own)->line)
		return NULL;
	return stack_leaf(catalog, own);
}

const struct frame *stack_own_root(const struct catalog *catalog, uint32_t stack)
{
	const struct frame *root = NULL;

	for (stack = stack_user_part(catalog, stack); !stack_is_empty(stack);
	     stack = stack_caller(catalog, stack)) {
		if (!is_runtime(catalog, stack_leaf(catalog, stack)))
			root = stack_leaf(catalog, stack);
	}
	return stack == CUT_NONE ? root : NULL;
}

/* The program has no frames during these, and their kernel frames would say less than the word. */
static const char *exit_or_exec(const struct catalog *catalog, uint32_t stack)
{
	for (; !stack_is_empty(stack); stack = stack_caller(catalog, stack)) {
		const char *name = frame_name(catalog, stack_leaf(catalog, stack));

		if (!strcmp(name, "do_exit"))
			return "exit";
		if (text_starts_with(name, "bprm_execve"))
			return "exec";
	}
	return NULL;
}

/* glibc jumps from the function that was called to these, so the stack does not have its name. */
static const char *public_name(const char *name)
{
	static const struct {
		const char *prefix;
		const char *name;
	} aliases[] = {
		{ "__pthread_mutex_unlock", "pthread_mutex_unlock" },
		{ "__pthread_mutex_lock", "pthread_mutex_lock" },
		{ "__pthread_clockjoin_ex", "pthread_join" },
		{ "__new_sem_wait_slow", "sem_wait" },
	};

	for (size_t index = 0; index < ARRAY_LENGTH(aliases); index++) {
		if (text_starts_with(name, aliases[index].prefix))
			return aliases[index].name;
	}
	return name;
}

static bool starts_every_thread(const char *name)
{
	return !strcmp(name, "start_thread") || text_starts_with(name, "__libc_start_");
}

/* A standard library that is no shared object of its own, or a virtual machine. */
static bool is_standard(const struct catalog *catalog, const struct frame *frame)
{
	const char *name = frame_name(catalog, frame);
	const char *module = text_base_name(catalog->modules.items[frame->module].path);

	return text_is_among(
		       name + (*name == '<'),
		       "std::* core::* alloc::* runtime.* java.util.concurrent.* jdk.internal.* "
		       "Py[A-Z]*_* _Py*") ||
	       text_is_among(module, "libjvm.so libpython* python3*") ||
	       (frame->file && (text_starts_with(frame->file, "/rustc/") ||
				text_is_among(text_base_name(frame->file),
					      "threading.py queue.py selectors.py socket.py")));
}

/* Such a name says that it waits, and not what for. It only makes a site longer. */
static bool is_wrapper(const struct catalog *catalog, const struct frame *frame)
{
	static const char *const words[] = { "wait", "sleep", "park", "poll", "futex", "latch" };

	for (size_t index = 0; index < ARRAY_LENGTH(words); index++) {
		if (strcasestr(frame_name(catalog, frame), words[index]))
			return true;
	}
	return is_runtime(catalog, frame) || is_standard(catalog, frame);
}

/* The first frame that is not left out, and those below it. Returns how many. */
static size_t list_frames(const struct catalog *catalog, uint32_t stack,
			  const struct frame *frames[MOST_WRAPPERS], bool in_call)
{
	bool has_own = !in_call;
	size_t count = 0;

	for (; count < (has_own ? USUAL_SITE_DEPTH : MOST_WRAPPERS) && !stack_is_empty(stack);
	     stack = stack_caller(catalog, stack)) {
		const struct frame *frame = stack_leaf(catalog, stack);
		const char *name = frame_name(catalog, frame);

		/* Every sleep ends in these. */
		if (!count && frame_is_kernel(frame) &&
		    (!strcmp(name, "__schedule") || !strcmp(name, "schedule")))
			continue;
		if (count && starts_every_thread(name))
			break;
		if (count && frame->inlined && is_runtime(catalog, frame))
			continue;
		has_own = has_own || (count && !is_wrapper(catalog, frame));
		frames[count++] = frame;
	}
	return has_own ? count : MIN(count, USUAL_SITE_DEPTH);
}

static uint32_t hash_callers(const struct catalog *catalog, uint32_t stack)
{
	uint32_t hash = 0;

	for (; !stack_is_empty(stack); stack = stack_caller(catalog, stack)) {
		const struct frame *frame = stack_leaf(catalog, stack);

		if (frame->type.kind == FRAME_JIT)
			hash = hash_bytes(&frame->offset, sizeof(frame->offset), hash);
	}
	return hash;
}

/* Of too many, it keeps the first and the last ones. */
static void name_functions(struct sites *sites, struct site *site, const struct catalog *catalog,
			   uint32_t stack, bool in_call)
{
	const struct frame *frames[MOST_WRAPPERS];
	size_t count = list_frames(catalog, stack, frames, in_call);
	size_t skipped = count - MIN(count, SITE_DEPTH);

	if (in_call && count && frames[count - 1]->type.kind == FRAME_JIT &&
	    strstr(frame_name(catalog, frames[count - 1]), "+0x"))
		site->callers = hash_callers(catalog, stack);
	for (size_t depth = 0; depth + skipped < count; depth++)
		site->functions[depth] = interner_add_text(
			&sites->names,
			public_name(frame_name(catalog, frames[depth ? depth + skipped : 0])));
}

/* As stack_own_line(), but also below the standard libraries that are linked in. */
static const struct frame *line_of_call(const struct catalog *catalog, uint32_t user)
{
	for (uint32_t stack = user; !stack_is_empty(stack); stack = stack_caller(catalog, stack)) {
		const struct frame *frame = stack_leaf(catalog, stack);

		if (!is_runtime(catalog, frame) && !is_standard(catalog, frame))
			return frame->file && frame->line ? frame : NULL;
	}
	return stack_own_line(catalog, user);
}

static enum site_kernel kernel_part_of(const struct catalog *catalog, uint32_t stack, uint32_t user)
{
	if (stack == user)
		return KERNEL_NONE;
	/* A fault inside a system call counts as that call. */
	for (uint32_t caller; stack != user; stack = caller) {
		const char *name = frame_name(catalog, stack_leaf(catalog, stack));

		caller = stack_caller(catalog, stack);
		if (!strcmp(name, "el0_da") ||
		    (caller == user && !strcmp(name, "asm_exc_page_fault")))
			return KERNEL_IN_PAGE_FAULT;
	}
	return KERNEL_ON_TOP;
}

const struct catalog *sites_expand(struct sites *sites, uint32_t *stack)
{
	if (*stack & SITE_AS_STACK)
		*stack = CUT_NONE;
	if (!sites->catalog->sources || sites->without_lines)
		return sites->catalog;
	*stack = stack_expand(&sites->expander, sites->catalog, *stack);
	return sites->expander.expanded;
}

static uint32_t add_site(struct sites *sites, const struct catalog *catalog, uint32_t stack)
{
	uint32_t user = stack_user_part(catalog, stack);
	struct site site = { .in_kernel = kernel_part_of(catalog, stack, user) };
	bool in_call = site.in_kernel == KERNEL_ON_TOP && !stack_is_empty(user);
	const struct frame *own =
		in_call ? line_of_call(catalog, user) : stack_own_line(catalog, stack);
	uint32_t entered;

	if (own) {
		site.file = interner_add_text(&sites->names, own->file);
		site.line = own->line;
	}
	if (stack_is_empty(below_runtime(catalog, user, &entered)) && exit_or_exec(catalog, stack))
		site.functions[0] = interner_add_text(&sites->names, exit_or_exec(catalog, stack));
	else
		name_functions(sites, &site, catalog, stack_site(catalog, stack), in_call);
	return interner_add(&sites->sites, &site, sizeof(site));
}

uint32_t sites_add_expanded(struct sites *sites, uint32_t stack)
{
	const struct catalog *expanded = sites->expander.expanded;
	uint32_t site;

	if (stack_is_empty(stack))
		return 0;
	site = hash_map_get(&sites->by_stack, stack);
	if (!site) {
		site = add_site(sites, expanded ? expanded : sites->catalog, stack);
		hash_map_set(&sites->by_stack, stack, site);
	}
	return site;
}

uint32_t sites_add(struct sites *sites, uint32_t stack)
{
	if (stack & SITE_AS_STACK)
		return stack & ~SITE_AS_STACK;
	sites_expand(sites, &stack);
	return sites_add_expanded(sites, stack);
}

const struct site *sites_get(const struct sites *sites, uint32_t number)
{
	static const struct site nowhere;

	return number ? (const void *)interner_bytes(&sites->sites, number) : &nowhere;
}

uint32_t sites_add_functions(struct sites *sites, const struct sites *from, uint32_t number)
{
	const struct site *site = sites_get(from, number);
	struct site copy = { .in_kernel = site->in_kernel };

	for (int depth = 0; depth < SITE_DEPTH && site->functions[depth]; depth++)
		copy.functions[depth] =
			interner_add_text(&sites->names, sites_text(from, site->functions[depth]));
	return number ? interner_add(&sites->sites, &copy, sizeof(copy)) : 0;
}

static int compare_texts(const struct sites *sites, uint32_t left, uint32_t right)
{
	if (left == right || !left || !right)
		return COMPARE(left, right);
	return strcmp(sites_text(sites, left), sites_text(sites, right));
}

int sites_compare(const struct sites *sites, uint32_t left_number, uint32_t right_number)
{
	const struct site *left = sites_get(sites, left_number);
	const struct site *right = sites_get(sites, right_number);
	int order = 0;

	for (int depth = 0; depth < SITE_DEPTH && !order; depth++)
		order = compare_texts(sites, left->functions[depth], right->functions[depth]);
	order = order ? order : COMPARE(left->in_kernel, right->in_kernel);
	order = order ? order : compare_texts(sites, left->file, right->file);
	order = order ? order : COMPARE(left->callers, right->callers);
	return order ? order : COMPARE(left->line, right->line);
}

uint32_t sites_add_named_resource(struct sites *sites, struct resource resource)
{
	uint32_t texts[2];
	uint64_t key;

	if (!*resource.name)
		return 0;
	texts[0] = interner_add_text(&sites->names, resource.kind);
	key = hash_bytes(resource.name, strlen(resource.name), texts[0]);
	if (sites->admitted.count < MOST_RESOURCES)
		hash_map_set(&sites->admitted, key, true);
	texts[1] = interner_add_text(&sites->names, hash_map_get(&sites->admitted, key)
							    ? resource.name
							    : OTHER_RESOURCES);
	return interner_add(&sites->resources, texts, sizeof(texts));
}

uint32_t sites_add_resource(struct sites *sites, uint32_t resource)
{
	uint32_t number;

	if (!resource || resource & SITE_AS_STACK)
		return resource & ~SITE_AS_STACK;
	number = hash_map_get(&sites->by_resource, resource);
	if (!number) {
		number =
			sites_add_named_resource(sites, catalog_resource(sites->catalog, resource));
		hash_map_set(&sites->by_resource, resource, number);
	}
	return number;
}

struct resource sites_resource(const struct sites *sites, uint32_t number)
{
	uint32_t texts[2];

	if (!number)
		return (struct resource){ "", "" };
	memcpy(texts, interner_bytes(&sites->resources, number), sizeof(texts));
	return (struct resource){ sites_text(sites, texts[0]), sites_text(sites, texts[1]) };
}

void sites_forget_stacks(struct sites *sites)
{
	hash_map_free(&sites->by_stack);
	hash_map_free(&sites->by_resource);
	stack_expander_free(&sites->expander);
}

void sites_free(struct sites *sites)
{
	interner_free(&sites->names);
	interner_free(&sites->sites);
	interner_free(&sites->resources);
	hash_map_free(&sites->admitted);
	sites_forget_stacks(sites);
}
