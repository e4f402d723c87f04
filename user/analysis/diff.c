#include "analysis/diff.h"

#include <math.h>

#include "analysis/diff_names.h"
#include "analysis/summary.h"

/* Thousands of functions are tested at once, so the usual two or three would raise false alarms. */
#define STANDARD_ERRORS 4.0
/* No change that is less than this part of the whole counts. */
#define LEAST_PART 0.01

/* A sum of costs, with what is needed to tell how far it could be off. */
struct measure {
	double sum;
	double sample_variance;
	double wait_variance;
	/* Of lengths whose number the program sets, so that only their spread is noise. */
	double steady_count;
	double steady_sum;
	double steady_squares;
	/* The number of the last cost that it held. */
	uint64_t last_cost;
};

struct measured {
	struct measure sides[DIFF_SIDES];
	/* For a wait. */
	enum wait_kind kind;
	uint32_t name;
	const char *resource;
	bool matters;
};

struct measures {
	struct measured *items;
	size_t count;
	size_t capacity;
};

struct measurer {
	struct diff *diff;
	double run_noise;
	double old_elapsed_ns;
	struct measured whole;
	/* By the number of their name. */
	struct measures selves;
	struct measures totals;
	struct measures waits;
	struct hash_map waits_by_name;
	uint64_t runnable_ns[DIFF_SIDES];

	enum diff_side side;
	const struct selection *selection;
	uint32_t *function_names;
	struct summary *summary;
	/* From a kind and a site of the summary to an index in `waits`, plus 1. */
	struct hash_map waits_by_site;
	uint64_t costs;
	/* Of the last cost; the thread is 0 unless that was a sample. */
	uint32_t previous_thread;
	uint64_t previous_time;
};

/* A stretch of samples in a row is off by at most one, however long it is. Code that interleaves
 * finely has as many stretches as a binomial count has variance, so one rule serves both. */
static void measure_add(struct measure *measure, const struct cost *cost, uint64_t number)
{
	double amount = (double)cost_amount(cost);

	if (measure->last_cost == number)
		return;
	measure->sum += amount;
	if (cost->value || cost->sample) {
		/* A value may stand for many that were not sampled, so it varies as a count does.
		 */
		if (cost->value || measure->last_cost + 1 != number)
			measure->sample_variance += amount * amount;
	} else if (!cost->span || (cost->span->state == INTERVAL_WAITING &&
				   cost->span->wake_source == WAKE_TIMER)) {
		measure->steady_count++;
		measure->steady_sum += amount;
		measure->steady_squares += amount * amount;
	} else {
		measure->wait_variance += amount * amount;
	}
	measure->last_cost = number;
}

static double wait_variance_of(const struct measure *measure)
{
	if (!measure->steady_count)
		return measure->wait_variance;
	return measure->wait_variance +
	       fmax(0, measure->steady_squares -
			       measure->steady_sum * measure->steady_sum / measure->steady_count);
}

/* Costs have consecutive numbers only if they are samples at consecutive ticks. */
static uint64_t number_cost(struct measurer *measurer, const struct cost *cost)
{
	bool follows = cost->sample && cost->thread == measurer->previous_thread &&
		       cost->time - measurer->previous_time < cost->ns + cost->ns / 2;

	measurer->previous_thread = cost->sample ? cost->thread : 0;
	measurer->previous_time = cost->time;
	measurer->costs += follows ? 1 : 2;
	return measurer->costs;
}

static void add_cost(void *context, const struct cost *cost)
{
	struct measurer *measurer = context;
	const struct catalog *catalog = measurer->selection->timeline->catalog;
	uint64_t number = number_cost(measurer, cost);
	uint32_t leaf = cost->span ? stack_without_kernel(catalog, cost->stack) : cost->stack;

	measure_add(&measurer->whole.sides[measurer->side], cost, number);
	for (uint32_t stack = leaf; !stack_is_empty(stack); stack = stack_caller(catalog, stack)) {
		uint32_t name = measurer->function_names[stack_leaf(catalog, stack)->function];

		if (stack == leaf)
			measure_add(&measurer->selves.items[name].sides[measurer->side], cost,
				    number);
		measure_add(&measurer->totals.items[name].sides[measurer->side], cost, number);
	}
}

