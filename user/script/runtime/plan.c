#include "script/runtime/plan.h"

#include "bpf/abi/script_state.h"
#include "bpf/abi/script_statistic.h"

enum {
	/* A function of more nodes than this is not inlined into several callers. */
	INLINE_WEIGHT = 300,
	/* One scan of a wrapping array lists 1/VICTIM_SHARE of it as eviction candidates. */
	VICTIM_SHARE = 2,
	MAX_VICTIM_BYTES = 1 << 20,
};

/* A traversal of all the code that one handler can run. */
struct usage_scan {
	struct plan *plan;
	bool is_event;
	uint8_t *access;
	bool *is_reached;
	VECTOR(const struct ir_function *) waiting;
};

static bool assigns(const struct ir_node *node, __attribute__((unused)) void *context)
{
	return node->kind == IR_ASSIGN || node->kind >= IR_BLOCK;
}

bool node_assigns(const struct ir_node *node)
{
	return ir_find(node, assigns, NULL);
}

/* Whether two expressions, run one after the other, give the same value and have no side
 * effects. */
static bool are_same(const struct ir_node *a, const struct ir_node *b)
{
	if (a->kind != b->kind || a->count != b->count)
		return false;
	for (uint32_t i = 0; i < a->count; i++) {
		if (!a->operands[i] || !b->operands[i] || !are_same(a->operands[i], b->operands[i]))
			return false;
	}
	switch (a->kind) {
	case IR_NUMBER:
		return a->number == b->number;
	case IR_STRING:
		return !strcmp(a->string, b->string);
	case IR_CONTEXT:
	case IR_SITE_CONSTANT:
		return a->index == b->index;
	case IR_VARIABLE:
		return a->variable == b->variable;
	default:
		return false;
	}
}

static bool calls_or_assigns(const struct ir_node *node, void *context)
{
	return node->kind == IR_CALL || assigns(node, context);
}

const struct ir_node *assignment_addend(const struct ir_node *assignment, bool *is_subtracted)
{
	const struct ir_node *value = assignment->operands[1];
	enum ir_operator op = assignment->op;

	if (op == OP_SET && value->kind == IR_BINARY &&
	    are_same(assignment->operands[0], value->operands[0]) &&
	    !ir_find(value->operands[1], calls_or_assigns, NULL)) {
		op = value->op;
		value = value->operands[1];
	}
	*is_subtracted = op == OP_SUBTRACT;
	return op == OP_ADD || op == OP_SUBTRACT ? value : NULL;
}

static void note(struct usage_scan *usage_scan, const struct ir_variable *variable,
		 unsigned int access, struct position position)
{
	struct global_plan *global;

	if (!variable || !variable->is_global)
		return;
	global = &usage_scan->plan->globals[variable->index];
	usage_scan->access[variable->index] |= access;
	if (usage_scan->is_event && (access & ACCESS_WRITE) && !global->written_at.source)
		global->written_at = position;
}

static void scan_node(struct usage_scan *usage_scan, const struct ir_node *node, bool is_used);

static void scan_assignment(struct usage_scan *usage_scan, const struct ir_node *node, bool is_used)
{
	const struct ir_node *target = node->operands[0];
	bool is_subtracted;
	const struct ir_node *addend = assignment_addend(node, &is_subtracted);
	unsigned int access = ACCESS_READ | ACCESS_SET;

	if (addend)
		access = is_used ? ACCESS_ADD | ACCESS_READ : ACCESS_ADD;
	else if (node->op == OP_SAMPLE)
		access = ACCESS_ADD;
	else if (node->op == OP_SET)
		access = ACCESS_SET;
	note(usage_scan, target->variable, access, target->position);
	for (uint32_t i = 0; i < target->count; i++)
		scan_node(usage_scan, target->operands[i], true);
	scan_node(usage_scan, addend ? addend : node->operands[1], true);
}

static unsigned int access_of(enum ir_extractor extractor)
{
	return extractor == EXTRACT_MIN || extractor == EXTRACT_MAX ? ACCESS_EXTREMES : 0;
}

