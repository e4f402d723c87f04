#include "annotate/annotation.h"

#include <errno.h>

#include "analysis/name_patterns.h"
#include "analysis/sites.h"
#include "base/text.h"

enum {
	LISTED_FUNCTIONS = 8,
	LISTED_WIDTH = 70,
};

struct tallied_list {
	struct annotated_list *list;
	struct interner keys;
	/* By item: the last stack that counted for it. */
	VECTOR(uint32_t) last_stacks;
};

static void list_function(struct buffer *list, size_t *count, const char *name)
{
	AUTO_BUFFER struct buffer shown = { 0 };

	text_append_printable(&shown, name);
	text_shorten(&shown, LISTED_WIDTH);
	if (++*count <= LISTED_FUNCTIONS)
		buffer_printf(list, "\n    %s", buffer_text(&shown));
}

static const char *choose_name(const struct profile *profile, const struct ranking *ranking,
			       const char *pattern, const struct warner *warner)
{
	const struct function *functions = profile->catalog->functions.items;
	AUTO_FREE bool *matches = functions_matching(profile->catalog, pattern);
	AUTO_BUFFER struct buffer others = { 0 };
	const struct ranked_row *best = NULL;
	size_t count = 0;

	vector_for_each(row, ranking) {
		if (!strcmp(functions[row->number].name, pattern))
			return functions[row->number].name;
		if (matches && matches[row->number] && (!best || row->total > best->total))
			best = row;
	}
	if (!best)
		return NULL;
	vector_for_each(row, ranking) {
		if (matches[row->number] &&
		    functions[row->number].name != functions[best->number].name)
			list_function(&others, &count, functions[row->number].name);
	}
	if (count)
		warnf(warner, "this is the heaviest of %s functions that match; others are:%s",
		      text_count(count + 1).text, buffer_text(&others));
	return functions[best->number].name;
}

static int explain_no_function(const struct selection *selection, const struct ranking *ranking,
			       const char *pattern, struct error *err)
{
	AUTO_FREE char *shown = text_printable(pattern);
	AUTO_BUFFER struct buffer list = { 0 };
	size_t count = 0;

	vector_for_each(row, ranking)
		list_function(&list, &count,
			      selection->timeline->catalog->functions.items[row->number].name);
	return error_set(err, ENOENT, "no function in the %s view matches \"%s\"\n  %s%s",
			 selection_view(selection)->name, shown,
			 count ? "its heaviest:" : selection_why_empty(selection),
			 buffer_text(&list));
}

static void tally_frame(struct tallied_list *tally, const uint64_t key[2], struct annotated more,
			uint32_t stack)
{
	uint32_t index = interner_add(&tally->keys, key, 2 * sizeof(*key)) - 1;

	if (index == tally->list->count) {
		vector_push(tally->list, (struct annotated){ .frame = more.frame });
		vector_push(&tally->last_stacks, 0);
	}
	if (tally->last_stacks.items[index] == stack)
		return;
	tally->last_stacks.items[index] = stack;
	tally->list->items[index].self += more.self;
	tally->list->items[index].total += more.total;
}

static bool has_line(const struct frame *frame)
{
	return frame->file && frame->line;
}

static int compare_lines(const void *left_pointer, const void *right_pointer)
{
	const struct frame *left = ((const struct annotated *)left_pointer)->frame;
	const struct frame *right = ((const struct annotated *)right_pointer)->frame;

	if (!has_line(left) || !has_line(right))
		return COMPARE(has_line(left), has_line(right));
	return left->file != right->file ? strcmp(left->file, right->file)
					 : COMPARE(left->line, right->line);
}

static int compare_addresses(const void *left_pointer, const void *right_pointer)
{
	const struct frame *left = ((const struct annotated *)left_pointer)->frame;
	const struct frame *right = ((const struct annotated *)right_pointer)->frame;

	return left->module != right->module ? COMPARE(left->module, right->module)
					     : COMPARE(left->offset, right->offset);
}

static void weigh(struct annotation *annotation, const struct profile *profile)
{
	const struct catalog *catalog = profile->catalog;
	struct tallied_list tallies[] = { { .list = &annotation->lines },
					  { .list = &annotation->addresses } };

	for (uint32_t branch = STACK_ROOT_COUNT; branch < profile->branches.count; branch++) {
		uint32_t leaf = branch_last(&profile->branches, branch);
		uint64_t weight = profile->self[branch];
		bool is_held = false;

		for (uint32_t stack = leaf; weight && !stack_is_empty(stack);
		     stack = stack_caller(catalog, stack)) {
			const struct frame *frame = stack_leaf(catalog, stack);
			struct annotated more = { frame, stack == leaf ? weight : 0, weight };
			uint64_t line[] = { has_line(frame) ? (uintptr_t)frame->file : 0,
					    has_line(frame) ? frame->line : 0 };

			/* The catalog keeps each name once. */
			if (frame_name(catalog, frame) != annotation->name)
				continue;
			tally_frame(&tallies[0], line, more, leaf);
			tally_frame(&tallies[1], (uint64_t[]){ frame->module, frame->offset }, more,
				    leaf);
			annotation->sum.self += more.self;
			is_held = true;
		}
		annotation->sum.total += is_held ? weight : 0;
	}
	for (size_t index = 0; index < ARRAY_LENGTH(tallies); index++) {
		interner_free(&tallies[index].keys);
		vector_free(&tallies[index].last_stacks);
	}
	vector_sort(&annotation->lines, compare_lines);
	vector_sort(&annotation->addresses, compare_addresses);
}

int annotation_init(struct annotation *annotation, const struct selection *selection,
		    const char *pattern, const struct warner *warner, struct error *err)
{
	struct profile profile;
	struct ranking ranking;
	int result = 0;

	profile_init(&profile, selection, PROFILE_WAITS_WITHOUT_KERNEL);
	ranking = profile_rank_functions(&profile);
	*annotation = (struct annotation){
		.selection = selection,
		.name = choose_name(&profile, &ranking, pattern, warner),
		.whole = profile.total_weight,
	};
	if (annotation->name)
		weigh(annotation, &profile);
	else
		result = explain_no_function(selection, &ranking, pattern, err);
	vector_free(&ranking);
	profile_free(&profile);
	return result;
}

void annotation_free(struct annotation *annotation)
{
	vector_free(&annotation->lines);
	vector_free(&annotation->addresses);
}
