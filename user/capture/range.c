/* A recording states its live threads only at its start and at checkpoints. So it is skipped whole,
 * or read from the last of those before the range to just after it. Each file of a rotation is a
 * recording. */
#include "capture/range.h"

#include "base/clock.h"

/* The file before tells more of a wait that began just before a rotation. */
#define LEAD_NS NS_PER_SECOND
/* A wait's waker, and whether events were lost during it, show only at its end. */
#define TRAIL_NS (10 * NS_PER_SECOND)

enum {
	/* Less takes about half a second to read. */
	MIN_SKIPPED_BYTES = 8 << 20,
};

static bool has_times(const struct block *block)
{
	return block->type == BLOCK_SEGMENT || block->type == BLOCK_EVENTS ||
	       block->type == BLOCK_END;
}

static uint64_t time_between(uint64_t earlier, uint64_t later)
{
	return later - MIN(earlier, later);
}

/* Returns the block after the recording's last. */
static struct block *find_end(struct block *first, const struct block *limit, uint64_t *end_time)
{
	uint32_t segment = first->segment;
	struct block *block;

	*end_time = first->last_time;
	for (block = first + 1; block < limit; block++) {
		if (!has_times(block))
			continue;
		/* Another capture was joined to an unfinished one. */
		if (block->type == BLOCK_SEGMENT && block->segment <= segment)
			break;
		segment = block->segment;
		if (block->type != BLOCK_SEGMENT)
			*end_time = MAX(*end_time, block->last_time);
		if (block->type == BLOCK_END)
			return block + 1;
	}
	return block;
}

/* The first block of the last checkpoint that is well before the range; else `first`. */
static struct block *find_entry(const struct range_plan *plan, uint64_t start, struct block *first,
				const struct block *end)
{
	struct block *entry = first;

	for (struct block *block = first; block < end; block++) {
		uint64_t time = start + time_between(first->first_time, block->first_time);

		if (block->type == BLOCK_CHECKPOINT && block->segment != entry->segment &&
		    time_between(time, plan->range.from) > LEAD_NS)
			entry = block;
	}
	return entry;
}

/* Returns the block after the recording's last. */
static struct block *plan_recording(struct range_plan *plan, struct block *first,
				    const struct block *limit, bool *needs_events)
{
	uint64_t start = plan->length;
	uint64_t end_time;
	struct block *end = find_end(first, limit, &end_time);
	struct block *entry = find_entry(plan, start, first, end);
	bool is_skipping;

	plan->length += time_between(first->first_time, end_time);
	is_skipping = time_between(plan->length, plan->range.from) > LEAD_NS;
	if (is_skipping)
		plan->read.from = plan->length;
	else if (entry != first)
		plan->read.from = start + time_between(first->first_time, entry->first_time);
	for (struct block *block = first; block < end; block++) {
		uint64_t time = start + time_between(first->first_time, block->first_time);

		if (block->type == BLOCK_CHECKPOINT) {
			block->is_entry =
				!is_skipping && entry != first && block->segment == entry->segment;
			block->is_skipped = !block->is_entry;
		}
		if (block->type != BLOCK_EVENTS)
			continue;
		if (plan->range.to && time_between(plan->range.to, time) > TRAIL_NS) {
			is_skipping = true;
			plan->read.to = plan->read.to ? plan->read.to : time;
		}
		block->is_skipped = is_skipping || block < entry;
		plan->skipped_bytes += block->is_skipped ? block->stored_bytes : 0;
		*needs_events |= !block->is_skipped;
	}
	return end;
}

bool range_plan_add(struct range_plan *plan, struct block_index *index)
{
	const struct block *limit = index->blocks.items + index->blocks.count;
	bool needs_events = false;

	for (struct block *block = index->blocks.items; block < limit;)
		block = has_times(block) ? plan_recording(plan, block, limit, &needs_events)
					 : block + 1;
	return needs_events;
}

bool range_plan_is_worthwhile(const struct range_plan *plan)
{
	return plan->skipped_bytes >= MIN_SKIPPED_BYTES;
}
