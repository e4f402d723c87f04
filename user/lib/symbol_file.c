#include "lib/symbol_file.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/vector.h"

struct open_file {
	int fd;
	uint64_t size;
	Elf64_Shdr *sections;
	size_t section_count;
};

/* Read, not mapped: a build may truncate the file meanwhile. A zero byte follows the contents. */
static void *read_part(const struct open_file *file, uint64_t offset, uint64_t size)
{
	char *bytes = size <= file->size && offset <= file->size ? calloc(1, size + 1) : NULL;

	if (bytes && file_read_at(file->fd, bytes, size, offset)) {
		free(bytes);
		return NULL;
	}
	return bytes;
}

static bool read_sections(struct open_file *file)
{
	AUTO_FREE Elf64_Ehdr *header = read_part(file, 0, sizeof(*header));

	if (!header || memcmp(header->e_ident, ELFMAG, SELFMAG) != 0 ||
	    header->e_shentsize != sizeof(Elf64_Shdr))
		return false;
	file->section_count = header->e_shnum;
	file->sections = read_part(file, header->e_shoff, header->e_shnum * sizeof(Elf64_Shdr));
	return file->sections;
}

static bool has_build_id(const struct open_file *file, const struct build_id *wanted)
{
	struct build_id found = { 0 };

	for (size_t index = 0; index < file->section_count && !found.length; index++) {
		const Elf64_Shdr *section = &file->sections[index];
		AUTO_FREE void *notes = NULL;

		if (section->sh_type == SHT_NOTE)
			notes = read_part(file, section->sh_offset, section->sh_size);
		if (notes)
			found = build_id_from_notes(slice_of(notes, section->sh_size),
						    section->sh_addralign);
	}
	return !wanted->length || build_id_is_same(found, *wanted);
}

static const Elf64_Shdr *find_section(const struct open_file *file, uint32_t type)
{
	for (size_t index = 0; index < file->section_count; index++) {
		if (file->sections[index].sh_type == type)
			return &file->sections[index];
	}
	return NULL;
}

/* Of the names for one address, a global one comes first. */
static int compare_symbols(const void *left_pointer, const void *right_pointer)
{
	const Elf64_Sym *left = left_pointer;
	const Elf64_Sym *right = right_pointer;

	if (left->st_value != right->st_value)
		return COMPARE(left->st_value, right->st_value);
	return COMPARE(ELF64_ST_BIND(left->st_info) == STB_LOCAL,
		       ELF64_ST_BIND(right->st_info) == STB_LOCAL);
}

static bool read_symbols(const struct open_file *opened, struct symbol_file *file)
{
	const Elf64_Shdr *table = find_section(opened, SHT_SYMTAB);
	const Elf64_Shdr *names;

	if (!table)
		table = find_section(opened, SHT_DYNSYM);
	if (!table || table->sh_link >= opened->section_count)
		return false;
	names = &opened->sections[table->sh_link];
	file->names = read_part(opened, names->sh_offset, names->sh_size);
	file->names_size = names->sh_size;
	file->symbols = read_part(opened, table->sh_offset, table->sh_size);
	if (!file->names || !file->symbols)
		return false;
	for (size_t index = 0; index < table->sh_size / sizeof(Elf64_Sym); index++) {
		const Elf64_Sym *symbol = &file->symbols[index];

		if (ELF64_ST_TYPE(symbol->st_info) == STT_FUNC && symbol->st_value &&
		    symbol->st_name < file->names_size)
			file->symbols[file->count++] = *symbol;
	}
	qsort(file->symbols, file->count, sizeof(Elf64_Sym), compare_symbols);
	return true;
}

bool symbol_file_load(struct symbol_file *file, const char *path, const struct build_id *build_id)
{
	struct open_file opened = { .fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK) };
	struct stat status;
	bool is_loaded;

	if (opened.fd < 0)
		return false;
	opened.size = fstat(opened.fd, &status) ? 0 : status.st_size;
	is_loaded = read_sections(&opened) && has_build_id(&opened, build_id) &&
		    read_symbols(&opened, file);
	free(opened.sections);
	close(opened.fd);
	if (!is_loaded)
		symbol_file_free(file);
	return is_loaded;
}

const char *symbol_file_find(const struct symbol_file *file, uint64_t address)
{
	size_t below =
		sorted_count_up_to(file->symbols, file->count, sizeof(Elf64_Sym),
				   offsetof(Elf64_Sym, st_value), sizeof(Elf64_Addr), address - 1);

	if (below == file->count || file->symbols[below].st_value != address)
		return NULL;
	return file->names + file->symbols[below].st_name;
}

void symbol_file_free(struct symbol_file *file)
{
	free(file->symbols);
	free(file->names);
	*file = (struct symbol_file){ 0 };
}
