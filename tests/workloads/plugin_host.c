/* plugin_host MS LIBRARY...: loads, runs and unloads each in turn, under the thread name "turn-N",
 * and prints where each one's `run` was. A LIBRARY of memfd:PATH is loaded from a copy in memory.
 */
#include <dlfcn.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/sendfile.h>

#include "work.h"

static void *load(const char *name)
{
	char path[64];
	int copy;

	if (strncmp(name, "memfd:", 6) != 0)
		return dlopen(name, RTLD_NOW);
	copy = memfd_create("plugin", 0);
	must(sendfile(copy, open(name + 6, O_RDONLY), NULL, 1 << 30) > 0, "sendfile");
	snprintf(path, sizeof(path), "/proc/self/fd/%d", copy);
	return dlopen(path, RTLD_NOW);
}

FRAME void take_turn(int turn, const char *library, long ms)
{
	void *handle = load(library);
	void (*run)(long) = handle ? (void (*)(long))dlsym(handle, "run") : NULL;
	char name[16];

	must(run, library);
	hold();
	printf("%p\n", (void *)run);
	snprintf(name, sizeof(name), "turn-%d", turn % 100);
	prctl(PR_SET_NAME, name);
	run(ms);
	prctl(PR_SET_NAME, "between");
	dlclose(handle);
}

int main(int argc, char **argv)
{
	for (int index = 2; index < argc; index++)
		take_turn(index - 1, argv[index], number(argv[1]));
	return 0;
}
