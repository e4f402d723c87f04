#include "binary/go_layout.h"

enum {
	/* A field is its name's address, its type's, and its offset. */
	FIELD_BYTES = 24,
	MAX_FIELDS = 256,
	/* What bpf/unwind/go_step.h takes for granted. */
	G_M = 48,
	G_SCHED = 56,
};

struct types {
	uint64_t address;
	struct buffer bytes;
	/* Go 1.18 keeps a flag in an offset's lowest bit. */
	unsigned int offset_shift;
};

static struct slice bytes_at(const struct types *types, uint64_t address)
{
	struct slice bytes = slice_of(types->bytes.items, types->bytes.count);

	slice_take(&bytes, address - types->address);
	return bytes;
}

static uint64_t find_bytes(const struct types *types, const void *bytes, size_t length)
{
	const uint8_t *found = memmem(types->bytes.items, types->bytes.count, bytes, length);

	return found ? types->address + (found - types->bytes.items) : 0;
}

/* The fields of a struct, from one whose name no other struct has. A name is stored once, as a byte
 * of flags, its length and its text. */
static struct slice fields_from(const struct types *types, const char *name)
{
	AUTO_BUFFER struct buffer stored = { 0 };
	uint64_t address;

	vector_push(&stored, 0);
	buffer_append_sized_text(&stored, name);
	address = find_bytes(types, stored.items, stored.count);
	return bytes_at(types, address ? find_bytes(types, &address, sizeof(address)) : 0);
}

/* The offset of the field with that name, or of the one `later` fields after it; or 0. */
static uint16_t offset_of(const struct types *types, struct slice fields, const char *wanted,
			  size_t later)
{
	for (size_t index = 0; index < MAX_FIELDS && fields.left; index++) {
		struct slice field = fields;
		struct slice name = bytes_at(types, slice_fixed(&field, 8));

		slice_byte(&name);
		name = slice_take_sized(&name);
		if (name.left == strlen(wanted) && !memcmp(name.next, wanted, name.left)) {
			slice_take(&field, later * FIELD_BYTES + 8);
			return slice_fixed(&field, 8) >> types->offset_shift;
		}
		slice_take(&fields, FIELD_BYTES);
	}
	return 0;
}

bool go_layout_read(struct go_layout *layout, const struct go_table *table)
{
	struct types types = { table->types, .offset_shift = go_minor_version(table->file) == 18 };
	bool is_known = false;

	elf_file_read(table->file, table->types, table->types_end - table->types, &types.bytes);
	if (table->types && types.bytes.count) {
		struct slice g = fields_from(&types, "_defer");

		*layout = (struct go_layout){
			.m_curg = offset_of(&types, fields_from(&types, "morebuf"), "curg", 0),
			/* It is the last word of g.sched. */
			.g_sched_bp = offset_of(&types, g, "sched", 1) - 8,
			.g_goid = offset_of(&types, g, "goid", 0),
			.g_labels = offset_of(&types, g, "labels", 0),
		};
		is_known = layout->m_curg && offset_of(&types, g, "m", 0) == G_M &&
			   offset_of(&types, g, "sched", 0) == G_SCHED;
	}
	buffer_free(&types.bytes);
	return is_known;
}
