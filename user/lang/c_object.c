#include "lang/c_object.h"

enum {
	/* About as many as fit in a string. */
	MAX_PRINTED_MEMBERS = 24,
	/* Counting the structs among them, which a broken type may nest without end. */
	MAX_VISITED_MEMBERS = 200,
};

struct c_object c_object_unresolved(struct compiler *compiler, struct position position,
				    const char *format, ...)
{
	struct ir_node *node = build(compiler, IR_UNRESOLVED, position, NO_NODES);
	AUTO_FREE char *message = NULL;
	va_list arguments;

	va_start(arguments, format);
	message = must_vformat(format, arguments);
	va_end(arguments);
	compiler_count_text(compiler, position, strlen(message));
	node->string = arena_copy_text(&compiler->scratch, message);
	return (struct c_object){ .node = node };
}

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

static struct ir_node *build_load(struct compiler *compiler, struct position position,
				  struct ir_node *address, uint32_t bytes, bool is_user)
{
	struct ir_node *node = build(compiler, IR_LOAD, position, NODES(address));

	node->load.bytes = bytes;
	node->load.is_user = is_user;
	return node;
}

/* Builds the expression that ends before `*end`, and moves that back to its start. */
static struct ir_node *build_steps(struct compiler *compiler, struct position position,
				   const struct c_step **end)
{
	const struct c_step *step = --*end;
	struct ir_node *node;

	if (step->kind == STEP_NUMBER)
		return build_number(compiler, position, step->number);
	if (step->kind == STEP_SLOT) {
		node = build(compiler, IR_CONTEXT, position, NO_NODES);
		node->index = step->number;
		return node;
	}
	node = build_steps(compiler, position, end);
	if (step->kind != STEP_OPERATOR)
		return build_load(compiler, position, node, step->number,
				  step->kind == STEP_USER_LOAD);
	return build_binary(compiler, position, step->number, build_steps(compiler, position, end),
			    node);
}

static struct ir_node *build_piece(struct compiler *compiler, struct position position,
				   const struct c_piece *piece)
{
	const struct c_step *end = piece->steps + piece->step_count;

	return build_steps(compiler, position, &end);
}

struct c_object c_object_of_variable(struct scope *scope, struct position position,
				     const struct context_variable *variable)
{
	struct compiler *compiler = scope->compiler;
	struct c_object object = { .space = variable->is_user ? SPACE_USER : SPACE_KERNEL,
				   .type = variable->type };

	if (variable->problem)
		return c_object_unresolved(
			compiler, position,
			"cannot read $%s at %s: %s\n"
			"  test for it with @defined(), or let --skip-badvars give 0",
			variable->name, scope->point->name, variable->problem);
	if (variable->piece_count) {
		object.is_in_memory = variable->pieces->is_in_memory && !variable->pieces->bytes;
		object.scattered = object.is_in_memory ? NULL : variable;
		object.node = build_piece(compiler, position, variable->pieces);
	} else if (variable->is_constant) {
		object.node = build_constant(compiler, position, variable->constant);
	} else {
		object.node = build(compiler, IR_CONTEXT, position, NO_NODES);
		object.node->index = variable->slot;
	}
	if (variable->filter)
		object.node = lower_built_in(scope, variable->filter, position, NODES(object.node));
	return object;
}

struct c_object c_object_member(struct compiler *compiler, struct position position,
				struct c_object base, const struct c_member *member)
{
	uint32_t offset = member->bit_offset / 8;

	if (base.scattered) {
		base.type = member->type;
		base.bit_offset += member->bit_offset;
		base.bit_count = member->bit_count;
		return base;
	}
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
				  pointer.space,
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

static struct ir_node *read_memory(struct compiler *compiler, struct position position,
				   struct c_object object, uint32_t bytes, bool is_signed)
{
	bool is_lenient =
		compiler->request->skips_bad_variables && !source_is_built_in(position.source);
	struct ir_node *node;

	if (object.bit_offset + object.bit_count > 8 * bytes)
		bytes = sizeof(int64_t);
	if (is_lenient || object.space == SPACE_EITHER) {
		node = lower_built_in(
			&(struct scope){ .compiler = compiler },
			compiler_format(compiler, "__%s_%u", is_lenient ? "peek" : "load", bytes),
			position, NODES(object.node));
		object.bit_count = object.bit_count ? object.bit_count : 8 * bytes;
	} else {
		node = build_load(compiler, position, object.node, bytes,
				  object.space == SPACE_USER);
		node->load.is_signed = is_signed;
	}
	if (!object.bit_count)
		return node;
	return extract_bits(compiler, position, node, object.bit_offset, object.bit_count,
			    is_signed);
}

static struct ir_node *read_scattered(struct compiler *compiler, struct position position,
				      struct c_object object, uint32_t bytes, bool is_signed)
{
	const struct context_variable *variable = object.scattered;
	uint32_t count = object.bit_count ? object.bit_count : 8 * bytes;

