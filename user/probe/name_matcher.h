/* Compiles --thread globs for the kernel. */
#pragma once

#include <stddef.h>

#include "base/error.h"
#include "bpf/abi/control.h"

/* Globs have *, ?, [set], [!set] and backslash escapes, and match bytes. A name that the kernel
 * has cut to 15 bytes matches a longer glob whose beginning it matches, up to the first `*`. */
int name_matcher_compile(struct name_matcher *matcher, const char *const *globs, size_t count,
			 struct error *err);
