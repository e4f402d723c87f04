/* Finds a binary's separate debug files, where gdb would look.
 *
 * `root` is a directory or -1; our own root is searched too. The results are descriptors that the
 * caller closes, or -1. A file from another build is never returned. */
#pragma once

#include "binary/elf_file.h"

/* `path` is the binary's within `root`. */
int debug_file_open(const struct elf_file *binary, const char *path, int root);

int debug_file_open_by_id(const struct build_id *id, int root);

bool debug_file_has_dwarf(const struct elf_file *file);
bool debug_file_is_compressed(const struct elf_file *file);

/* The id of the file that dwz moved part of this one's DWARF to; its length is 0 if it did not. */
struct build_id debug_file_shared_id(const struct elf_file *file);
int debug_file_open_shared(const struct elf_file *file, int root);
