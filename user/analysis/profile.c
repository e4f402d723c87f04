#include "analysis/profile.h"

#include "analysis/sites.h"
#include "base/text.h"

struct weigher {
	struct profile *profile;
	enum profile_frames frames;
};

static void add_cost(void *context, const struct cost *cost)
{
	const struct weigher *weigher = context;
	struct profile *profile = weigher->profile;
	uint32_t stack = cost->stack;

	if (cost->span && weigher->frames == PROFILE_WAITS_WITHOUT_KERNEL)
		stack = stack_without_kernel(profile->catalog, stack);
	profile->self[stack] += cost->weight;
	profile->total_weight += cost->weight;
}

/* Gives equal keys the number of the first thing that had that key. */
struct merger {
	struct interner keys;
	VECTOR(uint32_t) firsts;
};

static uint32_t merge(struct merger *merger, const void *key, size_t key_bytes, uint32_t number)
{
	uint32_t place = interner_add(&merger->keys, key, key_bytes);

	if (place > merger->firsts.count)
		vector_push(&merger->firsts, number);
	return merger->firsts.items[place - 1];
}

static void merger_free(struct merger *merger)
{
	interner_free(&merger->keys);
	vector_free(&merger->firsts);
}

static uint32_t *merge_modules(const struct catalog *catalog)
{
	uint32_t *merged = must_calloc(catalog->modules.count, sizeof(*merged));
	struct merger merger = { 0 };

	for (uint32_t module = 1; module < catalog->modules.count; module++) {
		const char *name = text_base_name(catalog->modules.items[module].path);

		merged[module] = merge(&merger, name, strlen(name), module);
	}
	merger_free(&merger);
	return merged;
}

static uint32_t *merge_functions(const struct catalog *catalog)
{
	AUTO_FREE uint32_t *modules = merge_modules(catalog);
	uint32_t *merged = must_calloc(catalog->functions.count, sizeof(*merged));
	struct merger merger = { 0 };

	for (uint32_t number = 1; number < catalog->functions.count; number++) {
		const struct function *function = &catalog->functions.items[number];
		/* The catalog keeps each name once. */
		uint64_t key[] = { modules[function->module], (uintptr_t)function->name };

		merged[number] = merge(&merger, key, sizeof(key), number);
	}
	merger_free(&merger);
	return merged;
}

void profile_init(struct profile *profile, const struct selection *selection,
		  enum profile_frames frames)
{
	const struct catalog *catalog = selection->timeline->catalog;
	size_t count = catalog->stacks.count;

	*profile = (struct profile){
		.catalog = catalog,
		.self = must_calloc(count, sizeof(uint64_t)),
		.total = must_calloc(count, sizeof(uint64_t)),
		.first_callee = must_calloc(count, sizeof(uint32_t)),
		.next_callee = must_calloc(count, sizeof(uint32_t)),
		.merged_functions = merge_functions(catalog),
	};
	selection_visit(selection, add_cost, &(struct weigher){ profile, frames });
	/* A caller's number is the lower. */
	for (uint32_t stack = count; stack--;) {
		uint32_t caller = stack_caller(catalog, stack);

		profile->total[stack] += profile->self[stack];
		if (stack_is_empty(stack) || !profile->total[stack])
			continue;
		profile->total[caller] += profile->total[stack];
		profile->next_callee[stack] = profile->first_callee[caller];
		profile->first_callee[caller] = stack;
	}
}

void profile_free(struct profile *profile)
{
	free(profile->self);
	free(profile->total);
	free(profile->first_callee);
	free(profile->next_callee);
	free(profile->merged_functions);
}

/* Adds the totals of the stacks on top of a root. `rows_of_frames` says where each frame counts. */
static void add_totals(const struct profile *profile, uint32_t root, const uint32_t *rows_of_frames,
		       struct ranking *ranking, uint32_t *times_open)
{
	const struct stack *stacks = profile->catalog->stacks.items;
	uint32_t stack = profile->first_callee[root];

