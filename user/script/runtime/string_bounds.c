/* How long each string can get. Bounds start at zero and rise until no assignment, argument or key
 * exceeds its own. */
#include "bpf/abi/script_field.h"
#include "script/runtime/format.h"
#include "script/runtime/plan.h"

enum {
	/* One that keeps rising is being appended to. */
	MAX_RISES = 6,
};

struct bound {
	/* Characters, without the terminator. */
	uint32_t length;
	uint16_t rises;
	uint16_t has_token;
};

struct inference {
	struct plan *plan;
	const struct ir_handler *handler;
	const struct ir_function *function;
	/* The interpreter expands tokens wherever it makes a new string. */
	bool is_interpreted;
	bool has_changed;
};

static uint32_t max_length(const struct plan *plan)
{
	return plan->options->limits.max_string_bytes - 1;
}

static struct bound known_bound(const struct plan *plan, const void *owner)
{
	uint64_t word = hash_map_get(&plan->bounds, (uintptr_t)owner);
	struct bound bound;

	memcpy(&bound, &word, sizeof(bound));
	return bound;
}

static struct bound wider(struct bound a, struct bound b)
{
	return (struct bound){ MAX(a.length, b.length), a.rises, a.has_token || b.has_token };
}

static void widen(struct inference *inference, const void *owner, struct bound needed)
{
	struct bound old = known_bound(inference->plan, owner);
	struct bound new = wider(old, needed);
	uint64_t word;

	if (new.length == old.length &&new.has_token == old.has_token)
		return;
	if (new.length > old.length && ++new.rises > MAX_RISES)
		new.length = max_length(inference->plan);
	new.length = MIN(new.length, max_length(inference->plan));
	memcpy(&word, &new, sizeof(word));
	hash_map_set(&inference->plan->bounds, (uintptr_t)owner, word);
	inference->has_changed |= new.length != old.length || new.has_token != old.has_token;
}

static struct bound bound_of_text(const char *text)
{
	return (struct bound){ .length = text ? strlen(text) : 0 };
}

static struct bound bound_of(const struct plan *plan, const struct ir_node *node);

static struct bound bound_of_format(const struct plan *plan, const struct ir_node *node)
{
	struct bound total = { 0 };
	uint32_t operand = 0;

	for (uint32_t i = 0; i < node->format->count; i++) {
		const struct ir_format_piece *piece = &node->format->pieces[i];
		struct bound part = { .length = FIELD_NUMBER_BYTES + MAX(piece->precision, 0) };
		bool varies = piece->width == FORMAT_FROM_OPERAND;

		if (!piece->conversion) {
			total.length += strlen(piece->text);
			continue;
		}
		operand += varies + (piece->precision == FORMAT_FROM_OPERAND);
		if (piece->conversion == 's')
			part = bound_of(plan, node->operands[operand]);
		else if (piece->conversion == 'c')
			part.length = piece->flags & FORMAT_ALTERNATE ? 4 : 1;
		else
			varies |= piece->precision == FORMAT_FROM_OPERAND ||
				  strchr("HmM", piece->conversion);
		operand++;
		if (part.has_token && piece_has_field(piece))
			part.length += token_max_length(FIELD_TOKEN_ARGUMENTS) + TOKEN_HEAD_BYTES;
		part.length = MAX((int)part.length, varies ? FIELD_MAX_WIDTH : piece->width);
		total.length += MIN(part.length, max_length(plan));
		total.has_token |= part.has_token;
	}
	return total;
}

static struct bound bound_of_primitive(const struct plan *plan, const struct ir_node *node)
{
	const struct builtin *builtin = builtin_of(node);
	struct bound bound = { .length = max_length(plan) };

	if (builtin->method == METHOD_DEFERRED)
		return (struct bound){ .length = token_max_length(node->count), .has_token = true };
	if (builtin->method == METHOD_TABLE)
		return known_bound(plan, builtin);
	if (builtin->result_bytes_of)
		bound.length = builtin->result_bytes_of(plan, node) - 1;
	else if (builtin->result_bytes)
		bound.length = builtin->result_bytes - 1;
	return bound;
}

