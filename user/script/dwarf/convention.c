/* Where a parameter is at a function's first instruction, by the System V and AAPCS64 conventions.
 * DWARF often gives only the slot that the prologue will copy it to, and always does at -O0. */
#include "base/text.h"
#include "script/dwarf/reader.h"

#ifdef __x86_64__
static const uint8_t argument_registers[] = { 5, 4, 1, 2, 8, 9 };
#define IS_ARM64 false
#else
static const uint8_t argument_registers[] = { 0, 1, 2, 3, 4, 5, 6, 7 };
#define IS_ARM64 true
#endif

enum {
	FLOAT_REGISTERS = 8,
	MAX_REGISTER_BYTES = 2 * WORD_BYTES,
	/* In an arm64 struct that travels in floating-point registers. */
	MAX_FLOAT_MEMBERS = 4,
	MAX_FIELDS = 4096,
};

struct shape {
	uint64_t bytes;
	/* A bit for each of its first two words that holds an integer, and one that holds a float.
	 */
	uint8_t integer_words, float_words;
	/* The size of its floats; 1 if they differ, or it has anything else. */
	uint64_t float_bytes;
	/* C++ passes the address of what it cannot copy bit by bit. */
	bool is_by_reference;
	bool is_unknown;
	/* A vector, a long double, or what is packed or overaligned: each has rules of its own. */
	bool is_unusual;
	size_t fields;
};

bool is_argument_register(uint64_t number)
{
	return number <= UINT8_MAX &&
	       memchr(argument_registers, (int)number, sizeof(argument_registers));
}

static bool is_copy_constructor(struct reader *reader, Dwarf_Die *method, Dwarf_Die *type)
{
	const char *name = dwarf_diename(method), *class = dwarf_diename(type);
	Dwarf_Die reference, target;
	bool takes_own = false;
	int count = 0;

	if (!name || !class || strlen(name) != strcspn(class, "<") ||
	    !text_starts_with(class, name))
		return false;
	die_for_each_child(parameter, method) {
		if (dwarf_tag(&parameter) != DW_TAG_formal_parameter ||
		    dwarf_hasattr(&parameter, DW_AT_artificial))
			continue;
		count++;
		takes_own = plain_type_of(reader, &parameter, &reference) &&
			    dwarf_tag(&reference) != DW_TAG_pointer_type &&
			    plain_type_of(reader, &reference, &target) && target.addr == type->addr;
	}
	return count == 1 && takes_own;
}

/* clang states the outcome, and gcc only the methods. */
static void note_method(struct reader *reader, Dwarf_Die *method, Dwarf_Die *type,
			struct shape *shape)
{
	const char *name = dwarf_diename(method);

	if (die_number(method, DW_AT_virtuality, 0))
		shape->is_by_reference = true;
	if (dwarf_tag(method) != DW_TAG_subprogram || dwarf_hasattr(method, DW_AT_artificial) ||
	    die_number(method, DW_AT_defaulted, 0) == DW_DEFAULTED_in_class ||
	    !((name && *name == '~') || is_copy_constructor(reader, method, type)))
		return;
	if (dwarf_hasattr(method, DW_AT_deleted))
		shape->is_unknown = true;
	else
		shape->is_by_reference = true;
}

static void add_scalar(Dwarf_Die *type, uint64_t offset, struct shape *shape)
{
	uint64_t encoding = die_number(type, DW_AT_encoding, 0);
	uint64_t bytes = type_bytes(type);
	uint8_t word = offset < MAX_REGISTER_BYTES ? 1U << offset / WORD_BYTES : 0;

	shape->is_unusual |= !bytes || bytes > WORD_BYTES || offset % bytes ||
			     encoding == DW_ATE_complex_float ||
			     dwarf_tag(type) == DW_TAG_ptr_to_member_type;
	if (encoding == DW_ATE_float)
		shape->float_words |= word;
	else
		shape->integer_words |= word;
	shape->float_bytes =
		encoding == DW_ATE_float && (!shape->float_bytes || shape->float_bytes == bytes)
			? bytes
			: 1;
}

static void add_fields(struct reader *reader, Dwarf_Die *type, uint64_t offset, int depth,
		       struct shape *shape)
{
	uint64_t stated = die_number(type, DW_AT_calling_convention, 0);
	Dwarf_Die inner;
	uint64_t bits;

	shape->is_unusual |= dwarf_hasattr(type, DW_AT_GNU_vector) ||
			     die_number(type, DW_AT_alignment, 0) > WORD_BYTES;
	shape->is_by_reference |= stated == DW_CC_pass_by_reference;
	if (depth == MAX_DIE_DEPTH || shape->fields++ > MAX_FIELDS ||
	    dwarf_hasattr(type, DW_AT_declaration)) {
		shape->is_unknown = true;
	} else if (dwarf_tag(type) == DW_TAG_array_type && plain_type_of(reader, type, &inner)) {
		for (uint64_t at = 0; at < MIN(type_bytes(type), MAX_REGISTER_BYTES);
		     at += MAX(type_bytes(&inner), 1))
			add_fields(reader, &inner, offset + at, depth + 1, shape);
	} else if (!is_aggregate(type)) {
		add_scalar(type, offset, shape);
	} else {
		die_for_each_child(member, type) {
			if (!stated)
				note_method(reader, &member, type, shape);
			if (!member_bit_offset(reader, &member, &bits) ||
			    !plain_type_of(reader, &member, &inner))
				continue;
			if (dwarf_hasattr(&member, DW_AT_bit_size))
				bits -= bits % (8 * MAX(type_bytes(&inner), 1) ?: 1);
			add_fields(reader, &inner, offset + bits / 8, depth + 1, shape);
		}
	}
}

