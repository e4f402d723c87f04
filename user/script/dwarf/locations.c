/* Runs a DWARF location on expressions rather than on values, for a handler to compute later. */
#include "script/dwarf/reader.h"

#define TOO_INTRICATE "its DWARF location uses an operation that bpfprof lacks"

enum {
	MAX_STACK = 8,
};

struct machine {
	const struct code_position *position;
	Dwarf_Attribute *attribute;
	struct expression stack[MAX_STACK];
	size_t depth;
	/* The top is the value, and not its address. */
	bool is_value;
	/* A value has had a type other than the generic 64-bit one. */
	bool is_typed;
	bool needs_prologue;
	const char *problem;
};

/* A count past the limit marks it as too long. */
void expression_add(struct expression *expression, enum dwarf_step kind, int64_t number)
{
	if (expression->count < DWARF_MAX_STEPS) {
		expression->steps[expression->count].kind = kind;
		expression->steps[expression->count].number = number;
	}
	expression->count = MIN(expression->count + 1, DWARF_MAX_STEPS + 1);
}

static void fail(struct machine *machine, const char *problem)
{
	machine->problem = machine->problem ? machine->problem : problem;
}

static struct expression *from_top(struct machine *machine, uint64_t index)
{
	if (index < machine->depth)
		return &machine->stack[machine->depth - 1 - index];
	fail(machine, TOO_INTRICATE);
	return machine->stack;
}

static void push_copy(struct machine *machine, struct expression expression)
{
	if (machine->depth == MAX_STACK)
		fail(machine, TOO_INTRICATE);
	else
		machine->stack[machine->depth++] = expression;
}

static void push(struct machine *machine, enum dwarf_step kind, uint64_t number)
{
	push_copy(machine, (struct expression){ 1, { { kind, (int64_t)number } } });
}

static void push_register(struct machine *machine, uint64_t number)
{
	if (number >= DWARF_GENERAL_REGISTERS)
		fail(machine, "it is in a floating-point register, which a probe cannot read");
	machine->needs_prologue |= !is_argument_register(number);
	push(machine, PUSH_REGISTER, number);
}

static void apply(struct machine *machine, enum ir_operator op)
{
	struct expression *left = from_top(machine, 1);
	const struct expression *right = from_top(machine, 0);

	if (machine->problem)
		return;
	for (uint32_t index = 0; index < MIN(right->count, DWARF_MAX_STEPS); index++)
		expression_add(left, right->steps[index].kind, right->steps[index].number);
	expression_add(left, APPLY_OPERATOR, op);
	machine->depth--;
}

static void apply_with(struct machine *machine, enum ir_operator op, uint64_t number)
{
	push(machine, PUSH_NUMBER, number);
	apply(machine, op);
}

static void swap(struct machine *machine, size_t index)
{
	struct expression upper = *from_top(machine, index);

	*from_top(machine, index) = *from_top(machine, index + 1);
	*from_top(machine, index + 1) = upper;
}

static bool register_of(const Dwarf_Op *op, uint64_t *number)
{
	*number = op->atom == DW_OP_regx ? op->number : (uint64_t)op->atom - DW_OP_reg0;
	return op->atom == DW_OP_regx || (op->atom >= DW_OP_reg0 && op->atom <= DW_OP_reg31);
}

static void run(struct machine *machine, Dwarf_Op *op);

static void push_frame_offset(struct machine *machine, uint64_t offset)
{
	const struct code_position *position = machine->position;
	Dwarf_Attribute base;
	Dwarf_Op *ops;
	size_t count;

	if (!position->function ||
	    dwarf_getlocation_addr(dwarf_attr(position->function, DW_AT_frame_base, &base),
				   position->address, &ops, &count, 1) != 1 ||
	    count != 1 || ops->atom == DW_OP_fbreg) {
		fail(machine, TOO_INTRICATE);
		return;
	}
	run(machine, ops);
	machine->is_value = false;
	/* Only what the caller pushed lies above the CFA. */
	machine->needs_prologue |= (int64_t)offset < 0;
	apply_with(machine, OP_ADD, offset);
}

/* A register still has its value from the call only at the function's first instruction. */
static void push_entry_value(struct machine *machine, Dwarf_Op *op)
{
	Dwarf_Attribute inner;
	uint64_t number;
	Dwarf_Op *ops;
	size_t count;

	if (machine->position->is_before_prologue &&
	    !dwarf_getlocation_attr(machine->attribute, op, &inner) &&
	    !dwarf_getlocation(&inner, &ops, &count) && count == 1 && register_of(ops, &number))
		push_register(machine, number);
	else
		fail(machine, OPTIMIZED_OUT);
}

