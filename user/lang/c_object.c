#include "lang/c_object.h"

enum {
	/* About as many as fit in a string. */
	MAX_PRINTED_MEMBERS = 24,
};

struct c_type c_describe(struct compiler *compiler, uint32_t type)
{
	const struct environment *environment = compiler->environment;

	if (type == C_TYPE_LONG)
		return (struct c_type){ C_INTEGER, sizeof(int64_t), true, 0, "long" };
	return environment->describe_type(environment->context, type);
}

const struct c_member_list *c_members(struct compiler *compiler, uint32_t type)
{
	struct c_member_list *kept = hash_map_get_pointer(&compiler->members, type);
	struct c_member_list found = { 0 };

	if (kept)
		return kept;
	kept = NEW(&compiler->scratch, struct c_member_list);
	compiler->environment->list_members(compiler->environment->context, type, &found);
	vector_for_each(member, &found.members)
		list_push(&compiler->scratch, &kept->members, *member);
	vector_free(&found.members);
	hash_map_set_pointer(&compiler->members, type, kept);
	return kept;
}

static struct ir_node *with_number(struct compiler *compiler, struct position position,
				   enum ir_operator op, struct ir_node *node, int64_t number)
{
	return build_binary(compiler, position, op, node, build_number(compiler, position, number));
}

struct c_object c_object_member(struct compiler *compiler, struct position position,
				struct c_object base, const struct c_member *member)
{
	uint32_t offset = member->bit_offset / 8;

	if (member->bit_count) {
		uint32_t unit = MAX(c_describe(compiler, member->type).bytes, 1);

		/* Read whole units of its type, unless packing makes the field straddle two. */
		if (member->bit_offset % (8 * unit) + member->bit_count <= 8 * unit)
			offset -= offset % unit;
	}
	base.node = with_number(compiler, position, OP_ADD, base.node, offset);
	base.type = member->type;
	base.bit_offset = member->bit_offset - 8 * offset;
	base.bit_count = member->bit_count;
	return base;
}

struct c_object c_object_target(struct compiler *compiler, struct position position,
				struct c_object pointer)
{
	return (struct c_object){ c_object_read(compiler, position, pointer).node, true,
				  pointer.is_user,
				  .type = c_describe(compiler, pointer.type).target };
}

static struct ir_node *extract_bits(struct compiler *compiler, struct position position,
				    struct ir_node *node, uint32_t first, uint32_t count,
				    bool is_signed)
{
	if (count >= 64)
		return node;
	node = with_number(compiler, position, OP_SHIFT_LEFT, node, 64 - first - count);
	return with_number(compiler, position, is_signed ? OP_SHIFT_RIGHT : OP_SHIFT_RIGHT_UNSIGNED,
			   node, 64 - count);
}

struct value c_object_read(struct compiler *compiler, struct position position,
			   struct c_object object)
{
	struct c_type type = c_describe(compiler, object.type);
	struct value value = { object.node,
			       { .is_known = type.kind != C_INTEGER,
				 object.is_user,
				 type.kind == C_POINTER ? type.target : object.type } };
	uint32_t bytes =
		type.kind == C_POINTER ? sizeof(int64_t) : MIN(type.bytes, sizeof(int64_t));

	if (object.node->kind == IR_UNRESOLVED || object.node->kind == IR_STRING ||
	    (type.kind != C_INTEGER && type.kind != C_POINTER))
		return value;
	if (!object.is_in_memory) {
		if (object.node->kind == IR_CONTEXT)
			value.node = extract_bits(compiler, position, object.node, 0, 8 * bytes,
						  type.is_signed);
		return value;
	}
	value.node = build(compiler, IR_LOAD, position, NODES(object.node));
	value.node->load.bytes = object.bit_offset + object.bit_count > 8 * bytes ? 8 : bytes;
	value.node->load.is_signed = type.is_signed;
	value.node->load.is_user = object.is_user;
	if (object.bit_count)
		value.node = extract_bits(compiler, position, value.node, object.bit_offset,
					  object.bit_count, type.is_signed);
	return value;
}

struct description {
	struct scope *scope;
	struct position position;
	bool is_deep;
	const char *format;
	struct nodes values;
};

static void describe(struct description *description, struct c_object object, bool is_top);

static void add(struct description *description, const char *format, struct ir_node *value)
{
	struct compiler *compiler = description->scope->compiler;

	description->format = compiler_format(compiler, "%s%s", description->format, format);
	if (value)
		list_push(&compiler->scratch, &description->values, value);
}

static void describe_members(struct description *description, struct c_object object)
{
	struct compiler *compiler = description->scope->compiler;
	const char *separator = "";

	add(description, "{", NULL);
	vector_for_each(member, &c_members(compiler, object.type)->members) {
		struct c_object base = object;

		if (description->values.count >= MAX_PRINTED_MEMBERS) {
			add(description, *separator ? ", ..." : "...", NULL);
			break;
		}
		add(description, compiler_format(compiler, "%s.%s=", separator, member->name),
		    NULL);
		base.node = build_copy(compiler, object.node, NULL, NULL);
		describe(description,
			 c_object_member(compiler, description->position, base, member), false);
		separator = ", ";
	}
	add(description, "}", NULL);
}

static void describe(struct description *description, struct c_object object, bool is_top)
{
	struct compiler *compiler = description->scope->compiler;
	struct position position = description->position;
	struct c_type type = c_describe(compiler, object.type);
	bool has_target = type.kind == C_POINTER || type.kind == C_ARRAY;
	struct c_type target = has_target ? c_describe(compiler, type.target) : type;
	struct ir_node *value = c_object_read(compiler, position, object).node;

	if (value->kind == IR_STRING)
		add(description, "\"%s\"", value);
	else if (has_target && target.kind == C_INTEGER && target.bytes == 1)
		add(description, "%s",
		    lower_built_in(description->scope,
				   object.is_user ? "user_string_quoted" : "kernel_string_quoted",
				   position, NODES(value)));
	else if (is_top && type.kind == C_POINTER && target.kind == C_STRUCT)
		describe_members(description, c_object_target(compiler, position, object));
	else if (type.kind == C_STRUCT && object.is_in_memory && (is_top || description->is_deep))
		describe_members(description, object);
	else if (type.kind == C_STRUCT || type.kind == C_ARRAY)
		add(description, type.kind == C_STRUCT ? "{...}" : "[...]", NULL);
	else if (type.kind == C_INTEGER)
		add(description, type.is_signed ? "%d" : "%u", value);
	else
		add(description, "%p", value);
}

struct ir_node *c_object_text(struct scope *scope, struct position position, struct c_object object,
			      bool is_deep)
{
	struct description description = { scope, position, is_deep, .format = "" };

	if (object.node->kind == IR_UNRESOLVED)
		return object.node;
	describe(&description, object, true);
	return build_sprintf(scope->compiler, position, description.format, description.values);
}