static void note_own_effects(struct usage_scan *usage_scan, const struct ir_node *node)
{
	const struct ir_variable *variable = node->variable;

	switch (node->kind) {
	case IR_VARIABLE:
	case IR_CONTAINS:
		note(usage_scan, variable, ACCESS_READ, node->position);
		break;
	case IR_DELETE:
		if (usage_scan->is_event && variable->is_global && !node->count)
			usage_scan->plan->globals[variable->index].is_emptied_by_events = true;
		note(usage_scan, variable,
		     variable->key_count || variable->type == TYPE_STATISTIC ? ACCESS_DELETE
									     : ACCESS_SET,
		     node->position);
		break;
	case IR_EXTRACT:
		note(usage_scan, node->operands[0]->variable, access_of(node->extractor),
		     node->position);
		break;
	case IR_FOREACH:
		note(usage_scan, node->foreach->array,
		     ACCESS_READ | ACCESS_ITERATE | access_of(node->foreach->extractor),
		     node->position);
		note(usage_scan, node->foreach->value, ACCESS_SET, node->position);
		for (uint32_t i = 0; i < node->foreach->array->key_count; i++)
			note(usage_scan, node->foreach->keys[i], ACCESS_SET, node->position);
		break;
	case IR_TRY:
		note(usage_scan, variable, ACCESS_SET, node->position);
		usage_scan->plan->catches_messages |= usage_scan->is_event && variable;
		break;
	case IR_FORMAT:
		usage_scan->plan->events_print |= usage_scan->is_event && node->type == TYPE_NONE;
		break;
	case IR_PRIMITIVE:
		usage_scan->plan->events_print |=
			usage_scan->is_event && builtin_of(node)->method == METHOD_QUEUED;
		usage_scan->plan->events_use_groups |=
			usage_scan->is_event && builtin_of(node)->uses_groups;
		break;
	case IR_CALL:
		if (!usage_scan->is_reached[node->function->index])
			vector_push(&usage_scan->waiting, node->function);
		usage_scan->is_reached[node->function->index] = true;
		break;
	default:
		break;
	}
}

static bool operand_is_used(const struct ir_node *node, uint32_t index, bool node_is_used)
{
	switch (node->kind) {
	case IR_BLOCK:
	case IR_TRY:
		return false;
	case IR_IF:
		return !index || node_is_used;
	case IR_LOOP:
		return !index;
	case IR_FOREACH:
		return index;
	case IR_BINARY:
		/* `x++` is `(x += 1) - 1`. */
		return node_is_used || (node->op != OP_ADD && node->op != OP_SUBTRACT);
	default:
		return true;
	}
}

static void scan_node(struct usage_scan *usage_scan, const struct ir_node *node, bool is_used)
{
	if (!node)
		return;
	if (node->kind == IR_ASSIGN) {
		scan_assignment(usage_scan, node, is_used);
		return;
	}
	note_own_effects(usage_scan, node);
	for (uint32_t i = 0; i < node->count; i++)
		scan_node(usage_scan, node->operands[i], operand_is_used(node, i, is_used));
}

static bool is_return(const struct ir_node *node, __attribute__((unused)) void *context)
{
	return node->kind == IR_RETURN;
}

/* Follows the statements that are sure to run. Returns whether those after it are, too. */
static bool note_sure_clears(struct usage_scan *usage_scan, const struct ir_node *node,
			     uint32_t calls_left)
{
	if (node->kind == IR_BLOCK) {
		for (uint32_t i = 0; i < node->count; i++) {
			if (!note_sure_clears(usage_scan, node->operands[i], calls_left))
				return false;
		}
		return true;
	}
	if (node->kind == IR_DELETE && !node->count)
		note(usage_scan, node->variable, ACCESS_ALWAYS_CLEAR, node->position);
	if (node->kind == IR_ASSIGN && node->op == OP_SET && !node->operands[0]->count &&
	    node->operands[1]->kind == IR_NUMBER && !node->operands[1]->number)
		note(usage_scan, node->operands[0]->variable, ACCESS_ALWAYS_CLEAR, node->position);
	if (node->kind == IR_CALL && calls_left)
		note_sure_clears(usage_scan, node->function->body.code, calls_left - 1);
	return !ir_find(node, is_return, NULL);
}

static void add_access(struct global_plan *global, uint8_t access, bool is_timer, bool is_event)
{
	global->is_ordered |= (access & ACCESS_ITERATE) != 0;
	global->has_extremes_read |= (access & ACCESS_EXTREMES) != 0;
	if (is_timer) {
		global->timer_access |= access;
		global->is_pruned |= access & ACCESS_DELETE && !(access & ACCESS_ALWAYS_CLEAR);
	}
	if (is_event) {
		global->event_access |= access;
		global->is_guarded |= access & ACCESS_READ && access & ACCESS_SET;
		global->is_consumed |= access & ACCESS_READ && access & ACCESS_DELETE;
		global->is_deleted_unread |= !(access & ACCESS_READ) && access & ACCESS_DELETE;
	}
}

