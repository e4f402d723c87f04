/* Linkers lay their PLTs out differently, but every entry jumps through a GOT slot, and that slot's
 * relocation names the function. */
#include "binary/plt.h"

const char *const plt_section_names[PLT_SECTION_COUNT] = { ".plt", ".plt.got", ".plt.sec",
							   ".iplt" };

enum {
	MAX_TARGET_NAME_BYTES = 4096,
	MAX_PLT_BYTES = 16 << 20,
};

#ifdef __x86_64__

enum {
	JUMP_SLOT = R_X86_64_JUMP_SLOT,
	GLOBAL_DATA = R_X86_64_GLOB_DAT,
	RESOLVED = R_X86_64_IRELATIVE,
	RELATIVE = R_X86_64_RELATIVE,
};

/* jmp *OFFSET(%rip), perhaps after an endbr64 or mold's own prelude. 0 if there is none. */
static uint64_t slot_of_entry(struct slice code, uint64_t address)
{
	const uint8_t *jump = memmem(code.next, code.left, "\xff\x25", 2);
	size_t after_opcode = jump ? (size_t)(jump - code.next) + 2 : code.left;
	int64_t offset;

	slice_take(&code, after_opcode);
	offset = slice_signed_fixed(&code, 4);
	return code.failed ? 0 : address + after_opcode + 4 + offset;
}

#else

enum {
	JUMP_SLOT = R_AARCH64_JUMP_SLOT,
	GLOBAL_DATA = R_AARCH64_GLOB_DAT,
	RESOLVED = R_AARCH64_IRELATIVE,
	RELATIVE = R_AARCH64_RELATIVE,
};

/* adrp x16, PAGE; ldr x17, [x16, OFFSET], perhaps after a bti. 0 if they are not there. */
static uint64_t slot_of_entry(struct slice code, uint64_t address)
{
	for (; code.left; address += 4) {
		uint32_t adrp = slice_fixed(&code, 4);
		uint32_t pages = (adrp >> 5 & 0x7ffff) << 2 | (adrp >> 29 & 3);
		int64_t page_offset = (int64_t)((uint64_t)pages << 43) >> 31;

		if ((adrp & 0x9f00001f) == 0x90000010)
			return (address & ~0xfffULL) + page_offset +
			       (slice_fixed(&code, 4) >> 10 & 0xfff) * 8;
	}
	return 0;
}

#endif

/* Maps each slot's address to a name in libelf's copy of the string table. */
static void add_slots(const struct elf_file *file, const char *section_name, struct hash_map *slots)
{
	GElf_Shdr header;
	Elf_Scn *section = elf_file_section(file, section_name, &header);
	Elf_Scn *symbols = section ? elf_getscn(file->elf, header.sh_link) : NULL;
	GElf_Rela relocation;

	if (!gelf_getshdr(symbols, &header) || header.sh_type != SHT_DYNSYM ||
	    !elf_section_bytes(section, ELF_MAX_SECTION_BYTES).left)
		return;
	for (int index = 0; gelf_getrela(elf_getdata(section, NULL), index, &relocation); index++) {
		uint64_t type = GELF_R_TYPE(relocation.r_info);
		GElf_Sym symbol;
		char *name;

		if ((type != JUMP_SLOT && type != GLOBAL_DATA) ||
		    !gelf_getsym(elf_getdata(symbols, NULL), (int)GELF_R_SYM(relocation.r_info),
				 &symbol))
			continue;
		name = elf_strptr(file->elf, header.sh_link, symbol.st_name);
		if (name && *name && strnlen(name, MAX_TARGET_NAME_BYTES) < MAX_TARGET_NAME_BYTES)
			hash_map_set_pointer(slots, relocation.r_offset, name);
	}
}

static void visit_section(const struct elf_file *file, const char *section_name,
			  const struct hash_map *slots, plt_visitor *visit, void *context)
{
	GElf_Shdr header;
	struct slice code =
		elf_section_bytes(elf_file_section(file, section_name, &header), MAX_PLT_BYTES);
	size_t entry_bytes = code.left && (header.sh_entsize == 8 || header.sh_entsize == 24)
				     ? header.sh_entsize
				     : 16;

	for (size_t offset = 0; code.left >= entry_bytes; offset += entry_bytes) {
		uint64_t start = header.sh_addr + offset;
		const char *target = hash_map_get_pointer(
			slots, slot_of_entry(slice_take(&code, entry_bytes), start));

		if (target)
			visit(context, start, start + entry_bytes, target);
	}
}

void plt_for_each_entry(const struct elf_file *file, plt_visitor *visit, void *context)
{
	struct hash_map slots = { 0 };

	if (!elf_file_is_native(file))
		return;
	add_slots(file, ".rela.plt", &slots);
	add_slots(file, ".rela.dyn", &slots);
	for (size_t index = 0; index < PLT_SECTION_COUNT; index++)
		visit_section(file, plt_section_names[index], &slots, visit, context);
	hash_map_free(&slots);
}

uint64_t plt_slot_of(const struct elf_file *file, uint64_t entry)
{
	AUTO_BUFFER struct buffer code = { 0 };

	elf_file_read(file, entry, 16, &code);
	return code.count ? slot_of_entry(slice_of(code.items, code.count), entry) : 0;
}

void got_read(struct got *got, const struct elf_file *file)
{
	static const char *const sections[] = { ".rela.plt", ".rela.dyn" };
	GElf_Shdr header = { 0 };

	elf_file_section(file, ".got", &header);
	for (size_t index = 0; index < ARRAY_LENGTH(sections); index++) {
		struct slice table =
			elf_file_section_bytes(file, sections[index], ELF_MAX_SECTION_BYTES);

		add_slots(file, sections[index], &got->imports);
		for (size_t at = 0; at + sizeof(Elf64_Rela) <= table.left;
		     at += sizeof(Elf64_Rela)) {
			Elf64_Rela relocation;

			memcpy(&relocation, table.next + at, sizeof(relocation));
			if (ELF64_R_TYPE(relocation.r_info) == RESOLVED)
				hash_map_set(&got->resolvers, relocation.r_offset,
					     relocation.r_addend);
			else if (ELF64_R_TYPE(relocation.r_info) == RELATIVE &&
				 relocation.r_offset - header.sh_addr < header.sh_size)
				hash_map_set(&got->addresses, relocation.r_offset,
					     relocation.r_addend);
		}
	}
}

void got_free(struct got *got)
{
	hash_map_free(&got->imports);
	hash_map_free(&got->addresses);
	hash_map_free(&got->resolvers);
}
