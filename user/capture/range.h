/* Which events blocks a range of time needs, going by the blocks' headers. */
#pragma once

#include "capture/block.h"

/* Times count from the first recording's start, with the recordings end to end. */
struct capture_range {
	uint64_t from;
	/* 0 for the end. */
	uint64_t to;
};

/* Set `range` in a zeroed one, then add each file in turn. */
struct range_plan {
	struct capture_range range;
	/* The length of the recordings so far. */
	uint64_t length;
	uint64_t skipped_bytes;
	/* What the blocks that are not skipped cover. */
	struct capture_range read;
};

/* Sets `is_skipped` in the blocks. Returns whether any events block is left to read. */
bool range_plan_add(struct range_plan *plan, struct block_index *index);

/* A small capture is read whole, so that its counts and its threads' lives are whole too. */
bool range_plan_is_worthwhile(const struct range_plan *plan);
