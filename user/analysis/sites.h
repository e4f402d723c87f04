/* A site is a stack's top few functions and its line, by name. Sites outlast the catalog's numbers.
 */
#pragma once

#include "analysis/stack_expander.h"
#include "analysis/wait_kind.h"
#include "capture/labels.h"

enum {
	/* A site has this many functions, and more if it takes them to reach the program's own. */
	USUAL_SITE_DEPTH = 3,
	SITE_DEPTH = 6,
};

enum site_kernel {
	KERNEL_NONE,
	KERNEL_ON_TOP,
	KERNEL_IN_PAGE_FAULT,
};

/* Texts are numbers in `names`. Frames inside the C and C++ libraries are left out, up to the one
 * that the program called. */
struct site {
	/* Leaf first; unused ones are 0. */
	uint32_t functions[SITE_DEPTH];
	/* An enum site_kernel: whether there were kernel frames on top of these. */
	uint32_t in_kernel;
	/* Of the program's own innermost frame; 0 if unknown. */
	uint32_t file;
	uint32_t line;
	/* Where its functions end in generated code without names, which all methods may share: a
	 * hash of the callers. */
	uint32_t callers;
};

/* Set `catalog` in a zeroed one. */
struct sites {
	const struct catalog *catalog;
	/* Takes a recorder's frames as they are, without asking for lines and inlined calls. */
	bool without_lines;

	struct interner names;
	struct interner sites;
	struct hash_map by_stack;
	/* Pairs of texts, a kind and a name; and their numbers by the catalog's. */
	struct interner resources;
	struct hash_map by_resource;
	struct hash_map admitted;
	/* For a recorder's catalog. */
	struct stack_expander expander;
};

/* Marks a stack's number that is really a site's. */
#define SITE_AS_STACK (1U << 31)

/* 0 for an empty stack. */
uint32_t sites_add(struct sites *sites, uint32_t stack);

/* Stands in for the stack once the catalog is emptied, but only with these sites. */
static inline uint32_t sites_keep(struct sites *sites, uint32_t stack)
{
	return stack_is_empty(stack) ? stack : sites_add(sites, stack) | SITE_AS_STACK;
}

/* Adds a site of other sites, with the same functions but no line. */
uint32_t sites_add_functions(struct sites *sites, const struct sites *from, uint32_t number);

/* Returns a catalog in which the stack has its lines and inlined calls, and renumbers it for that.
 * One from sites_keep() becomes empty. */
const struct catalog *sites_expand(struct sites *sites, uint32_t *stack);

/* sites_add() for a stack of that catalog. */
uint32_t sites_add_expanded(struct sites *sites, uint32_t stack);

/* Orders two sites by their texts, to break ties in the same way whatever came first. */
int sites_compare(const struct sites *sites, uint32_t left_number, uint32_t right_number);

/* A zeroed site for number 0. */
const struct site *sites_get(const struct sites *sites, uint32_t number);

static inline const char *sites_text(const struct sites *sites, uint32_t number)
{
	return number ? interner_bytes(&sites->names, number) : NULL;
}

/* The same two for a resource of the catalog, whose number may have SITE_AS_STACK too. */
uint32_t sites_add_resource(struct sites *sites, uint32_t resource);

static inline uint32_t sites_keep_resource(struct sites *sites, uint32_t resource)
{
	return resource ? sites_add_resource(sites, resource) | SITE_AS_STACK : 0;
}

/* Past a limit, new names become OTHER_RESOURCES. 0 for one without a name. */
uint32_t sites_add_named_resource(struct sites *sites, struct resource resource);

/* Both texts are empty for number 0. */
struct resource sites_resource(const struct sites *sites, uint32_t number);

/* Call when the catalog is emptied, or may have learnt more lines. */
void sites_forget_stacks(struct sites *sites);
void sites_free(struct sites *sites);

/* Without the kernel's frames, unless it has no others. */
static inline uint32_t stack_without_kernel(const struct catalog *catalog, uint32_t stack)
{
	uint32_t user = stack_user_part(catalog, stack);

	return stack_is_empty(user) ? stack : user;
}

/* The stack up to the call that left the program: without the kernel's frames, and without the
 * libraries' own. A stack that has no user frames stays as it is. */
uint32_t stack_site(const struct catalog *catalog, uint32_t stack);

/* The innermost frame that is the program's own and has a line; NULL if there is none. */
const struct frame *stack_own_line(const struct catalog *catalog, uint32_t stack);

/* The outermost frame that is the program's own; NULL if there is none, or the stack is cut. */
const struct frame *stack_own_root(const struct catalog *catalog, uint32_t stack);
