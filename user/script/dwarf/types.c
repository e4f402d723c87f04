/* Types and their members. */
#include "script/dwarf/reader.h"

enum {
	MAX_MEMBERS = 1 << 16,
};

static uint32_t number_with(struct reader *reader, Dwarf_Die *type, uint32_t dimension)
{
	uint64_t key = hash_bytes(&type->addr, sizeof(type->addr), dimension);

	if (!hash_map_get(&reader->type_numbers, key)) {
		vector_push(&reader->types, (struct numbered_type){ *type, dimension });
		hash_map_set(&reader->type_numbers, key, reader->types.count);
	}
	return hash_map_get(&reader->type_numbers, key);
}

uint32_t type_number(struct reader *reader, Dwarf_Die *type)
{
	return number_with(reader, type, 0);
}

uint32_t type_number_of(struct reader *reader, Dwarf_Die *die)
{
	Dwarf_Die type;

	return die_follow(die, DW_AT_type, &type) ? type_number(reader, &type) : 0;
}

bool is_aggregate(Dwarf_Die *type)
{
	int tag = dwarf_tag(type);

	return tag == DW_TAG_structure_type || tag == DW_TAG_class_type || tag == DW_TAG_union_type;
}

static bool make_plain(struct reader *reader, Dwarf_Die *type)
{
	Dwarf_Die whole;

	if (dwarf_peel_type(type, type))
		return false;
	if (die_follow(type, DW_AT_signature, &whole) ||
	    (is_aggregate(type) && dwarf_hasattr(type, DW_AT_declaration) &&
	     find_definition(reader, NULL,
			     (struct wanted_definition){ qualified_name(reader, type), NULL, true },
			     &whole)))
		*type = whole;
	return true;
}

bool plain_type_of(struct reader *reader, Dwarf_Die *die, Dwarf_Die *type)
{
	return die_follow(die, DW_AT_type, type) && make_plain(reader, type);
}

uint64_t type_bytes(Dwarf_Die *type)
{
	Dwarf_Word bytes;

	return dwarf_aggregate_size(type, &bytes) ? 0 : bytes;
}

/* As SystemTap spells it. */
static void append_name(Dwarf_Die *type, int depth, struct buffer *out)
{
	static const struct {
		int tag;
		const char *prefix, *suffix;
	} spellings[] = {
		{ DW_TAG_structure_type, "struct ", NULL },
		{ DW_TAG_class_type, "class ", NULL },
		{ DW_TAG_union_type, "union ", NULL },
		{ DW_TAG_enumeration_type, "enum ", NULL },
		{ DW_TAG_subroutine_type, "function", NULL },
		{ DW_TAG_pointer_type, NULL, "*" },
		{ DW_TAG_reference_type, NULL, "&" },
		{ DW_TAG_rvalue_reference_type, NULL, "&&" },
		{ DW_TAG_array_type, NULL, "[]" },
		{ DW_TAG_const_type, NULL, " const" },
		{ DW_TAG_volatile_type, NULL, " volatile" },
		{ DW_TAG_restrict_type, NULL, "" },
		{ DW_TAG_atomic_type, NULL, "" },
	};
	const char *name = dwarf_diename(type);
	const char *prefix = "";
	Dwarf_Die inner;

	for (size_t index = 0; index < ARRAY_LENGTH(spellings); index++) {
		if (spellings[index].tag != dwarf_tag(type))
			continue;
		prefix = spellings[index].prefix;
		if (prefix)
			break;
		if (depth < MAX_DIE_DEPTH && die_follow(type, DW_AT_type, &inner))
			append_name(&inner, depth + 1, out);
		else
			buffer_printf(out, "void");
		buffer_printf(out, "%s", spellings[index].suffix);
		return;
	}
	buffer_printf(out, "%s%s", prefix, name ? name : is_aggregate(type) ? "{...}" : "");
}

static void describe_scalar(struct reader *reader, Dwarf_Die *type, struct c_type *described)
{
	Dwarf_Die underlying;
	uint64_t encoding;

	if (dwarf_tag(type) == DW_TAG_enumeration_type && plain_type_of(reader, type, &underlying))
		type = &underlying;
	encoding = die_number(type, DW_AT_encoding, DW_ATE_signed);
	described->is_signed = encoding == DW_ATE_signed || encoding == DW_ATE_signed_char;
	described->kind = described->is_signed || encoding == DW_ATE_unsigned ||
					  encoding == DW_ATE_unsigned_char ||
					  encoding == DW_ATE_boolean || encoding == DW_ATE_UTF
				  ? C_INTEGER
				  : C_UNREADABLE;
}

/* One DIE has all the dimensions of `int a[2][3]`. */
static void describe_array(struct reader *reader, struct numbered_type array,
			   struct c_type *described)
{
	uint32_t dimensions = 0;
	Dwarf_Die element;