static void scan_handler(struct plan *plan, const struct ir_handler *handler)
{
	const struct runtime_options *options = plan->options;
	const struct ir_program *program = options->program;
	bool is_timer = options->is_timer(handler);
	struct usage_scan usage_scan = {
		.plan = plan,
		.is_event = options->is_event(handler),
		.access = must_calloc(program->globals.count + 1, 1),
		.is_reached = must_calloc(program->functions.count + 1, sizeof(bool)),
	};

	plan->has_events |= usage_scan.is_event;
	scan_node(&usage_scan, handler->body.code, false);
	while (usage_scan.waiting.count) {
		const struct ir_function *function =
			usage_scan.waiting.items[--usage_scan.waiting.count];

		plan->functions[function->index].is_interpreted |= !usage_scan.is_event;
		scan_node(&usage_scan, function->body.code, false);
	}
	if (is_timer)
		note_sure_clears(&usage_scan, handler->body.code, 2);

	for (size_t i = 0; i < program->globals.count; i++)
		add_access(&plan->globals[i], usage_scan.access[i], is_timer, usage_scan.is_event);
	hash_map_set_pointer(&plan->access_by_handler, (uintptr_t)handler, usage_scan.access);
	free(usage_scan.is_reached);
	vector_free(&usage_scan.waiting);
}

struct callees {
	VECTOR(uint32_t) indexes;
};

static bool count_call(const struct ir_node *node, void *plan)
{
	if (node->kind == IR_CALL)
		((struct plan *)plan)->functions[node->function->index].call_count++;
	return false;
}

static bool list_callee(const struct ir_node *node, void *context)
{
	struct callees *callees = context;

	if (node->kind == IR_CALL)
		vector_push(&callees->indexes, node->function->index);
	return false;
}

static bool calls_itself(const struct callees *all, size_t count, uint32_t function)
{
	AUTO_FREE bool *is_seen = must_calloc(count, sizeof(bool));
	AUTO_FREE uint32_t *waiting = must_calloc(count + 1, sizeof(*waiting));
	size_t waiting_count = 0;

	waiting[waiting_count++] = function;
	while (waiting_count && !is_seen[function]) {
		const struct callees *callees = &all[waiting[--waiting_count]];

		vector_for_each(callee, &callees->indexes) {
			if (!is_seen[*callee])
				waiting[waiting_count++] = *callee;
			is_seen[*callee] = true;
		}
	}
	return is_seen[function];
}

static uint64_t weigh(struct plan *plan, const struct ir_node *node);

static void choose_inlining(struct plan *plan, const struct ir_function *function)
{
	struct function_plan *planned = &plan->functions[function->index];

	if (planned->weight || planned->is_called)
		return;
	planned->weight = weigh(plan, function->body.code);
	/* Inlining is what gives a library's errors the position of the script's own call. */
	planned->is_called = planned->weight > INLINE_WEIGHT && planned->call_count > 1 &&
			     !function->position.source->is_library;
}

static uint64_t weigh(struct plan *plan, const struct ir_node *node)
{
	uint64_t weight = 1;

	if (!node)
		return 0;
	if (node->kind == IR_CALL) {
		const struct function_plan *callee = &plan->functions[node->function->index];

		choose_inlining(plan, node->function);
		weight += callee->is_called ? 0 : callee->weight;
	}
	for (uint32_t i = 0; i < node->count; i++)
		weight += weigh(plan, node->operands[i]);
	return weight;
}

static void plan_functions(struct plan *plan)
{
	const struct ir_program *program = plan->options->program;

	size_t count = program->functions.count;
	AUTO_FREE struct callees *callees = must_calloc(count + 1, sizeof(*callees));

	ir_find_in_program(program, count_call, plan);
	for (size_t i = 0; i < count; i++)
		ir_find(program->functions.items[i]->body.code, list_callee, &callees[i]);
	for (size_t i = 0; i < count; i++)
		plan->functions[i].is_called = plan->functions[i].is_recursive =
			calls_itself(callees, count, i);
	for (size_t i = 0; i < count; i++)
		vector_free(&callees[i].indexes);
	vector_for_each(function, &program->functions)
		choose_inlining(plan, *function);
}

static void choose_sharing(struct global_plan *global, uint32_t *next_side_bit)
{
	const struct ir_variable *variable = global->variable;
	bool is_compound = variable->key_count || variable->type == TYPE_STATISTIC;
	/* A timer could not take what it has read out of such a number again. */
	bool is_built_upon = variable->type == TYPE_LONG && global->event_access & ACCESS_SET &&
			     global->event_access & (ACCESS_READ | ACCESS_ADD) &&
			     global->timer_access & ACCESS_READ;
	bool events_only_write = global->event_access == ACCESS_ADD ||
				 (global->event_access == ACCESS_SET && variable->key_count);

	if (!global->event_access) {
		global->sharing = SHARING_NONE;
	} else if (events_only_write && (global->timer_access & ACCESS_WRITE)) {
		global->sharing = SHARING_FOLDED;
		global->side_mask = FOLDED_SIDE_MASK;
	} else if ((is_compound || is_built_upon) && (global->timer_access & ACCESS_ALWAYS_CLEAR) &&
		   *next_side_bit <= LAST_SIDE_BIT) {
		global->sharing = SHARING_SWAPPED;
		global->side_mask = 1U << (*next_side_bit)++;
	} else {
		global->sharing = SHARING_DIRECT;
	}
}

