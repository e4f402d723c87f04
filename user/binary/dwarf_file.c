#include "binary/dwarf_file.h"

#include <gelf.h>
#include <sys/mman.h>
#include <unistd.h>
#include <zstd.h>

#include "base/text.h"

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

/* The packed bytes are not needed again, and would stay resident. */
static void release_pages(Elf *elf)
{
	size_t size;
	char *bytes = elf_rawfile(elf, &size);

	if (bytes && !((uintptr_t)bytes % getpagesize()))
		madvise(bytes, size, MADV_DONTNEED);
}

/* libdw would unpack every section, and much of a file is about variables and macros. */
static bool prepare_section(Elf *elf, Elf_Scn *section, size_t names_index)
{
	GElf_Shdr header;
	const char *name = gelf_getshdr(section, &header)
				   ? elf_strptr(elf, names_index, header.sh_name)
				   : NULL;
	bool unpacked;

	if (!name || !strstr(name, "debug_"))
		return true;
	if (!is_needed(name)) {
		header.sh_type = SHT_NOBITS;
		return gelf_update_shdr(section, &header);
	}
	if (!(header.sh_flags & SHF_COMPRESSED))
		return true;
	unpacked = elf_compress(section, 0, 0) >= 0 || unpack_zstd(elf, section, &header);
	release_pages(elf);
	return unpacked;
}

Dwarf *dwarf_file_open(int fd, const char **fault)
{
	size_t names_index;
	Dwarf *dwarf;
	Elf *elf;

	elf_version(EV_CURRENT);
	elf = elf_begin(fd, ELF_C_READ_MMAP, NULL);
	if (!elf || elf_getshdrstrndx(elf, &names_index)) {
		*fault = elf_errmsg(-1);
		return NULL;
	}
	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
		if (!prepare_section(elf, section, names_index)) {
			*fault = "a compressed section cannot be unpacked";
			return NULL;
		}
	}
	dwarf = dwarf_begin_elf(elf, DWARF_C_READ, NULL);
	if (!dwarf)
		*fault = dwarf_errmsg(-1);
	return dwarf;
}
