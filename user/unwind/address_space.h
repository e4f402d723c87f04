/* The code that one process has mapped, at the time of the current event. */
#pragma once

#include "unwind/image.h"

struct mapping {
	uint64_t start;
	uint64_t end;
	/* A runtime address minus this is an address in the image. */
	uint64_t bias;
	struct image *image;
	/* Mapping tables of an earlier generation may show other code here. 0 if none can. */
	uint32_t first_generation;
	/* A stack has passed through it. */
	bool used;
};

/* A zeroed one is empty. It holds a reference on the image of each mapping. */
struct address_space {
	/* Sorted, and without overlaps. */
	VECTOR(struct mapping) mappings;
};

/* Replaces whatever the mapping overlaps, since the kernel reports no munmap. Returns whether that
 * was other code, in which case mapping tables made before `next_generation` are stale here. */
bool address_space_map(struct address_space *space, struct mapping mapping,
		       uint32_t next_generation);

/* NULL if no code is known there. Valid until the space changes. */
struct mapping *address_space_find(const struct address_space *space, uint64_t address);

void address_space_copy(struct address_space *to, const struct address_space *from);

/* Leaves it empty. */
void address_space_clear(struct address_space *space);
