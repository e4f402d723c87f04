/* An ELF file that is not trusted. It is read with pread, never mapped: its owner may truncate it.
 */
#pragma once

#include <gelf.h>

#include "binary/build_id.h"

enum {
	/* A sparse file costs its owner nothing, so the file's size does not bound its tables.
	 * These do. */
	ELF_MAX_SEGMENTS = 128,
	/* For the symbol tables, string tables and notes together. */
	ELF_MAX_TABLES_BYTES = 1 << 30,
	/* For any other section that is read: CFI, relocations, MiniDebugInfo. */
	ELF_MAX_SECTION_BYTES = 256 << 20,
	ELF_MAX_LINK_BYTES = 64 << 10,
};

struct elf_file {
	int fd;
	uint64_t size;
	Elf *elf;
	GElf_Ehdr header;
	VECTOR(GElf_Phdr) segments;
	/* Segments or tables were left out, or it has too many sections to be opened. */
	bool is_past_limits;
};

#define AUTO_ELF __attribute__((cleanup(elf_file_close)))

/* The caller keeps fd. Returns false if it is no ELF file; closing is safe either way. */
bool elf_file_open(struct elf_file *file, int fd);
void elf_file_close(struct elf_file *file);

/* Whether its code is for the architecture that bpfprof was built for. */
bool elf_file_is_native(const struct elf_file *file);

/* Whether the kernel starts it at its entry point: a program or the dynamic loader. */
bool elf_file_is_entered(const struct elf_file *file);

/* Its length is 0 if there is none. */
struct build_id elf_file_build_id(const struct elf_file *file);

/* In hexadecimal, as a string that the caller frees. */
char *build_id_text(const struct build_id *id);

/* Whether the descriptor is that of an ELF file from this build. */
bool elf_has_build_id(int fd, const struct build_id *id);

const GElf_Phdr *elf_file_segment(const struct elf_file *file, uint32_t type);

/* The loaded segment whose file contents hold the address, or NULL. */
const GElf_Phdr *elf_file_segment_at(const struct elf_file *file, uint64_t address);

/* NULL if it is absent or has no contents in this file. */
Elf_Scn *elf_file_section(const struct elf_file *file, const char *name, GElf_Shdr *header);

/* Decompressed, and valid until the file is closed. Empty if it is absent, unreadable, or has more
 * than `max_bytes`. */
struct slice elf_section_bytes(Elf_Scn *section, size_t max_bytes);
struct slice elf_file_section_bytes(const struct elf_file *file, const char *name,
				    size_t max_bytes);

/* Replaces the buffer's contents with up to `length` bytes, fewer where the segment ends. */
void elf_file_read(const struct elf_file *file, uint64_t address, uint64_t length,
		   struct buffer *bytes);

/* The value of an entry in the dynamic section, or 0. */
uint64_t elf_file_dynamic(const struct elf_file *file, int64_t tag);

/* The vdso of native processes, as a file that the caller closes; -1 if there is none. */
int elf_open_vdso(void);
