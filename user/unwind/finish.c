#include "unwind/finish.h"

struct unwind_memory {
	const struct stack_copy *copy;
};

static int unwind_read(struct unwind_memory *memory, __u64 address, __u64 *value)
{
	const struct stack_copy *copy = memory->copy;

	/* Pieces may overlap, so the nearest need not be the one that holds it. */
	for (size_t after = vector_count_up_to(&copy->pieces, address, address); after; after--) {
		const struct stack_piece *piece = &copy->pieces.items[after - 1];
		uint64_t offset = address - piece->address;

		if (piece->length >= sizeof(*value) && offset <= piece->length - sizeof(*value)) {
			memcpy(value, copy->bytes.items + piece->offset + offset, sizeof(*value));
			return 0;
		}
	}
	return -1;
}

#include "bpf/unwind/step.h"

void stack_copy_start(struct stack_copy *copy, const struct unwind_cursor *cursor)
{
	copy->cursor = *cursor;
	copy->pieces.count = 0;
	copy->bytes.count = 0;
}

void stack_copy_add(struct stack_copy *copy, uint64_t address, const void *bytes, size_t length)
{
	size_t index = vector_count_up_to(&copy->pieces, address, address);
	struct stack_piece *below = index ? &copy->pieces.items[index - 1] : NULL;

	if (below && below->address + below->length == address &&
	    below->offset + below->length == copy->bytes.count) {
		below->length += length;
	} else {
		vector_splice(&copy->pieces, index, 0, 1);
		copy->pieces.items[index] =
			(struct stack_piece){ address, copy->bytes.count, length };
	}
	buffer_append(&copy->bytes, bytes, length);
}

void stack_copy_free(struct stack_copy *copy)
{
	vector_free(&copy->pieces);
	buffer_free(&copy->bytes);
}

static enum unwind_status walk_frame(struct unwind_cursor *cursor, struct unwind_memory *memory,
				     const struct code_source *code, struct user_stack *stack)
{
	uint64_t pc = unwind_lookup_pc(cursor);
	const struct mapping *mapping = code->find(code->context, pc);
	const struct unwind_rule *rule;

	if (!mapping)
		return cursor->chained ? UNWIND_NO_CFI : UNWIND_UNMAPPED;
	if (stack->count == UNWIND_MAX_FRAMES)
		return UNWIND_TOO_DEEP;
	rule = rule_set_get(code->rules,
			    unwind_table_rule(&mapping->image->table, pc - mapping->bias));
	stack->frames[stack->count++] = unwind_frame_address(cursor, rule);
	return unwind_step(cursor, rule, memory);
}

void finish_walk(const struct stack_copy *copy, const struct code_source *code,
		 struct user_stack *stack)
{
	struct unwind_memory memory = { copy };
	struct unwind_cursor cursor = copy->cursor;

	do
		stack->status = walk_frame(&cursor, &memory, code, stack);
	while (stack->status == UNWIND_CONTINUE);
	if (stack->status == UNWIND_UNREADABLE)
		stack->status = UNWIND_NOT_COPIED;
}
