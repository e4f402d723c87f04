#include "analysis/profile.h"

#include "analysis/sites.h"
#include "base/text.h"

struct weigher {
	struct profile *profile;
	enum profile_frames frames;
	uint64_t *by_stack;
};

static void add_cost(void *context, const struct cost *cost)
{
	const struct weigher *weigher = context;
	struct profile *profile = weigher->profile;
	uint32_t stack = cost->stack;

	if (cost->span && weigher->frames == PROFILE_WAITS_WITHOUT_KERNEL)
		stack = stack_without_kernel(profile->catalog, stack);
	weigher->by_stack[stack] += cost->weight;
	branches_end_at(&profile->branches, stack);
	profile->total_weight += cost->weight;
}

/* Gives equal keys the number of the first thing that had that key. */
struct merger {
	struct interner keys;
	VECTOR(uint32_t) firsts;
};

static uint32_t merge(struct merger *merger, const void *key, size_t key_bytes, uint32_t number)
{
	uint32_t key_number = interner_add(&merger->keys, key, key_bytes);

	if (key_number > merger->firsts.count)
		vector_push(&merger->firsts, number);
	return merger->firsts.items[key_number - 1];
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

static void weigh(struct profile *profile, const struct selection *selection,
		  enum profile_frames frames)
{
	struct branches *branches = &profile->branches;
	AUTO_FREE uint64_t *by_stack =
		must_calloc(profile->catalog->stacks.count, sizeof(*by_stack));

	branches_init(branches, &profile->catalog->stacks);
	branches_end_at(branches, STACK_ROOT_COUNT - 1);
	selection_visit(selection, add_cost, &(struct weigher){ profile, frames, by_stack });
	branches_finish(branches);
	profile->self = must_calloc(branches->count, sizeof(*profile->self));
	for (uint32_t branch = 0; branch < branches->count; branch++)
		profile->self[branch] = by_stack[branch_last(branches, branch)];
}

void profile_init(struct profile *profile, const struct selection *selection,
		  enum profile_frames frames)
{
	const struct catalog *catalog = selection->timeline->catalog;
	size_t count;

	*profile = (struct profile){ .catalog = catalog,
				     .merged_functions = merge_functions(catalog) };
	weigh(profile, selection, frames);
	count = profile->branches.count;
	profile->total = must_calloc(count, sizeof(*profile->total));
	profile->first_callee = must_calloc(count, sizeof(*profile->first_callee));
	profile->next_callee = must_calloc(count, sizeof(*profile->next_callee));
	for (uint32_t branch = count; branch--;) {
		uint32_t caller;

		profile->total[branch] += profile->self[branch];
		if (branch < STACK_ROOT_COUNT || !profile->total[branch])
			continue;
		caller = branch_caller(&profile->branches, branch);
		profile->total[caller] += profile->total[branch];
		profile->next_callee[branch] = profile->first_callee[caller];
		profile->first_callee[caller] = branch;
	}
}

void profile_free(struct profile *profile)
{
	branches_free(&profile->branches);
	free(profile->self);
	free(profile->total);
	free(profile->first_callee);
	free(profile->next_callee);
	free(profile->merged_functions);
}

struct ranker {
	const struct profile *profile;
	/* Where each frame counts. */
	const uint32_t *rows_of_frames;
	struct ranked_row *rows;
	/* By row: how many of the frames on the way from the root are in it. */
	uint32_t *times_open;
};

static void enter_branch(const struct ranker *ranker, uint32_t branch)
{
	const struct profile *profile = ranker->profile;
	uint32_t last = branch_last(&profile->branches, branch);

	for (uint32_t stack = branch_first(&profile->branches, branch); stack <= last; stack++) {
		uint32_t row = ranker->rows_of_frames[stack_frame(profile->catalog, stack)];

		if (!ranker->times_open[row]++)
			ranker->rows[row].total += profile->total[branch];
	}
}

static void leave_branch(const struct ranker *ranker, uint32_t branch)
{
	const struct profile *profile = ranker->profile;
	uint32_t last = branch_last(&profile->branches, branch);

	for (uint32_t stack = branch_first(&profile->branches, branch); stack <= last; stack++)
		ranker->times_open[ranker->rows_of_frames[stack_frame(profile->catalog, stack)]]--;
}

/* Adds the totals of the stacks on top of a root. */
static void add_totals(const struct ranker *ranker, uint32_t root)
{
	const struct profile *profile = ranker->profile;
	uint32_t branch = profile->first_callee[root];

	while (branch) {
		enter_branch(ranker, branch);
		if (profile->first_callee[branch]) {
			branch = profile->first_callee[branch];
			continue;
		}
		for (; branch != root; branch = branch_caller(&profile->branches, branch)) {
			leave_branch(ranker, branch);
			if (profile->next_callee[branch])
				break;
		}
		branch = branch == root ? 0 : profile->next_callee[branch];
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
	for (uint32_t branch = STACK_ROOT_COUNT; branch < profile->branches.count; branch++) {
		uint32_t stack = branch_last(&profile->branches, branch);
		const struct frame *frame =
			profile->self[branch] ? find_self(catalog, stack) : NULL;

		if (frame)
			ranking.items[rows_of_frames[frame - catalog->frames.items]].self +=
				profile->self[branch];
	}
	for (uint32_t root = 0; root < STACK_ROOT_COUNT; root++)
		add_totals(&(struct ranker){ profile, rows_of_frames, ranking.items, times_open },
			   root);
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
