#include <errno.h>

#include "script/runtime/interpreter.h"
#include "script/runtime/statistic.h"

/* One iteration of a foreach. It holds copies, so the body may do anything to the array. */
struct round {
	struct keys keys;
	struct ir_constant value;
	struct ir_constant sort_key;
	int direction;
	size_t index;
};

struct rounds {
	VECTOR(struct round) all;
};

static struct store *store_of(const struct interpreter *interpreter)
{
	return &interpreter->runtime->store;
}

/* Not a copy. */
static struct ir_constant current_value(struct interpreter *interpreter,
					const struct ir_variable *variable, const struct keys *keys)
{
	const struct element *element;

	if (!variable->is_global)
		return interpreter->locals[variable->index];
	element = store_find(store_of(interpreter), variable, keys);
	if (element)
		return element->value;
	return (struct ir_constant){ .string = variable->type == TYPE_STRING ? "" : NULL };
}

static int set_value(struct interpreter *interpreter, const struct ir_variable *variable,
		     const struct keys *keys, struct ir_constant value)
{
	if (variable->is_global)
		return store_set(store_of(interpreter), variable, keys, value);
	value_free(&interpreter->locals[variable->index]);
	interpreter->locals[variable->index] = value_copy(value);
	return 0;
}

void interpreter_set(struct interpreter *interpreter, const struct ir_variable *scalar,
		     struct ir_constant value)
{
	const struct keys none = { 0 };

	if (scalar)
		set_value(interpreter, scalar, &none, value);
}

enum flow interpret_variable(struct interpreter *interpreter, const struct ir_node *node,
			     struct ir_constant *result)
{
	AUTO_KEYS struct keys keys = { 0 };
	enum flow flow = interpret_all(interpreter, node->operands, node->count, &keys);

	if (!flow)
		*result = value_copy(current_value(interpreter, node->variable, &keys));
	return flow;
}

static enum flow raise_store_failure(struct interpreter *interpreter, const struct ir_node *target,
				     int failure)
{
	const struct global_plan *array =
		&interpreter->runtime->plan.globals[target->variable->index];
	AUTO_FREE char *message =
		failure == -E2BIG ? overflow_message(array)
				  : must_format("cannot store the element: %s", strerror(-failure));

	return interpreter_raise(interpreter, target, message);
}

enum flow interpret_assignment(struct interpreter *interpreter, const struct ir_node *node,
			       struct ir_constant *result)
{
	const struct ir_node *target = node->operands[0];
	const struct ir_variable *variable = target->variable;
	bool is_subtracted = false;
	const struct ir_node *addend =
		variable->is_global ? assignment_addend(node, &is_subtracted) : NULL;
	AUTO_KEYS struct keys keys = { 0 };
	AUTO_VALUE struct ir_constant value = { 0 };
	enum flow flow = interpret_all(interpreter, target->operands, target->count, &keys);
	int failure;

	if (!flow)
		flow = interpret(interpreter, addend ? addend : node->operands[1], &value);
	if (flow)
		return flow;
	if (addend) {
		apply_operator(is_subtracted ? OP_SUBTRACT : OP_ADD, 0, value.number,
			       &result->number);
		failure = store_add(store_of(interpreter), variable, &keys, &result->number);
	} else if (node->op == OP_SAMPLE) {
		result->number = value.number;
		failure = store_sample(store_of(interpreter), variable, &keys, value.number);
	} else {
		if (node->op == OP_SET)
			*result = value_copy(value);
		else
			flow = interpret_operator(interpreter, node,
						  current_value(interpreter, variable, &keys),
						  value, result);
		failure = flow ? 0 : set_value(interpreter, variable, &keys, *result);
	}
	return failure ? raise_store_failure(interpreter, target, failure) : flow;
}

