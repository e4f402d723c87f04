/* A map can only be iterated from its start, by a callback. So each iteration of a foreach scans
 * the map for the first element after the previous one. */
#include "script/codegen/generator.h"

enum {
	/* On the callback's own stack. */
	STACK_KEY = -8,
	STACK_ELEMENT = -16,
};

struct scan {
	const struct global_plan *array;
	struct callback callback;
	/* A copy of the element's key, once take_key has made it. */
	struct location key;
};

/* An element's position in a foreach's order. A stamp of 0 stands for no element. */
struct rank {
	struct location stamp;
	struct location sort_key;
};

static const struct location pointed_stamp = { .area = AREA_POINTED, .bytes = STAMP_BYTES };

/* POINTER is at each element in turn. */
static struct scan begin_scan(struct generator *generator, const struct global_plan *array)
{
	struct scan scan = { array, begin_callback(generator, R4),
			     new_temporary(generator, array->key_bytes) };

	emit_store(generator->code, BPF_DW, STACK, STACK_KEY, R2);
	emit_store(generator->code, BPF_DW, STACK, STACK_ELEMENT, R3);
	emit_move(generator->code, POINTER, R3);
	return scan;
}

static void take_key(struct generator *generator, const struct scan *scan)
{
	emit_load(generator->code, BPF_DW, POINTER, STACK, STACK_KEY);
	copy_words(generator, scan->key,
		   (struct location){ .area = AREA_POINTED, .bytes = scan->key.bytes });
	emit_load(generator->code, BPF_DW, POINTER, STACK, STACK_ELEMENT);
}

static void end_scan(struct generator *generator, const struct scan *scan)
{
	end_callback(generator, &scan->callback);
	call_on_map(generator, scan->array, BPF_FUNC_for_each_map_elem);
}

static struct location key_part(const struct global_plan *array, struct location key,
				uint32_t index)
{
	return location_within(key, array->key_offsets[index], array->key_part_bytes[index]);
}

/* Into R0 and R1, to be compared as signed numbers. */
static void load_for_comparison(struct generator *generator, enum ir_type type,
				struct location left, struct location right)
{
	if (type == TYPE_STRING) {
		compare_strings(generator, left, right, false);
		emit_number(generator->code, R1, 0);
	} else {
		load_number(generator, R0, left);
		load_number(generator, R1, right);
	}
}

static void keep_to_slice(struct generator *generator, const struct scan *scan,
			  struct ir_node *const *given, uint32_t count, struct location wanted)
{
	take_key(generator, scan);
	for (uint32_t i = 0; i < count; i++) {
		if (!given[i])
			continue;
		load_for_comparison(generator, given[i]->type, key_part(scan->array, scan->key, i),
				    key_part(scan->array, wanted, i));
		emit_jump_if_registers(generator->code, BPF_JNE, R0, R1, scan->callback.go_on);
	}
}

void generate_slice_test(struct generator *generator, const struct ir_node *node,
			 struct location key)
{
	struct location is_found = new_temporary(generator, sizeof(uint64_t));
	struct scan scan;

	store_number(generator, is_found, 0);
	scan = begin_scan(generator, plan_of(generator, node->variable));
	keep_to_slice(generator, &scan, node->operands, node->count, key);
	store_number(generator, is_found, 1);
	emit_jump(generator->code, scan.callback.stop);
	end_scan(generator, &scan);
	load_number(generator, R0, is_found);
}

static void delete_key(struct generator *generator, const struct global_plan *array,
		       struct location key)
{
	load_address(generator, R2, key);
	call_on_map(generator, array, BPF_FUNC_map_delete_elem);
}

void generate_slice_deletion(struct generator *generator, const struct ir_node *node,
			     struct location key)
{
	struct scan scan = begin_scan(generator, plan_of(generator, node->variable));

	keep_to_slice(generator, &scan, node->operands, node->count, key);
	delete_key(generator, scan.array, scan.key);
	end_scan(generator, &scan);
}

/* Sets POINTER to the eviction slot for the stamp in R0. */
static struct location point_at_victim(struct generator *generator, const struct global_plan *array,
				       label_t impossible)
{
	struct location victim = { .area = AREA_POINTED, .bytes = array->key_bytes };
	struct code *code = generator->code;

	emit_operation_with(code, BPF_MOD, R0, (int32_t)array->victim_count);
	emit_jump_if(code, BPF_JGE, R0, (int32_t)array->victim_count, impossible);
	emit_operation_with(code, BPF_MUL, R0, (int32_t)victim.bytes);
	load_address(generator, POINTER,
		     location_within(IN_ORDER(array, last_stamp), sizeof(struct script_order), 0));
	emit_operation(code, BPF_ADD, POINTER, R0);
	return victim;
}