static void choose_protection(struct global_plan *global)
{
	uint8_t in_place = global->timer_access & ACCESS_WRITE;

	/* An element of @entry's arrays belongs to a single thread. */
	global->is_guarded |= global->is_consumed && global->event_access & ACCESS_ADD &&
			      !global->variable->holds_calls;
	/* The kernel reuses a deleted element at once, so an update under way would land on
	 * another. Strings are replaced whole. */
	global->is_guarded |= global->is_deleted_unread && global->variable->type != TYPE_STRING &&
			      global->event_access & (ACCESS_ADD | ACCESS_SET) &&
			      (global->variable->has_shared_keys || global->is_emptied_by_events);
	if (global->sharing == SHARING_SWAPPED && !global->is_pruned)
		in_place &= ~ACCESS_DELETE;
	/* Then a timer's assignment is turned into an addition too. */
	if (events_only_add(global))
		in_place &= ACCESS_DELETE;
	global->is_gated = in_place && global->event_access & ACCESS_WRITE &&
			   global->sharing != SHARING_FOLDED;
	if (global->variable->type != TYPE_STRING || global->variable->key_count)
		return;
	global->is_torn_by_events = global->event_access & ACCESS_WRITE;
	global->is_gated |= (global->is_torn_by_events && global->timer_access) ||
			    (in_place && global->event_access);
}

static void lay_out(struct plan *plan, struct global_plan *global)
{
	const struct ir_variable *variable = global->variable;

	const struct script_limits *limits = &plan->options->limits;

	global->capacity = variable->holds_calls ? limits->max_active : limits->max_map_entries;
	if (variable->capacity)
		global->capacity = variable->capacity;
	global->is_ordered |= variable->wraps;
	for (uint32_t i = 0; i < variable->key_count; i++) {
		global->key_part_bytes[i] = plan_key_bytes(plan, variable, i);
		global->key_offsets[i] = global->key_bytes;
		global->key_bytes += whole_words(global->key_part_bytes[i]);
	}
	if (variable->type == TYPE_STATISTIC)
		global->value_bytes = sizeof(struct script_statistic) +
				      variable->histogram.bucket_count * sizeof(uint64_t);
	else
		global->value_bytes = whole_words(plan_variable_bytes(plan, variable));
}

static void assign_state_offset(struct plan *plan, struct global_plan *global)
{
	if (global->sharing == SHARING_NONE)
		return;
	global->state_offset = plan->state_bytes;
	if (!global->variable->key_count) {
		plan->state_bytes += global->value_bytes * side_count(global);
		return;
	}
	if (global->variable->wraps)
		global->victim_count = MIN(global->capacity / VICTIM_SHARE + 1,
					   MAX_VICTIM_BYTES / global->key_bytes);
	plan->state_bytes +=
		sizeof(struct script_order) + (size_t)global->victim_count * global->key_bytes;
}

void plan_build(struct plan *plan, const struct runtime_options *options)
{
	const struct ir_program *program = options->program;
	uint32_t next_side_bit = FIRST_SIDE_BIT + 1;

	*plan = (struct plan){
		.options = options,
		.globals = must_calloc(program->globals.count + 1, sizeof(*plan->globals)),
		.functions = must_calloc(program->functions.count + 1, sizeof(*plan->functions)),
		.state_bytes = sizeof(struct script_state),
	};
	vector_for_each(handler, &program->handlers)
		scan_handler(plan, *handler);
	plan_functions(plan);
	plan_string_bounds(plan);
	for (size_t i = 0; i < program->globals.count; i++) {
		plan->globals[i].variable = program->globals.items[i];
		choose_sharing(&plan->globals[i], &next_side_bit);
		choose_protection(&plan->globals[i]);
		lay_out(plan, &plan->globals[i]);
		assign_state_offset(plan, &plan->globals[i]);
	}
}

void plan_free(struct plan *plan)
{
	free(plan->globals);
	free(plan->functions);
	hash_map_free_with_pointers(&plan->access_by_handler);
	hash_map_free(&plan->bounds);
}
