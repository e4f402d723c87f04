/* In place of binary/capstone_library.c. */
#ifdef __x86_64__

#include "binary/capstone_library.h"

bool capstone_library_load(struct capstone_library *library)
{
	*library = (struct capstone_library){ cs_open, cs_malloc, cs_disasm_iter };
	return true;
}

#endif
