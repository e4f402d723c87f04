/* What grew or shrank between two captures, and whether by more than noise. docs/diff.md has the
 * method. */
#pragma once

#include "analysis/diff_tree.h"
#include "analysis/sites.h"

enum verdict {
	VERDICT_NOISE,
	VERDICT_GREW,
	VERDICT_SHRANK,
};

struct change {
	/* A function, or for a wait its site as "leaf ← caller". */
	const char *name;
	/* For a wait. */
	enum wait_kind kind;
	/* What it was mostly on, in the newer capture if that has it; NULL if unknown. */
	const char *resource;
	const struct unit *unit;
	uint64_t amounts[DIFF_SIDES];
	/* The least difference that would count. */
	uint64_t noise;
	enum verdict verdict;
};

/* Those beyond the noise first, and then the larger difference first. */
struct changes {
	struct change *items;
	size_t count;
	size_t capacity;
};

struct diff {
	enum view view;
	double scale;
	double run_noise;
	struct change elapsed;
	/* The view's whole weight, in view_comparable_unit(). */
	struct change whole;
	/* Functions by their own time, and by that with their callees. */
	struct changes selves;
	struct changes totals;
	/* Without those that are parked on both sides, or that wait for a CPU to be free. */
	struct changes waits;
	struct interner names;
};

/* `run_noise` is the part of a time by which two runs may differ anyway, such as 0.05. */
void diff_build(struct diff *diff, const struct selection *const sides[DIFF_SIDES],
		double run_noise);
void diff_free(struct diff *diff);

/* One that grew by more than the noise and than `percent` of itself, or NULL. It is the largest of
 * the most telling kind: a function itself, a wait, a function with its callees, the whole. */
const struct change *diff_worst_above(const struct diff *diff, double percent);

/* As diff_tree_build(), and judges each node as a row is judged. */
void diff_build_tree(const struct diff *diff, const struct selection *const sides[DIFF_SIDES],
		     struct diff_tree *tree);

static inline uint64_t change_size(const struct change *change)
{
	return MAX(change->amounts[DIFF_OLD], change->amounts[DIFF_NEW]) -
	       MIN(change->amounts[DIFF_OLD], change->amounts[DIFF_NEW]);
}