	while (stack) {
		uint32_t row = rows_of_frames[stacks[stack].frame];

		if (!times_open[row]++)
			ranking->items[row].total += profile->total[stack];
		if (profile->first_callee[stack]) {
			stack = profile->first_callee[stack];
			continue;
		}
		for (; stack != root; stack = stacks[stack].caller) {
			times_open[rows_of_frames[stacks[stack].frame]]--;
			if (profile->next_callee[stack])
				break;
		}
		stack = stack == root ? 0 : profile->next_callee[stack];
	}
}

static int compare_rows(const void *left_pointer, const void *right_pointer)
{
	const struct ranked_row *left = left_pointer;
	const struct ranked_row *right = right_pointer;

	if (left->self != right->self)
		return COMPARE(right->self, left->self);
	if (left->total != right->total)
		return COMPARE(right->total, left->total);
	return COMPARE(left->number, right->number);
}

typedef const struct frame *self_frame_finder(const struct catalog *catalog, uint32_t stack);

/* Row 0 takes the frames that count nowhere. */
static struct ranking rank(const struct profile *profile, const uint32_t *rows_of_frames,
			   size_t row_count, self_frame_finder *find_self)
{
	const struct catalog *catalog = profile->catalog;
	AUTO_FREE uint32_t *times_open = must_calloc(row_count, sizeof(*times_open));
	struct ranking ranking = { 0 };

	vector_extend_to(&ranking, row_count);
	for (uint32_t stack = STACK_ROOT_COUNT; stack < catalog->stacks.count; stack++) {
		const struct frame *frame = profile->self[stack] ? find_self(catalog, stack) : NULL;

		if (frame)
			ranking.items[rows_of_frames[frame - catalog->frames.items]].self +=
				profile->self[stack];
	}
	for (uint32_t root = 0; root < STACK_ROOT_COUNT; root++)
		add_totals(profile, root, rows_of_frames, &ranking, times_open);
	ranking.count = 0;
	for (uint32_t row = 1; row < row_count; row++) {
		ranking.items[row].number = row;
		if (ranking.items[row].total)
			ranking.items[ranking.count++] = ranking.items[row];
	}
	vector_sort(&ranking, compare_rows);
	return ranking;
}

struct ranking profile_rank_functions(const struct profile *profile)
{
	const struct catalog *catalog = profile->catalog;
	AUTO_FREE uint32_t *rows = must_calloc(catalog->frames.count, sizeof(*rows));

	for (uint32_t frame = 1; frame < catalog->frames.count; frame++)
		rows[frame] = profile->merged_functions[catalog->frames.items[frame].function];
	return rank(profile, rows, catalog->functions.count, stack_leaf);
}

struct ranking profile_rank_modules(const struct profile *profile)
{
	const struct catalog *catalog = profile->catalog;
	AUTO_FREE uint32_t *modules = merge_modules(catalog);
	AUTO_FREE uint32_t *rows = must_calloc(catalog->frames.count, sizeof(*rows));

	for (uint32_t frame = 1; frame < catalog->frames.count; frame++)
		rows[frame] = modules[catalog->frames.items[frame].module];
	return rank(profile, rows, catalog->modules.count, stack_leaf);
}

struct ranking profile_rank_lines(const struct profile *profile)
{
	const struct catalog *catalog = profile->catalog;
	AUTO_FREE uint32_t *rows = must_calloc(catalog->frames.count, sizeof(*rows));
	struct merger merger = { 0 };
	struct ranking ranking;

	for (uint32_t number = 1; number < catalog->frames.count; number++) {
		const struct frame *frame = &catalog->frames.items[number];
		uint64_t key[] = { (uintptr_t)frame->file, frame->line };

		if (frame->file && frame->line)
			rows[number] = merge(&merger, key, sizeof(key), number);
	}
	merger_free(&merger);
	ranking = rank(profile, rows, catalog->frames.count, stack_own_line);
	while (ranking.count && !vector_last(&ranking)->self)
		ranking.count--;
	return ranking;
}
