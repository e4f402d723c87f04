#include "script/codegen/generator.h"

enum {
	/* A string this short is copied whole, which is quicker than finding its end. */
	SHORT_STRING_BYTES = 64,
	BUILDER_TEXT = offsetof(struct script_builder, text),
};

void copy_string(struct generator *generator, struct location to, struct location from)
{
	if (to.area == from.area && to.offset == from.offset)
		return;
	if (from.bytes <= to.bytes && from.bytes <= SHORT_STRING_BYTES) {
		copy_words(generator, to, from);
		return;
	}
	load_address(generator, R1, to);
	emit_number(generator->code, R2, MIN(to.bytes, from.bytes));
	load_address(generator, R3, from);
	emit_helper(generator->code, BPF_FUNC_probe_read_kernel_str);
}

/* No BPF helper only measures a string. */
void generate_length(struct generator *generator, struct location string)
{
	load_address(generator, R1, new_temporary(generator, string.bytes));
	emit_number(generator->code, R2, string.bytes);
	load_address(generator, R3, string);
	emit_helper(generator->code, BPF_FUNC_probe_read_kernel_str);
	emit_operation_with(generator->code, BPF_SUB, R0, 1);
}

/* Gathers the bits that differ, up to the literal's terminator. */
static void compare_with_literal(struct generator *generator, struct location string,
				 struct location literal)
{
	struct code *code = generator->code;

	emit_number(code, R0, 0);
	for (uint32_t at = 0; at < literal.bytes; at += sizeof(uint64_t)) {
		uint32_t length = MIN(literal.bytes - at, sizeof(uint64_t));
		int64_t word;

		memcpy(&word, generator->constants.items + literal.offset + at, sizeof(word));
		load_number(generator, R1, location_within(string, at, sizeof(word)));
		emit_extend(code, R1, (int)length * 8, false);
		emit_number(code, R2, word);
		emit_operation(code, BPF_XOR, R1, R2);
		emit_operation(code, BPF_OR, R0, R1);
	}
}

static bool is_short_literal(struct location string)
{
	return string.area == AREA_CONSTANTS && string.bytes <= SHORT_STRING_BYTES;
}

void compare_strings(struct generator *generator, struct location left, struct location right,
		     bool only_equality)
{
	if (only_equality && is_short_literal(right)) {
		compare_with_literal(generator, left, right);
	} else if (only_equality && is_short_literal(left)) {
		compare_with_literal(generator, right, left);
	} else {
		load_address(generator, R1, left);
		load_address(generator, R2, right);
		call_routine(generator, "script_compare");
	}
}

static uint32_t max_bytes(const struct generator *generator)
{
	return generator->runtime->options.limits.max_string_bytes;
}

/* Routines cannot address more than a script_text, so at that limit an exact fit counts too. */
uint32_t room_for_string(const struct generator *generator, uint32_t bytes)
{
	return bytes < max_bytes(generator) ? bytes : MIN(bytes + 1, SCRIPT_TEXT_BYTES);
}

void watch_for_cut(struct generator *generator, struct location room)
{
	if (room.bytes >= max_bytes(generator))
		store_number(generator,
			     location_within(room, (room.bytes - 2) & ~7U, sizeof(uint64_t)), 0);
}

struct location count_if_cut(struct generator *generator, struct location room)
{
	struct code *code = generator->code;
	label_t fits;

	if (room.bytes < max_bytes(generator))
		return room;
	fits = new_label(generator);
	load_address(generator, R2, room);
	emit_load(code, BPF_B, R1, R2, (int16_t)(room.bytes - 2));
	emit_jump_if(code, BPF_JEQ, R1, 0, fits);
	emit_number(code, R1, 0);
	emit_store(code, BPF_B, R2, (int16_t)(max_bytes(generator) - 1), R1);
	add_atomically(generator, IN_STATE(cut_strings), 1);
	code_bind_label(code, fits);
	return location_within(room, 0, max_bytes(generator));
}

static struct location built_string(struct location builder)
{
	return location_within(builder, BUILDER_TEXT, builder.bytes - BUILDER_TEXT);
}

