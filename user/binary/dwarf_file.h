/* Opens a file's DWARF with libdw. The file is mapped and libdw can crash on bad input, so this is
 * only for a process that may crash. */
#pragma once

#include <elfutils/libdw.h>

/* On failure returns NULL, and sets *fault to why. */
Dwarf *dwarf_file_open(int fd, const char **fault);
Dwarf *dwarf_file_open_with_locations(int fd, const char **fault);

/* Takes NULL too. Sections that were compressed with zstd may stay in memory. */
void dwarf_file_close(Dwarf *dwarf);

/* The linker leaves the rows of discarded code at address 0, and libdw would sort those of a long
 * function in among the real ones. Call before the unit's lines are read. */
void dwarf_file_hide_discarded_rows(Dwarf_Die *unit);
