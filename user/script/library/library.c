#include "script/library/library.h"

#include "base/embed.h"

/* lang/library.h says how a file must spell its definitions so that they are found. */
/* clang-format off */
#define FOR_EACH_FILE(DO) \
	DO(arguments) DO(files) DO(macros) DO(memory) DO(metrics) DO(network) DO(scheduler) \
	DO(session) DO(syscall) DO(syscall_files) DO(syscall_network) DO(syscall_paths) \
	DO(syscall_system) DO(syscall_tasks) DO(task) DO(text) DO(timing) DO(vm)
/* clang-format on */

#define EMBED(name) EMBED_FILE(library_##name, "user/script/library/" #name ".stp");
#define DESCRIBE(name) { "<library>/" #name ".stp", library_##name, 0, true },

FOR_EACH_FILE(EMBED)

const struct source *script_library(size_t *count)
{
	static struct source files[] = { FOR_EACH_FILE(DESCRIBE) };

	*count = ARRAY_LENGTH(files);
	for (size_t index = 0; index < *count; index++)
		files[index].length = strlen(files[index].text);
	return files;
}
