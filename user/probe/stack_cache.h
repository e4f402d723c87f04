/* User space's half of the stack cache: the frames of each entry. A zeroed one is empty. One
 * thread at a time. */
#pragma once

#include <stdint.h>

#include "base/vector.h"
#include "bpf/abi/records.h"

struct stack_cache {
	/* By producer; NULL until the producer uses its cache. */
	VECTOR(struct producer_cache *) producers;
	/* Kernel and user stacks that needed no walk. */
	uint64_t hits;
	struct stack_record whole;
};

/* Takes every record from the BPF rings, in order. Returns it with all its frames, and their size
 * in *size; that is valid until the next call. */
const struct record_header *stack_cache_expand(struct stack_cache *cache,
					       const struct record_header *record, size_t *size);

void stack_cache_free(struct stack_cache *cache);
