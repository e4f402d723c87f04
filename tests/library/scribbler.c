/* scribbler SEED: overwrites its own ring while it records, as a program with a wild pointer would,
 * and ends before the library can trip over that. */
#include "base/library_protocol.h"
#include "scenario.h"

static struct ring find_ring(void)
{
	FILE *maps = fopen("/proc/self/maps", "r");
	struct ring_header *header = NULL;
	char line[512];

	while (fgets(line, sizeof(line), maps)) {
		if (strstr(line, "memfd:bpfprof"))
			header = (void *)strtoul(line, NULL, 16);
	}
	fclose(maps);
	CHECK(header);
	return ring_at(header, header->chunk_count);
}

static void scribble(void *memory, size_t bytes, int count)
{
	while (count--)
		((unsigned char *)memory)[random() % bytes] ^= 1 << random() % 8;
}

int main(int argc, char **argv)
{
	struct ring ring = find_ring();
	uint64_t chunks;

	CHECK(argc == 2);
	arguments = argv + 1;
	srandom(number_argument(0));
	for (int round = 0; round < 200; round++) {
		BPFPROF_ZONE(NULL, "outer");
		BPFPROF_ZONE(NULL, "inner");

		bpfprof_counter(NULL, "round", round);
	}
	chunks = ring.header->cursor;
	if (random() % 2)
		memset(ring.texts, 'x', RING_TEXTS_BYTES);
	scribble(ring.chunks, chunks * RING_CHUNK_BYTES, 30);
	for (uint64_t index = 0; index < chunks; index++)
		scribble(&ring.chunks[index], offsetof(struct ring_chunk, thread_name),
			 (int)(random() % 2));
	scribble(ring.states, 2 * chunks * sizeof(uint64_t), 3);
	scribble(ring.header, sizeof(*ring.header), 3);
	_exit(0);
}
