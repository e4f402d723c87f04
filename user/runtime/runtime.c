#include "runtime/runtime.h"

#define RUNTIME_ROW(name) &name##_runtime,

const struct runtime *runtime_detect(int fd)
{
	static const struct runtime *const runtimes[] = { FOR_EACH_RUNTIME(RUNTIME_ROW) NULL };
	AUTO_ELF struct elf_file file = { 0 };

	if (!elf_file_open(&file, fd))
		return NULL;
	for (const struct runtime *const *runtime = runtimes; *runtime; runtime++) {
		if ((*runtime)->detect(&file))
			return *runtime;
	}
	return NULL;
}

bool has_dynamic_name(const struct elf_file *file, const char *text)
{
	struct slice names = elf_file_section_bytes(file, ".dynstr", ELF_MAX_SECTION_BYTES);

	return names.left && memmem(names.next, names.left, text, strlen(text));
}