static struct bound uncut_bound_of(const struct plan *plan, const struct ir_node *node)
{
	switch (node->kind) {
	case IR_STRING:
		return bound_of_text(node->string);
	case IR_VARIABLE:
		return known_bound(plan, node->variable);
	case IR_ASSIGN:
		return known_bound(plan, node->operands[0]->variable);
	case IR_CALL:
		return known_bound(plan, node->function);
	case IR_IF:
		return wider(bound_of(plan, node->operands[1]), bound_of(plan, node->operands[2]));
	case IR_FORMAT:
		return bound_of_format(plan, node);
	case IR_PRIMITIVE:
		return bound_of_primitive(plan, node);
	case IR_BINARY: {
		struct bound left = bound_of(plan, node->operands[0]);
		struct bound right = bound_of(plan, node->operands[1]);

		return (struct bound){ left.length + right.length, 0,
				       left.has_token || right.has_token };
	}
	default:
		return (struct bound){ 0 };
	}
}

static struct bound bound_of(const struct plan *plan, const struct ir_node *node)
{
	struct bound bound;

	if (!node)
		return (struct bound){ 0 };
	bound = wider(uncut_bound_of(plan, node), known_bound(plan, node));
	bound.length = MIN(bound.length, max_length(plan));
	return bound;
}

char *builtin_table_row(const struct builtin *builtin, void *context, uint32_t index)
{
	struct ir_constant argument = { .number = index };
	struct builtin_call call = { .builtin = builtin,
				     .context = context,
				     .arguments = &argument };

	builtin->interpret(&call);
	return buffer_text(&call.text);
}

static void measure_table(struct inference *inference, const struct builtin *builtin)
{
	struct bound longest = { 0 };

	if (known_bound(inference->plan, builtin).length)
		return;
	for (uint32_t i = 0; i < builtin->table_size; i++) {
		AUTO_FREE char *row =
			builtin_table_row(builtin, inference->plan->options->context, i);

		longest = wider(longest, bound_of_text(row));
	}
	widen(inference, builtin, longest);
}

static void widen_keys(struct inference *inference, const struct ir_variable *array,
		       struct ir_node *const *keys, uint32_t count)
{
	for (uint32_t i = 0; i < count; i++) {
		if (keys[i] && keys[i]->type == TYPE_STRING)
			widen(inference, &array->key_types[i], bound_of(inference->plan, keys[i]));
	}
}

static void infer_foreach(struct inference *inference, const struct ir_node *node)
{
	const struct ir_foreach *foreach = node->foreach;
	const struct plan *plan = inference->plan;

	widen_keys(inference, foreach->array, node->operands + 2, node->count - 2);
	for (uint32_t i = 0; i < foreach->array->key_count; i++) {
		if (foreach->keys[i])
			widen(inference, foreach->keys[i],
			      known_bound(plan, &foreach->array->key_types[i]));
	}
	if (foreach->value)
		widen(inference, foreach->value, known_bound(plan, foreach->array));
}

static void infer_assignment(struct inference *inference, const struct ir_node *node)
{
	const struct ir_variable *variable = node->operands[0]->variable;
	struct bound bound;

	if (variable->type != TYPE_STRING)
		return;
	bound = bound_of(inference->plan, node->operands[1]);
	if (node->op == OP_CONCATENATE)
		bound.length = max_length(inference->plan);
	widen(inference, variable, bound);
}

static void infer_site_constant(struct inference *inference, const struct ir_node *node)
{
	struct bound longest = { 0 };

	vector_for_each(site, &inference->handler->sites)
		longest = wider(longest, bound_of_text(site->constants[node->index].string));
	widen(inference, node, longest);
}

static bool expands_a_token(const struct plan *plan, const struct ir_node *node)
{
	if (node->kind != IR_BINARY && node->kind != IR_FORMAT && node->kind != IR_PRIMITIVE)
		return false;
	for (uint32_t i = 0; i < node->count; i++) {
		if (plan_may_hold_token(plan, node->operands[i]))
			return true;
	}
	return false;
}

