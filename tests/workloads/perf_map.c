/* perf_map STEP...: plays a JIT, with one piece of generated code that calls `leaf`.
 *
 *   name=NAME     adds a line for the code to /tmp/perf-PID.map
 *   anew=NAME     the same, after emptying the file
 *   text=TEXT     adds the text as it is
 *   run=THREAD    spins in the code, under that thread name
 *   hold          waits to be released
 *   fork          goes on in a child
 *
 * With IN_MEMFD set, the code lies in a memfd instead of anonymous memory.
 */
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "work.h"

typedef void generated_function(void (*callee)(void));

/* NOLINTNEXTLINE(bugprone-reserved-identifier): the linker defines them. */
extern const char __start_pattern[], __stop_pattern[];

/* Asking for the frame's address makes it keep a frame pointer. */
FRAME __attribute__((section("pattern"))) void pattern_code(void (*callee)(void))
{
	callee();
	__asm__ volatile("" : : "r"(__builtin_frame_address(0)));
}

FRAME void leaf(void)
{
	spin_ms(30);
}

static int open_map(int flags)
{
	char path[64];
	int fd;

	snprintf(path, sizeof(path), "/tmp/perf-%d.map", getpid());
	fd = open(path, O_WRONLY | O_CREAT | O_APPEND | flags, 0644);
	must(fd >= 0, path);
	return fd;
}

FRAME void take_step(const char *step, char *code)
{
	const char *value = strchrnul(step, '=') + 1;

	if (!strncmp(step, "name=", 5) || !strncmp(step, "anew=", 5)) {
		dprintf(open_map(*step == 'a' ? O_TRUNC : 0), "%lx 100 %s\n", (long)code, value);
	} else if (!strncmp(step, "text=", 5)) {
		dprintf(open_map(0), "%s", value);
	} else if (!strncmp(step, "run=", 4)) {
		prctl(PR_SET_NAME, value);
		((generated_function *)code)(leaf);
		NO_TAIL_CALL();
	} else if (!strcmp(step, "hold")) {
		hold();
	} else if (fork()) {
		exit(wait(NULL) < 0);
	}
}

int main(int argc, char **argv)
{
	int fd = getenv("IN_MEMFD") ? memfd_create("code", 0) : -1;
	char *code = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC,
			  fd < 0 ? MAP_PRIVATE | MAP_ANONYMOUS : MAP_SHARED, fd, 0);

	must(code != MAP_FAILED && (fd < 0 || !ftruncate(fd, 4096)), "mmap");
	memcpy(code, __start_pattern, (uintptr_t)__stop_pattern - (uintptr_t)__start_pattern);
	__builtin___clear_cache(code, code + 4096);
	for (int index = 1; index < argc; index++)
		take_step(argv[index], code);
	return 0;
}
