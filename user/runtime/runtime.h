/* The language runtimes that bpfprof knows: a row here and a file in this directory for each. */
#pragma once

#include "binary/elf_file.h"
#include "capture/catalog.h"
#include "runtime/side_runtime.h"

/* The file defines NAME_runtime. */
#define FOR_EACH_RUNTIME(RUNTIME) RUNTIME(hotspot) RUNTIME(python) RUNTIME(v8)

struct runtime {
	/* Of the code that it generates. */
	enum language language;
	/* Whether the file holds the runtime. It goes by the contents, since names lie. */
	bool (*detect)(const struct elf_file *file);
	/* What to say if its generated code has no names. */
	const char *hint;
	/* If set, its generated code keeps frame pointers only with this option. */
	const char *frame_pointer_option;
	/* NULL unless it interprets, and keeps its calls off the machine's stack. */
	const struct side_runtime *side;
};

#define DECLARE_RUNTIME(name) extern const struct runtime name##_runtime;
FOR_EACH_RUNTIME(DECLARE_RUNTIME)

/* Ends with NULL. */
extern const struct runtime *const all_runtimes[];

/* The runtime in an open file, or NULL. The caller keeps fd. */
const struct runtime *runtime_detect(int fd);

/* Whether a dynamic symbol's name holds the text. Stripping leaves those. */
bool has_dynamic_name(const struct elf_file *file, const char *text);

/* The dynamic symbol that the file itself defines under that name, or a zeroed one. */
GElf_Sym defined_symbol(const struct elf_file *file, const char *name);
