/* Finds the file, line and inlined calls of an address. Units are read when first asked about.
 * Like binary/dwarf_file.h, it is only for a process that may crash. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct dwarf_lines;

/* `shared_fd` is the file that dwz moved common parts to, or -1. */
struct dwarf_lines *dwarf_lines_open(int fd, int shared_fd);
void dwarf_lines_free(struct dwarf_lines *lines);

/* The texts are empty if unknown, and last only for the call. `function` is demangled. */
typedef void dwarf_level_visitor(void *context, const char *function, const char *file,
				 uint32_t line);

/* Visits the function that holds the address, without its name, and then each inlined call. */
void dwarf_lines_find(struct dwarf_lines *lines, uint64_t address, size_t max_levels,
		      dwarf_level_visitor *visit, void *context);

/* The first error in the DWARF read so far, or NULL. */
const char *dwarf_lines_fault(const struct dwarf_lines *lines);

/* Whether any unit read so far has its inlined calls in a .dwo file. */
bool dwarf_lines_are_split(const struct dwarf_lines *lines);
