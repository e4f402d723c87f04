/* What the compiler asks about the machine: probe points, their variables, the kernel's types and
 * the primitives. Whatever a callback returns must outlive the compiled program. */
#pragma once

#include "lang/ir.h"

/* `function("vfs_*")`, `ms(100)` or `return`. */
struct point_component {
	/* May hold `*`. `**` and `{a,b}` have been expanded. */
	const char *name;
	bool has_argument;
	struct ir_constant argument;
};

/* As a script would spell it, after a dot unless `text` is empty. */
void point_component_append(struct buffer *text, const struct point_component *component);

struct point_pattern {
	const struct point_component *components;
	size_t count;
};

/* A concrete attach point. The environment embeds it in a larger struct of its own. */
struct probe_point {
	/* What pp() gives. */
	const char *name;
	/* Points may share a handler only if their groups are equal. */
	uint64_t group;
	/* Tells apart points of one name, such as a function's inlined calls. */
	uint64_t place;
	bool is_in_user_code;
};

struct point_list {
	VECTOR(const struct probe_point *) points;
};

/* The environment's number for a C type. This one is a signed 64-bit integer. */
enum {
	C_TYPE_LONG = 0,
};

/* Seen through typedefs and qualifiers. Enums and booleans are integers. */
struct c_type {
	enum {
		C_INTEGER,
		C_POINTER,
		C_ARRAY,
		C_STRUCT,
		C_OTHER,
		/* A number that no script can hold, such as a float. */
		C_UNREADABLE
	} kind;
	uint32_t bytes;
	bool is_signed;
	/* What a pointer points to, or an array's element. */
	uint32_t target;
	/* "struct file", "pid_t", "char const*". */
	const char *name;
};

struct c_member {
	const char *name;
	uint32_t type;
	uint32_t bit_offset;
	/* 0 unless it is a bit field. */
	uint32_t bit_count;
};

struct c_member_list {
	VECTOR(struct c_member) members;
};

enum c_step_kind {
	STEP_NUMBER,
	STEP_SLOT,
	/* Of that many bytes. */
	STEP_KERNEL_LOAD,
	STEP_USER_LOAD,
	/* An enum ir_operator. */
	STEP_OPERATOR,
};

struct c_step {
	enum c_step_kind kind;
	int64_t number;
};

/* Part of a variable of user code. A postfix expression gives its address, or else its value. */
struct c_piece {
	uint32_t offset;
	/* 0 if it is the whole variable. */
	uint32_t bytes;
	bool is_in_memory;
	const struct c_step *steps;
	uint32_t step_count;
};

struct context_variable {
	/* Without the `$`. */
	const char *name;
	/* The compiler narrows the slot's 64 bits to this type. */
	uint32_t type;
	/* Becomes IR_CONTEXT's index. */
	uint32_t slot;
	/* Known for the point, like a tracepoint's name ($$name is "$name"): no slot is read. */
	bool is_constant;
	struct ir_constant constant;
	/* Part of $$parms. */
	bool is_parameter;
	/* A function of the library that the slot's value passes through, or NULL. */
	const char *filter;
	/* Part of $$locals. */
	bool is_local;
	/* What it points to is in user memory. */
	bool is_user;
	/* If there are any, no slot is read. */
	const struct c_piece *pieces;
	uint32_t piece_count;
	/* Why it cannot be read at this point, or NULL. */
	const char *problem;
};

struct context_variable_list {
	VECTOR(struct context_variable) variables;
	/* Why its list of parameters may be incomplete, or NULL. */
	const char *gap;
};

/* A function that the back ends implement. They embed it in a larger struct of their own. */
struct primitive {
	const char *name;
	/* A letter for each: 'l' for a long, 's' for a string. One name may have several counts. */
	const char *parameters;
	enum ir_type result;
	/* A call can be dropped when its result is unused, even though it might have failed. */
	bool is_pure;
	/* The kernel struct that its result points to, or NULL. */
	const char *pointee;
};

struct environment {
	void *context;

	/* Appends the points that match. When there are none it returns -ENOENT, which a `?`
	 * ignores; err then says why, without a position, or has an empty message if the pattern's
	 * form is unknown. Any other failure stops the compilation. */
	int (*find_points)(void *context, const struct point_pattern *pattern,
			   struct point_list *found, struct error *err);

	/* Each shape of point, such as "timer.ms(N)", for suggestions. NULL past the last. */
	const char *(*point_shape)(void *context, size_t index);

	/* For @entry: the entry point that matches a return point. NULL if `point` is not a
	 * return. */
	const struct probe_point *(*entry_point)(void *context, const struct probe_point *point);

	/* Called only for handlers that use a $variable. */
	void (*list_variables)(void *context, const struct probe_point *point,
			       struct context_variable_list *found);

	/* `name` is "task_struct", "struct task_struct" or a typedef; `module` is @cast's third
	 * argument, or NULL. Fails with a message that has no position. */
	int (*find_type)(void *context, const char *name, const char *module, uint32_t *type,
			 struct error *err);

	/* Never asked about C_TYPE_LONG. */
	struct c_type (*describe_type)(void *context, uint32_t type);

	/* Members of anonymous structs and unions are flattened into the list. */
	void (*list_members)(void *context, uint32_t type, struct c_member_list *found);

	/* For @var: a kernel variable's address and type. Fails like find_type. */
	int (*find_kernel_variable)(void *context, const char *name, uint64_t *address,
				    uint32_t *type, struct error *err);

	/* From the DWARF of the file at `path`, or if that is NULL of the point's. With a path the
	 * point may be NULL. Fails like find_type. */
	int (*find_user_type)(void *context, const struct probe_point *point, const char *name,
			      const char *path, uint32_t *type, struct error *err);

	/* The same for a global, "NAME[@FILE]", as seen from a point that is no return. */
	int (*find_user_variable)(void *context, const struct probe_point *point, const char *name,
				  const char *path, struct context_variable *found,
				  struct error *err);

	/* For @const: an enumerator of the kernel. */
	bool (*find_enumerator)(void *context, const char *name, int64_t *value);

	/* NULL past the last. */
	const struct primitive *(*primitive)(void *context, size_t index);

	/* For conditionals. kernel_config gives "y", "m", a value, or "" for "CONFIG_X". */
	const char *(*kernel_config)(void *context, const char *option);
	const char *kernel_release;
	/* "x86_64" or "arm64". */
	const char *architecture;
};
