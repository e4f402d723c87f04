#include "analysis/sites.h"

#include <ctype.h>

#include "analysis/code_origin.h"
#include "base/text.h"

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

static void name_functions(struct sites *sites, struct site *site, const struct catalog *catalog,
			   uint32_t stack)
{
	for (int depth = 0; depth < SITE_DEPTH && !stack_is_empty(stack);
	     stack = stack_caller(catalog, stack)) {
		const struct frame *frame = stack_leaf(catalog, stack);
		const char *name = frame_name(catalog, frame);

		/* Every sleep ends in these. */
		if (!depth && frame_is_kernel(frame) &&
		    (!strcmp(name, "__schedule") || !strcmp(name, "schedule")))
			continue;
		if (depth && starts_every_thread(name))
			return;
		if (!depth || !frame->inlined || !is_runtime(catalog, frame))
			site->functions[depth++] =
				interner_add_text(&sites->names, public_name(name));
	}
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
	const struct frame *own = stack_own_line(catalog, stack);
	uint32_t user = stack_user_part(catalog, stack);
	struct site site = { .in_kernel = user != stack };
	uint32_t entered;

	if (own) {
		site.file = interner_add_text(&sites->names, own->file);
		site.line = own->line;
	}
	if (stack_is_empty(below_runtime(catalog, user, &entered)) && exit_or_exec(catalog, stack))
		site.functions[0] = interner_add_text(&sites->names, exit_or_exec(catalog, stack));
	else
		name_functions(sites, &site, catalog, stack_site(catalog, stack));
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
	return order ? order : COMPARE(left->line, right->line);
}

bool wait_is_contention(enum wait_kind kind, const char *function)
{
	const char *name = kind == WAIT_LOCK ? function : NULL;

	for (const char *found = name; found && (found = strcasestr(found, "lock")); found++) {
		int before = found > name ? tolower((unsigned char)found[-1]) : 0;

		/* Not "clock" or "block". */
		if (before != 'c' && before != 'b')
			return true;
	}
	return kind == WAIT_DISK || kind == WAIT_PAGE_FAULT;
}

void sites_forget_stacks(struct sites *sites)
{
	hash_map_free(&sites->by_stack);
	stack_expander_free(&sites->expander);
}

void sites_free(struct sites *sites)
{
	interner_free(&sites->names);
	interner_free(&sites->sites);
	sites_forget_stacks(sites);
}