static void push_block(struct machine *machine, const Dwarf_Block *block)
{
	struct slice bytes = slice_of(block->data, block->length);

	if (block->length > WORD_BYTES)
		fail(machine, "it is a constant of more than 8 bytes");
	else
		push(machine, PUSH_NUMBER, slice_fixed(&bytes, block->length));
	machine->is_value = true;
}

static void convert(struct machine *machine, Dwarf_Op *op)
{
	uint64_t encoding, bytes;
	Dwarf_Die type;

	if (!op->number)
		return;
	if (dwarf_getlocation_die(machine->attribute, op, &type)) {
		fail(machine, TOO_INTRICATE);
		return;
	}
	encoding = die_number(&type, DW_AT_encoding, 0);
	bytes = die_number(&type, DW_AT_byte_size, 0);
	if (!bytes || bytes > WORD_BYTES || encoding < DW_ATE_signed ||
	    encoding > DW_ATE_unsigned_char) {
		fail(machine, TOO_INTRICATE);
		return;
	}
	machine->is_typed = true;
	apply_with(machine, OP_SHIFT_LEFT, 64 - 8 * bytes);
	apply_with(machine, encoding < DW_ATE_unsigned ? OP_SHIFT_RIGHT : OP_SHIFT_RIGHT_UNSIGNED,
		   64 - 8 * bytes);
}

static bool run_binary(struct machine *machine, uint8_t atom)
{
	static const struct {
		uint8_t atom;
		bool depends_on_type;
		enum ir_operator op;
	} operators[] = {
		{ DW_OP_plus, false, OP_ADD },
		{ DW_OP_minus, false, OP_SUBTRACT },
		{ DW_OP_mul, false, OP_MULTIPLY },
		{ DW_OP_and, false, OP_AND },
		{ DW_OP_or, false, OP_OR },
		{ DW_OP_xor, false, OP_XOR },
		{ DW_OP_shl, false, OP_SHIFT_LEFT },
		{ DW_OP_div, true, OP_DIVIDE },
		{ DW_OP_shr, true, OP_SHIFT_RIGHT_UNSIGNED },
		{ DW_OP_shra, true, OP_SHIFT_RIGHT },
		{ DW_OP_eq, true, OP_EQUAL },
		{ DW_OP_ne, true, OP_NOT_EQUAL },
		{ DW_OP_lt, true, OP_LESS },
		{ DW_OP_le, true, OP_LESS_OR_EQUAL },
		{ DW_OP_gt, true, OP_GREATER },
		{ DW_OP_ge, true, OP_GREATER_OR_EQUAL },
	};

	for (size_t index = 0; index < ARRAY_LENGTH(operators); index++) {
		if (operators[index].atom != atom ||
		    (operators[index].depends_on_type && machine->is_typed))
			continue;
		apply(machine, operators[index].op);
		return true;
	}
	return false;
}

static bool run_push(struct machine *machine, Dwarf_Op *op)
{
	Dwarf_Attribute indexed;
	Dwarf_Block block;
	uint64_t number;

	if (register_of(op, &number)) {
		push_register(machine, number);
		machine->is_value = true;
	} else if (op->atom >= DW_OP_breg0 && op->atom <= DW_OP_breg31) {
		push_register(machine, op->atom - DW_OP_breg0);
		apply_with(machine, OP_ADD, op->number);
	} else if (op->atom >= DW_OP_lit0 && op->atom <= DW_OP_lit31) {
		push(machine, PUSH_NUMBER, op->atom - DW_OP_lit0);
	} else if (op->atom >= DW_OP_const1u && op->atom <= DW_OP_consts) {
		push(machine, PUSH_NUMBER, op->number);
	} else if (op->atom == DW_OP_addr && op->number) {
		push(machine, PUSH_ADDRESS, op->number);
	} else if (op->atom == DW_OP_addrx &&
		   !dwarf_getlocation_attr(machine->attribute, op, &indexed) &&
		   !dwarf_formaddr(&indexed, &number) && number) {
		push(machine, PUSH_ADDRESS, number);
	} else if (op->atom == DW_OP_implicit_value &&
		   !dwarf_getlocation_implicit_value(machine->attribute, op, &block)) {
		push_block(machine, &block);
	} else {
		return false;
	}
	return true;
}

