#include "export/html_stacks.h"

#include "analysis/code_origin.h"
#include "analysis/sites.h"
#include "base/text.h"

enum {
	/* A label is this many texts, each with its terminator. */
	LABEL_TEXTS = 3,
};

uint32_t html_label(struct html_stacks *stacks, const char *name, const char *kind,
		    const char *origin)
{
	const char *texts[LABEL_TEXTS] = { name, kind, origin };
	AUTO_BUFFER struct buffer key = { 0 };

	for (int index = 0; index < LABEL_TEXTS; index++) {
		text_append_printable(&key, texts[index]);
		vector_push(&key, 0);
	}
	return interner_add(&stacks->labels, key.items, key.count);
}

uint32_t html_stack_add(struct html_stacks *stacks, struct html_stack stack)
{
	return interner_add(&stacks->stacks, &stack, sizeof(stack));
}

static const char *kind_of(const struct timeline *timeline, uint32_t stack)
{
	const struct catalog *catalog = timeline->catalog;
	const struct module *module = &catalog->modules.items[stack_leaf(catalog, stack)->module];

	if (stack == timeline->unsampled_stack || stack == timeline->unknown_stack ||
	    stack == timeline->filtered_stack)
		return "note";
	if (module_origin(module) == CODE_KERNEL)
		return "kernel";
	if (stack_leaf(catalog, stack)->type.kind == FRAME_SYNTHETIC)
		return "zone";
	return module_origin(module) == CODE_PROGRAM ? "program" : "library";
}

static uint32_t label_of(struct html_stacks *stacks, uint32_t stack)
{
	const struct timeline *timeline = stacks->selection->timeline;
	const struct catalog *catalog = timeline->catalog;
	const struct frame *frame;
	uint32_t *label;

	if (stack_is_empty(stack))
		return html_label(stacks, CUT_FRAME_NAME, "cut",
				  cut_descriptions[stack_cut(catalog, stack)].explanation);
	frame = stack_leaf(catalog, stack);
	vector_extend_to(&stacks->function_labels, catalog->functions.count);
	label = &stacks->function_labels.items[frame->function];
	if (!*label)
		*label = html_label(stacks, frame_name(catalog, frame), kind_of(timeline, stack),
				    text_base_name(catalog->modules.items[frame->module].path));
	return *label;
}

static uint32_t source_of(struct html_stacks *stacks, const struct catalog *catalog, uint32_t stack)
{
	const struct frame *frame = stack_leaf(catalog, stack);
	size_t known = stacks->sources.count;
	uint32_t *source;
	uint32_t file;

	if (!frame->file || !frame->line)
		return 0;
	vector_extend_to(&stacks->frame_sources, catalog->frames.count);
	source = &stacks->frame_sources.items[stack_frame(catalog, stack)];
	if (*source)
		return *source;
	file = hash_map_number(&stacks->files, (uintptr_t)frame->file);
	if (file > stacks->paths.count)
		vector_push(&stacks->paths, frame->file);
	*source = hash_map_number(&stacks->sources, pair_key(file, frame->line));
	if (*source > known) {
		html_column_add(&stacks->source_files, file);
		html_column_add(&stacks->source_lines, frame->line);
	}
	return *source;
}

/* Its caller must have a number already. */
static void number_stack(struct html_stacks *stacks, uint32_t stack)
{
	const struct catalog *catalog = stacks->selection->timeline->catalog;
	uint32_t *numbers = stacks->numbers.items;
	size_t known = stacks->stacks.strings.count;
	struct html_stack made = { .label = label_of(stacks, stack) };

	if (!stack_is_empty(stack)) {
		made.caller = numbers[stack_caller(catalog, stack)];
		made.source = source_of(stacks, catalog, stack);
	}
	numbers[stack] = html_stack_add(stacks, made);
	if (numbers[stack] <= known)
		return;
	html_column_add(&stacks->site_distances,
			numbers[stack] - numbers[stack_site(catalog, stack)]);
	html_column_add(&stacks->exclusions, !selection_has_stack(stacks->selection, stack));
}

uint32_t html_stack_of(struct html_stacks *stacks, uint32_t stack)
{
	const struct catalog *catalog = stacks->selection->timeline->catalog;
	VECTOR(uint32_t) missing = { 0 };
	const uint32_t *numbers;

	vector_extend_to(&stacks->numbers, catalog->stacks.count);
	numbers = stacks->numbers.items;
	for (uint32_t below = stack; below != CUT_NONE && !numbers[below];
	     below = stack_is_empty(below) ? CUT_NONE : stack_caller(catalog, below))
		vector_push(&missing, below);
	while (missing.count)
		number_stack(stacks, missing.items[--missing.count]);
	vector_free(&missing);
	return numbers[stack];
}

static void write_names(const struct html_stacks *stacks, struct html_page *page)
{
	struct json *json = html_page_open_object(page);

	json_unsigned(json, "count", stacks->stacks.strings.count);
	json_bool(json, "excludes_empty",
		  stacks->selection && !selection_has_stack(stacks->selection, CUT_NONE));
	json_open_array(json, "labels");
	vector_for_each(label, &stacks->labels.strings) {
		const char *text = label->bytes;

		json_open_array(json, NULL);
		for (int index = 0; index < LABEL_TEXTS; index++, text += strlen(text) + 1)
			json_string(json, NULL, text);
		json_close_array(json);
	}
	json_close_array(json);
	/* A directory would tell of the builder's machine. */
	json_open_array(json, "files");
	vector_for_each(path, &stacks->paths)
		html_write_text(json, NULL, text_base_name(*path));
	json_close_array(json);
	html_page_close_object(page, "stacks");
}

void html_stacks_write(struct html_stacks *stacks, struct html_page *page)
{
	struct html_column caller_distances = { 0 };
	struct html_column labels = { 0 };
	struct html_column sources = { 0 };

	write_names(stacks, page);
	for (uint32_t number = 1; number <= stacks->stacks.strings.count; number++) {
		struct html_stack stack;

		memcpy(&stack, interner_bytes(&stacks->stacks, number), sizeof(stack));
		html_column_add(&caller_distances, number - stack.caller);
		html_column_add(&labels, stack.label);
		html_column_add(&sources, stack.source);
	}
	html_page_add_column(page, "caller distances", &caller_distances);
	html_page_add_column(page, "stack labels", &labels);
	html_page_add_column(page, "stack sources", &sources);
	html_page_add_column(page, "source files", &stacks->source_files);
	html_page_add_column(page, "source lines", &stacks->source_lines);
	html_page_add_column(page, "site distances", &stacks->site_distances);
	html_page_add_column(page, "stack exclusions", &stacks->exclusions);

	interner_free(&stacks->labels);
	hash_map_free(&stacks->sources);
	hash_map_free(&stacks->files);
	vector_free(&stacks->paths);
	interner_free(&stacks->stacks);
	vector_free(&stacks->function_labels);
	vector_free(&stacks->frame_sources);
	vector_free(&stacks->numbers);
}
