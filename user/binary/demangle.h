#pragma once

enum {
	/* Longer names end in an ellipsis. */
	DEMANGLED_MAX_BYTES = 4096,
	/* The demangler recurses on its input; a thread that calls it needs this much stack. */
	DEMANGLE_STACK_BYTES = 8 << 20,
};

/* A C++ or Rust function's qualified name, without parameters or hash; any other name unchanged,
 * and so one that would crash the demangler or keep it busy. The caller frees the result. It takes
 * SIGVTALRM for itself, and SIGSEGV while it runs. */
char *demangle(const char *name);

/* Between the names of functions that were folded into one. demangle() lists this many, as
 * "[folded] a | b". */
#define FOLDED_SEPARATOR '\x1f'
#define FOLDED_MAX_NAMES 3