static void run(struct machine *machine, Dwarf_Op *op)
{
	switch (op->atom) {
	case DW_OP_fbreg:
		return push_frame_offset(machine, op->number);
	case DW_OP_call_frame_cfa:
		return push(machine, PUSH_CFA, 0);
	case DW_OP_entry_value:
	case DW_OP_GNU_entry_value:
		return push_entry_value(machine, op);
	case DW_OP_plus_uconst:
		return apply_with(machine, OP_ADD, op->number);
	case DW_OP_neg:
		return apply_with(machine, OP_MULTIPLY, UINT64_MAX);
	case DW_OP_not:
		return apply_with(machine, OP_XOR, UINT64_MAX);
	case DW_OP_deref:
		return expression_add(from_top(machine, 0), APPLY_LOAD, WORD_BYTES);
	case DW_OP_deref_size:
		return expression_add(from_top(machine, 0), APPLY_LOAD, (int64_t)op->number);
	case DW_OP_dup:
	case DW_OP_over:
		return push_copy(machine, *from_top(machine, op->atom == DW_OP_over));
	case DW_OP_swap:
		return swap(machine, 0);
	case DW_OP_convert:
	case DW_OP_GNU_convert:
		return convert(machine, op);
	case DW_OP_stack_value:
		machine->is_value = true;
		return;
	case DW_OP_form_tls_address:
	case DW_OP_GNU_push_tls_address:
		return fail(machine, "it is thread-local, which bpfprof cannot read");
	case DW_OP_implicit_pointer:
	case DW_OP_GNU_implicit_pointer:
	case DW_OP_GNU_parameter_ref:
		return fail(machine, OPTIMIZED_OUT);
	default:
		if (!run_push(machine, op) && !run_binary(machine, op->atom))
			fail(machine, TOO_INTRICATE);
	}
}

/* A piece that cannot be read is left out, so that the others still can. */
static void end_piece(struct machine *machine, uint32_t offset, uint32_t bytes,
		      struct whereabouts *found)
{
	if (!machine->depth)
		fail(machine, OPTIMIZED_OUT);
	if (from_top(machine, 0)->count > DWARF_MAX_STEPS || found->count == DWARF_MAX_PIECES)
		fail(machine, TOO_INTRICATE);
	found->needs_prologue |= machine->needs_prologue;
	if (!machine->problem)
		found->pieces[found->count++] =
			(struct piece){ offset, bytes, !machine->is_value, *from_top(machine, 0) };
	found->problem = found->count ? NULL : machine->problem;
	*machine =
		(struct machine){ .position = machine->position, .attribute = machine->attribute };
}

/* A parameter that changes before the first instruction has its first value in an empty range. */
static bool find_operations(Dwarf_Attribute *attribute, const struct code_position *position,
			    Dwarf_Op **ops, size_t *count)
{
	Dwarf_Addr base, start, end;

	for (ptrdiff_t next = 0;
	     position->is_entry &&
	     (next = dwarf_getlocations(attribute, next, &base, &start, &end, ops, count)) > 0;) {
		if (start == position->address)
			return true;
	}
	return dwarf_getlocation_addr(attribute, position->address, ops, count, 1) == 1;
}

static void push_constant(struct machine *machine, Dwarf_Attribute *attribute)
{
	Dwarf_Block block;
	Dwarf_Word number;

	machine->is_value = true;
	if (!dwarf_formudata(attribute, &number))
		push(machine, PUSH_NUMBER, number);
	else if (!dwarf_formblock(attribute, &block))
		push_block(machine, &block);
}

void locate(Dwarf_Die *variable, const struct code_position *position, struct whereabouts *found)
{
	Dwarf_Attribute attribute;
	struct machine machine = { .position = position, .attribute = &attribute };
	uint32_t offset = 0;
	size_t count = 0;
	Dwarf_Op *ops;

	*found = (struct whereabouts){ 0 };
	if (dwarf_attr_integrate(variable, DW_AT_location, &attribute)) {
		if (!find_operations(&attribute, position, &ops, &count))
			count = 0;
	} else if (dwarf_attr_integrate(variable, DW_AT_const_value, &attribute)) {
		push_constant(&machine, &attribute);
	}
	for (size_t index = 0; index < count; index++) {
		if (ops[index].atom == DW_OP_bit_piece) {
			*found = (struct whereabouts){ .problem = TOO_INTRICATE };
			return;
		}
		if (ops[index].atom != DW_OP_piece) {
			run(&machine, &ops[index]);
			continue;
		}
		end_piece(&machine, offset, ops[index].number, found);
		offset += ops[index].number;
	}
	if (!offset)
		end_piece(&machine, 0, 0, found);
}