/* Lists the keys of the oldest few stamps as eviction candidates, and advances to the oldest. */
static void find_victims(struct generator *generator, const struct global_plan *array)
{
	struct location oldest = new_temporary(generator, STAMP_BYTES);
	struct location end = new_temporary(generator, STAMP_BYTES);
	struct location stamp = new_temporary(generator, STAMP_BYTES);
	label_t chosen = new_label(generator);
	struct scan scan;
	label_t not_oldest;

	load_for_comparison(generator, TYPE_LONG, IN_ORDER(array, next_victim),
			    IN_ORDER(array, last_stamp));
	emit_operation_with(generator->code, BPF_ADD, R1, 1);
	store_register(generator, oldest, R1);
	emit_operation_with(generator->code, BPF_ADD, R0, (int32_t)array->victim_count);
	emit_jump_if_registers(generator->code, BPF_JLE, R0, R1, chosen);
	emit_move(generator->code, R0, R1);
	code_bind_label(generator->code, chosen);
	store_register(generator, end, R0);

	scan = begin_scan(generator, array);
	not_oldest = new_label(generator);
	copy_words(generator, stamp, pointed_stamp);
	load_for_comparison(generator, TYPE_LONG, stamp, oldest);
	emit_jump_if_registers(generator->code, BPF_JGE, R0, R1, not_oldest);
	store_register(generator, oldest, R0);
	code_bind_label(generator->code, not_oldest);
	load_number(generator, R1, end);
	emit_jump_if_registers(generator->code, BPF_JGE, R0, R1, scan.callback.go_on);
	take_key(generator, &scan);
	load_number(generator, R0, stamp);
	copy_words(generator, point_at_victim(generator, array, scan.callback.go_on), scan.key);
	end_scan(generator, &scan);

	copy_words(generator, IN_ORDER(array, next_victim), oldest);
	copy_words(generator, IN_ORDER(array, victims_end), end);
}

/* Other CPUs share the candidates, and elements come and go, so each is checked before it is
 * deleted. */
void generate_eviction(struct generator *generator, const struct global_plan *array,
		       struct location element)
{
	struct location key = new_temporary(generator, array->key_bytes);
	struct location wanted = new_temporary(generator, STAMP_BYTES);
	struct code *code = generator->code;
	label_t has_victims = new_label(generator);
	label_t done = new_label(generator);

	load_for_comparison(generator, TYPE_LONG, IN_ORDER(array, next_victim),
			    IN_ORDER(array, victims_end));
	emit_jump_if_registers(code, BPF_JLT, R0, R1, has_victims);
	find_victims(generator, array);
	/* The scan missed its old stamp, which would look like a deleted element's. */
	stamp_element(generator, array, element);
	emit_jump(code, done);

	code_bind_label(code, has_victims);
	add_atomically(generator, IN_ORDER(array, next_victim), 1);
	store_register(generator, wanted, R1);
	emit_move(code, R0, R1);
	copy_words(generator, key, point_at_victim(generator, array, done));
	find_value(generator, array, key, done);
	load_for_comparison(generator, TYPE_LONG, pointed_stamp, wanted);
	emit_jump_if_registers(code, BPF_JNE, R0, R1, done);
	delete_key(generator, array, key);
	add_atomically(generator, IN_ORDER(array, evictions), 1);
	code_bind_label(code, done);
}

static enum ir_type sort_type(const struct ir_foreach *foreach)
{
	enum ir_type type = foreach->column ? foreach->array->key_types[foreach->column - 1]
					    : foreach->array->type;

	return foreach->direction && type == TYPE_STRING ? TYPE_STRING : TYPE_LONG;
}

static struct rank new_rank(struct generator *generator, const struct ir_foreach *foreach)
{
	const struct global_plan *array = plan_of(generator, foreach->array);
	uint32_t bytes = sizeof(int64_t);
	struct rank rank;

	if (sort_type(foreach) == TYPE_STRING)
		bytes = foreach->column ? array->key_part_bytes[foreach->column - 1]
					: plan_value_bytes(generator->plan, array);
	rank.stamp = new_temporary(generator, STAMP_BYTES);
	rank.sort_key = new_temporary(generator, bytes);
	return rank;
}

