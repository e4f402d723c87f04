/* Whose code a frame is: the one answer for sites, the page and pprof. */
#pragma once

#include "capture/catalog.h"

enum code_origin {
	/* An executable, or code that was generated in memory. */
	CODE_PROGRAM,
	/* A shared object, which may well be the program's own work. */
	CODE_LIBRARY,
	/* The C or C++ library, the loader, or a standard library's inlined or interpreted code. */
	CODE_RUNTIME,
	CODE_KERNEL,
};

enum code_origin module_origin(const struct module *module);
enum code_origin frame_origin(const struct catalog *catalog, const struct frame *frame);