static uint32_t name_site(struct measurer *measurer, uint32_t number)
{
	const struct sites *sites = &measurer->summary->sites;
	const struct site *site = sites_get(sites, number);
	struct interner *names = &measurer->diff->names;
	AUTO_BUFFER struct buffer text = { 0 };

	for (int depth = 0; depth < SITE_DEPTH && site->functions[depth]; depth++) {
		uint32_t name = diff_name_of_text(names, sites_text(sites, site->functions[depth]));

		buffer_printf(&text, "%s%s", depth ? " ← " : "", interner_bytes(names, name));
	}
	return interner_add_text(names, buffer_text(&text));
}

static void match_waits(struct measurer *measurer)
{
	vector_for_each(row, &measurer->summary->waits) {
		uint32_t name = name_site(measurer, row->at.site);
		uint64_t number =
			hash_map_number(&measurer->waits_by_name, pair_key(row->at.kind, name));

		if (number > measurer->waits.count)
			vector_push(&measurer->waits,
				    (struct measured){ .kind = row->at.kind, .name = name });
		hash_map_set(&measurer->waits_by_site, pair_key(row->at.kind, row->at.site),
			     number);
		if (row->resource_ns > row->sum.ns / 2)
			measurer->waits.items[number - 1].resource = interner_keep_text(
				&measurer->diff->names,
				sites_resource(&measurer->summary->sites, row->resource).name);
		if (row->at.kind == WAIT_QUEUED || row->at.kind == WAIT_PREEMPTED)
			measurer->runnable_ns[measurer->side] += row->sum.ns;
		else
			measurer->waits.items[number - 1].matters |= !wait_row_is_parked(row);
	}
}

static void add_wait(void *context, const struct cost *cost)
{
	struct measurer *measurer = context;
	const struct span *span = cost->span;
	uint32_t site;
	uint64_t number;

	if (!span || span->state == INTERVAL_UNKNOWN)
		return;
	site = span->state == INTERVAL_WAITING ? sites_add(&measurer->summary->sites, span->stack)
					       : 0;
	number = hash_map_get(&measurer->waits_by_site, pair_key(span->wait, site));
	if (number)
		measure_add(&measurer->waits.items[number - 1].sides[measurer->side], cost,
			    number_cost(measurer, cost));
}

static void measure_side(struct measurer *measurer, const struct selection *const sides[DIFF_SIDES])
{
	struct selection elapsed = selection_of_elapsed_time(sides[measurer->side]);
	struct interner *names = &measurer->diff->names;

	measurer->selection = sides[measurer->side];
	measurer->function_names = diff_names_of_functions(names, sides, measurer->side);
	vector_extend_to(&measurer->selves, names->strings.count + 1);
	vector_extend_to(&measurer->totals, names->strings.count + 1);
	measurer->previous_thread = 0;
	selection_visit(measurer->selection, add_cost, measurer);

	measurer->summary = summary_of_selection(measurer->selection);
	match_waits(measurer);
	selection_visit(&elapsed, add_wait, measurer);
	summary_free(measurer->summary);
	hash_map_free(&measurer->waits_by_site);
	free(measurer->function_names);
}

static struct change judge(const struct measurer *measurer, const struct measured *measured,
			   const struct unit *unit, double min_noise)
{
	const struct measure *sides = measured->sides;
	double scale = measurer->diff->scale;
	double sampling = STANDARD_ERRORS * hypot(sqrt(sides[DIFF_OLD].sample_variance),
						  scale * sqrt(sides[DIFF_NEW].sample_variance));
	double waiting = STANDARD_ERRORS * hypot(sqrt(wait_variance_of(&sides[DIFF_OLD])),
						 scale * sqrt(wait_variance_of(&sides[DIFF_NEW])));
	/* Waits are measured exactly. A few long ones vary hugely, yet did take that long. */
	double most_waiting = fmax(sides[DIFF_OLD].sum / 2, measurer->old_elapsed_ns / 10);
	double noise = hypot(hypot(sampling, fmin(waiting, most_waiting)),
			     measurer->run_noise * sides[DIFF_OLD].sum);
	struct change change = {
		.kind = measured->kind,
		.resource = measured->resource,
		.unit = unit,
		.amounts = { (uint64_t)sides[DIFF_OLD].sum,
			     (uint64_t)(sides[DIFF_NEW].sum * scale) },
		.noise = (uint64_t)fmax(noise, min_noise),
	};

	if (change_size(&change) > change.noise)
		change.verdict = change.amounts[DIFF_NEW] > change.amounts[DIFF_OLD]
					 ? VERDICT_GREW
					 : VERDICT_SHRANK;
	return change;
}

