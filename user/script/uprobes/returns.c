/* A function returns by its own instructions, or by those of a function that it jumps to, so both
 * get breakpoints. Where a jump leads to code that is not known, the instruction after each known
 * call to the function gets one instead. */
#include "script/uprobes/returns.h"

#include "script/uprobes/body.h"

#define PROBE_THE_CALLER "  probe the instruction after its call, with .statement(ADDRESS)"

enum {
	/* Assembly shares code between the functions of one source file. */
	NEARBY_CODE_BYTES = 8 << 10,
};

struct node {
	const struct function_code *code;
	struct probed_function function;
	/* Those that jump to it. */
	VECTOR(struct node *) callers;
	bool may_return_unseen;
	bool calls;
	/* It jumps back to its own entry. */
	bool restarts;
};

struct planner {
	struct file_code *code;
	struct breakpoint_set *set;
	uint32_t number;
	/* In the order found, and by address. */
	VECTOR(struct node *) nodes;
	struct hash_map nodes_by_entry;
};

/* Why the function's returns cannot be probed; NULL if every exit can have a breakpoint. */
static const char *why_unprobeable(struct file_code *code, const struct function_code *function)
{
	struct body body = body_of(code, function);

	for (size_t index = 0; index < body.count; index++) {
		if (!body.parts[index]->is_decoded || body.has_more_parts)
			return "it has data or unknown instructions among its code, or too many parts, so its "
			       "returns cannot be found\n" PROBE_THE_CALLER;
	}
	body_for_each_branch(branch, &body) {
		if (!branch->can_probe &&
		    (branch->kind == INSTRUCTION_RETURN || body_is_left_by(code, &body, branch)))
			return "the kernel cannot step over one of its returns\n" PROBE_THE_CALLER;
		if (branch->kind == INSTRUCTION_CALL && branch->target != function->start &&
		    body_part_at(&body, branch->target))
			return "it calls into its own middle, as a retpoline does, so not every return is "
			       "its own\n" PROBE_THE_CALLER;
	}
	return NULL;
}

static struct node *add_node(struct planner *planner, const struct function_code *code,
			     struct probed_function function)
{
	struct node *node = must_calloc(1, sizeof(*node));

	*node = (struct node){ .code = code, .function = function };
	vector_push(&planner->nodes, node);
	hash_map_set_pointer(&planner->nodes_by_entry, code->start, node);
	return node;
}

/* The node of the function that holds the address; NULL if that cannot have breakpoints. */
static struct node *node_at(struct planner *planner, uint64_t address)
{
	const struct function_code *code =
		address ? file_code_function(planner->code, address) : NULL;
	struct node *node =
		code ? hash_map_get_pointer(&planner->nodes_by_entry, code->start) : NULL;

	if (node || !code || why_unprobeable(planner->code, code))
		return node;
	return add_node(planner, code, (struct probed_function){ NO_SITE, 0 });
}

static struct node *add_callee(struct planner *planner, struct node *caller, uint64_t address)
{
	struct node *callee = node_at(planner, address);

	if (callee)
		vector_push(&callee->callers, caller);
	caller->may_return_unseen |= !callee;
	return callee;
}

/* A library calls even its own functions through its PLT or GOT. */
static void follow_jump(struct planner *planner, struct node *caller,
			const struct instruction *jump, struct uprobe_site *site)
{
	uint64_t through = jump->target ?: jump->reference;
	uint64_t target = file_code_resolve(planner->code, planner->code, through);
	struct address_list versions = { 0 };
	uint64_t slot = file_code_find_versions(planner->code, through, &versions);
	const struct node *callee =
		versions.addresses.count ? NULL : add_callee(planner, caller, target);

	if (callee && jump->target) {
		site->jump.target.displacement = (int64_t)(callee->code->start - jump->address);
		site->skips_entry = target != callee->code->start;
	} else if (slot) {
		site->jump.target.displacement = (int64_t)(slot - jump->address);
		site->jump.target.memory_bytes = sizeof(uint64_t);
	}
	vector_for_each(version, &versions.addresses)
		add_callee(planner, caller, *version);
	vector_free(&versions.addresses);
}

static struct uprobe_site site_in(const struct planner *planner, const struct node *node,
				  uint64_t address)
{
	return (struct uprobe_site){ .function = node->function,
				     .plan = planner->number,
				     .entry = (int64_t)(node->code->start - address) };
}