	for (const struct c_piece *piece = variable->pieces;
	     piece < variable->pieces + variable->piece_count; piece++) {
		uint64_t room = piece->is_in_memory ? piece->bytes : MIN(piece->bytes ?: 8, 8);
		int64_t first = object.bit_offset - 8LL * piece->offset;
		struct ir_node *node;

		if (first < 0 || (uint64_t)first + count > 8 * room)
			continue;
		node = build_piece(compiler, position, piece);
		if (!piece->is_in_memory)
			return extract_bits(compiler, position, node, first, count, is_signed);
		object.node = with_number(compiler, position, OP_ADD, node, first / 8);
		object.bit_offset = first % 8;
		return read_memory(compiler, position, object, bytes, is_signed);
	}
	return c_object_unresolved(compiler, position,
				   "cannot read this part of $%s: it is optimized out here",
				   variable->name)
		.node;
}

struct value c_object_read(struct compiler *compiler, struct position position,
			   struct c_object object)
{
	struct c_type type = c_describe(compiler, object.type);
	struct value value = { object.node,
			       { .is_known = type.kind != C_INTEGER,
				 object.space,
				 type.kind == C_POINTER ? type.target : object.type } };
	uint32_t bytes =
		type.kind == C_POINTER ? sizeof(int64_t) : MIN(type.bytes, sizeof(int64_t));
	bool is_number = type.kind == C_INTEGER || type.kind == C_POINTER;

	if (object.node->kind == IR_UNRESOLVED || object.node->kind == IR_STRING)
		return value;
	if (type.kind == C_UNREADABLE)
		value.node =
			c_object_unresolved(compiler, position,
					    "this is a %s, and scripts have only 64-bit integers",
					    type.name)
				.node;
	else if (object.scattered && !is_number)
		value.node = c_object_unresolved(
				     compiler, position,
				     "$%s is in registers here, so only its members can be read",
				     object.scattered->name)
				     .node;
	else if (object.scattered)
		value.node = read_scattered(compiler, position, object, bytes, type.is_signed);
	else if (is_number && object.is_in_memory)
		value.node = read_memory(compiler, position, object, bytes, type.is_signed);
	else if (is_number && object.node->kind == IR_CONTEXT)
		value.node =
			extract_bits(compiler, position, object.node, 0, 8 * bytes, type.is_signed);
	return value;
}

struct description {
	struct scope *scope;
	struct position position;
	bool is_deep;
	const char *format;
	struct nodes values;
	size_t visited;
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

		if (description->values.count >= MAX_PRINTED_MEMBERS ||
		    description->visited++ >= MAX_VISITED_MEMBERS) {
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
	static const char *const quoters[] = { [SPACE_KERNEL] = "kernel_string_quoted",
					       [SPACE_USER] = "user_string_quoted",
					       [SPACE_EITHER] = "__either_string_quoted" };
	struct compiler *compiler = description->scope->compiler;
	struct position position = description->position;
	struct c_type type = c_describe(compiler, object.type);
	bool has_target = type.kind == C_POINTER || type.kind == C_ARRAY;
	struct c_type target = has_target ? c_describe(compiler, type.target) : type;
	struct ir_node *value = c_object_read(compiler, position, object).node;

	if (value->kind == IR_STRING)
		add(description, "\"%s\"", value);
	else if (type.kind != C_STRUCT && find_unresolved(value))
		add(description, "?", NULL);
	else if (has_target && target.kind == C_INTEGER && target.bytes == 1)
		add(description, "%s",
		    lower_built_in(description->scope, quoters[object.space], position,
				   NODES(value)));
	else if (is_top && type.kind == C_POINTER && target.kind == C_STRUCT)
		describe_members(description, c_object_target(compiler, position, object));
	else if (type.kind == C_STRUCT && (object.is_in_memory || object.scattered) &&
		 (is_top || description->is_deep))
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
	struct compiler *compiler = scope->compiler;
	struct c_type type = c_describe(compiler, object.type);
	struct ir_node *text;

	if (object.node->kind == IR_UNRESOLVED)
		return object.node;
	describe(&description, object, true);
	text = build_sprintf(compiler, position, description.format, description.values);
	if (object.space != SPACE_USER || type.kind != C_POINTER || *description.format != '{')
		return text;
	/* Programs pass null pointers all the time. */
	object.node = build_copy(compiler, object.node, NULL, NULL);
	return build(compiler, IR_IF, position,
		     NODES(c_object_read(compiler, position, object).node, text,
			   build_string(compiler, position, "0x0")));
}
