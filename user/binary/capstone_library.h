/* Capstone's functions. Linking its library would add 3 MiB of relocated tables to every recording,
 * so it is loaded when needed. */
#pragma once

#include <capstone/capstone.h>

struct capstone_library {
	typeof(&cs_open) open;
	typeof(&cs_malloc) allocate;
	typeof(&cs_disasm_iter) decode;
};

/* Returns false if it is not installed. */
bool capstone_library_load(struct capstone_library *library);