	described->kind = C_ARRAY;
	described->bytes = plain_type_of(reader, &array.die, &element) ? type_bytes(&element) : 0;
	die_for_each_child(range, &array.die) {
		if (dimensions++ >= array.dimension)
			described->bytes *=
				die_number(&range, DW_AT_count,
					   die_number(&range, DW_AT_upper_bound, UINT64_MAX) + 1);
	}
	described->target = array.dimension + 1 < dimensions
				    ? number_with(reader, &array.die, array.dimension + 1)
				    : type_number_of(reader, &array.die);
}

static struct c_type describe(struct reader *reader, struct numbered_type type)
{
	struct c_type described = { .kind = C_OTHER };
	int tag;

	if (!make_plain(reader, &type.die))
		return described;
	tag = dwarf_tag(&type.die);
	described.bytes = type_bytes(&type.die);
	if (is_aggregate(&type.die)) {
		described.kind = C_STRUCT;
	} else if (tag == DW_TAG_pointer_type || tag == DW_TAG_reference_type ||
		   tag == DW_TAG_rvalue_reference_type) {
		described.kind = C_POINTER;
		described.bytes = WORD_BYTES;
		described.target = type_number_of(reader, &type.die);
	} else if (tag == DW_TAG_array_type) {
		describe_array(reader, type, &described);
	} else if (tag == DW_TAG_base_type || tag == DW_TAG_enumeration_type) {
		describe_scalar(reader, &type.die, &described);
	} else if (tag != DW_TAG_subroutine_type) {
		described.kind = C_UNREADABLE;
	}
	return described;
}

void put_description(struct reader *reader, uint64_t number, struct buffer *out)
{
	struct c_type described = { .kind = C_OTHER };
	AUTO_BUFFER struct buffer name = { 0 };

	if (number && number <= reader->types.count) {
		append_name(&reader->types.items[number - 1].die, 0, &name);
		described = describe(reader, reader->types.items[number - 1]);
	}
	buffer_append_varint(out, described.kind);
	buffer_append_varint(out, described.bytes);
	buffer_append_varint(out, described.is_signed);
	buffer_append_varint(out, described.target);
	buffer_append_sized_text(out, number ? buffer_text(&name) : "void");
}

bool member_bit_offset(struct reader *reader, Dwarf_Die *member, uint64_t *offset)
{
	int tag = dwarf_tag(member);
	uint64_t bytes = 0;
	Dwarf_Attribute location;
	Dwarf_Die type;
	Dwarf_Op *ops;
	size_t count;

	if ((tag != DW_TAG_member && tag != DW_TAG_inheritance) ||
	    dwarf_hasattr(member, DW_AT_declaration))
		return false;
	/* libdw presents a plain number as this one operation too. */
	if (dwarf_attr(member, DW_AT_data_member_location, &location)) {
		bytes = die_number(member, DW_AT_data_member_location, UINT64_MAX);
		if (bytes == UINT64_MAX && !dwarf_getlocation(&location, &ops, &count) &&
		    count == 1 && ops->atom == DW_OP_plus_uconst)
			bytes = ops->number;
		if (bytes == UINT64_MAX)
			return false;
	}
	*offset = die_number(member, DW_AT_data_bit_offset, 8 * bytes);
	/* The older attribute counts from the top bit of the storage unit. */
	if (dwarf_hasattr(member, DW_AT_bit_offset) && plain_type_of(reader, member, &type))
		*offset += 8 * die_number(member, DW_AT_byte_size, type_bytes(&type)) -
			   die_number(member, DW_AT_bit_offset, 0) -
			   die_number(member, DW_AT_bit_size, 0);
	return true;
}

struct member_walk {
	struct reader *reader;
	struct buffer *out;
	size_t visited;
};

/* A class's own members come first, since they hide those of its bases. */
static void add_members(struct member_walk *walk, Dwarf_Die *type, uint64_t start, int depth)
{
	for (int of_bases = 0; of_bases < 2 && depth < MAX_DIE_DEPTH; of_bases++) {
		die_for_each_child(member, type) {
			const char *name = dwarf_diename(&member);
			uint64_t offset;
			Dwarf_Die inner;

			if ((dwarf_tag(&member) == DW_TAG_inheritance) != of_bases ||
			    !member_bit_offset(walk->reader, &member, &offset) ||
			    walk->visited++ > MAX_MEMBERS)
				continue;
			if (name && !of_bases) {
				buffer_append_sized_text(walk->out, name);
				buffer_append_varint(walk->out,
						     type_number_of(walk->reader, &member));
				buffer_append_varint(walk->out, start + offset);
				buffer_append_varint(walk->out,
						     die_number(&member, DW_AT_bit_size, 0));
			} else if (plain_type_of(walk->reader, &member, &inner)) {
				add_members(walk, &inner, start + offset, depth + 1);
			}
		}
	}
}

void put_members(struct reader *reader, uint64_t number, struct buffer *out)
{
	Dwarf_Die type;

	if (!number || number > reader->types.count)
		return;
	type = reader->types.items[number - 1].die;
	if (make_plain(reader, &type))
		add_members(&(struct member_walk){ reader, out, 0 }, &type, 0, 0);
}
