/* V8, as Node builds it. Its compiled code is named from a perf map. */
#include "runtime/runtime.h"

static bool detect(const struct elf_file *file)
{
	return has_dynamic_name(file, "v8dbg_");
}

const struct runtime v8_runtime = {
	.language = LANGUAGE_JAVASCRIPT,
	.detect = detect,
	.hint = "Node's compiled code has no names; run it with --perf-basic-prof",
};
