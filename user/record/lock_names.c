#include "record/lock_names.h"

#include <inttypes.h>

#include "base/file.h"
#include "base/text.h"
#include "binary/demangle.h"
#include "binary/rooted_open.h"
#include "capture/labels.h"

struct variable {
	uint64_t start;
	uint64_t size;
	size_t name_offset;
};

struct variables {
	/* Sorted by their starts. */
	struct variable *items;
	size_t count;
	size_t capacity;
	struct buffer names;
};

static bool is_writable(const struct image *image, uint64_t address)
{
	vector_for_each(segment, &image->segments) {
		if (segment->p_type == PT_LOAD && segment->p_flags & PF_W &&
		    address - segment->p_vaddr < segment->p_memsz)
			return true;
	}
	return false;
}

static void read_table(struct variables *variables, const struct image *image,
		       const struct elf_file *file, const char *section_name)
{
	GElf_Shdr header;
	Elf_Scn *section = elf_file_section(file, section_name, &header);
	struct slice table;
	struct slice names;

	if (!section)
		return;
	table = elf_section_bytes(section, ELF_MAX_SECTION_BYTES);
	names = elf_section_bytes(elf_getscn(file->elf, header.sh_link), ELF_MAX_SECTION_BYTES);
	variables->names.count = 0;
	buffer_append(&variables->names, names.next, names.left);
	while (table.left >= sizeof(Elf64_Sym)) {
		Elf64_Sym symbol;

		memcpy(&symbol, slice_take(&table, sizeof(symbol)).next, sizeof(symbol));
		if (ELF64_ST_TYPE(symbol.st_info) == STT_OBJECT && symbol.st_name &&
		    symbol.st_name < names.left && symbol.st_size &&
		    is_writable(image, symbol.st_value))
			vector_push(variables, (struct variable){ symbol.st_value, symbol.st_size,
								  symbol.st_name });
	}
}

static int compare_variables(const void *left, const void *right)
{
	return COMPARE(((const struct variable *)left)->start,
		       ((const struct variable *)right)->start);
}

/* The path may name another file by now, which the digest tells. */
static struct variables *read_variables(const struct process_code *code, const struct image *image)
{
	struct variables *variables = must_calloc(1, sizeof(*variables));
	AUTO_CLOSE int root = file_origin_open_root(&code->origin);
	AUTO_CLOSE int fd = open_regular_in_root(root, image->path);
	AUTO_ELF struct elf_file file = { 0 };

	if (fd < 0 || image_digest_of(fd, image->path, 0) != image->digest ||
	    !elf_file_open(&file, fd) || !elf_file_is_native(&file))
		return variables;
	read_table(variables, image, &file, ".symtab");
	if (!variables->count)
		read_table(variables, image, &file, ".dynsym");
	vector_sort(variables, compare_variables);
	return variables;
}

static char *name_in_image(struct lock_names *names, const struct process_code *code,
			   const struct image *image, uint64_t address)
{
	struct variables *variables = hash_map_get_pointer(&names->images, image->digest);
	const struct variable *variable;
	AUTO_FREE char *name = NULL;
	size_t count;

	if (!variables) {
		variables = read_variables(code, image);
		hash_map_set_pointer(&names->images, image->digest, variables);
	}
	count = vector_count_up_to(variables, start, address);
	variable = count ? &variables->items[count - 1] : NULL;
	if (!variable || address - variable->start >= variable->size)
		return must_format("%s+0x%" PRIx64, text_base_name(image->path), address);
	name = demangle(buffer_text(&variables->names) + variable->name_offset);
	if (address == variable->start)
		return must_format("%.*s", DEMANGLED_MAX_BYTES, name);
	return must_format("%.*s+0x%" PRIx64, DEMANGLED_MAX_BYTES, name, address - variable->start);
}

struct lock_name lock_names_describe(struct lock_names *names, const struct process_code *code,
				     uint64_t address)
{
	/* Only code is known to be mapped, and a file's data follows its code. */
	size_t before = vector_count_up_to(&code->space.mappings, start, address);
	const struct mapping *mapping = before ? &code->space.mappings.items[before - 1] : NULL;

	if (mapping && is_writable(mapping->image, address - mapping->bias))
		return (struct lock_name){ KIND_FUTEX, name_in_image(names, code, mapping->image,
								     address - mapping->bias) };
	return (struct lock_name){ KIND_FUTEX, must_format("0x%" PRIx64, address) };
}

void lock_names_free(struct lock_names *names)
{
	hash_map_for_each(entry, &names->images) {
		struct variables *variables = entry->pointer;

		buffer_free(&variables->names);
		free(variables->items);
	}
	hash_map_free_with_pointers(&names->images);
}
