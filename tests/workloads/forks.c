/* forks MS FIRST SECOND: runs the library FIRST and holds. Then three processes run for MS, each
 * under a name: a child that "keeps" FIRST, a child that "swaps" it for SECOND, and the "parent",
 * which swaps too. With only FIRST, there is just the child that keeps it. */
#include <dlfcn.h>
#include <link.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "work.h"

enum {
	WARM_UP_MS = 50,
};

FRAME void run_library(void *library, const char *name, long ms)
{
	void (*run)(long) = library ? (void (*)(long))dlsym(library, "run") : NULL;

	must(run, name);
	prctl(PR_SET_NAME, name);
	run(ms);
	NO_TAIL_CALL();
}

static uintptr_t base_of(void *library)
{
	struct link_map *map;

	must(!dlinfo(library, RTLD_DI_LINKMAP, &map), "dlinfo");
	return map->l_addr;
}

static void *swap(void *library, const char *path)
{
	uintptr_t old_base = base_of(library);

	dlclose(library);
	library = dlopen(path, RTLD_NOW);
	must(library && base_of(library) == old_base,
	     "a second library at the first one's address");
	return library;
}

int main(int argc, char **argv)
{
	void *first = argc > 2 ? dlopen(argv[2], RTLD_NOW) : NULL;

	run_library(first, "warms", WARM_UP_MS);
	hold();
	if (!fork()) {
		run_library(first, "keeps", number(argv[1]));
	} else if (argc > 3) {
		const char *name = fork() ? "parent" : "swaps";

		run_library(swap(first, argv[3]), name, number(argv[1]));
	}
	while (wait(NULL) > 0)
		continue;
	return 0;
}
