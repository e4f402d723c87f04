#include "script/points/user_locations.h"

#include "script/runtime/runtime.h"
#include "script/uprobes/file_code.h"

struct translation {
	const struct point *point;
	VECTOR(struct c_step) steps;
	const char *problem;
};

static void add_step(struct translation *translation, enum c_step_kind kind, uint64_t number)
{
	vector_push(&translation->steps, (struct c_step){ kind, (int64_t)number });
}

static void add_offset(struct translation *translation, uint64_t offset)
{
	add_step(translation, STEP_NUMBER, offset);
	add_step(translation, STEP_OPERATOR, OP_ADD);
}

static void add_saved_word(struct translation *translation, uint32_t offset)
{
	add_step(translation, STEP_SLOT, SLOT_IN_EVENT(VALUE_REGISTERS));
	add_offset(translation, offset);
	add_step(translation, STEP_KERNEL_LOAD, sizeof(uint64_t));
}

static void add_register(struct translation *translation, uint32_t number)
{
#ifdef ARCH_X86_64
	/* Each DWARF register's index among the words of struct pt_regs. */
	static const uint8_t words[DWARF_GENERAL_REGISTERS] = { 10, 12, 11, 5, 13, 14, 4, 19, 9,
								8,  7,  6,  3, 2,  1,  0, 16 };

	number = words[number];
#endif
	add_saved_word(translation, number * sizeof(uint64_t));
}

/* The pc tells where the file was loaded. */
static void add_address(struct translation *translation, uint64_t address)
{
	const struct point *point = translation->point;
	struct error ignored;
	struct file_code *code = point->user.is_function || point->is_for_return
					 ? file_code_of(point->file, &ignored)
					 : NULL;
	const struct function_code *function =
		code ? file_code_function(code, point->user.address) : NULL;
	bool is_entry = function && function->start == point->user.address;

	add_saved_word(translation, PC_OFFSET);
	add_offset(translation,
		   address - (is_entry ? file_code_probeable_entry(code, function->start)
				       : point->user.address));
}

static void add_cfa(struct translation *translation)
{
	const struct point *point = translation->point;
	struct error ignored;
	struct file_code *code = file_code_of(point->file, &ignored);
	const struct unwind_rule *rule = code ? file_code_rule(code, point->user.address) : NULL;

	if (!rule || (rule->kind != RULE_OFFSET && rule->kind != RULE_INDIRECT) ||
	    rule->cfa_register >= DWARF_GENERAL_REGISTERS) {
		translation->problem =
			"it is in the function's frame, which no unwind data describes";
		return;
	}
	add_register(translation, rule->cfa_register);
	add_offset(translation, rule->cfa_offset);
	if (rule->kind == RULE_INDIRECT) {
		add_step(translation, STEP_USER_LOAD, sizeof(uint64_t));
		add_offset(translation, rule->cfa_addend);
	}
}

/* Returns whether the step is well formed. `depth` counts the values so far. */
static bool translate(struct translation *translation, uint64_t kind, uint64_t number,
		      size_t *depth)
{
	if (kind == APPLY_OPERATOR) {
		add_step(translation, STEP_OPERATOR, number);
		return (*depth)-- >= 2 && number >= OP_ADD && number <= OP_GREATER_OR_EQUAL &&
		       number != OP_CONCATENATE;
	}
	if (kind == APPLY_LOAD) {
		add_step(translation, STEP_USER_LOAD, number);
		if (!is_load_size(number))
			translation->problem = "its DWARF location reads an odd number of bytes";
		return *depth;
	}
	++*depth;
	if (kind == PUSH_NUMBER)
		add_step(translation, STEP_NUMBER, number);
	else if (kind == PUSH_REGISTER && number < DWARF_GENERAL_REGISTERS)
		add_register(translation, number);
	else if (kind == PUSH_ADDRESS)
		add_address(translation, number);
	else if (kind == PUSH_CFA)
		add_cfa(translation);
	else
		return false;
	return true;
}

static struct c_piece take_piece(struct points *points, struct translation *translation,
				 struct slice *answer)
{
	struct c_piece piece = { .offset = slice_varint(answer) };
	size_t depth = 0;
	uint64_t count;

	piece.bytes = slice_varint(answer);
	piece.is_in_memory = slice_varint(answer);
	count = slice_varint(answer);
	translation->steps.count = 0;
	for (uint64_t index = 0; index < count && !answer->failed; index++) {
		uint64_t kind = slice_varint(answer);

		if (index == DWARF_MAX_STEPS ||
		    !translate(translation, kind, slice_varint(answer), &depth))
			slice_fail(answer);
	}
	if (depth != 1)
		slice_fail(answer);
	piece.step_count = translation->steps.count;
	piece.steps = (struct c_step *)arena_copy(&points->arena, translation->steps.items,
						  piece.step_count * sizeof(struct c_step));
	return piece;
}

void take_location(struct points *points, const struct point *point, struct slice *answer,
		   struct context_variable *variable)
{
	struct translation translation = { .point = point };
	uint64_t count = slice_varint(answer);
	struct c_piece *pieces;

	if (count > DWARF_MAX_PIECES)
		slice_fail(answer);
	if (answer->failed || !count) {
		variable->problem = "it has no location";
		return;
	}
	variable->pieces = pieces = arena_allocate(&points->arena, count * sizeof(*pieces));
	while (variable->piece_count < count && !answer->failed)
		pieces[variable->piece_count++] = take_piece(points, &translation, answer);
	variable->problem = translation.problem;
	vector_free(&translation.steps);
}
