/* Data of the traced code, seen through its C types. */
#pragma once

#include "lang/lower.h"

struct c_object {
	/* Its address if it is in memory, otherwise its value. May be IR_UNRESOLVED. */
	struct ir_node *node;
	bool is_in_memory;
	enum memory_space space;
	uint32_t type;
	/* Of a bit field, from its address; or of anything within `scattered`. */
	uint32_t bit_offset;
	uint32_t bit_count;
	/* The variable that it is part of, if that is not all in one place in memory. */
	const struct context_variable *scattered;
};

/* Its message is an error only if the object is used. */
__attribute__((format(printf, 3, 4))) struct c_object
c_object_unresolved(struct compiler *compiler, struct position position, const char *format, ...);

struct c_object c_object_of_variable(struct scope *scope, struct position position,
				     const struct context_variable *variable);

struct c_type c_describe(struct compiler *compiler, uint32_t type);
const struct c_member_list *c_members(struct compiler *compiler, uint32_t type);

/* The member of a struct that is in memory, or scattered. */
struct c_object c_object_member(struct compiler *compiler, struct position position,
				struct c_object base, const struct c_member *member);

/* What a pointer points to. */
struct c_object c_object_target(struct compiler *compiler, struct position position,
				struct c_object pointer);

/* A number: the value of an integer or a pointer, and the address of anything else. */
struct value c_object_read(struct compiler *compiler, struct position position,
			   struct c_object object);

/* The text of `$x$`, or with `is_deep` of `$x$$`. */
struct ir_node *c_object_text(struct scope *scope, struct position position, struct c_object object,
			      bool is_deep);
