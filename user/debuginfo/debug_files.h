/* The open files from which to read one module's source lines and missing symbols. */
#pragma once

#include "binary/elf_file.h"

struct debug_files {
	/* Its length is 0 if the module has none. */
	struct build_id id;
	/* The best file found, and its dwz supplementary file. Either may be -1. */
	int fd;
	int shared_fd;
	/* The frames were not named from this file's symbols. */
	bool wants_symbols;
	/* A script asks about variables and types, in a protocol of its own. */
	bool wants_variables;
	/* Something is missing that debuginfod may have. */
	bool wants_download;
	/* Its first answer takes tens of milliseconds, however small the recorded program is. */
	bool is_costly;
};

/* Picks the binary's own DWARF or that of its debug file; `path` and `root` are as for
 * debug_file_open(). Returns whether there is anything to read; if not, nothing is open. */
bool debug_files_find(struct debug_files *files, const struct elf_file *binary, const char *path,
		      int root);

/* The same for a file that the caller has picked, which it hands over; fd may be -1. */
bool debug_files_adopt(struct debug_files *files, const struct build_id *id, int fd, int root);

void debug_files_close(struct debug_files *files);
