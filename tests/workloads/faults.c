/* faults FEW MANY [FILE]: touches that many fresh pages in each of two functions, and then reads
 * FILE's pages from the disk. Prints the kernel's count of major faults in the last. */
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include "work.h"

INLINE void touch(long pages)
{
	long page_bytes = sysconf(_SC_PAGESIZE);
	volatile char *memory = mmap(NULL, pages * page_bytes, PROT_READ | PROT_WRITE,
				     MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	must(memory != MAP_FAILED, "mmap");
	madvise((void *)memory, pages * page_bytes, MADV_NOHUGEPAGE);
	for (long page = 0; page < pages; page++) {
		memory[page * page_bytes] = 1;
		/* Until the unwind tables are loaded each fault copies its stack, and a burst of
		 * those would fill the ring. */
		if (page % 32 == 0)
			usleep(1000);
	}
}

FRAME static void few(long pages)
{
	touch(pages);
}

FRAME static void many(long pages)
{
	touch(pages);
}

FRAME static void from_disk(const char *path)
{
	int fd = open(path, O_RDONLY);
	long bytes = lseek(fd, 0, SEEK_END);
	volatile char *memory = mmap(NULL, bytes, PROT_READ, MAP_SHARED, fd, 0);
	struct rusage before;
	struct rusage after;

	must(memory != MAP_FAILED && !fsync(fd), path);
	posix_fadvise(fd, 0, 0, POSIX_FADV_DONTNEED);
	madvise((void *)memory, bytes, MADV_RANDOM);
	getrusage(RUSAGE_SELF, &before);
	for (long offset = 0; offset < bytes; offset += sysconf(_SC_PAGESIZE))
		(void)memory[offset];
	getrusage(RUSAGE_SELF, &after);
	printf("%ld\n", after.ru_majflt - before.ru_majflt);
}

int main(int argc, char **argv)
{
	few(number(argv[1]));
	many(number(argv[2]));
	if (argc > 3)
		from_disk(argv[3]);
	return 0;
}
