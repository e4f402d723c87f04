/* Limits on the input of libiberty's demanglers. Each check overcounts, since its letters also
 * occur in identifiers. */
#pragma once

#include <stdbool.h>
#include <string.h>

/* Debian gives libiberty's headers a directory, and Red Hat does not. */
#if __has_include(<libiberty/demangle.h>)
#include <libiberty/demangle.h>
#else
#include <demangle.h>
#endif

#include "binary/demangle.h"

enum {
	/* Bounds the demangler's recursion, whose own limit refuses real template names. */
	MANGLED_MAX_BYTES = 8192,
	/* Each pair of a template and a reference may take 64 bytes of the demangler's stack. */
	MAX_TEMPLATE_PAIRS = DEMANGLE_STACK_BYTES / 2 / 64,
	/* Real names take microseconds. */
	DEMANGLE_MAX_CPU_MS = 20,
};

static inline bool mangled_fits_the_stack(const char *name)
{
	size_t templates = 0;
	size_t references = 0;

	for (; *name; name++) {
		templates += *name == 'I';
		references += (*name == 'R' || *name == 'O') && (name[1] == 'T' || name[1] == 'S');
	}
	return templates * references <= MAX_TEMPLATE_PAIRS;
}

/* For sizeof... among a lambda's parameters, the demangler dereferences a null pointer. */
static inline bool mangled_may_fault(const char *name)
{
	return strstr(name, "Ul") && (strstr(name, "sZ") || strstr(name, "sP"));
}