static struct shape shape_of(struct reader *reader, Dwarf_Die *typed)
{
	struct shape shape = { 0 };
	Dwarf_Die type;

	if (!plain_type_of(reader, typed, &type))
		return (struct shape){ .is_unknown = true };
	shape.bytes = type_bytes(&type);
	add_fields(reader, &type, 0, 0, &shape);
	/* Compilers have disagreed about empty structs. */
	shape.is_unknown |= shape.is_unusual || !(shape.integer_words | shape.float_words);
	shape.is_unknown &= !shape.is_by_reference;
	return shape;
}

struct convention convention_begin(struct reader *reader, Dwarf_Die *function)
{
	struct convention convention = { .is_lost = !die_is_c_or_cxx(function) ||
						    die_number(function, DW_AT_calling_convention,
							       DW_CC_normal) != DW_CC_normal };
	struct shape result;
	Dwarf_Die type;

	/* On x86-64 the address for a large result is a hidden first argument. */
	if (IS_ARM64 || !plain_type_of(reader, function, &type) || !is_aggregate(&type))
		return convention;
	result = shape_of(reader, function);
	convention.is_lost |= result.is_unknown;
	convention.integers = result.is_by_reference || result.bytes > MAX_REGISTER_BYTES;
	return convention;
}

static void take_stack(struct convention *convention, uint64_t bytes, struct whereabouts *found)
{
	struct piece *piece = &found->pieces[found->count++];

	piece->is_in_memory = true;
	expression_add(&piece->expression, PUSH_CFA, 0);
	expression_add(&piece->expression, PUSH_NUMBER, (int64_t)convention->stack_bytes);
	expression_add(&piece->expression, APPLY_OPERATOR, OP_ADD);
	convention->stack_bytes += (bytes + WORD_BYTES - 1) / WORD_BYTES * WORD_BYTES;
}

static void take_words(struct convention *convention, struct shape shape, struct whereabouts *found)
{
	uint32_t integers = __builtin_popcount(shape.integer_words);
	uint32_t floats = __builtin_popcount(shape.float_words & ~shape.integer_words);

	if (shape.bytes > MAX_REGISTER_BYTES ||
	    convention->integers + integers > sizeof(argument_registers) ||
	    convention->floats + floats > FLOAT_REGISTERS) {
		convention->integers = IS_ARM64 ? sizeof(argument_registers) : convention->integers;
		take_stack(convention, shape.bytes, found);
		return;
	}
	convention->floats += floats;
	for (uint32_t word = 0; word < 2; word++) {
		struct piece *piece = &found->pieces[found->count];

		if (!(shape.integer_words >> word & 1))
			continue;
		*piece = (struct piece){ .offset = word * WORD_BYTES, .bytes = WORD_BYTES };
		expression_add(&piece->expression, PUSH_REGISTER,
			       argument_registers[convention->integers++]);
		found->count++;
	}
}

void convention_next(struct reader *reader, struct convention *convention, Dwarf_Die *parameter,
		     struct whereabouts *found)
{
	struct shape shape = shape_of(reader, parameter);
	uint64_t floats = shape.float_bytes > 1 ? shape.bytes / shape.float_bytes : 0;

	*found = (struct whereabouts){ 0 };
	convention->is_lost |= shape.is_unknown;
	if (convention->is_lost)
		return;
	if (IS_ARM64 && !shape.is_by_reference && floats && floats <= MAX_FLOAT_MEMBERS) {
		convention->floats += floats;
		if (convention->floats > FLOAT_REGISTERS)
			take_stack(convention, shape.bytes, found);
		convention->floats = MIN(convention->floats, FLOAT_REGISTERS);
	} else if (shape.is_by_reference || (IS_ARM64 && shape.bytes > MAX_REGISTER_BYTES)) {
		take_words(convention, (struct shape){ .bytes = WORD_BYTES, .integer_words = 1 },
			   found);
		if (found->pieces->is_in_memory)
			expression_add(&found->pieces->expression, APPLY_LOAD, WORD_BYTES);
		found->pieces->is_in_memory = true;
		found->pieces->bytes = 0;
	} else {
		if (IS_ARM64)
			shape.integer_words = shape.bytes > WORD_BYTES ? 3 : 1;
		take_words(convention, shape, found);
	}
	if (!found->count)
		found->problem = "it is in a floating-point register, which a probe cannot read";
}
