#include "script/points/syscalls.h"

#include <errno.h>
#include <sys/syscall.h>

#include "script/points/family.h"

static const struct {
	const char *name;
	int number;
} syscalls[] = {
#define SYSCALL(name) { #name, __NR_##name },
#include <syscall_names.h>
#undef SYSCALL
	/* Newer than the oldest headers that we build with, and alike on all architectures. */
	{ "cachestat", 451 },         { "fchmodat2", 452 },        { "map_shadow_stack", 453 },
	{ "futex_wake", 454 },        { "futex_wait", 455 },       { "futex_requeue", 456 },
	{ "statmount", 457 },         { "listmount", 458 },        { "lsm_get_self_attr", 459 },
	{ "lsm_set_self_attr", 460 }, { "lsm_list_modules", 461 }, { "mseal", 462 },
	{ "setxattrat", 463 },        { "getxattrat", 464 },       { "listxattrat", 465 },
	{ "removexattrat", 466 },     { "open_tree_attr", 467 },   { "file_getattr", 468 },
	{ "file_setattr", 469 },
};

int syscall_limit(void)
{
	int highest = 0;

	for (size_t index = 0; index < ARRAY_LENGTH(syscalls); index++)
		highest = GREATER(highest, syscalls[index].number);
	return highest + 1;
}

const char *syscall_name_of(long number)
{
	for (size_t index = 0; index < ARRAY_LENGTH(syscalls); index++) {
		if (syscalls[index].number == number)
			return syscalls[index].name;
	}
	return NULL;
}

size_t syscall_layer_of(const struct ir_handler *handler, size_t site_index)
{
	size_t layer = 0;

	for (size_t earlier = 0; earlier < site_index; earlier++)
		layer += site_point(handler, earlier)->syscall ==
			 site_point(handler, site_index)->syscall;
	return layer;
}

size_t syscall_layers_of(const struct ir_handler *handler)
{
	size_t last = 0;

	for (size_t index = 0; index < handler->sites.count; index++) {
		size_t layer = syscall_layer_of(handler, index);

		last = GREATER(last, layer);
	}
	return last + 1;
}

/* With newer headers, the last rows are there twice. */
static bool is_first_row(size_t index)
{
	for (size_t earlier = 0; earlier < index; earlier++) {
		if (syscalls[earlier].number == syscalls[index].number)
			return false;
	}
	return true;
}

int find_syscall(const struct match *match, struct error *err)
{
	const struct ir_constant *name = match_argument(match, "syscall");
	struct nearest pattern = { .wanted = name ? name->string : NULL };
	struct point point = { .kind = POINT_SYSCALL,
			       .is_return = match_has(match, "return"),
			       .syscall = ANY_SYSCALL };
	bool found = false;

	if (match_has(match, "process") && select_process(match, &point.selectors, err))
		return -err->code;
	if (!name) {
		match_add(match, &point, NULL);
		return 0;
	}
	for (size_t index = 0; index < ARRAY_LENGTH(syscalls); index++) {
		point.symbol = syscalls[index].name;
		point.syscall = syscalls[index].number;
		if (name_matches(&pattern, point.symbol) && is_first_row(index))
			found = match_add(match, &point, "syscall");
	}
	if (found)
		return 0;
	error_set(err, ENOENT, "this architecture has no system call \"%s\"", name->string);
	return nearest_suggest(&pattern, err);
}
