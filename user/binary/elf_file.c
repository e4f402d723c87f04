#include "binary/elf_file.h"

#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/text.h"

enum {
	MAX_DYNAMIC_BYTES = 64 << 10,
	/* libelf refuses a compressed section that claims to grow more. */
	ZLIB_MAX_EXPANSION = 1032,
};

#ifdef __x86_64__
#define NATIVE_MACHINE EM_X86_64
#else
#define NATIVE_MACHINE EM_AARCH64
#endif

/* Counts above 65,279 are kept in the first section header, and libelf would allocate for them at
 * once. Only object files and cores have them. */
static bool has_extended_counts(int fd, const Elf64_Ehdr *wide)
{
	bool is_wide = wide->e_ident[EI_CLASS] == ELFCLASS64;
	size_t width = is_wide ? sizeof(Elf64_Xword) : sizeof(Elf32_Word);
	size_t offset = is_wide ? offsetof(Elf64_Shdr, sh_size) : offsetof(Elf32_Shdr, sh_size);
	uint64_t section_count = 0;
	uint64_t sections_offset;
	Elf32_Ehdr narrow;

	memcpy(&narrow, wide, sizeof(narrow));
	sections_offset = is_wide ? wide->e_shoff : narrow.e_shoff;
	if (sections_offset && !(is_wide ? wide->e_shnum : narrow.e_shnum))
		file_read_at(fd, &section_count, width, sections_offset + offset);
	return section_count || (is_wide ? wide->e_phnum : narrow.e_phnum) == PN_XNUM;
}

static void read_segments(struct elf_file *file)
{
	size_t count = 0;

	elf_getphdrnum(file->elf, &count);
	file->is_past_limits |= count > ELF_MAX_SEGMENTS;
	for (size_t index = 0; index < MIN(count, ELF_MAX_SEGMENTS); index++) {
		GElf_Phdr segment;

		if (gelf_getphdr(file->elf, (int)index, &segment))
			vector_push(&file->segments, segment);
	}
}

/* libelf reads and decompresses a whole table when it is asked for one entry. */
static void hide_oversized_tables(struct elf_file *file)
{
	uint64_t bytes_left = ELF_MAX_TABLES_BYTES;
	GElf_Shdr header;

	for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));) {
		uint64_t expansion;

		if (!gelf_getshdr(section, &header) ||
		    (header.sh_type != SHT_SYMTAB && header.sh_type != SHT_DYNSYM &&
		     header.sh_type != SHT_STRTAB && header.sh_type != SHT_NOTE))
			continue;
		expansion = header.sh_flags & SHF_COMPRESSED ? ZLIB_MAX_EXPANSION : 1;
		if (header.sh_size <= bytes_left / expansion) {
			bytes_left -= header.sh_size * expansion;
			continue;
		}
		header.sh_type = SHT_NOBITS;
		gelf_update_shdr(section, &header);
		file->is_past_limits = true;
	}
}

bool elf_file_open(struct elf_file *file, int fd)
{
	struct stat status;
	Elf64_Ehdr header;

	*file = (struct elf_file){ .fd = fd };
	if (fd < 0 || fstat(fd, &status) || file_read_at(fd, &header, sizeof(header), 0) ||
	    memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 || header.e_ident[EI_DATA] != ELFDATA2LSB)
		return false;
	file->size = status.st_size;
	file->is_past_limits = has_extended_counts(fd, &header);
	if (file->is_past_limits)
		return false;
	elf_version(EV_CURRENT);
	file->elf = elf_begin(fd, ELF_C_READ, NULL);
	if (!file->elf || !gelf_getehdr(file->elf, &file->header))
		return false;
	read_segments(file);
	hide_oversized_tables(file);
	return true;
}

void elf_file_close(struct elf_file *file)
{
	elf_end(file->elf);
	file->elf = NULL;
	vector_free(&file->segments);
}

bool elf_file_is_native(const struct elf_file *file)
{
	return file->header.e_machine == NATIVE_MACHINE &&
	       file->header.e_ident[EI_CLASS] == ELFCLASS64;
}

bool elf_file_is_entered(const struct elf_file *file)
{
	/* Older linkers gave libraries an entry point too, at whatever code came first. */
	return file->header.e_entry &&
	       (elf_file_segment(file, PT_INTERP) || !elf_file_dynamic(file, DT_NEEDED));
}

char *build_id_text(const struct build_id *id)
{
	return text_hex(id->bytes, id->length);
}

bool elf_has_build_id(int fd, const struct build_id *id)
{
	AUTO_ELF struct elf_file file = { 0 };

	return elf_file_open(&file, fd) && build_id_is_same(elf_file_build_id(&file), *id);
}

