#include "analysis/code_origin.h"

#include <ctype.h>

#include "base/text.h"

static bool starts_with_any(const char *text, const char *const *prefixes, size_t count)
{
	for (size_t index = 0; index < count; index++) {
		if (text_starts_with(text, prefixes[index]))
			return true;
	}
	return false;
}

/* NAME.so, perhaps with a version. A capture does not say more of a file than its name. */
static bool is_shared_object(const char *name)
{
	for (const char *found = name; (found = strstr(found, ".so")); found++) {
		const unsigned char *rest = (const unsigned char *)found + strlen(".so");

		if (*rest == '.' ? isdigit(rest[1]) : !isalnum(*rest))
			return true;
	}
	return false;
}

static enum code_origin source_origin(const char *path)
{
	if (text_is_among(path, "*/site-packages/* */dist-packages/*"))
		return CODE_LIBRARY;
	return text_is_among(path, "*/lib*/python3.*/* <frozen*") ? CODE_RUNTIME : CODE_PROGRAM;
}

enum code_origin module_origin(const struct module *module)
{
	static const char *const runtimes[] = { "libc.so",  "libc-2.",   "libpthread", "ld-musl",
						"ld-linux", "libstdc++", "libc++" };
	const char *name = text_base_name(module->path);

	if (module->kind == MODULE_KERNEL)
		return CODE_KERNEL;
	if (module->kind == MODULE_SOURCE)
		return source_origin(module->path);
	if (!is_shared_object(name))
		return strcmp(name, "[vdso]") ? CODE_PROGRAM : CODE_LIBRARY;
	return starts_with_any(name, runtimes, ARRAY_LENGTH(runtimes)) ? CODE_RUNTIME
								       : CODE_LIBRARY;
}

enum code_origin frame_origin(const struct catalog *catalog, const struct frame *frame)
{
	static const char *const headers[] = { "/usr/include/c++/", "/usr/include/x86_64-",
					       "/usr/include/aarch64-", "/rustc/" };

	if (frame->inlined && frame->file &&
	    starts_with_any(frame->file, headers, ARRAY_LENGTH(headers)))
		return CODE_RUNTIME;
	return module_origin(&catalog->modules.items[frame->module]);
}