static void infer(struct inference *inference, const struct ir_node *node)
{
	const struct plan *plan = inference->plan;
	struct bound longest = { .length = max_length(plan) };

	if (!node)
		return;
	for (uint32_t i = 0; i < node->count; i++)
		infer(inference, node->operands[i]);
	if (inference->is_interpreted && node->type == TYPE_STRING && expands_a_token(plan, node))
		widen(inference, node, longest);

	if (node->kind == IR_VARIABLE || node->kind == IR_CONTAINS || node->kind == IR_DELETE)
		widen_keys(inference, node->variable, node->operands, node->count);
	else if (node->kind == IR_ASSIGN)
		infer_assignment(inference, node);
	else if (node->kind == IR_FOREACH)
		infer_foreach(inference, node);
	else if (node->kind == IR_SITE_CONSTANT && inference->handler)
		infer_site_constant(inference, node);
	else if (node->kind == IR_TRY && node->variable)
		widen(inference, node->variable, wider(longest, known_bound(plan, plan)));
	else if (node->kind == IR_PRIMITIVE && !node->type && builtin_of(node)->takes_tokens)
		/* The plan itself is the key for the bound of error messages. */
		widen(inference, plan, bound_of(plan, node->operands[0]));
	else if (node->kind == IR_PRIMITIVE && builtin_of(node)->method == METHOD_TABLE)
		measure_table(inference, builtin_of(node));
	else if (node->kind == IR_RETURN && inference->function && node->count &&
		 inference->function->result == TYPE_STRING)
		widen(inference, inference->function, bound_of(plan, node->operands[0]));

	for (uint32_t i = 0; node->kind == IR_CALL && i < node->count; i++) {
		if (node->operands[i]->type == TYPE_STRING)
			widen(inference, node->function->body.locals.items[i],
			      bound_of(plan, node->operands[i]));
	}
}

void plan_string_bounds(struct plan *plan)
{
	const struct runtime_options *options = plan->options;
	struct inference inference = { .plan = plan };

	if (!plan->has_events)
		return;
	vector_for_each(global, &options->program->globals)
		widen(&inference, *global, bound_of_text((*global)->initial.string));
	do {
		inference.has_changed = false;
		inference.function = NULL;
		vector_for_each(handler, &options->program->handlers) {
			inference.handler = *handler;
			inference.is_interpreted = !options->is_event(*handler);
			infer(&inference, (*handler)->body.code);
		}
		inference.handler = NULL;
		vector_for_each(function, &options->program->functions) {
			inference.function = *function;
			inference.is_interpreted =
				plan->functions[(*function)->index].is_interpreted;
			infer(&inference, (*function)->body.code);
		}
	} while (inference.has_changed);
}

uint32_t plan_string_bytes(const struct plan *plan, const struct ir_node *node)
{
	return bound_of(plan, node).length + 1;
}

static uint32_t bytes_of(const struct plan *plan, enum ir_type type, const void *owner)
{
	return type == TYPE_STRING ? known_bound(plan, owner).length + 1 : sizeof(int64_t);
}

uint32_t plan_variable_bytes(const struct plan *plan, const struct ir_variable *variable)
{
	return bytes_of(plan, variable->type, variable);
}

uint32_t plan_key_bytes(const struct plan *plan, const struct ir_variable *array, uint32_t key)
{
	return bytes_of(plan, array->key_types[key], &array->key_types[key]);
}

uint32_t plan_result_bytes(const struct plan *plan, const struct ir_function *function)
{
	return bytes_of(plan, function->result, function);
}

bool plan_may_hold_token(const struct plan *plan, const struct ir_node *node)
{
	return node && node->type == TYPE_STRING && bound_of(plan, node).has_token;
}

bool plan_key_may_hold_token(const struct plan *plan, const struct ir_variable *array, uint32_t key)
{
	return known_bound(plan, &array->key_types[key]).has_token;
}

bool plan_value_may_hold_token(const struct plan *plan, const struct ir_variable *variable)
{
	return known_bound(plan, variable).has_token;
}