static void add_exits(struct planner *planner, struct node *node)
{
	struct body body = body_of(planner->code, node->code);

	body_for_each_branch(branch, &body) {
		const struct function_code *own = body_part_at(&body, branch->address);
		const struct function_code *parts[] = {
			own, body.parts[own == node->code && body.count > 1]
		};
		struct uprobe_site site = site_in(planner, node, branch->address);

		node->calls |= branch->kind == INSTRUCTION_CALL;
		node->restarts |=
			branch->kind == INSTRUCTION_JUMP && branch->target == node->code->start;
		if (branch->kind == INSTRUCTION_RETURN) {
			site.role = UPROBE_RETURN;
		} else if (body_is_left_by(planner->code, &body, branch)) {
			site.role = UPROBE_TAIL_CALL;
			site.jump = branch->jump;
			for (size_t part = 0; part < ARRAY_LENGTH(parts); part++) {
				site.parts[part].start =
					(int64_t)(parts[part]->start - branch->address);
				site.parts[part].end =
					(int64_t)(parts[part]->end - branch->address);
			}
			follow_jump(planner, node, branch, &site);
		} else {
			continue;
		}
		breakpoint_set_add(planner->set, branch->address, site);
	}
}

/* A tail call that an exception has ended must not end with the next call of its callee. */
static void add_callee_entries(struct planner *planner)
{
	vector_for_each(node, &planner->nodes) {
		uint64_t entry = (*node)->code->start;
		struct uprobe_site site = site_in(planner, *node, entry);

		site.role = UPROBE_CALLEE_ENTRY;
		if ((*node)->callers.count && (*node)->calls && !(*node)->restarts &&
		    file_can_probe(planner->set->file, entry))
			breakpoint_set_add(planner->set, entry, site);
	}
}

static bool jumps_into_probed(const struct planner *planner, const struct function_code *function)
{
	vector_for_each(jump, &function->branches) {
		const struct function_code *other;
		const struct node *node;

		if (jump->kind != INSTRUCTION_JUMP || !jump->target ||
		    function_holds(function, jump->target) ||
		    file_code_has_frame(planner->code, jump->address))
			continue;
		other = file_code_function(planner->code, jump->target);
		node = other ? hash_map_get_pointer(&planner->nodes_by_entry, other->start) : NULL;
		if (node && node->function.site != NO_SITE && jump->target != other->start) {
			struct body body = body_of(planner->code, other);

			if (!body_part_at(&body, function->start))
				return true;
		}
	}
	return false;
}

static int compare_nodes(const void *left, const void *right)
{
	return COMPARE((*(struct node *const *)left)->code->start,
		       (*(struct node *const *)right)->code->start);
}

/* A function that jumps into the middle of a probed one, as mempcpy does into memmove, returns by
 * that one's instructions. Its jump must be seen, so that the return is not taken for a call's. */
static void add_mid_function_jumpers(struct planner *planner)
{
	size_t probed_count = planner->nodes.count;
	uint64_t address = 0;

	vector_sort(&planner->nodes, compare_nodes);
	for (size_t index = 0; index < probed_count; index++) {
		const struct function_code *probed = planner->nodes.items[index]->code;

		address = MAX(address, probed->start - MIN(probed->start, NEARBY_CODE_BYTES));
		while (address < probed->end + NEARBY_CODE_BYTES) {
			const struct function_code *function =
				file_code_function(planner->code, address);

			if (function && jumps_into_probed(planner, function))
				node_at(planner, address);
			address = function ? MAX(function->end, address + 1) : address + 4;
		}
	}
}

/* Propagates `may_return_unseen` to the functions that jump to such a one. Returns whether a probed
 * function has it. */
static bool spread_unseen_returns(struct planner *planner)
{
	VECTOR(struct node *) found = { 0 };
	bool is_any_probed = false;

	vector_for_each(node, &planner->nodes) {
		if ((*node)->may_return_unseen)
			vector_push(&found, *node);
	}
	for (size_t index = 0; index < found.count; index++) {
		const struct node *node = found.items[index];

		is_any_probed |= node->function.site != NO_SITE;
		vector_for_each(caller, &node->callers) {
			if (!(*caller)->may_return_unseen)
				vector_push(&found, *caller);
			(*caller)->may_return_unseen = true;
		}
	}
	vector_free(&found);
	return is_any_probed;
}

