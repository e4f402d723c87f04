#include "binary/build_id.h"

#include <elf.h>

static void skip_padding(struct slice *notes, size_t total, size_t alignment)
{
	size_t padding = -(total - notes->left) & (alignment == 8 ? 7 : 3);

	slice_take(notes, MIN(padding, notes->left));
}

struct build_id build_id_from_notes(struct slice notes, size_t alignment)
{
	size_t total = notes.left;

	while (notes.left) {
		size_t name_bytes = slice_fixed(&notes, 4);
		size_t value_bytes = slice_fixed(&notes, 4);
		uint32_t type = slice_fixed(&notes, 4);
		struct slice name = slice_take(&notes, name_bytes);
		struct slice value;

		skip_padding(&notes, total, alignment);
		value = slice_take(&notes, value_bytes);
		skip_padding(&notes, total, alignment);
		if (type != NT_GNU_BUILD_ID || !value.left || name.left != sizeof(ELF_NOTE_GNU) ||
		    memcmp(name.next, ELF_NOTE_GNU, name.left) != 0)
			continue;
		return build_id_from_bytes(value.next, value.left);
	}
	return (struct build_id){ 0 };
}

struct build_id build_id_from_bytes(const void *bytes, size_t length)
{
	struct build_id id = { .length = MIN(length, BUILD_ID_MAX_BYTES) };

	if (length)
		memcpy(id.bytes, bytes, id.length);
	return id;
}