static int compare_changes(const void *left_pointer, const void *right_pointer)
{
	const struct change *left = left_pointer;
	const struct change *right = right_pointer;

	if ((left->verdict == VERDICT_NOISE) != (right->verdict == VERDICT_NOISE))
		return left->verdict == VERDICT_NOISE ? 1 : -1;
	if (change_size(left) != change_size(right))
		return COMPARE(change_size(right), change_size(left));
	return strcmp(left->name, right->name);
}

/* Frees the measures. */
static struct changes judge_all(const struct measurer *measurer, struct measures *measures,
				double whole)
{
	struct changes changes = { 0 };

	vector_for_each(measured, measures) {
		bool is_wait = measures == &measurer->waits;
		uint32_t name = is_wait ? measured->name : measured - measures->items;

		if (is_wait ? !measured->matters
			    : !measured->sides[DIFF_OLD].sum && !measured->sides[DIFF_NEW].sum)
			continue;
		vector_push(&changes, judge(measurer, measured,
					    is_wait ? &unit_ns : measurer->diff->whole.unit,
					    whole * LEAST_PART));
		vector_last(&changes)->name = interner_bytes(&measurer->diff->names, name);
	}
	vector_sort(&changes, compare_changes);
	vector_free(measures);
	return changes;
}

void diff_build(struct diff *diff, const struct selection *const sides[DIFF_SIDES],
		double run_noise)
{
	struct measurer measurer = { .diff = diff, .run_noise = run_noise, .costs = 1 };
	const struct view_row *view = selection_view(sides[DIFF_OLD]);
	struct measured elapsed = { 0 };
	double whole;

	*diff = (struct diff){ .view = sides[DIFF_OLD]->view,
			       .scale = diff_scale(sides),
			       .run_noise = run_noise };
	for (measurer.side = 0; measurer.side < DIFF_SIDES; measurer.side++) {
		measure_side(&measurer, sides);
		elapsed.sides[measurer.side].sum =
			(double)(sides[measurer.side]->to - sides[measurer.side]->from);
	}
	measurer.old_elapsed_ns = elapsed.sides[DIFF_OLD].sum;
	whole = measurer.whole.sides[DIFF_OLD].sum;
	/* Waiting for a CPU tells of the machine's other work, and could explain that much. */
	diff->elapsed = judge(&measurer, &elapsed, &unit_ns,
			      run_noise * elapsed.sides[DIFF_OLD].sum +
				      (double)MAX(measurer.runnable_ns[DIFF_OLD],
						  measurer.runnable_ns[DIFF_NEW]));
	diff->elapsed.name = "elapsed time";
	diff->whole = view->follows_path && whole
			      ? diff->elapsed
			      : judge(&measurer, &measurer.whole, view_comparable_unit(view), 0);
	diff->whole.name = diff->view == VIEW_CPU ? "CPU time"
			   : view->value_kinds    ? "the total of this view"
						  : "all time in this view";
	diff->selves = judge_all(&measurer, &measurer.selves, whole);
	diff->totals = judge_all(&measurer, &measurer.totals, whole);
	for (enum diff_side side = 0; side < DIFF_SIDES; side++) {
		if (!sides[side]->timeline->totals.recording.has_scheduler_events ||
		    view->value_kinds)
			measurer.waits.count = 0;
	}
	diff->waits = judge_all(&measurer, &measurer.waits, elapsed.sides[DIFF_OLD].sum);
	hash_map_free(&measurer.waits_by_name);
}

void diff_free(struct diff *diff)
{
	vector_free(&diff->selves);
	vector_free(&diff->totals);
	vector_free(&diff->waits);
	interner_free(&diff->names);
}

static double growth_of(const struct change *change)
{
	return (double)change->amounts[DIFF_NEW] - (double)change->amounts[DIFF_OLD];
}

