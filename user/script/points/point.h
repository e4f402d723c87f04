/* A concrete probe point, as the session runs or attaches it. */
#pragma once

#include "bpf/script_control.h"
#include "lang/environment.h"

enum point_kind {
	POINT_BEGIN,
	POINT_END,
	POINT_ERROR,
	POINT_NEVER,
	POINT_TIMER,
	/* From here on, handlers run in the kernel. */
	POINT_LIFECYCLE,
	POINT_SYSCALL,
	POINT_TRACEPOINT,
	POINT_KERNEL_FUNCTION,
	POINT_USER_CODE,
	POINT_MARK,
	POINT_SAMPLE,
	POINT_KIND_COUNT,
};

enum {
	ANY_SYSCALL = -1,
};

/* A USDT argument, and the C type of its value. */
struct mark_variable {
	struct mark_argument location;
	uint32_t type;
	/* False for an operand that we cannot read. */
	bool is_known;
};

/* Points that share a handler have the same four fields after `base`, and either all
 * have a symbol or none has. */
struct point {
	struct probe_point base;
	enum point_kind kind;
	bool is_return;
	/* What the task must have; 0 for any task. */
	uint32_t selectors;
	const struct probed_file *file;

	/* For ppfunc(), and the name of a tracepoint, a mark or a system call. May be NULL. */
	const char *symbol;
	/* A wildcard found it, so one that the kernel refuses can be left out. */
	bool is_from_wildcard;
	union {
		int64_t sequence;
		struct {
			uint64_t period_ns;
			uint64_t spread_ns;
		} timer;
		struct {
			bool is_end;
			bool is_thread;
		} lifecycle;
		int syscall;
		struct {
			/* The function that names the parameters, in kernel_types; 0 if none. */
			uint32_t function;
			/* Its number in its own BTF, and that BTF's module, or NULL. */
			uint32_t btf_id;
			const char *module;
			/* What its arguments take of a trampoline's context. */
			uint32_t words;
		} kernel;
		struct {
			/* In the file. The second is 0 if there is none. */
			uint64_t offset;
			uint64_t semaphore_offset;
			const char *provider;
			const struct mark_variable *arguments;
			uint32_t argument_count;
		} user;
		struct {
			uint32_t type;
			uint64_t config;
			uint64_t period;
			bool period_is_hz;
		} sample;
	};
};

static inline const struct point *point_of(const struct probe_point *base)
{
	return CONTAINER_OF(base, const struct point, base);
}

static inline const struct point *site_point(const struct ir_handler *handler, size_t index)
{
	return point_of(handler->sites.items[index].point);
}

static inline const struct point *first_point_of(const struct ir_handler *handler)
{
	return site_point(handler, 0);
}

static inline bool handler_is_event(const struct ir_handler *handler)
{
	return first_point_of(handler)->kind >= POINT_LIFECYCLE;
}
