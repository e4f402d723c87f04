/* The parameters and locals at an address. */
#include "base/text.h"
#include "script/dwarf/reader.h"

#define NOT_YET_STORED \
	"DWARF gives only where it will be stored; probe a later line with .statement()"

enum {
	MAX_VARIABLES = 1024,
};

struct variable {
	Dwarf_Die die;
	bool is_parameter;
	struct whereabouts at;
};

struct listing {
	struct reader *reader;
	struct code_position position;
	VECTOR(struct variable) variables;
};

static void put_variable(struct reader *reader, struct variable *variable, struct buffer *out)
{
	const char *name = dwarf_diename(&variable->die);

	if (!name)
		return;
	buffer_append_sized_text(out, name);
	buffer_append_varint(out, type_number_of(reader, &variable->die));
	buffer_append_varint(out, variable->is_parameter);
	buffer_append_sized_text(out, variable->at.problem ? variable->at.problem : "");
	buffer_append_varint(out, variable->at.count);
	for (struct piece *piece = variable->at.pieces;
	     piece < variable->at.pieces + variable->at.count; piece++) {
		buffer_append_varint(out, piece->offset);
		buffer_append_varint(out, piece->bytes);
		buffer_append_varint(out, piece->is_in_memory);
		buffer_append_varint(out, piece->expression.count);
		for (uint32_t index = 0; index < piece->expression.count; index++) {
			buffer_append_varint(out, piece->expression.steps[index].kind);
			buffer_append_varint(out, piece->expression.steps[index].number);
		}
	}
}

void put_global(struct reader *reader, Dwarf_Die *die, struct buffer *out)
{
	struct variable variable = { .die = *die };

	locate(die, &(struct code_position){ 0 }, &variable.at);
	put_variable(reader, &variable, out);
}

static bool is_listed(struct listing *listing, Dwarf_Die *die)
{
	vector_for_each(variable, &listing->variables) {
		if (die_origin(&variable->die).addr == die_origin(die).addr)
			return true;
	}
	return false;
}

static void add_children(struct listing *listing, Dwarf_Die *scope, int tag, int depth)
{
	die_for_each_child(child, scope) {
		struct variable *variable;

		if (dwarf_tag(&child) == DW_TAG_GNU_formal_parameter_pack && !depth)
			add_children(listing, &child, tag, depth + 1);
		if (dwarf_tag(&child) != tag || dwarf_hasattr(&child, DW_AT_declaration) ||
		    listing->variables.count == MAX_VARIABLES || is_listed(listing, &child))
			continue;
		vector_extend_to(&listing->variables, listing->variables.count + 1);
		variable = vector_last(&listing->variables);
		variable->die = child;
		variable->is_parameter = tag == DW_TAG_formal_parameter;
		locate(&child, &listing->position, &variable->at);
	}
}

static bool has_ranges(Dwarf_Die *die)
{
	return dwarf_hasattr(die, DW_AT_low_pc) || dwarf_hasattr(die, DW_AT_ranges);
}

/* The innermost come first, since they hide the others. An abstract origin has the statics, and
 * what was optimized out whole. */
static void add_locals(struct listing *listing, Dwarf_Die *scope, int depth)
{
	Dwarf_Die origin = die_origin(scope);

	die_for_each_child(block, scope) {
		if (dwarf_tag(&block) == DW_TAG_lexical_block && depth < MAX_DIE_DEPTH &&
		    has_ranges(&block) && dwarf_haspc(&block, listing->position.address) > 0)
			add_locals(listing, &block, depth + 1);
	}
	add_children(listing, scope, DW_TAG_variable, 0);
	add_children(listing, &origin, DW_TAG_variable, 0);
}

static bool is_static(const struct whereabouts *at)
{
	return at->count == 1 && at->pieces->expression.steps->kind == PUSH_ADDRESS;
}

/* The register that holds all of it, or -1. */
static int64_t sole_register(const struct whereabouts *at)
{
	const struct expression *expression = &at->pieces->expression;

	return at->count == 1 && expression->count == 1 && expression->steps->kind == PUSH_REGISTER
		       ? expression->steps->number
		       : -1;
}

/* A compiler may change the convention of a function that it sees all calls of. That shows in the
 * parameters whose place DWARF does give, or in their absence. */
