/* gaps: for each MS read, reads the clock without pause for that long, below 20 frames. Then prints
 * on one line the start and the length of each interruption, in nanoseconds.
 *
 * As in a real program, the stack keeps changing and the caches keep being overwritten, so that a
 * sampler finds neither as it left them. */
#include "bench.h"

enum {
	LEAST_GAP_NS = 1000,
	MOST_GAPS = 1 << 17,
	READS_A_STACK = 200,
	PATHS = 1024,
	CACHE_LINE_BYTES = 64,
};

static struct {
	long start;
	long length;
} gaps[MOST_GAPS];
static size_t gap_count;
static long last_read;
static volatile char working_set[4 << 20];
static size_t working_at;

FRAME void level_0(unsigned int path)
{
	for (int count = 0; count < READS_A_STACK; count++) {
		long now = now_ns();

		if (now - last_read >= LEAST_GAP_NS && gap_count < MOST_GAPS) {
			gaps[gap_count].start = last_read;
			gaps[gap_count++].length = now - last_read;
		}
		last_read = now;
		working_at = (working_at + CACHE_LINE_BYTES) % sizeof(working_set);
		working_set[working_at] = (char)path;
	}
}

/* Has two calls, of which a bit of the path chooses one. */
#define LEVEL(this, next)                                           \
	FRAME void level_##this(unsigned int path)                  \
	{                                                           \
		char frame[16 * (this)];                            \
                                                                    \
		if (path & 1) {                                     \
			level_##next(path >> 1);                    \
			__asm__ volatile("nop" : "=m"(frame));      \
		} else {                                            \
			level_##next(path >> 1);                    \
			__asm__ volatile("nop; nop" : "=m"(frame)); \
		}                                                   \
	}

LEVEL(1, 0)
LEVEL(2, 1)
LEVEL(3, 2)
LEVEL(4, 3)
LEVEL(5, 4)
LEVEL(6, 5)
LEVEL(7, 6)
LEVEL(8, 7)
LEVEL(9, 8)
LEVEL(10, 9)
LEVEL(11, 10)
LEVEL(12, 11)
LEVEL(13, 12)
LEVEL(14, 13)

int main(void)
{
	stay_on_this_cpu();
	for (long ms; (ms = next_request());) {
		long end = now_ns() + ms * 1000000;

		gap_count = 0;
		last_read = now_ns();
		for (unsigned int path = 0; last_read < end; path++)
			level_14(path % PATHS);
		for (size_t index = 0; index < gap_count; index++)
			printf("%ld %ld ", gaps[index].start, gaps[index].length);
		putchar('\n');
	}
	return 0;
}
