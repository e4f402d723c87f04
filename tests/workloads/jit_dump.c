/* jit_dump ROUNDS: two functions take turns at one address, and a jitdump says when. */
#include <fcntl.h>
#include <sys/mman.h>

#include "work.h"

#ifdef __x86_64__
/* push %rbp; mov %rsp,%rbp; 1: dec %rdi; jnz 1b; pop %rbp; ret */
static const uint8_t spin[] = { 0x55, 0x48, 0x89, 0xe5, 0x48, 0xff, 0xcf, 0x75, 0xfb, 0x5d, 0xc3 };
#else
/* stp x29,x30,[sp,-16]!; mov x29,sp; 1: subs x0,x0,1; b.ne 1b; ldp x29,x30,[sp],16; ret */
static const uint32_t spin[] = { 0xa9bf7bfd, 0x910003fd, 0xf1000400,
				 0x54ffffe1, 0xa8c17bfd, 0xd65f03c0 };
#endif

static void (*generated)(long);
static int dump;

static void announce(const char *name)
{
	struct {
		uint32_t type, size;
		uint64_t time;
		uint32_t pid, tid;
		uint64_t address, code_address, code_size, index;
		char name[16];
	} load = { .size = sizeof(load),
		   .code_address = (uintptr_t)generated,
		   .code_size = sizeof(spin) };
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	load.time = now.tv_sec * 1000000000ULL + now.tv_nsec;
	snprintf(load.name, sizeof(load.name), "%s", name);
	must(write(dump, &load, sizeof(load)) == sizeof(load), "write");
}

FRAME void first(void)
{
	announce("first_work");
	generated(6000000);
	NO_TAIL_CALL();
}

FRAME void second(void)
{
	announce("second_work");
	generated(2000000);
	NO_TAIL_CALL();
}

int main(int argc, char **argv)
{
	const uint32_t header[10] = { 0x4a695444, 1, sizeof(header) };
	char *code = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC,
			  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	char path[32];

	snprintf(path, sizeof(path), "jit-%d.dump", getpid());
	dump = open(path, O_CREAT | O_TRUNC | O_RDWR, 0600);
	must(argc == 2 && code != MAP_FAILED, "mmap");
	must(write(dump, header, sizeof(header)) == sizeof(header), "write");
	must(mmap(NULL, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE, dump, 0) != MAP_FAILED, "mmap");
	memcpy(code, spin, sizeof(spin));
	__builtin___clear_cache(code, code + sizeof(spin));
	generated = (void (*)(long))code;
	for (long round = number(argv[1]); round; round--) {
		first();
		second();
	}
	return 0;
}
