#ifdef __x86_64__

#include "binary/capstone_library.h"

#include <dlfcn.h>

#include "base/memory.h"

bool capstone_library_load(struct capstone_library *library)
{
	AUTO_FREE char *name = must_format("libcapstone.so.%d", CS_API_MAJOR);
	void *handle = dlopen(name, RTLD_NOW);

	if (!handle)
		return false;
	library->open = dlsym(handle, "cs_open");
	library->allocate = dlsym(handle, "cs_malloc");
	library->decode = dlsym(handle, "cs_disasm_iter");
	return library->open && library->allocate && library->decode;
}

#endif
