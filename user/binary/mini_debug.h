/* MiniDebugInfo: a compressed ELF file of symbols, inside a stripped one's .gnu_debugdata. */
#pragma once

#include "binary/elf_file.h"

#define MINI_DEBUG_SECTION ".gnu_debugdata"

/* The inner file, as a descriptor that the caller closes; -1 if it is absent or broken. */
int mini_debug_open(const struct elf_file *binary);
