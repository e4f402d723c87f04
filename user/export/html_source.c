/* The source text around the lines that the page's stacks name. user/viewer/stacks.js reads it. */
#include "analysis/profile.h"
#include "annotate/source_files.h"
#include "export/html.h"

enum {
	MAX_TEXT_BYTES = 2 << 20,
};

struct used_line {
	/* Its function's; the heaviest has the lowest. */
	uint32_t rank;
	uint32_t file;
	const struct frame *frame;
};

struct text_writer {
	struct source_files sources;
	/* By the page's file and a line. */
	struct hash_map written;
	size_t bytes;
	struct json *json;
};

/* The functions of the selection's own view come first. The caller frees the result. */
static uint32_t *rank_functions(const struct selection *selection)
{
	size_t count = selection->timeline->catalog->functions.count;
	uint32_t *ranks = must_calloc(count, sizeof(*ranks));
	struct profile profile;
	struct ranking ranking;

	profile_init(&profile, selection, PROFILE_WAITS_WITHOUT_KERNEL);
	ranking = profile_rank_functions(&profile);
	for (uint32_t function = 0; function < count; function++)
		ranks[function] = count + function;
	vector_for_each(row, &ranking)
		ranks[row->number] = row - ranking.items;
	for (uint32_t function = 0; function < count; function++)
		ranks[function] = ranks[profile.merged_functions[function]];
	vector_free(&ranking);
	profile_free(&profile);
	return ranks;
}

static int compare_lines(const void *left_pointer, const void *right_pointer)
{
	const struct used_line *left = left_pointer;
	const struct used_line *right = right_pointer;

	if (left->rank != right->rank || left->file != right->file)
		return COMPARE(pair_key(left->rank, left->file),
			       pair_key(right->rank, right->file));
	return COMPARE(left->frame->line, right->frame->line);
}

static void write_around(struct text_writer *writer, const struct used_line *used, uint32_t next)
{
	const struct source_file *file = source_files_find(&writer->sources, used->frame);
	struct line_range range = source_lines_around(used->frame->line, next);

	for (uint32_t line = range.first; line <= MIN(range.last, file->starts.count); line++) {
		AUTO_FREE char *text = NULL;

		if (hash_map_get(&writer->written, pair_key(used->file, line)))
			continue;
		hash_map_set(&writer->written, pair_key(used->file, line), true);
		text = source_file_line(file, line);
		writer->bytes += strlen(text) + 1;
		json_open_array(writer->json, NULL);
		json_unsigned(writer->json, NULL, used->file);
		json_unsigned(writer->json, NULL, line);
		json_string(writer->json, NULL, text);
		json_close_array(writer->json);
	}
}

static void write_newer_files(const struct text_writer *writer, const struct hash_map *numbers)
{
	AUTO_FREE bool *is_newer = must_calloc(numbers->count + 1, sizeof(*is_newer));

	hash_map_for_each(entry, &writer->sources.by_path)
		is_newer[hash_map_get(numbers, entry->key)] =
			((const struct source_file *)entry->pointer)->is_newer;
	json_open_array(writer->json, "newer");
	for (size_t file = 1; file <= numbers->count; file++) {
		if (is_newer[file])
			json_unsigned(writer->json, NULL, file);
	}
	json_close_array(writer->json);
}

void html_write_source(struct html_export *export)
{
	const struct html_stacks *stacks = &export->stacks;
	const struct timeline *timeline = export->selection->timeline;
	struct text_writer writer = { .sources.timeline = timeline,
				      .sources.directory = export->options->source_directory };
	VECTOR(struct used_line) lines = { 0 };
	AUTO_FREE uint32_t *ranks = NULL;

	if (!export->options->with_source || !stacks->files.count)
		return;
	ranks = rank_functions(export->selection);
	for (uint32_t number = 1; number < stacks->frame_sources.count; number++) {
		const struct frame *frame = &timeline->catalog->frames.items[number];

		if (stacks->frame_sources.items[number])
			vector_push(&lines,
				    (struct used_line){
					    ranks[frame->function],
					    hash_map_get(&stacks->files, (uintptr_t)frame->file),
					    frame });
	}
	vector_sort(&lines, compare_lines);
	writer.json = html_page_open_object(export->page);
	json_open_array(writer.json, "lines");
	vector_for_each(used, &lines) {
		bool goes_on = used < vector_last(&lines) && used[1].rank == used->rank &&
			       used[1].file == used->file;

		if (writer.bytes < MAX_TEXT_BYTES)
			write_around(&writer, used, goes_on ? used[1].frame->line : 0);
	}
	json_close_array(writer.json);
	write_newer_files(&writer, &stacks->files);
	html_page_close_object(export->page, "source");
	vector_free(&lines);
	hash_map_free(&writer.written);
	source_files_free(&writer.sources);
}
