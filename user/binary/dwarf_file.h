/* Opens a file's DWARF with libdw. The file is mapped and libdw is not proof against bad input, so
 * this is only for a process that may crash. */
#pragma once

#include <elfutils/libdw.h>

/* The result lasts as long as the process. On failure returns NULL, and sets *fault to why. */
Dwarf *dwarf_file_open(int fd, const char **fault);
