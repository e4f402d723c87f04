/* THREAD;ROOT;...;LEAF WEIGHT, one line for each distinct sequence of names, sorted. */
#include <inttypes.h>

#include "base/clock.h"
#include "base/text.h"
#include "export/exporter.h"

struct folder {
	const struct profile *profile;
	/* The words of all lines, ready to print. */
	struct interner words;
	/* Function number to word number. */
	struct hash_map function_words;
	/* The line in hand, as word numbers. */
	VECTOR(uint32_t) line;
	struct tally lines;
};

static uint32_t word_for(struct folder *folder, const char *name, const char *suffix)
{
	AUTO_BUFFER struct buffer word = { 0 };

	text_append_printable(&word, *name ? name : "[unnamed]");
	vector_for_each(byte, &word) {
		if (*byte == ';')
			*byte = ':';
	}
	buffer_printf(&word, "%s", suffix);
	return interner_add(&folder->words, word.items, word.count);
}

static uint32_t frame_word(struct folder *folder, const struct frame *frame)
{
	const struct catalog *catalog = folder->profile->catalog;
	uint32_t word = hash_map_get(&folder->function_words, frame->function);

	if (!word) {
		word = word_for(folder, frame_name(catalog, frame),
				frame_is_kernel(catalog, frame) ? "_[k]" : "");
		hash_map_set(&folder->function_words, frame->function, word);
	}
	return word;
}

/* Leaf first, then [cut] if it was, then the thread. */
static void add_words(struct folder *folder, uint32_t stack, uint32_t thread_name)
{
	const struct profile *profile = folder->profile;

	for (; !stack_is_empty(stack); stack = stack_caller(profile->catalog, stack))
		vector_push(&folder->line, frame_word(folder, stack_leaf(profile->catalog, stack)));
	if (stack != CUT_NONE)
		vector_push(&folder->line, interner_add_text(&folder->words, "[cut]"));
	vector_push(&folder->line,
		    word_for(folder, interner_bytes(&profile->thread_names, thread_name), ""));
}

static void add_line(struct folder *folder, const struct profile_key *key, uint64_t weight)
{
	uint32_t *words;

	folder->line.count = 0;
	add_words(folder, key->stack, key->thread_name);
	words = folder->line.items;
	for (size_t low = 0, high = folder->line.count - 1; low < high; low++, high--) {
		uint32_t word = words[low];

		words[low] = words[high];
		words[high] = word;
	}
	if (key->waker_name) {
		vector_push(&folder->line, interner_add_text(&folder->words, "--"));
		add_words(folder, key->waker_stack, key->waker_name);
	}
	vector_push(&folder->line, 0);
	tally_add(&folder->lines, folder->line.items, folder->line.count * sizeof(*words), weight);
}

static int compare_lines(const void *left_row, const void *right_row, void *words)
{
	const uint32_t *left = ((const struct tally_row *)left_row)->key;
	const uint32_t *right = ((const struct tally_row *)right_row)->key;

	while (*left && *left == *right) {
		left++;
		right++;
	}
	if (!*left || !*right)
		return COMPARE(*left, *right);
	return strcmp(interner_bytes(words, *left), interner_bytes(words, *right));
}

static void print_line(const struct folder *folder, const struct tally_row *row, FILE *out)
{
	uint64_t weight = folder->profile->view == VIEW_CPU
				  ? row->amount
				  : (row->amount + NS_PER_US / 2) / NS_PER_US;

	if (!weight)
		return;
	for (const uint32_t *word = row->key; *word; word++) {
		fputs_unlocked(interner_bytes(&folder->words, *word), out);
		putc_unlocked(word[1] ? ';' : ' ', out);
	}
	fprintf(out, "%" PRIu64 "\n", weight);
}

void export_folded(struct capture_reader *reader, const struct export_options *options, FILE *out)
{
	struct profile profile;
	struct folder folder = { .profile = &profile };

	export_load_profile(&profile, reader, options);
	vector_for_each(row, &profile.weights.rows)
		add_line(&folder, row->key, row->amount);
	if (folder.lines.rows.count)
		qsort_r(folder.lines.rows.items, folder.lines.rows.count, sizeof(struct tally_row),
			compare_lines, &folder.words);
	vector_for_each(row, &folder.lines.rows)
		print_line(&folder, row, out);

	tally_free(&folder.lines);
	vector_free(&folder.line);
	hash_map_free(&folder.function_words);
	interner_free(&folder.words);
	profile_free(&profile);
}