struct call_search {
	const struct planner *planner;
	/* The callers' file. */
	struct file_code *code;
};

static bool needs_return_address(void *context, uint64_t target)
{
	const struct call_search *search = context;
	const struct planner *planner = search->planner;
	const struct node *node = hash_map_get_pointer(
		&planner->nodes_by_entry, file_code_resolve(planner->code, search->code, target));

	return node && node->may_return_unseen && node->function.site != NO_SITE;
}

/* Skips an address that is also a jump target: after an exception or a longjmp, passing it would
 * look like the return. */
static void add_return_addresses_in(struct call_search *search, struct breakpoint_set *set,
				    const struct function_code *caller)
{
	struct body body = body_of(search->code, caller);
	struct hash_map targets = { 0 };

	body_for_each_branch(branch, &body)
		hash_map_set(&targets, branch->target, 1);
	vector_for_each(call, &caller->branches) {
		uint64_t address = call->address + call->length;

		if (call->kind == INSTRUCTION_CALL &&
		    needs_return_address(search, call->target ?: call->reference) &&
		    address < caller->end && !hash_map_get(&targets, address) &&
		    file_can_probe(set->file, address))
			breakpoint_set_add(set, address,
					   (struct uprobe_site){ .function.site = NO_SITE,
								 .role = UPROBE_RETURN_ADDRESS,
								 .plan = search->planner->number });
	}
	hash_map_free(&targets);
}

static int add_return_addresses(const struct planner *planner, struct breakpoint_set *set,
				struct error *err)
{
	struct call_search search = { planner, file_code_of(set->file, err) };
	const struct function_code *previous = NULL;
	struct address_list calls = { 0 };

	if (!search.code)
		return -err->code;
	file_code_find_calls(search.code, needs_return_address, &search, &calls);
	vector_for_each(address, &calls.addresses) {
		const struct function_code *caller = file_code_function(search.code, *address);

		if (caller && caller != previous)
			add_return_addresses_in(&search, set, caller);
		previous = caller;
	}
	vector_free(&calls.addresses);
	return 0;
}

static int add_probed(struct planner *planner, struct breakpoint_plan *plan,
		      const struct planned_point *planned, struct error *err)
{
	uint64_t address = planned->point->user.address;
	const struct function_code *code = file_code_function(planner->code, address);
	const char *resource;

	if (!code)
		resource =
			"nothing says where the function ends\n  install the file's debug symbols";
	else if (code->start != address)
		resource = "it is inside another function\n  give the first address of a function";
	else
		resource = why_unprobeable(planner->code, code);
	if (resource)
		return breakpoint_plan_refuse(plan, planner->set->handler, planned->point, resource,
					      err);
	add_node(planner, code, probed_function_of(planned));
	return 0;
}

static int fill_sets(struct planner *planner, struct breakpoint_plan *plan,
		     const struct planned_points *points, struct error *err)
{
	const struct probed_file *program = points->points.items[0].point->user.program;

	vector_for_each(planned, &points->points) {
		if (add_probed(planner, plan, planned, err))
			return -err->code;
	}
	add_mid_function_jumpers(planner);
	for (size_t index = 0; index < planner->nodes.count; index++)
		add_exits(planner, planner->nodes.items[index]);
	add_callee_entries(planner);
	if (!spread_unseen_returns(planner))
		return 0;
	if (add_return_addresses(planner, planner->set, err))
		return -err->code;
	if (!probed_file_is_native(program) || program == planner->set->file)
		return 0;
	return add_return_addresses(
		planner, breakpoint_plan_new_set(plan, planner->set->handler, program), err);
}

int plan_returns(struct breakpoint_plan *plan, const struct ir_handler *handler,
		 const struct planned_points *points, struct error *err)
{
	const struct probed_file *file = first_point_of(handler)->file;
	struct planner planner = { .code = file_code_of(file, err), .number = plan->sets.count };
	int result;

	if (!planner.code)
		return -err->code;
	planner.set = breakpoint_plan_new_set(plan, handler, file);
	result = fill_sets(&planner, plan, points, err);
	vector_for_each(node, &planner.nodes) {
		vector_free(&(*node)->callers);
		free(*node);
	}
	vector_free(&planner.nodes);
	hash_map_free(&planner.nodes_by_entry);
	return result;
}
