#include "script/uprobes/plan.h"

#include "lang/diagnostic.h"
#include "script/uprobes/returns.h"

struct breakpoint_set *breakpoint_plan_new_set(struct breakpoint_plan *plan,
					       const struct ir_handler *handler,
					       const struct probed_file *file)
{
	struct breakpoint_set *set = must_calloc(1, sizeof(*set));

	*set = (struct breakpoint_set){ .handler = handler, .file = file };
	vector_push(&plan->sets, set);
	return set;
}

void breakpoint_set_add(struct breakpoint_set *set, uint64_t address, struct uprobe_site site)
{
	uint64_t offset = probed_file_offset(set->file, address, PF_X);

	if (!offset || offset >> UPROBE_OFFSET_BITS || hash_map_get(&set->offsets, offset))
		return;
	hash_map_set(&set->offsets, offset, 1);
	site.is_go = set->file->is_go;
	vector_push(&set->breakpoints, (struct breakpoint){ offset, 0, site });
}

int breakpoint_plan_refuse(struct breakpoint_plan *plan, const struct ir_handler *handler,
			   const struct point *point, const char *reason, struct error *err)
{
	if (!point->is_from_wildcard)
		return diagnostic_set(err, handler->position, "cannot probe %s: %s",
				      point->base.name, reason);
	if (!plan->left_out++)
		plan->first_left_out = point->base.name;
	return 0;
}

/* A Go function first checks its stack, and starts again once that has grown, or once it has been
 * preempted. Returns the address after that check, which each call passes once. */
static uint64_t after_stack_check(const struct function_code *function)
{
	const struct instruction *branches = function->branches.items;
	size_t count = function->branches.count;
	uint64_t address = function->start;
	size_t restart = count;

	while (restart && branches[restart - 1].target != function->start)
		restart--;
	if (restart < 3 || branches[restart - 1].kind != INSTRUCTION_JUMP ||
	    branches[restart - 2].kind != INSTRUCTION_CALL)
		return address;
	for (size_t index = 0; index < restart - 2; index++) {
		uint64_t target = branches[index].target;

		if (branches[index].kind != INSTRUCTION_JUMP || target != branches[0].target ||
		    target <= branches[restart - 3].address ||
		    target > branches[restart - 2].address)
			break;
		address = branches[index].address + branches[index].length;
	}
	return address;
}

static int add_plain(struct breakpoint_plan *plan, struct breakpoint_set *set,
		     const struct planned_point *planned, struct error *err)
{
	const struct point *point = planned->point;
	struct uprobe_site site = { .function.site = planned->site };
	bool skips_check = point->file->is_go && (point->user.is_function || point->is_for_return);
	uint64_t address = point->user.address;
	size_t before = set->breakpoints.count;

	if (point->is_for_return || skips_check) {
		struct file_code *code = file_code_of(point->file, err);
		const struct function_code *function =
			code ? file_code_function(code, address) : NULL;

		if (!code)
			return -err->code;
		if (function && function->start == address && skips_check)
			address = after_stack_check(function);
		if (point->is_for_return)
			site = (struct uprobe_site){
				.function = probed_function_of(planned),
				.never_nests = function && !makes_tail_calls(code, function),
			};
	}
	if (!file_can_probe(point->file, address))
		return breakpoint_plan_refuse(plan, set->handler, point,
					      "the kernel cannot step over the instruction there\n"
					      "  probe a later one, with .statement(ADDRESS)",
					      err);
	breakpoint_set_add(set, address, site);
	if (set->breakpoints.count > before)
		vector_last(&set->breakpoints)->semaphore_offset = point->user.semaphore_offset;
	return 0;
}

static int add_layer(struct breakpoint_plan *plan, const struct ir_handler *handler,
		     const struct planned_points *layer, struct error *err)
{
	struct breakpoint_set *set;

	if (first_point_of(handler)->is_return)
		return plan_returns(plan, handler, layer, err);
	set = breakpoint_plan_new_set(plan, handler, first_point_of(handler)->file);
	vector_for_each(planned, &layer->points) {
		if (add_plain(plan, set, planned, err))
			return -err->code;
	}
	return 0;
}

int breakpoint_plan_add(struct breakpoint_plan *plan, const struct ir_handler *handler,
			uint32_t first_site, struct error *err)
{
	VECTOR(struct planned_points) layers = { 0 };
	struct hash_map uses = { 0 };
	size_t first_set = plan->sets.count;
	int result = 0;

	/* Points at one address, such as a function under two names, go into different layers. */
	for (size_t index = 0; index < handler->sites.count; index++) {
		const struct point *point = site_point(handler, index);
		size_t layer = hash_map_get(&uses, point->user.address);

		hash_map_add(&uses, point->user.address, 1);
		vector_extend_to(&layers, layer + 1);
		vector_push(&layers.items[layer].points,
			    (struct planned_point){ point, first_site + index });
	}
	vector_for_each(layer, &layers) {
		if (!result)
			result = add_layer(plan, handler, layer, err);
		vector_free(&layer->points);
	}
	for (size_t index = first_set; index < plan->sets.count; index++)
		plan->breakpoint_count += plan->sets.items[index]->breakpoints.count;
	vector_free(&layers);
	hash_map_free(&uses);
	return result;
}

void breakpoint_plan_free(struct breakpoint_plan *plan)
{
	vector_for_each(set, &plan->sets) {
		vector_free(&(*set)->breakpoints);
		hash_map_free(&(*set)->offsets);
		free(*set);
	}
	vector_free(&plan->sets);
}
