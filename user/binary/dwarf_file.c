#include "binary/dwarf_file.h"

#include <dwarf.h>
#include <sys/mman.h>
#include <unistd.h>
#include <zstd.h>

#include "base/text.h"
#include "binary/elf_file.h"

#ifndef ELFCOMPRESS_ZSTD
#define ELFCOMPRESS_ZSTD 2
#endif

static bool is_needed(const char *name)
{
	static const char *const needed[] = {
		"debug_info",     "debug_abbrev",      "debug_line", "debug_line_str",
		"debug_str",      "debug_str_offsets", "debug_addr", "debug_ranges",
		"debug_rnglists", "debug_types",
	};

	for (size_t index = 0; index < ARRAY_LENGTH(needed); index++) {
		if (text_ends_with(name, needed[index]))
			return true;
	}
	return false;
}

/* libelf knows zstd only from release 0.189 on. */
static bool unpack_zstd(Elf *elf, Elf_Scn *section, GElf_Shdr *header)
{
	size_t skipped = gelf_fsize(elf, ELF_T_CHDR, 1, EV_CURRENT);
	Elf_Data *data = elf_getdata(section, NULL);
	GElf_Chdr compression;
	void *bytes;

	if (!data || !gelf_getchdr(section, &compression) ||
	    compression.ch_type != ELFCOMPRESS_ZSTD)
		return false;
	bytes = malloc(compression.ch_size);
	if (!bytes || ZSTD_decompress(bytes, compression.ch_size, (char *)data->d_buf + skipped,
				      data->d_size - skipped) != compression.ch_size)
		return false;
	data->d_buf = bytes;
	data->d_size = compression.ch_size;
	data->d_type = ELF_T_BYTE;
	header->sh_flags &= ~(GElf_Xword)SHF_COMPRESSED;
	return gelf_update_shdr(section, header);
}

/* The compressed bytes are not needed again, and would stay resident. */
static void release_pages(Elf *elf)
{
	size_t size;
	char *bytes = elf_rawfile(elf, &size);

	if (bytes && !((uintptr_t)bytes % getpagesize()))
		madvise(bytes, size, MADV_DONTNEED);
}

/* libdw would decompress every section, and much of a file is about variables and macros. */
static bool prepare_section(Elf *elf, Elf_Scn *section, size_t names_index, bool with_locations)
{
	GElf_Shdr header;
	const char *name = gelf_getshdr(section, &header)
				   ? elf_strptr(elf, names_index, header.sh_name)
				   : NULL;
	bool unpacked;

	if (!name || !strstr(name, "debug_"))
		return true;
	if (!is_needed(name) && !(with_locations && strstr(name, "debug_loc"))) {
		header.sh_type = SHT_NOBITS;
		return gelf_update_shdr(section, &header);
	}
	if (!(header.sh_flags & SHF_COMPRESSED))
		return true;
	unpacked = elf_compress(section, 0, 0) >= 0 || unpack_zstd(elf, section, &header);
	release_pages(elf);
	return unpacked;
}

static Dwarf *begin_dwarf(Elf *elf, bool with_locations, const char **fault)
{
	size_t names_index;
	Dwarf *dwarf;

	if (!elf || elf_getshdrstrndx(elf, &names_index)) {
		*fault = elf_errmsg(-1);
		return NULL;
	}
	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
		if (!prepare_section(elf, section, names_index, with_locations)) {
			*fault = "a compressed section cannot be unpacked";
			return NULL;
		}
	}
	dwarf = dwarf_begin_elf(elf, DWARF_C_READ, NULL);
	if (!dwarf)
		*fault = dwarf_errmsg(-1);
	return dwarf;
}

static Dwarf *open_dwarf(int fd, bool with_locations, const char **fault)
{
	Dwarf *dwarf;
	Elf *elf;

	elf_version(EV_CURRENT);
	elf = elf_begin(fd, ELF_C_READ_MMAP, NULL);
	dwarf = begin_dwarf(elf, with_locations, fault);
	if (!dwarf)
		elf_end(elf);
	return dwarf;
}

Dwarf *dwarf_file_open(int fd, const char **fault)
{
	return open_dwarf(fd, false, fault);
}

Dwarf *dwarf_file_open_with_locations(int fd, const char **fault)
{
	return open_dwarf(fd, true, fault);
}

void dwarf_file_close(Dwarf *dwarf)
{
	Elf *elf = dwarf_getelf(dwarf);

	dwarf_end(dwarf);
	elf_end(elf);
}

static struct slice line_program_of(Dwarf_Die *unit)
{
	struct elf_file file = { .elf = dwarf_getelf(dwarf_cu_getdwarf(unit->cu)) };
	struct slice programs = elf_file_section_bytes(&file, ".debug_line", SIZE_MAX);
	Dwarf_Attribute attribute;
	Dwarf_Word offset;
	uint64_t length;

	if (dwarf_formudata(dwarf_attr(unit, DW_AT_stmt_list, &attribute), &offset))
		return (struct slice){ 0 };
	slice_take(&programs, offset);
	length = slice_fixed(&programs, sizeof(uint32_t));
	if (length == UINT32_MAX)
		length = slice_fixed(&programs, sizeof(uint64_t));
	return slice_take(&programs, length);
}

/* Patches each DW_LNE_set_address of 0 to an address far above all code. The mapping is private, so
 * the file is unchanged. */
void dwarf_file_hide_discarded_rows(Dwarf_Die *unit)
{
	static const uint8_t set_address_0[3 + sizeof(uint64_t)] = { 0, 1 + sizeof(uint64_t),
								     DW_LNE_set_address };
	struct slice program = line_program_of(unit);
	uintptr_t page_mask = (uintptr_t)getpagesize() - 1;
	const uint8_t *found;

	while (program.left &&
	       (found = memmem(program.next, program.left, set_address_0, sizeof(set_address_0)))) {
		uint8_t *top_byte = (uint8_t *)found + sizeof(set_address_0) - 1;

		if (!mprotect((void *)((uintptr_t)top_byte & ~page_mask), 1,
			      PROT_READ | PROT_WRITE))
			*top_byte = 0xf0;
		slice_take(&program, top_byte + 1 - program.next);
	}
}
