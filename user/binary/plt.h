/* Names PLT entries, which have no symbols, after the functions that they jump to. */
#pragma once

#include "binary/elf_file.h"

#define PLT_SUFFIX "@plt"

enum {
	PLT_SECTION_COUNT = 4,
};

extern const char *const plt_section_names[PLT_SECTION_COUNT];

/* `target` lasts only for the call. */
typedef void plt_visitor(void *context, uint64_t start, uint64_t end, const char *target);

void plt_for_each_entry(const struct elf_file *file, plt_visitor *visit, void *context);