/* NULL if it is absent or empty. */
static struct script_statistic *find_statistic(struct interpreter *interpreter,
					       const struct ir_node *node, const struct keys *keys)
{
	const struct element *element = store_find(store_of(interpreter), node->variable, keys);

	return element && element->statistic->count ? element->statistic : NULL;
}

enum flow interpret_buckets(struct interpreter *interpreter, const struct ir_node *node,
			    struct ir_constant *result)
{
	size_t bytes = node->variable->histogram.bucket_count * sizeof(uint64_t);
	AUTO_KEYS struct keys keys = { 0 };
	enum flow flow = interpret_all(interpreter, node->operands, node->count, &keys);
	struct script_statistic *statistic;

	if (flow)
		return flow;
	statistic = find_statistic(interpreter, node, &keys);
	if (!statistic)
		return interpreter_raise(interpreter, node, EMPTY_STATISTIC_MESSAGE);
	result->string = memcpy(must_calloc(1, bytes), statistic_buckets(statistic), bytes);
	return FLOW_ON;
}

enum flow interpret_extraction(struct interpreter *interpreter, const struct ir_node *node,
			       struct ir_constant *result)
{
	const struct ir_node *source = node->operands[0];
	AUTO_KEYS struct keys keys = { 0 };
	struct ir_constant index = { 0 };
	enum flow flow = interpret_all(interpreter, source->operands, source->count, &keys);
	struct script_statistic *statistic;

	if (!flow && node->extractor == EXTRACT_BUCKET)
		flow = interpret(interpreter, node->operands[1], &index);
	if (flow)
		return flow;
	statistic = find_statistic(interpreter, source, &keys);
	if (!statistic && extractor_needs_samples(node->extractor))
		return interpreter_raise(interpreter, node, EMPTY_STATISTIC_MESSAGE);
	if (!statistic)
		return FLOW_ON;
	if (node->extractor != EXTRACT_BUCKET)
		result->number = statistic_extract(statistic, node->extractor);
	else if ((uint64_t)index.number < source->variable->histogram.bucket_count)
		result->number = (int64_t)statistic_buckets(statistic)[index.number];
	else
		return interpreter_raise(interpreter, node, BAD_BUCKET_MESSAGE);
	return FLOW_ON;
}

static bool is_in_slice(const struct interpreter *interpreter, const struct element *element,
			struct ir_node *const *given, const struct keys *keys)
{
	for (uint32_t i = 0; i < keys->count; i++) {
		if (given[i] && interpreter_compare(interpreter, element->keys[i], keys->parts[i]))
			return false;
	}
	return true;
}

/* The first element that the node names, or the one after `previous`. */
static struct element *next_named(struct interpreter *interpreter, const struct ir_node *node,
				  const struct keys *keys, const struct element *previous)
{
	struct store *store = store_of(interpreter);
	struct element *element;

	if (!node_is_slice(node))
		return previous ? NULL : store_find(store, node->variable, keys);
	element = previous ? previous->newer : store_table(store, node->variable)->oldest;
	while (element && !is_in_slice(interpreter, element, node->operands, keys))
		element = element->newer;
	return element;
}

enum flow interpret_contains(struct interpreter *interpreter, const struct ir_node *node,
			     struct ir_constant *result)
{
	AUTO_KEYS struct keys keys = { 0 };
	enum flow flow = interpret_all(interpreter, node->operands, node->count, &keys);

	if (!flow)
		result->number = next_named(interpreter, node, &keys, NULL) != NULL;
	return flow;
}

enum flow interpret_delete(struct interpreter *interpreter, const struct ir_node *node,
			   __attribute__((unused)) struct ir_constant *result)
{
	const struct ir_variable *variable = node->variable;
	AUTO_KEYS struct keys keys = { 0 };
	enum flow flow = interpret_all(interpreter, node->operands, node->count, &keys);

	if (flow)
		return flow;
	if (!variable->key_count && variable->type != TYPE_STATISTIC) {
		interpreter_set(
			interpreter, variable,
			(struct ir_constant){ variable->type == TYPE_STRING ? "" : NULL, 0 });
	} else if (!node->count) {
		store_clear(store_of(interpreter), variable);
	} else {
		struct element *next = next_named(interpreter, node, &keys, NULL);

		while (next) {
			struct element *current = next;

			next = next_named(interpreter, node, &keys, current);
			store_remove(store_of(interpreter), variable, current);
		}
	}
	return FLOW_ON;
}

