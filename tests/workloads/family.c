/* For probes on `marked`, whose argument says who called.
 *
 * family look      prints whether `marked` starts with a breakpoint, before and after a call
 * family watch     does so for each line of input
 * family fork      does so in a forked child
 * family tree N    a tree of N generations; each member calls at once, and again after a thread, a
 *                  forked child and a spawned one have come and gone. It makes 2^(N+3) - 5 calls
 * family orphan    a grandchild calls once its parent has exited
 * family headless  a thread calls after the main thread has exited
 * family copy      runs a copy of `marked`, made in place */
#include <pthread.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "work.h"

enum {
	MAX_PAGE_BYTES = 64 << 10,
};

FRAME __attribute__((section("marked_code"), aligned(MAX_PAGE_BYTES))) long marked(long who)
{
	burn(who);
	return who + 1;
}

static const char *state_of_code(void)
{
#ifdef __x86_64__
	return *(volatile uint8_t *)marked == 0xcc ? "probed" : "clean";
#else
	return *(volatile uint32_t *)marked >> 21 == 0x6a1 ? "probed" : "clean";
#endif
}

static void look(void)
{
	printf("%s ", state_of_code());
	marked(0);
	puts(state_of_code());
	fflush(stdout);
}

static void *call(void *unused)
{
	marked(0);
	return unused;
}

static void grow(char *program, long generations)
{
	char left[24];
	char *arguments[] = { program, "tree", left, NULL };
	pthread_t thread;
	pid_t child;

	marked(0);
	must(!pthread_create(&thread, NULL, call, NULL) && !pthread_join(thread, NULL), "thread");
	if (generations) {
		snprintf(left, sizeof(left), "%ld", generations - 1);
		if (!fork()) {
			grow(program, generations - 1);
			_exit(0);
		}
		must(!posix_spawn(&child, program, NULL, NULL, arguments, environ), "spawn");
		while (wait(NULL) > 0)
			marked(0);
	}
	marked(0);
}

static void leave_orphan(void)
{
	int parent_lives[2], done[2];
	char byte;

	must(!pipe(done), "pipe");
	if (!fork()) {
		must(!pipe(parent_lives), "pipe");
		if (!fork() && !close(parent_lives[1]) && !read(parent_lives[0], &byte, 1))
			marked(0);
		_exit(0);
	}
	close(done[1]);
	must(!read(done[0], &byte, 1), "read");
}

static void *outlive(void *main_thread)
{
	pthread_join(*(pthread_t *)main_thread, NULL);
	hold();
	look();
	exit(0);
}

static void copy_in_place(void)
{
	size_t page = getpagesize();
	void *copy = mmap(NULL, page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	memcpy(copy, marked, page);
	must(!mprotect(copy, page, PROT_READ | PROT_EXEC), "mprotect");
	must(mremap(copy, page, page, MREMAP_MAYMOVE | MREMAP_FIXED, marked) != MAP_FAILED,
	     "mremap");
	marked(0);
}

int main(int argc, char **argv)
{
	static pthread_t main_thread, other;
	const char *scene = argc > 1 ? argv[1] : "";

	if (!strcmp(scene, "headless")) {
		main_thread = pthread_self();
		pthread_create(&other, NULL, outlive, &main_thread);
		pthread_exit(NULL);
	}
	hold();
	unsetenv("HOLD");
	if (!strcmp(scene, "tree") && argc > 2)
		grow(argv[0], number(argv[2]));
	else if (!strcmp(scene, "orphan"))
		leave_orphan();
	else if (!strcmp(scene, "copy"))
		copy_in_place();
	else if (!strcmp(scene, "watch"))
		while (getchar() != EOF)
			look();
	else if (strcmp(scene, "fork") != 0 || !fork())
		look();
	wait(NULL);
	return 0;
}
