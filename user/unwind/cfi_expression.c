#include "unwind/cfi_expression.h"

#include <dwarf.h>

/* DW_OP_bregN OFFSET */
static bool take_register_offset(struct slice *expression, uint16_t *number, int32_t *offset)
{
	uint64_t opcode = slice_byte(expression);
	int64_t operand = slice_signed_varint(expression);

	*number = opcode - DW_OP_breg0;
	*offset = (int32_t)operand;
	return !expression->failed && *number < UNWIND_REGISTER_COUNT && *offset == operand;
}

/* What follows the stack pointer in a lazy-binding PLT: + (((pc & 15) >= PUSHED_AT) << 3) */
static bool match_plt(struct slice rest, int16_t *pushed_at)
{
	enum {
		PUSHED_AT_INDEX = 4
	};
	uint8_t pattern[] = { DW_OP_breg16, 0,          DW_OP_lit15, DW_OP_and, DW_OP_lit0,
			      DW_OP_ge,     DW_OP_lit3, DW_OP_shl,   DW_OP_plus };

	if (rest.left != sizeof(pattern))
		return false;
	pattern[PUSHED_AT_INDEX] = rest.next[PUSHED_AT_INDEX];
	*pushed_at = (int16_t)(pattern[PUSHED_AT_INDEX] - DW_OP_lit0);
	return *pushed_at >= 0 && *pushed_at < 16 && !memcmp(pattern, rest.next, sizeof(pattern));
}

/* DW_OP_deref, then perhaps DW_OP_plus_uconst ADDEND */
static bool match_indirect(struct slice rest, int16_t *addend)
{
	uint64_t operand = 0;

	if (slice_byte(&rest) != DW_OP_deref)
		return false;
	if (rest.left) {
		if (slice_byte(&rest) != DW_OP_plus_uconst)
			return false;
		operand = slice_varint(&rest);
	}
	*addend = (int16_t)operand;
	return !rest.failed && !rest.left && operand <= INT16_MAX;
}

void cfi_cfa_expression(struct slice expression, struct unwind_rule *rule)
{
	uint16_t number;

	rule->kind = RULE_UNSUPPORTED;
	rule->cfa_addend = 0;
	if (!take_register_offset(&expression, &number, &rule->cfa_offset))
		return;
	rule->cfa_register = number;
	if (!expression.left)
		rule->kind = RULE_OFFSET;
	else if (match_indirect(expression, &rule->cfa_addend))
		rule->kind = RULE_INDIRECT;
	else if (match_plt(expression, &rule->cfa_addend))
		rule->kind = RULE_PLT;
}

struct unwind_location cfi_register_expression(struct slice expression,
					       enum unwind_location_kind kind)
{
	struct unwind_location location = { .kind = kind };

	if (take_register_offset(&expression, &location.base, &location.offset) && !expression.left)
		return location;
	return (struct unwind_location){ .kind = LOCATION_UNKNOWN };
}
