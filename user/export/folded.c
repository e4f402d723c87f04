/* THREAD;ROOT;...;LEAF WEIGHT, one line for each distinct sequence of names, sorted. */
#include <ctype.h>
#include <inttypes.h>

#include "base/clock.h"
#include "base/text.h"
#include "export/flame_tree.h"

/* The frame as it is printed, with the separator that follows it. */
static struct buffer word_for(const struct table_function *function)
{
	struct buffer word = { 0 };

	text_append_printable(&word, function->name);
	vector_for_each(byte, &word) {
		if (*byte == ';')
			*byte = ':';
	}
	buffer_printf(&word, "%s;", function->is_kernel ? "_[k]" : "");
	return word;
}

/* flamegraph.pl would take the 1 of "worker 1 25" for a count, unless the separator stays. */
static bool ends_like_count(const struct buffer *word)
{
	const char *space = memrchr(word->items, ' ', word->count);
	const char *separator = (const char *)vector_last(word);

	return space && isdigit((unsigned char)space[1]) &&
	       space + 1 + strspn(space + 1, "0123456789.") == separator;
}

static void print_lines(const struct flame_tree *tree, const struct buffer *words,
			const struct unit *unit, FILE *out)
{
	AUTO_BUFFER struct buffer line = { 0 };
	/* By depth. */
	VECTOR(size_t) line_lengths = { 0 };

	flame_tree_for_each(node, tree) {
		const struct buffer *word = &words[node->frame];
		uint64_t weight = node->weights.self;

		if (!node->depth)
			continue;
		vector_extend_to(&line_lengths, node->depth + 1);
		line.count = line_lengths.items[node->depth - 1];
		buffer_append(&line, word->items, word->count);
		line_lengths.items[node->depth] = line.count;
		if (unit->is_time)
			weight = (weight + NS_PER_US / 2) / NS_PER_US;
		if (!weight)
			continue;
		fwrite_unlocked(line.items, 1, line.count - !ends_like_count(word), out);
		fprintf(out, " %" PRIu64 "\n", weight);
	}
	vector_free(&line_lengths);
}

int export_folded(const struct selection *selection, const struct export_options *options,
		  FILE *out)
{
	struct flame_tree tree;
	AUTO_FREE struct buffer *words = NULL;

	flame_tree_init(&tree, selection, options);
	words = must_calloc(tree.table.frames.count, sizeof(*words));
	for (uint32_t frame = 1; frame < tree.table.frames.count; frame++)
		words[frame] = word_for(stack_table_function(&tree.table, frame));
	print_lines(&tree, words, selection_view(selection)->unit, out);
	for (uint32_t frame = 1; frame < tree.table.frames.count; frame++)
		buffer_free(&words[frame]);
	flame_tree_free(&tree);
	return 0;
}
