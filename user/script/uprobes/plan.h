/* Plans the breakpoints for a script's handlers in user code. It needs no kernel. */
#pragma once

#include "bpf/abi/script_uprobes.h"
#include "script/points/probed_file.h"

struct breakpoint {
	/* File offsets. The second is 0 if there is none. */
	uint64_t offset;
	uint64_t semaphore_offset;
	struct uprobe_site site;
};

/* Those that one handler has in one file, no two at one offset. They are attached together. */
struct breakpoint_set {
	const struct ir_handler *handler;
	const struct probed_file *file;
	VECTOR(struct breakpoint) breakpoints;
	struct hash_map offsets;
};

/* Zeroed, it is empty. */
struct breakpoint_plan {
	VECTOR(struct breakpoint_set *) sets;
	size_t breakpoint_count;
	/* Points that a wildcard or a search for inlined calls found, and that cannot be probed. */
	size_t left_out;
	const char *first_left_out;
	struct error first_reason;
};

/* Adds the handler's sets. `first_site` is the number of its first site. */
int breakpoint_plan_add(struct breakpoint_plan *plan, const struct ir_handler *handler,
			uint32_t first_site, struct error *err);

void breakpoint_plan_free(struct breakpoint_plan *plan);

/* The rest is for returns.c. */

/* A point, and the number of its site. */
struct planned_point {
	const struct point *point;
	uint32_t site;
};

struct planned_points {
	VECTOR(struct planned_point) points;
};

struct breakpoint_set *breakpoint_plan_new_set(struct breakpoint_plan *plan,
					       const struct ir_handler *handler,
					       const struct probed_file *file);

/* `address` is a link-time one. The first breakpoint at an address wins. */
void breakpoint_set_add(struct breakpoint_set *set, uint64_t address, struct uprobe_site site);

/* Fails, unless a wildcard found the point. */
int breakpoint_plan_refuse(struct breakpoint_plan *plan, const struct ir_handler *handler,
			   const struct point *point, const char *reason, struct error *err);

static inline struct probed_function probed_function_of(const struct planned_point *planned)
{
	return (struct probed_function){ planned->site, (uint32_t)planned->point->user.address };
}
