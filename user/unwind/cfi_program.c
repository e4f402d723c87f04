#include "unwind/cfi_program.h"

#include <dwarf.h>

#include "unwind/cfi_expression.h"

enum {
	MAX_REMEMBERED_STATES = 16,
	PRIMARY_OPCODE_MASK = 0xc0,
};

struct machine {
	const struct cfi_common *common;
	struct slice code;
	struct cfi_state state;
	struct cfi_state remembered[MAX_REMEMBERED_STATES];
	size_t remembered_count;
};

static struct unwind_location *location_of(const struct machine *machine, struct cfi_state *state,
					   uint64_t number)
{
	if (number == machine->common->return_register)
		return &state->rule.return_address;
	if (number == UNWIND_FP)
		return &state->rule.frame_pointer;
	return number == UNWIND_SPARE_REGISTER ? &state->rule.spare : NULL;
}

static void set_location(struct machine *machine, uint64_t number, struct unwind_location location)
{
	struct unwind_location *tracked = location_of(machine, &machine->state, number);

	if (tracked)
		*tracked = location;
	if (number == machine->common->return_register)
		machine->state.return_address_undefined = false;
	if (number == UNWIND_SP)
		machine->state.stack_pointer_elsewhere = location.kind != LOCATION_UNCHANGED;
}

static struct unwind_location location_of_kind(enum unwind_location_kind kind)
{
	return (struct unwind_location){ .kind = kind };
}

/* Wraps like the hardware; a result that fits no rule is refused by its user. */
static int64_t scaled(const struct machine *machine, uint64_t factored)
{
	return (int64_t)(factored * (uint64_t)machine->common->data_alignment);
}

static void save_at_cfa(struct machine *machine, uint64_t number, uint64_t factored_offset)
{
	int64_t offset = scaled(machine, factored_offset);
	struct unwind_location saved = { .kind = LOCATION_AT_CFA, .offset = (int32_t)offset };

	set_location(machine, number,
		     saved.offset == offset ? saved : location_of_kind(LOCATION_UNKNOWN));
}

static void save_in_register(struct machine *machine, uint64_t number, uint64_t holder)
{
	struct unwind_location held = { .kind = LOCATION_IN_REGISTER, .base = holder };

	set_location(machine, number,
		     holder < UNWIND_REGISTER_COUNT ? held : location_of_kind(LOCATION_UNKNOWN));
}

/* The register's value is CFA + offset, which for the stack pointer and 0 is the usual case. */
static void set_to_cfa(struct machine *machine, uint64_t number, uint64_t factored_offset)
{
	bool is_usual = number == UNWIND_SP && !factored_offset;

	set_location(machine, number,
		     location_of_kind(is_usual ? LOCATION_UNCHANGED : LOCATION_UNKNOWN));
}

static void restore(struct machine *machine, uint64_t number)
{
	struct cfi_state initial = machine->common->initial;
	const struct unwind_location *location = location_of(machine, &initial, number);

	set_location(machine, number, location ? *location : location_of_kind(LOCATION_UNCHANGED));
	if (number == machine->common->return_register)
		machine->state.return_address_undefined = initial.return_address_undefined;
}

/* Returns false for an opcode that sets no register's location. */
static bool run_register_instruction(struct machine *machine, uint8_t opcode)
{
	struct slice *code = &machine->code;
	uint64_t number = slice_varint(code);

	switch (opcode) {
	case DW_CFA_offset_extended:
		save_at_cfa(machine, number, slice_varint(code));
		break;
	case DW_CFA_offset_extended_sf:
		save_at_cfa(machine, number, slice_signed_varint(code));
		break;
	case DW_CFA_GNU_negative_offset_extended:
		save_at_cfa(machine, number, -slice_varint(code));
		break;
	case DW_CFA_restore_extended:
		restore(machine, number);
		break;
	case DW_CFA_undefined:
		set_location(machine, number, location_of_kind(LOCATION_UNKNOWN));
		machine->state.return_address_undefined |=
			number == machine->common->return_register;
		break;
	case DW_CFA_same_value:
		set_location(machine, number, location_of_kind(LOCATION_UNCHANGED));
		break;
	case DW_CFA_register:
		save_in_register(machine, number, slice_varint(code));
		break;
	case DW_CFA_val_offset:
	case DW_CFA_val_offset_sf:
		set_to_cfa(machine, number, slice_varint(code));
		break;
	case DW_CFA_expression:
		set_location(machine, number,
			     cfi_register_expression(slice_take_sized(code), LOCATION_AT_REGISTER));
		break;
	case DW_CFA_val_expression:
		set_location(machine, number,
			     cfi_register_expression(slice_take_sized(code), LOCATION_IN_REGISTER));
		break;
	default:
		return false;
	}
	return true;
}

static void set_cfa_register(struct unwind_rule *rule, uint64_t number)
{
	rule->kind = number < UNWIND_REGISTER_COUNT ? RULE_OFFSET : RULE_UNSUPPORTED;
	rule->cfa_register = number;
	rule->cfa_addend = 0;
}

static void set_cfa_offset(struct unwind_rule *rule, int64_t offset)
{
	rule->cfa_offset = (int32_t)offset;
	if (rule->cfa_offset != offset || rule->kind != RULE_OFFSET)
		rule->kind = RULE_UNSUPPORTED;
}

