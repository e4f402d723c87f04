#include "analysis/wait_site.h"

#include "base/text.h"

static bool is_c_library(const struct catalog *catalog, uint32_t stack)
{
	static const char *const prefixes[] = { "libc.so", "libc-", "libpthread", "ld-musl" };
	const char *file =
		text_base_name(catalog->modules.items[stack_leaf(catalog, stack)->module].path);

	for (size_t index = 0; index < ARRAY_LENGTH(prefixes); index++) {
		if (text_starts_with(file, prefixes[index]))
			return true;
	}
	return false;
}

/* The C library's outermost frame of those on top; the stack itself if nothing else lies below. */
static uint32_t skip_c_library(const struct catalog *catalog, uint32_t stack)
{
	uint32_t entered = stack;

	for (uint32_t below = stack; !stack_is_empty(below); below = stack_caller(catalog, below)) {
		if (!is_c_library(catalog, below))
			return entered;
		entered = below;
	}
	return stack;
}

uint32_t stack_site(const struct catalog *catalog, uint32_t stack)
{
	uint32_t user = stack_user_part(catalog, stack);

	return stack_is_empty(user) ? stack : skip_c_library(catalog, user);
}

enum wait_kind wait_kind_of(const struct catalog *catalog, uint32_t stack, enum thread_state state,
			    const char *arch, int32_t syscall)
{
	enum wait_kind kind = wait_kind_of_stack(catalog, stack);

	if (kind != WAIT_OTHER)
		return kind;
	return state == THREAD_STOPPED ? WAIT_STOPPED : wait_kind_of_syscall(arch, syscall);
}
