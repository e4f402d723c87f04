/* inlines MS: spins in inlined calls that are nested and interleaved. */
#include "work.h"

enum {
	COUNT = 2000,
};

static volatile uint64_t result;

INLINE uint64_t mix(uint64_t value)
{
	value ^= value >> 31;
	value *= 0x9e3779b97f4a7c15;
	return value ^ value >> 29;
}

INLINE void exchange(uint64_t *left, uint64_t *right)
{
	uint64_t kept = *left;

	*left = *right;
	*right = kept;
}

INLINE void sift(uint64_t *heap, int at, int count)
{
	for (int child; (child = 2 * at + 1) < count; at = child) {
		if (child + 1 < count && mix(heap[child + 1]) > mix(heap[child]))
			child++;
		if (mix(heap[at]) >= mix(heap[child]))
			break;
		exchange(&heap[at], &heap[child]);
	}
}

INLINE void sort(uint64_t *values, int count)
{
	for (int at = count / 2; at--;)
		sift(values, at, count);
	while (--count) {
		exchange(&values[0], &values[count]);
		sift(values, 0, count); /* the hot call */
	}
}

static FRAME void shuffle_and_sort(void)
{
	uint64_t values[COUNT];

	for (int index = 0; index < COUNT; index++)
		values[index] = mix(result + index);
	sort(values, COUNT); /* the sorting */
	result = values[0];
}

int main(int argc, char **argv)
{
	must(argc == 2, "usage");
	hold();
	for (long end = cpu_ms() + number(argv[1]); cpu_ms() < end;)
		shuffle_and_sort();
	return 0;
}
