/* An executable or a library that a script names. It stays open, so that it is the same file when
 * its probes are attached. */
#pragma once

#include <sys/types.h>

#include "binary/symbols.h"
#include "script/points/points.h"

struct debug_files;
struct rule_set;

struct probed_file {
	const char *path;
	int fd;
	dev_t device;
	ino_t inode;
	/* The process that it was found through, or 0. */
	pid_t pid;
	/* `elf.elf` is NULL if it is no ELF file. */
	struct elf_file elf;
	bool is_go;
	/* See file_code_of(). */
	struct file_code *code;
};

struct probed_file_list {
	VECTOR(const struct probed_file *) files;
};

/* Whether it is an ELF file of this architecture. `file` may be NULL. */
bool probed_file_is_native(const struct probed_file *file);

/* Adds a native file that is not in the list yet, and returns whether it did. */
bool probed_file_list_add(struct probed_file_list *list, const struct probed_file *file);

/* These fail with ENOENT when there is none. A name without a slash is looked up in PATH. */
const struct probed_file *probed_file_of_program(struct points *points, const char *name,
						 struct error *err);
const struct probed_file *probed_file_of_process(struct points *points, pid_t pid,
						 struct error *err);

/* The native files whose path matches a glob. */
int probed_file_matching(struct points *points, const char *pattern, struct probed_file_list *found,
			 struct error *err);

/* The libraries whose path or name matches: those that the process has mapped, or if `pid` is 0 or
 * it has none, those that the loader would find for the program, which may be NULL. */
int probed_file_libraries(struct points *points, const struct probed_file *program, pid_t pid,
			  const char *pattern, struct probed_file_list *found, struct error *err);

/* The file that a process has mapped as code at an address, and the offset there; or NULL. */
const struct probed_file *probed_file_at(struct points *points, pid_t pid, uint64_t address,
					 uint64_t *offset);

/* The file offset of a link-time address; 0 unless a segment with these PF_ flags holds it. */
uint64_t probed_file_offset(const struct probed_file *file, uint64_t address, uint32_t flags);

/* The reverse, for code; 0 if there is none at the offset. */
uint64_t probed_file_address(const struct probed_file *file, uint64_t offset);

/* These two also read its debug file. The caller frees the image. */
void probed_file_for_each_function(const struct probed_file *file,
				   void (*visit)(void *context, const struct function_symbol *),
				   void *context);
struct image *probed_file_load_image(const struct probed_file *file, struct rule_set *rules);

/* As debug_files_find(). */
bool probed_file_find_dwarf(const struct probed_file *file, struct debug_files *found);

void probed_file_close(struct probed_file *file);