/* Time that only moved, as after a renaming or a change in inlining, leaves the whole as it was. */
static const struct change *first_above(const struct changes *changes, const struct change *whole,
					double percent)
{
	vector_for_each(change, changes) {
		/* A small row, such as an interrupt's, doubles easily. */
		uint64_t base = MAX(change->amounts[DIFF_OLD], whole->amounts[DIFF_OLD] / 2);

		if (change->verdict == VERDICT_GREW && growth_of(whole) > growth_of(change) / 2 &&
		    growth_of(change) * 100 > percent * (double)base)
			return change;
	}
	return NULL;
}

const struct change *diff_worst_above(const struct diff *diff, double percent)
{
	const struct change *worst = first_above(&diff->selves, &diff->whole, percent);
	struct change all_waits = { 0 };

	vector_for_each(wait, &diff->waits) {
		for (enum diff_side side = 0; side < DIFF_SIDES; side++)
			all_waits.amounts[side] += wait->amounts[side];
	}
	if (!worst)
		worst = first_above(&diff->waits, &all_waits, percent);
	if (!worst)
		worst = first_above(&diff->totals, &diff->whole, percent);
	if (!worst && diff->whole.verdict == VERDICT_GREW &&
	    growth_of(&diff->whole) * 100 > percent * (double)diff->whole.amounts[DIFF_OLD])
		worst = &diff->whole;
	return worst;
}

/* Its measurer's selves and totals are by node. */
struct tree_measurer {
	struct measurer measurer;
	const struct diff_tree *tree;
};

static void measure_node(void *context, enum diff_side side, uint32_t node, const struct cost *cost)
{
	const struct diff_tree *tree = ((struct tree_measurer *)context)->tree;
	struct measurer *measurer = context;
	uint64_t number = number_cost(measurer, cost);

	vector_extend_to(&measurer->selves, tree->nodes.count);
	vector_extend_to(&measurer->totals, tree->nodes.count);
	measure_add(&measurer->selves.items[node].sides[side], cost, number);
	for (; node; node = tree->nodes.items[node].parent)
		measure_add(&measurer->totals.items[node].sides[side], cost, number);
}

/* By the address of the tree's name. */
static struct hash_map changed_names(const struct changes *changes, struct diff_tree *tree)
{
	struct hash_map changed = { 0 };

	vector_for_each(change, changes) {
		if (change->verdict != VERDICT_NOISE)
			hash_map_set(&changed,
				     (uintptr_t)interner_keep_text(&tree->names, change->name),
				     true);
	}
	return changed;
}

void diff_build_tree(const struct diff *diff, const struct selection *const sides[DIFF_SIDES],
		     struct diff_tree *tree)
{
	struct diff judged = *diff;
	struct tree_measurer context = { .measurer = { .diff = &judged, .costs = 1 },
					 .tree = tree };
	struct measurer *measurer = &context.measurer;
	struct hash_map selves;
	struct hash_map totals;

	measurer->old_elapsed_ns = (double)diff->elapsed.amounts[DIFF_OLD];
	diff_tree_build(tree, sides, measure_node, &context);
	tree->run_noise = diff->run_noise;
	tree->least_noise = (uint64_t)((double)tree->nodes.items->amounts[DIFF_OLD] * LEAST_PART);
	selves = changed_names(&diff->selves, tree);
	totals = changed_names(&diff->totals, tree);
	for (size_t number = 1; number < tree->nodes.count; number++) {
		struct diff_node *node = &tree->nodes.items[number];

		measurer->run_noise = 0;
		node->self_noise = judge(measurer, &measurer->selves.items[number], NULL, 0).noise;
		measurer->run_noise = diff->run_noise;
		node->is_noise = judge(measurer, &measurer->totals.items[number], NULL,
				       (double)tree->least_noise)
					 .verdict == VERDICT_NOISE;
		node->function_self_is_noise = !hash_map_get(&selves, (uintptr_t)node->name);
		node->function_total_is_noise = !hash_map_get(&totals, (uintptr_t)node->name);
	}
	hash_map_free(&selves);
	hash_map_free(&totals);
	vector_free(&measurer->selves);
	vector_free(&measurer->totals);
}
