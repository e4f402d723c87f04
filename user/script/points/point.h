/* A concrete probe point, as the session runs or attaches it. */
#pragma once

#include "bpf/abi/script_control.h"
#include "lang/environment.h"

struct points;
struct point;
struct programs;

/* Points that are found, described and attached alike. family.h has what a family's file needs. */
struct point_family {
	/* Ends with a row without shapes. */
	const struct point_form *forms;
	/* NULL if its points have no $variables. */
	void (*list_variables)(struct points *points, const struct point *point,
			       struct context_variable_list *found);
	/* Loads a handler's programs, and says how to attach them. NULL if it is interpreted. */
	int (*load)(struct programs *programs, const struct ir_handler *handler, struct error *err);
	/* The programs and maps of bpf/script/script.bpf.c that it needs, separated by spaces; and
	 * those that only its .return points need. Either may be NULL. */
	const char *parts;
	const char *return_parts;
	/* A point's symbol is what ppfunc() gives. */
	bool names_function;
};

/* Each NAME_family is in a file of this folder. Wildcards find points in this order. */
/* clang-format off */
#define FOR_EACH_FAMILY(DO) \
	DO(phase) DO(timer) DO(sample) DO(lifecycle) DO(syscall) DO(tracepoint) \
	DO(kernel_function) DO(user_function) DO(mark)
/* clang-format on */

#define DECLARE_FAMILY(name) extern const struct point_family name##_family;
FOR_EACH_FAMILY(DECLARE_FAMILY)

enum session_phase {
	WHEN_BEGIN,
	WHEN_END,
	WHEN_ERROR,
	WHEN_NEVER,
};

enum {
	ANY_SYSCALL = -1,
};

/* A USDT argument, and the C type of its value. */
struct mark_variable {
	struct operand location;
	uint32_t type;
	/* Why the operand cannot be read, or NULL. */
	const char *problem;
};

/* Points that share a handler have the same four fields after `base`, and either all
 * have a symbol or none has. */
struct point {
	struct probe_point base;
	const struct point_family *family;
	bool is_return;
	/* The selector bits that the task must have; 0 for any task. */
	uint32_t selectors;
	const struct probed_file *file;

	/* For ppfunc(), and the name of a tracepoint, a mark or a system call. May be NULL. */
	const char *symbol;
	/* A wildcard found it, so one that the kernel refuses can be left out. */
	bool is_from_wildcard;
	/* It exists only to save the @entry values of a return probe. */
	bool is_for_return;
	union {
		struct {
			enum session_phase when;
			int64_t sequence;
		} phase;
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
			/* The words that its arguments take in a trampoline's context. */
			uint32_t words;
		} kernel;
		struct {
			/* As the file's symbols give it. */
			uint64_t address;
			/* It was named as a function, and not by its address. */
			bool is_function;
			/* The compiler has specialized it, and may have changed its arguments. */
			bool is_clone;
			bool may_drop_result;
			/* For a line or an inlined call: the DWARF reader's number for its scope.
			 */
			uint32_t instance;
			/* Why no breakpoint may go there, or NULL. */
			const char *refusal;
			/* The target's executable, which may call the function. May be NULL. */
			const struct probed_file *program;
			/* In the file; 0 if there is none. */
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
	return first_point_of(handler)->family->load != NULL;
}
