#include "code/side_merge.h"

#include "capture/decoder.h"

enum {
	/* A function that the entry function jumps into this often is a part of it. */
	JUMPS_INTO_PART = 8,
	/* An entry function that has no entry frame yet is this near the leaf. */
	PROLOGUE_DEPTH = 2,
};

/* One merge. It goes from the leaf to the root. */
struct merge {
	struct side_merger *merger;
	const struct interpreter *interpreter;
	const __u64 *next;
	const __u64 *end;
	uint32_t task_frame;
};

static const struct frame *native_frame(const struct merge *merge, size_t index)
{
	return &merge->merger->catalog->frames.items[merge->merger->native.items[index]];
}

static bool is_entry_call(const struct merge *merge, const struct frame *frame)
{
	const struct side_description *description = &merge->interpreter->description;
	const struct catalog *catalog = merge->merger->catalog;
	const struct symbol *symbol = &catalog->symbols.items[frame->symbol];
	size_t before;

	if (frame->type.kind != FRAME_INTERPRETER || !frame->symbol ||
	    memcmp(&catalog->modules.items[frame->module].id, &merge->interpreter->module,
		   sizeof(struct module_id)) != 0)
		return false;
	if (symbol->start == description->entry_function)
		return true;
	/* Jumps to its very start are calls. */
	before = vector_count_up_to(&description->entry_jumps, target, symbol->start);
	return before + JUMPS_INTO_PART <= description->entry_jumps.count &&
	       description->entry_jumps.items[before + JUMPS_INTO_PART - 1].target - symbol->start <
		       symbol->size;
}

/* Takes the frames up to the next entry frame, or all that are left. */
static void take_side_frames(struct merge *merge, bool takes_all)
{
	struct side_merger *merger = merge->merger;

	while (merge->next < merge->end) {
		uint64_t frame = *merge->next++;

		if (frame >> SIDE_ID_SHIFT != SIDE_ID_HIDDEN) {
			struct named_frame named =
				side_functions_name(&merger->functions, merger->catalog,
						    merge->interpreter->runtime, frame);

			vector_push(&merger->merged, named.frame);
			if (named.is_coroutine)
				merge->task_frame = named.frame;
		}
		if (frame & SIDE_ENTRY && !takes_all)
			return;
	}
}

struct entry_calls {
	size_t count;
	/* Indexes of native frames; the count of those if there is none. */
	size_t innermost;
	size_t innermost_user;
	size_t innermost_interpreter;
};

static struct entry_calls find_entry_calls(const struct merge *merge)
{
	size_t none = merge->merger->native.count;
	struct entry_calls calls = { 0, none, none, none };

	for (size_t index = none; index--;) {
		const struct frame *frame = native_frame(merge, index);

		if (!frame_is_kernel(frame))
			calls.innermost_user = index;
		if (frame->type.kind == FRAME_INTERPRETER)
			calls.innermost_interpreter = index;
		if (is_entry_call(merge, frame)) {
			calls.innermost = index;
			calls.count++;
		}
	}
	return calls;
}

static void interleave(struct merge *merge, struct entry_calls calls, bool is_whole)
{
	struct side_merger *merger = merge->merger;
	size_t first = calls.innermost;
	size_t entries = 0;
	bool is_paired;

	for (const __u64 *frame = merge->next; frame < merge->end; frame++)
		entries += *frame & SIDE_ENTRY;
	/* A cut stack lacks the outer calls, and a greenlet has those of its parent too. */
	is_paired = !is_whole || calls.count >= entries;
	if (is_whole && calls.count == entries + 1 && entries &&
	    calls.innermost < calls.innermost_user + PROLOGUE_DEPTH)
		first++;
	if (is_whole && !calls.count)
		first = calls.innermost_interpreter;
	for (size_t index = 0; index < merger->native.count; index++) {
		if (is_paired ? index >= first && is_entry_call(merge, native_frame(merge, index))
			      : index == first)
			take_side_frames(merge, !is_paired);
		vector_push(&merger->merged, merger->native.items[index]);
	}
	take_side_frames(merge, true);
}

struct merged_stack side_merge(struct side_merger *merger, const struct interpreter *interpreter,
			       uint32_t stack, const struct side_stack_record *side)
{
	static const __u64 unknown = SIDE_ID_UNKNOWN;
	struct merge merge = { merger, interpreter, &unknown, &unknown + 1, 0 };
	struct catalog *catalog = merger->catalog;
	struct entry_calls calls;
	uint32_t root = stack;

	merger->native.count = 0;
	merger->merged.count = 0;
	for (; !stack_is_empty(root); root = stack_caller(catalog, root))
		vector_push(&merger->native, stack_frame(catalog, root));
	calls = find_entry_calls(&merge);
	/* An interrupt's stack has no user frames, whatever it interrupted. */
	if (side ? calls.innermost_user == merger->native.count && root == CUT_NONE : !calls.count)
		return (struct merged_stack){ stack, 0 };
	if (side) {
		merge.next = side->frames;
		merge.end = side->frames + side->count;
	}
	interleave(&merge, calls, root == CUT_NONE);

	if (!side || side->status != UNWIND_ROOT)
		root = side && side->status == UNWIND_TOO_DEEP ? CUT_TOO_DEEP : CUT_SIDE_STACK;
	if (merger->merged.count > CAPTURE_MAX_DEPTH) {
		merger->merged.count = CAPTURE_MAX_DEPTH;
		root = CUT_TOO_DEEP;
	}
	while (merger->merged.count)
		root = catalog_add_stack(catalog, root,
					 merger->merged.items[--merger->merged.count]);
	return (struct merged_stack){ root, merge.task_frame };
}

void side_merger_free(struct side_merger *merger)
{
	side_functions_free(&merger->functions);
	vector_free(&merger->native);
	vector_free(&merger->merged);
}