static int compare_rounds(const void *a, const void *b)
{
	const struct round *left = a;
	const struct round *right = b;
	int order = left->sort_key.string ? strcmp(left->sort_key.string, right->sort_key.string)
					  : COMPARE(left->sort_key.number, right->sort_key.number);

	return order ? COMPARE(order, 0) * left->direction : COMPARE(left->index, right->index);
}

static struct ir_constant sort_key_of(const struct interpreter *interpreter,
				      const struct ir_foreach *foreach,
				      const struct element *element)
{
	struct ir_constant key =
		foreach->column ? element->keys[foreach->column - 1] : element->value;

	if (!foreach->column && element->statistic)
		key.number = statistic_extract(element->statistic, foreach->extractor);
	return interpreter_expand(interpreter, key);
}

static void list_rounds(struct interpreter *interpreter, const struct ir_node *node,
			const struct keys *slice, struct rounds *rounds)
{
	const struct ir_foreach *foreach = node->foreach;
	const struct element *element = store_table(store_of(interpreter), foreach->array)->oldest;

	for (; element; element = element->newer) {
		struct round round = { .direction = foreach->direction,
				       .index = rounds->all.count };

		if (!is_in_slice(interpreter, element, node->operands + 2, slice))
			continue;
		for (; round.keys.count < element->key_count; round.keys.count++)
			round.keys.parts[round.keys.count] =
				value_copy(element->keys[round.keys.count]);
		round.value = value_copy(element->value);
		if (foreach->direction)
			round.sort_key = sort_key_of(interpreter, foreach, element);
		vector_push(&rounds->all, round);
	}
	if (foreach->direction)
		vector_sort(&rounds->all, compare_rounds);
}

static void rounds_free(struct rounds *rounds)
{
	vector_for_each(round, &rounds->all) {
		keys_free(&round->keys);
		value_free(&round->value);
		value_free(&round->sort_key);
	}
	vector_free(&rounds->all);
}

enum flow interpret_foreach(struct interpreter *interpreter, const struct ir_node *node,
			    __attribute__((unused)) struct ir_constant *result)
{
	__attribute__((cleanup(rounds_free))) struct rounds rounds = { 0 };
	struct ir_constant limit = { .number = node->operands[1] ? 0 : INT64_MAX };
	AUTO_KEYS struct keys slice = { 0 };
	enum flow flow = interpret(interpreter, node->operands[1], &limit);

	if (!flow)
		flow = interpret_all(interpreter, node->operands + 2, node->count - 2, &slice);
	if (!flow)
		flow = interpreter_spend_steps(
			interpreter, node,
			store_table(store_of(interpreter), node->foreach->array)->count);
	if (flow)
		return flow;
	list_rounds(interpreter, node, &slice, &rounds);
	for (int64_t i = 0; i < MIN(limit.number, (int64_t)rounds.all.count); i++) {
		const struct round *round = &rounds.all.items[i];
		AUTO_VALUE struct ir_constant unused = { 0 };

		for (uint32_t key = 0; key < round->keys.count; key++)
			interpreter_set(interpreter, node->foreach->keys[key],
					round->keys.parts[key]);
		interpreter_set(interpreter, node->foreach->value, round->value);
		flow = interpret(interpreter, node->operands[0], &unused);
		if (flow && flow != FLOW_CONTINUE)
			return flow == FLOW_BREAK ? FLOW_ON : flow;
	}
	return FLOW_ON;
}
