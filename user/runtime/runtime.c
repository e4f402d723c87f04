#include "runtime/runtime.h"

#define RUNTIME_ROW(name) &name##_runtime,

const struct runtime *const all_runtimes[] = { FOR_EACH_RUNTIME(RUNTIME_ROW) NULL };

const struct runtime *runtime_detect(int fd)
{
	AUTO_ELF struct elf_file file = { 0 };

	if (!elf_file_open(&file, fd))
		return NULL;
	for (const struct runtime *const *runtime = all_runtimes; *runtime; runtime++) {
		if ((*runtime)->detect(&file))
			return *runtime;
	}
	return NULL;
}

bool has_dynamic_name(const struct elf_file *file, const char *text)
{
	struct slice names = elf_file_section_bytes(file, ".dynstr", ELF_MAX_SECTION_BYTES);

	return names.left && memmem(names.next, names.left, text, strlen(text));
}

GElf_Sym defined_symbol(const struct elf_file *file, const char *name)
{
	struct slice names = elf_file_section_bytes(file, ".dynstr", ELF_MAX_SECTION_BYTES);
	GElf_Shdr header;
	Elf_Scn *section = elf_file_section(file, ".dynsym", &header);
	Elf_Data *symbols = section && header.sh_size <= ELF_MAX_SECTION_BYTES
				    ? elf_getdata(section, NULL)
				    : NULL;
	size_t size = strlen(name) + 1;
	GElf_Sym symbol;

	for (int index = 0; symbols && gelf_getsym(symbols, index, &symbol); index++) {
		if (symbol.st_shndx != SHN_UNDEF && symbol.st_name + size <= names.left &&
		    !memcmp(names.next + symbol.st_name, name, size))
			return symbol;
	}
	return (GElf_Sym){ 0 };
}