static bool keeps_convention(struct listing *listing)
{
	Dwarf_Die *function = listing->position.function;
	struct convention convention = convention_begin(listing->reader, function);
	bool is_exported = dwarf_hasattr_integrate(function, DW_AT_external);
	struct whereabouts expected;

	vector_for_each(parameter, &listing->variables) {
		const struct whereabouts *at = &parameter->at;

		convention_next(listing->reader, &convention, &parameter->die, &expected);
		if (!expected.count || at->needs_prologue)
			continue;
		if (sole_register(at) >= 0
			    ? sole_register(at) != sole_register(&expected)
			    : !is_exported && (!at->count ||
					       at->pieces->expression.steps->kind == PUSH_NUMBER))
			return false;
	}
	return true;
}

/* gcc passes an exported function all its arguments, even where DWARF has lost track of some. clang
 * may leave out those that it does not use. */
static bool gets_all_arguments(Dwarf_Die *function)
{
	Dwarf_Attribute producer;
	const char *name;
	Dwarf_Die unit;

	name = dwarf_formstring(
		dwarf_attr(dwarf_diecu(function, &unit, NULL, NULL), DW_AT_producer, &producer));
	return name && text_starts_with(name, "GNU C") &&
	       dwarf_hasattr_integrate(function, DW_AT_external);
}

static void place_arguments(struct listing *listing, bool is_clone)
{
	struct convention convention =
		convention_begin(listing->reader, listing->position.function);
	struct whereabouts expected;

	convention.is_lost |= is_clone || !keeps_convention(listing);
	vector_for_each(parameter, &listing->variables) {
		const struct whereabouts *at = &parameter->at;

		convention_next(listing->reader, &convention, &parameter->die, &expected);
		if (!convention.is_lost && (!at->count || at->pieces->bytes) &&
		    gets_all_arguments(listing->position.function))
			parameter->at = expected;
		/* Other conventions have other registers, so there only memory is in doubt. */
		if (!at->needs_prologue ||
		    (!die_is_c_or_cxx(listing->position.function) && !at->pieces->is_in_memory))
			continue;
		parameter->at = convention.is_lost
					? (struct whereabouts){ .problem = NOT_YET_STORED }
					: expected;
	}
}

/* gcc lists the parameters of an inlined call backwards. */
static int compare_origins(const void *left, const void *right)
{
	Dwarf_Die one = ((const struct variable *)left)->die;
	Dwarf_Die other = ((const struct variable *)right)->die;

	return COMPARE((uintptr_t)die_origin(&one).addr, (uintptr_t)die_origin(&other).addr);
}

/* With -g1, and in Go, a function that returns something has no type either. */
static void put_result(struct listing *listing, Dwarf_Die *function, struct buffer *out)
{
	uint32_t type = type_number_of(listing->reader, function);
	bool is_void =
		die_is_c_or_cxx(function) &&
		(listing->variables.count || dwarf_hasattr_integrate(function, DW_AT_prototyped));

	if (type && die_number(function, DW_AT_calling_convention, 0) == DW_CC_nocall)
		buffer_append_varint(out, RESULT_ALTERED);
	else
		buffer_append_varint(out, type      ? RESULT_TYPED
					  : is_void ? RESULT_VOID
						    : RESULT_UNKNOWN);
	buffer_append_varint(out, type);
}

void put_variables(struct reader *reader, struct instance *instance, uint64_t address,
		   bool is_clone, struct buffer *out)
{
	struct listing listing = { .reader = reader };
	Dwarf_Die origin = die_origin(&instance->die);
	struct instance *function = instance;
	bool is_entry = address == instance->entry;

	while (function->caller)
		function = function->caller;
	listing.position = (struct code_position){ &function->die, address, is_entry,
						   address == function->entry };
	add_children(&listing, &instance->die, DW_TAG_formal_parameter, 0);
	vector_sort(&listing.variables, compare_origins);
	if (is_entry && instance == function)
		place_arguments(&listing, is_clone);
	add_children(&listing, &origin, DW_TAG_formal_parameter, 0);
	vector_sort(&listing.variables, compare_origins);
	put_result(&listing, &instance->die, out);
	listing.position.is_entry = false;
	add_locals(&listing, &instance->die, 0);
	vector_for_each(variable, &listing.variables) {
		if (listing.position.is_before_prologue && !variable->is_parameter &&
		    !is_static(&variable->at) &&
		    (variable->at.needs_prologue || !variable->at.count))
			variable->at = (struct whereabouts){
				.problem = "it has no value yet at the function's entry"
			};
		put_variable(reader, variable, out);
	}
	vector_free(&listing.variables);
}