/* Returns false for an opcode that does not define the CFA. */
static bool run_cfa_instruction(struct machine *machine, uint8_t opcode)
{
	struct unwind_rule *rule = &machine->state.rule;
	struct slice *code = &machine->code;

	if (opcode == DW_CFA_def_cfa || opcode == DW_CFA_def_cfa_sf ||
	    opcode == DW_CFA_def_cfa_register)
		set_cfa_register(rule, slice_varint(code));
	if (opcode == DW_CFA_def_cfa || opcode == DW_CFA_def_cfa_offset)
		set_cfa_offset(rule, (int64_t)slice_varint(code));
	else if (opcode == DW_CFA_def_cfa_sf || opcode == DW_CFA_def_cfa_offset_sf)
		set_cfa_offset(rule, scaled(machine, slice_signed_varint(code)));
	else if (opcode == DW_CFA_def_cfa_expression)
		cfi_cfa_expression(slice_take_sized(code), rule);
	else
		return opcode == DW_CFA_def_cfa_register;
	return true;
}

/* Runs one instruction, and returns how far it advances the location, in code units. */
static uint64_t run_instruction(struct machine *machine)
{
	struct slice *code = &machine->code;
	uint8_t opcode = slice_byte(code);
	uint8_t operand = opcode & ~PRIMARY_OPCODE_MASK;

	switch (opcode & PRIMARY_OPCODE_MASK ? opcode & PRIMARY_OPCODE_MASK : opcode) {
	case DW_CFA_advance_loc:
		return operand;
	case DW_CFA_advance_loc1:
		return slice_byte(code);
	case DW_CFA_advance_loc2:
		return slice_fixed(code, 2);
	case DW_CFA_advance_loc4:
		return slice_fixed(code, 4);
	case DW_CFA_offset:
		save_at_cfa(machine, operand, slice_varint(code));
		break;
	case DW_CFA_restore:
		restore(machine, operand);
		break;
	case DW_CFA_remember_state:
		if (machine->remembered_count < MAX_REMEMBERED_STATES)
			machine->remembered[machine->remembered_count++] = machine->state;
		else
			slice_fail(code);
		break;
	case DW_CFA_restore_state:
		if (machine->remembered_count)
			machine->state = machine->remembered[--machine->remembered_count];
		else
			slice_fail(code);
		break;
	case DW_CFA_GNU_args_size:
		slice_varint(code);
		break;
	/* The walk strips every return address, signed or not. */
	case DW_CFA_AARCH64_negate_ra_state:
	case DW_CFA_nop:
		break;
	default:
		if (!run_cfa_instruction(machine, opcode) &&
		    !run_register_instruction(machine, opcode))
			slice_fail(code);
	}
	return 0;
}

static struct unwind_rule current_rule(const struct machine *machine)
{
	const struct cfi_state *state = &machine->state;
	uint64_t return_register = machine->common->return_register;
	struct unwind_rule rule = state->rule;

	if (machine->code.failed)
		return (struct unwind_rule){ .kind = RULE_UNSUPPORTED };
	/* Other code sets this flag too, but only the kernel's frame has all registers in memory.
	 */
	if (machine->common->signal_frame && rule.kind == RULE_INDIRECT)
		return (struct unwind_rule){ .kind = RULE_SIGNAL };
	if (state->return_address_undefined)
		return (struct unwind_rule){ .kind = RULE_ROOT };
	if (rule.return_address.kind == LOCATION_UNCHANGED &&
	    return_register < UNWIND_REGISTER_COUNT)
		rule.return_address = (struct unwind_location){ .kind = LOCATION_IN_REGISTER,
								.base = return_register };
	if (rule.kind == RULE_UNSUPPORTED || state->stack_pointer_elsewhere ||
	    rule.return_address.kind == LOCATION_UNCHANGED ||
	    rule.return_address.kind == LOCATION_UNKNOWN)
		return (struct unwind_rule){ .kind = RULE_UNSUPPORTED };
	return rule;
}

bool cfi_run_initial(struct cfi_common *common, struct slice instructions)
{
	struct machine machine = { .common = common, .code = instructions };

	common->initial = (struct cfi_state){ .rule.kind = RULE_UNSUPPORTED };
	machine.state = common->initial;
	while (machine.code.left)
		run_instruction(&machine);
	common->initial = machine.state;
	return !machine.code.failed;
}

bool cfi_run_function(const struct cfi_common *common, struct slice instructions, uint64_t start,
		      uint64_t end, struct unwind_table *table, struct rule_set *rules)
{
	struct machine machine;
	uint64_t address = start;

	machine.common = common;
	machine.code = instructions;
	machine.state = common->initial;
	machine.remembered_count = 0;
	while (address < end) {
		struct unwind_rule rule;
		uint64_t advance = 0;

		while (machine.code.left && !advance)
			advance = run_instruction(&machine) * common->code_alignment;
		rule = current_rule(&machine);
		unwind_table_append(table, address, rule_set_add(rules, &rule), address == start);
		address = advance && advance < end - address ? address + advance : end;
	}
	unwind_table_append(table, end, UNWIND_RULE_NO_CFI, false);
	return !machine.code.failed;
}
