#include "unwind/address_space.h"

static bool same_code(const struct mapping *left, const struct mapping *right)
{
	return left->image == right->image && left->bias == right->bias;
}

static void insert(struct address_space *space, size_t index, struct mapping mapping)
{
	vector_splice(&space->mappings, index, 0, 1);
	space->mappings.items[index] = mapping;
	mapping.image->references++;
}

/* Splits any mapping that spans the address. Returns the index of the first at or above it. */
static size_t split_at(struct address_space *space, uint64_t address)
{
	size_t after = vector_count_up_to(&space->mappings, start, address);
	struct mapping *holder = after ? &space->mappings.items[after - 1] : NULL;
	struct mapping upper;

	if (!holder || holder->end <= address)
		return after;
	if (holder->start == address)
		return after - 1;
	upper = *holder;
	upper.start = address;
	holder->end = address;
	insert(space, after, upper);
	return after;
}

bool address_space_map(struct address_space *space, struct mapping mapping,
		       uint32_t next_generation)
{
	const struct mapping *holder = address_space_find(space, mapping.start);
	bool replaced_other_code = false;
	size_t first;
	size_t end;

	/* A JIT reports the same range on each mprotect. */
	if (mapping.end <= mapping.start ||
	    (holder && same_code(holder, &mapping) && mapping.end <= holder->end))
		return false;
	first = split_at(space, mapping.start);
	end = split_at(space, mapping.end);

	/* A mapping table may join anonymous mappings across a hole, so a file that is mapped in a
	 * hole makes the table stale too. */
	mapping.first_generation = mapping.image->kind == IMAGE_ANONYMOUS ? 0 : next_generation;
	for (size_t index = first; index < end; index++) {
		const struct mapping *old = &space->mappings.items[index];

		replaced_other_code |= !same_code(old, &mapping);
		old->image->references--;
	}
	if (replaced_other_code)
		mapping.first_generation = next_generation;
	vector_splice(&space->mappings, first, end - first, 0);
	insert(space, first, mapping);
	return replaced_other_code;
}

struct mapping *address_space_find(const struct address_space *space, uint64_t address)
{
	size_t after = vector_count_up_to(&space->mappings, start, address);

	if (!after || space->mappings.items[after - 1].end <= address)
		return NULL;
	return &space->mappings.items[after - 1];
}

void address_space_copy(struct address_space *to, const struct address_space *from)
{
	address_space_clear(to);
	vector_for_each(mapping, &from->mappings)
		insert(to, to->mappings.count, *mapping);
}

void address_space_clear(struct address_space *space)
{
	vector_for_each(mapping, &space->mappings)
		mapping->image->references--;
	vector_free(&space->mappings);
}
