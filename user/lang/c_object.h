/* Data of the traced code, seen through its C types. */
#pragma once

#include "lang/lower.h"

struct c_object {
	/* Its address if it is in memory, otherwise its value. May be IR_UNRESOLVED. */
	struct ir_node *node;
	bool is_in_memory;
	bool is_user;
	uint32_t type;
	/* Of a bit field, from its address. */
	uint32_t bit_offset;
	uint32_t bit_count;
};

struct c_type c_describe(struct compiler *compiler, uint32_t type);
const struct c_member_list *c_members(struct compiler *compiler, uint32_t type);

/* The member of a struct that is in memory. */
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