static void take_rank(struct generator *generator, const struct ir_foreach *foreach,
		      const struct scan *scan, struct rank rank)
{
	struct location value = pointed_value(generator, scan->array);

	copy_words(generator, rank.stamp, pointed_stamp);
	if (!foreach->direction) {
		store_number(generator, rank.sort_key, 0);
	} else if (foreach->column) {
		copy_value(generator, sort_type(foreach), rank.sort_key,
			   key_part(scan->array, scan->key, foreach->column - 1));
	} else if (foreach->array->type == TYPE_STATISTIC) {
		extract_from(generator, value, foreach->extractor);
		store_register(generator, rank.sort_key, R0);
	} else {
		copy_value(generator, sort_type(foreach), rank.sort_key, value);
	}
}

static void copy_rank(struct generator *generator, const struct ir_foreach *foreach, struct rank to,
		      struct rank from)
{
	copy_words(generator, to.stamp, from.stamp);
	copy_value(generator, sort_type(foreach), to.sort_key, from.sort_key);
}

/* Jumps unless `first` comes before `second`, or one of them is no element. */
static void require_order(struct generator *generator, const struct ir_foreach *foreach,
			  struct rank first, struct rank second, label_t otherwise)
{
	struct code *code = generator->code;
	label_t ordered = new_label(generator);

	jump_if_value(generator, BPF_JEQ, first.stamp, 0, ordered);
	jump_if_value(generator, BPF_JEQ, second.stamp, 0, ordered);
	load_for_comparison(generator, sort_type(foreach), first.sort_key, second.sort_key);
	emit_jump_if_registers(code, foreach->direction < 0 ? BPF_JSGT : BPF_JSLT, R0, R1, ordered);
	emit_jump_if_registers(code, BPF_JNE, R0, R1, otherwise);
	load_for_comparison(generator, TYPE_LONG, first.stamp, second.stamp);
	emit_jump_if_registers(code, BPF_JGE, R0, R1, otherwise);
	code_bind_label(code, ordered);
}

/* Sets the loop's variables and `last`, or jumps to `end`. */
static void find_next_round(struct generator *generator, const struct ir_node *node,
			    struct location slice, struct rank last, label_t end)
{
	const struct ir_foreach *foreach = node->foreach;
	const struct global_plan *array = plan_of(generator, foreach->array);
	struct location key = new_temporary(generator, array->key_bytes);
	struct location value = new_temporary(generator, plan_value_bytes(generator->plan, array));
	struct rank best = new_rank(generator, foreach);
	struct rank seen = new_rank(generator, foreach);
	struct scan scan;

	store_number(generator, best.stamp, 0);
	scan = begin_scan(generator, array);
	keep_to_slice(generator, &scan, node->operands + 2, node->count - 2, slice);
	take_rank(generator, foreach, &scan, seen);
	require_order(generator, foreach, last, seen, scan.callback.go_on);
	require_order(generator, foreach, seen, best, scan.callback.go_on);
	copy_rank(generator, foreach, best, seen);
	copy_words(generator, key, scan.key);
	if (foreach->value)
		copy_value(generator, foreach->array->type, value, pointed_value(generator, array));
	end_scan(generator, &scan);

	jump_if_value(generator, BPF_JEQ, best.stamp, 0, end);
	copy_rank(generator, foreach, last, best);
	for (uint32_t i = 0; i < foreach->array->key_count; i++)
		set_scalar(generator, foreach->keys[i], key_part(array, key, i));
	set_scalar(generator, foreach->value, value);
}

void generate_foreach(struct generator *generator, const struct ir_node *node)
{
	const struct global_plan *array = plan_of(generator, node->foreach->array);
	struct location rounds_left = new_temporary(generator, sizeof(int64_t));
	struct rank last = new_rank(generator, node->foreach);
	label_t end = new_label(generator);
	struct location slice;
	uint32_t start;
	uint32_t top;

	copy_value(generator, TYPE_LONG, rounds_left,
		   node->operands[1] ? evaluate(generator, node->operands[1])
				     : number_location(INT32_MAX));
	slice = generate_key(generator, array, node->operands + 2, node->count - 2);
	store_number(generator, last.stamp, 0);
	guard(generator, array);

	start = bind_resume_point(generator);
	jump_if_value(generator, BPF_JSLE, rounds_left, 0, end);
	add_to(generator, rounds_left, -1);
	top = generator->top;
	find_next_round(generator, node, slice, last, end);
	generator->top = top;
	spend_action(generator, node);
	generate_loop_body(generator, node->operands[0], end);
	resume_at(generator, start);
	code_bind_label(generator->code, end);
}