static void read_offset(const struct elf_file *file, uint64_t offset, uint64_t length,
			struct buffer *bytes)
{
	bytes->count = 0;
	if (offset > file->size || length > ELF_MAX_SECTION_BYTES)
		return;
	length = MIN(length, file->size - offset);
	vector_reserve(bytes, length);
	if (!file_read_at(file->fd, bytes->items, length, offset))
		bytes->count = length;
}

struct build_id elf_file_build_id(const struct elf_file *file)
{
	AUTO_BUFFER struct buffer notes = { 0 };
	struct build_id id = { 0 };

	vector_for_each(segment, &file->segments) {
		if (segment->p_type != PT_NOTE)
			continue;
		read_offset(file, segment->p_offset, MIN(segment->p_filesz, ELF_MAX_LINK_BYTES),
			    &notes);
		id = build_id_from_notes(slice_of(notes.items, notes.count), segment->p_align);
		if (id.length)
			return id;
	}
	/* In a separate debug file the segments may no longer match the contents. */
	return build_id_from_notes(
		elf_file_section_bytes(file, ".note.gnu.build-id", ELF_MAX_LINK_BYTES), 4);
}

const GElf_Phdr *elf_file_segment(const struct elf_file *file, uint32_t type)
{
	vector_for_each(segment, &file->segments) {
		if (segment->p_type == type)
			return segment;
	}
	return NULL;
}

const GElf_Phdr *elf_file_segment_at(const struct elf_file *file, uint64_t address)
{
	vector_for_each(segment, &file->segments) {
		if (segment->p_type == PT_LOAD && address - segment->p_vaddr < segment->p_filesz)
			return segment;
	}
	return NULL;
}

Elf_Scn *elf_file_section(const struct elf_file *file, const char *name, GElf_Shdr *header)
{
	size_t names_index;

	if (!file->elf || elf_getshdrstrndx(file->elf, &names_index))
		return NULL;
	for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));) {
		const char *found;

		if (!gelf_getshdr(section, header) || header->sh_type == SHT_NOBITS)
			continue;
		found = elf_strptr(file->elf, names_index, header->sh_name);
		if (found && !strcmp(found, name))
			return section;
	}
	return NULL;
}

struct slice elf_section_bytes(Elf_Scn *section, size_t max_bytes)
{
	struct slice nothing = { 0 };
	GElf_Chdr compression;
	GElf_Shdr header;
	Elf_Data *data;

	if (!section || !gelf_getshdr(section, &header) || header.sh_size > max_bytes)
		return nothing;
	if (header.sh_flags & SHF_COMPRESSED &&
	    (!gelf_getchdr(section, &compression) || compression.ch_size > max_bytes ||
	     elf_compress(section, 0, 0) < 0))
		return nothing;
	data = elf_getdata(section, NULL);
	return data && data->d_buf ? slice_of(data->d_buf, data->d_size) : nothing;
}

struct slice elf_file_section_bytes(const struct elf_file *file, const char *name, size_t max_bytes)
{
	GElf_Shdr header;

	return elf_section_bytes(elf_file_section(file, name, &header), max_bytes);
}

void elf_file_read(const struct elf_file *file, uint64_t address, uint64_t length,
		   struct buffer *bytes)
{
	const GElf_Phdr *segment = elf_file_segment_at(file, address);
	uint64_t inside;

	bytes->count = 0;
	if (!segment)
		return;
	inside = address - segment->p_vaddr;
	read_offset(file, segment->p_offset + inside, MIN(length, segment->p_filesz - inside),
		    bytes);
}

uint64_t elf_file_dynamic(const struct elf_file *file, int64_t tag)
{
	const GElf_Phdr *segment = elf_file_segment(file, PT_DYNAMIC);
	size_t width = file->header.e_ident[EI_CLASS] == ELFCLASS64 ? 8 : 4;
	AUTO_BUFFER struct buffer bytes = { 0 };

	if (!segment)
		return 0;
	read_offset(file, segment->p_offset, MIN(segment->p_filesz, MAX_DYNAMIC_BYTES), &bytes);
	for (struct slice entries = slice_of(bytes.items, bytes.count); entries.left;) {
		int64_t found = slice_signed_fixed(&entries, width);
		uint64_t value = slice_fixed(&entries, width);

		if (found == tag)
			return value;
		if (found == DT_NULL)
			break;
	}
	return 0;
}

int elf_open_vdso(void)
{
	const Elf64_Ehdr *header = (const void *)getauxval(AT_SYSINFO_EHDR);
	AUTO_CLOSE int fd = header ? memfd_create("vdso", MFD_CLOEXEC) : -1;

	/* The section headers come last. */
	if (fd < 0 ||
	    file_write_all(fd, header,
			   header->e_shoff + (size_t)header->e_shnum * header->e_shentsize))
		return -1;
	return file_release(&fd);
}