struct location begin_builder(struct generator *generator, uint32_t bytes)
{
	struct location builder;

	bytes = room_for_string(generator, bytes);
	builder = new_temporary(generator, BUILDER_TEXT + bytes);
	watch_for_cut(generator, built_string(builder));
	/* Its length and its limit share a word. */
	emit_number(generator->code, R1, (int64_t)(bytes - 1) << 32);
	store_register(generator, builder, R1);
	store_number(generator, built_string(builder), 0);
	return builder;
}

struct location finish_builder(struct generator *generator, struct location builder)
{
	return count_if_cut(generator, built_string(builder));
}

void append_string(struct generator *generator, struct location builder, struct location string)
{
	struct code *code = generator->code;
	int32_t bytes = (int32_t)built_string(builder).bytes;
	label_t done = new_label(generator);

	load_address(generator, POINTER, builder);
	emit_load(code, BPF_W, R0, POINTER, offsetof(struct script_builder, length));
	emit_jump_if(code, BPF_JGE, R0, bytes, done);
	load_address(generator, R1, built_string(builder));
	emit_operation(code, BPF_ADD, R1, R0);
	emit_number(code, R2, bytes);
	emit_operation(code, BPF_SUB, R2, R0);
	load_address(generator, R3, string);
	emit_helper(code, BPF_FUNC_probe_read_kernel_str);
	emit_load(code, BPF_W, R1, POINTER, offsetof(struct script_builder, length));
	emit_operation(code, BPF_ADD, R1, R0);
	emit_operation_with(code, BPF_SUB, R1, 1);
	emit_store(code, BPF_W, POINTER, offsetof(struct script_builder, length), R1);
	code_bind_label(code, done);
}

static void append_parts(struct generator *generator, struct location builder,
			 const struct ir_node *node)
{
	uint32_t top = generator->top;

	if (node->kind == IR_BINARY) {
		append_parts(generator, builder, node->operands[0]);
		append_parts(generator, builder, node->operands[1]);
	} else {
		append_string(generator, builder, generate_string(generator, node));
	}
	generator->top = top;
}

static void generate_string_into(struct generator *generator, struct location to,
				 const struct ir_node *node)
{
	uint32_t top = generator->top;

	copy_string(generator, to, generate_string(generator, node));
	generator->top = top;
}

static struct location generate_choice(struct generator *generator, const struct ir_node *node)
{
	label_t otherwise = new_label(generator);
	label_t end = new_label(generator);
	struct location result;
	int64_t condition;

	if (constant_number(generator, node->operands[0], &condition))
		return generate_string(generator, node->operands[condition ? 1 : 2]);
	result = new_temporary(generator, plan_string_bytes(generator->plan, node));
	generate_jump(generator, node->operands[0], false, otherwise);
	generate_string_into(generator, result, node->operands[1]);
	emit_jump(generator->code, end);
	code_bind_label(generator->code, otherwise);
	generate_string_into(generator, result, node->operands[2]);
	code_bind_label(generator->code, end);
	return result;
}

struct location generate_string(struct generator *generator, const struct ir_node *node)
{
	struct location builder;

	switch (node->kind) {
	case IR_STRING:
		if (strlen(node->string) >= max_bytes(generator))
			add_atomically(generator, IN_STATE(cut_strings), 1);
		return string_constant(generator, node->string);
	case IR_SITE_CONSTANT:
		return generate_site_constant(generator, node);
	case IR_VARIABLE:
		return generate_variable(generator, node);
	case IR_ASSIGN:
		return generate_assignment(generator, node);
	case IR_BINARY:
		builder = begin_builder(generator, plan_string_bytes(generator->plan, node));
		append_parts(generator, builder, node);
		return finish_builder(generator, builder);
	case IR_IF:
		return generate_choice(generator, node);
	case IR_CALL:
		return generate_call(generator, node);
	case IR_PRIMITIVE:
		return generate_builtin(generator, node);
	case IR_FORMAT:
		return generate_format(generator, node);
	default:
		refuse(generator, node, "this gives no string");
		return string_constant(generator, "");
	}
}
