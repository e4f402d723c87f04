#include "script/uprobes/plan.h"

#include <errno.h>

#include "lang/diagnostic.h"
#include "script/points/family.h"
#include "script/uprobes/body.h"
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
	if (!plan->left_out++) {
		plan->first_left_out = point->base.name;
		error_set(&plan->first_reason, EINVAL, "%s", reason);
	}
	return 0;
}

/* A loop may start at the entry, and Go starts a function again once its stack has grown. Such a
 * jump gets a breakpoint too, so that the entry's next hit is not taken for a call. */
static bool add_function(struct breakpoint_set *set, struct file_code *code,
			 const struct function_code *function, struct uprobe_site site)
{
	uint64_t entry = file_code_probeable_entry(code, function->start);
	struct body body = body_of(code, function);
	struct uprobe_site restart = site;

	if (!entry)
		return false;
	restart.role = UPROBE_RESTART;
	restart.may_restart = true;
	site.never_nests = true;
	body_for_each_branch(branch, &body) {
		site.never_nests &= !body_is_left_by(code, &body, branch);
		if (branch->kind != INSTRUCTION_JUMP || branch->target < function->start ||
		    branch->target > entry || branch->address == entry || !branch->can_probe)
			continue;
		restart.jump = branch->jump;
		site.may_restart = true;
		breakpoint_set_add(set, branch->address, restart);
	}
	breakpoint_set_add(set, entry, site);
	return true;
}

static bool add_address(struct breakpoint_set *set, const struct point *point,
			struct uprobe_site site)
{
	size_t before = set->breakpoints.count;

	if (!file_can_probe(point->file, point->user.address))
		return false;
	breakpoint_set_add(set, point->user.address, site);
	if (set->breakpoints.count > before)
		vector_last(&set->breakpoints)->semaphore_offset = point->user.semaphore_offset;
	return true;
}

static const char *refusal_of(const struct point *point, const struct ir_handler *handler)
{
	/* On x86-64, Go passes arguments in other registers than C. Its names have a package. */
	bool is_go = point->file->is_go && CALL_PUSHES_BYTES != 0 && point->symbol &&
		     strchr(point->symbol, '.');
	bool is_misread = (point->user.is_clone || point->user.instance || is_go) &&
			  handler_reads_by_position(handler);

	if (!is_misread)
		return point->user.refusal;
	if (is_go)
		return "Go does not pass arguments as C does\n"
		       "  read them as $NAME, or with register(\"rax\"), rbx, rcx, rdi, rsi, r8...";
	if (point->user.instance)
		return "a line or an inlined call has no arguments by position\n"
		       "  read them as $NAME, or add .call to leave inlined calls out";
	return "it is a compiler's clone, whose arguments may be dropped or moved\n"
	       "  read them as $NAME, which needs -g; or read the clone's own with register()";
}

static int add_plain(struct breakpoint_plan *plan, struct breakpoint_set *set,
		     const struct planned_point *planned, struct error *err)
{
	const struct point *point = planned->point;
	struct uprobe_site site = { .function = probed_function_of(planned),
				    .plan = plan->sets.count - 1,
				    .is_for_return = point->is_for_return };
	const struct function_code *function = NULL;
	const char *refusal = refusal_of(point, set->handler);
	struct file_code *code = NULL;

	if (refusal)
		return breakpoint_plan_refuse(plan, set->handler, point, refusal, err);
	if (point->user.is_function || point->is_for_return) {
		code = file_code_of(point->file, err);
		if (!code)
			return -err->code;
		function = file_code_function(code, point->user.address);
	}
	if (function && function->start == point->user.address
		    ? add_function(set, code, function, site)
		    : add_address(set, point, site))
		return 0;
	return breakpoint_plan_refuse(plan, set->handler, point,
				      "the kernel cannot step over the instruction there\n"
				      "  probe a later one, with .statement(ADDRESS)",
				      err);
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
