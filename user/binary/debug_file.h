/* Finds a binary's separate debug file, where gdb would look. */
#pragma once

#include "binary/elf_file.h"

/* `path` is the binary's within `root`, a directory or -1; our own root is searched too. Returns a
 * descriptor that the caller closes, or -1. A file from another build is never returned. */
int debug_file_open(const struct elf_file *binary, const char *path, int root);
