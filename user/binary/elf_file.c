#include "binary/elf_file.h"

#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/text.h"

enum {
	MAX_SEGMENTS = 4096,
	MAX_NOTE_BYTES = 64 << 10,
	MAX_DYNAMIC_BYTES = 64 << 10,
};

#ifdef __x86_64__
#define NATIVE_MACHINE EM_X86_64
#else
#define NATIVE_MACHINE EM_AARCH64
#endif

bool elf_file_open(struct elf_file *file, int fd)
{
	struct stat status;
	size_t segment_count = 0;

	*file = (struct elf_file){ .fd = fd };
	if (fd < 0 || fstat(fd, &status))
		return false;
	file->size = status.st_size;
	elf_version(EV_CURRENT);
	file->elf = elf_begin(fd, ELF_C_READ, NULL);
	if (!file->elf || !gelf_getehdr(file->elf, &file->header))
		return false;
	elf_getphdrnum(file->elf, &segment_count);
	for (size_t index = 0; index < LESSER(segment_count, MAX_SEGMENTS); index++) {
		GElf_Phdr segment;

		if (gelf_getphdr(file->elf, (int)index, &segment))
			vector_push(&file->segments, segment);
	}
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
	       file->header.e_ident[EI_CLASS] == ELFCLASS64 &&
	       file->header.e_ident[EI_DATA] == ELFDATA2LSB;
}

bool elf_file_is_entered(const struct elf_file *file)
{
	/* Older linkers gave libraries an entry point too, at whatever code came first. */
	return file->header.e_entry &&
	       (elf_file_segment(file, PT_INTERP) || !elf_file_dynamic(file, DT_NEEDED));
}

static void skip_padding(struct slice *notes, size_t total, size_t alignment)
{
	size_t padding = -(total - notes->left) & (alignment - 1);

	slice_take(notes, LESSER(padding, notes->left));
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
	struct build_id id = { .length = LESSER(length, BUILD_ID_MAX_BYTES) };

	if (length)
		memcpy(id.bytes, bytes, id.length);
	return id;
}

char *build_id_text(const struct build_id *id)
{
	return text_hex(id->bytes, id->length);
}

bool elf_has_build_id(int fd, const struct build_id *id)
{
	AUTO_ELF struct elf_file file = { 0 };
	struct build_id found;

	if (!elf_file_open(&file, fd))
		return false;
	found = elf_file_build_id(&file);
	return !memcmp(&found, id, sizeof(found));
}

static void read_offset(const struct elf_file *file, uint64_t offset, uint64_t length,
			struct buffer *bytes)
{
	bytes->count = 0;
	if (offset > file->size || length > ELF_MAX_READ_BYTES)
		return;
	length = LESSER(length, file->size - offset);
	vector_reserve(bytes, length);
	if (!file_read_at(file->fd, bytes->items, length, offset))
		bytes->count = length;
}

struct build_id elf_file_build_id(const struct elf_file *file)
{
	AUTO_BUFFER struct buffer notes = { 0 };
	struct build_id id = { 0 };
	GElf_Shdr header;
	Elf_Scn *section;

	vector_for_each(segment, &file->segments) {
		if (segment->p_type != PT_NOTE)
			continue;
		read_offset(file, segment->p_offset, LESSER(segment->p_filesz, MAX_NOTE_BYTES),
			    &notes);
		id = build_id_from_notes(slice_of(notes.items, notes.count),
					 segment->p_align == 8 ? 8 : 4);
		if (id.length)
			return id;
	}
	/* In a separate debug file the segments may no longer match the contents. */
	section = elf_file_section(file, ".note.gnu.build-id", &header);
	return section ? build_id_from_notes(elf_section_bytes(section), 4) : id;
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

struct slice elf_section_bytes(Elf_Scn *section)
{
	struct slice nothing = { 0 };
	GElf_Chdr compression;
	GElf_Shdr header;
	Elf_Data *data;

	if (!section || !gelf_getshdr(section, &header) || header.sh_size > ELF_MAX_READ_BYTES)
		return nothing;
	if (header.sh_flags & SHF_COMPRESSED &&
	    (!gelf_getchdr(section, &compression) || compression.ch_size > ELF_MAX_READ_BYTES ||
	     elf_compress(section, 0, 0) < 0))
		return nothing;
	data = elf_getdata(section, NULL);
	return data && data->d_buf ? slice_of(data->d_buf, data->d_size) : nothing;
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
	read_offset(file, segment->p_offset + inside, LESSER(length, segment->p_filesz - inside),
		    bytes);
}

uint64_t elf_file_dynamic(const struct elf_file *file, int64_t tag)
{
	const GElf_Phdr *segment = elf_file_segment(file, PT_DYNAMIC);
	size_t width = file->header.e_ident[EI_CLASS] == ELFCLASS64 ? 8 : 4;
	AUTO_BUFFER struct buffer bytes = { 0 };

	if (!segment)
		return 0;
	read_offset(file, segment->p_offset, LESSER(segment->p_filesz, MAX_DYNAMIC_BYTES), &bytes);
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
