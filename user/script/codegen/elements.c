#include <errno.h>

#include "script/codegen/generator.h"

const struct global_plan *plan_of(const struct generator *generator,
				  const struct ir_variable *variable)
{
	return &generator->plan->globals[variable->index];
}

static void acquire_once(struct generator *generator, const char *routine, struct location shared,
			 struct location outcome, struct location misses)
{
	label_t tried = new_label(generator);

	jump_if_value(generator, BPF_JNE, outcome, LOCK_UNTRIED, tried);
	load_address(generator, R1, shared);
	load_address(generator, R2, outcome);
	load_address(generator, R3, misses);
	call_routine(generator, routine);
	code_bind_label(generator->code, tried);
}

void guard(struct generator *generator, const struct global_plan *global)
{
	bool locks = global->is_guarded || global->is_torn_by_events;

	generator->locks |= locks;
	generator->passes_gate |= global->is_gated;
	if (locks)
		acquire_once(generator, "script_lock", IN_STATE(lock), IN_FRAME(lock),
			     IN_STATE(unguarded));
	if (global->is_gated)
		acquire_once(generator, "script_pass_gate", IN_STATE(gate), IN_FRAME(gate),
			     IN_STATE(ungated));
}

/* The kernel compares whole keys, so the bytes must be zero after a string's end. */
static void store_key_string(struct generator *generator, struct location slot,
			     struct location string)
{
	uint32_t used = whole_words(string.bytes);

	if (string.is_padded && string.bytes <= slot.bytes) {
		copy_words(generator, slot, string);
		if (used < slot.bytes)
			zero_words(generator, location_within(slot, used, slot.bytes - used));
		return;
	}
	zero_words(generator, slot);
	load_address(generator, R1, slot);
	emit_number(generator->code, R2, slot.bytes);
	load_address(generator, R3, string);
	emit_helper(generator->code, BPF_FUNC_probe_read_kernel_str);
}

struct location generate_key(struct generator *generator, const struct global_plan *global,
			     struct ir_node *const *parts, uint32_t count)
{
	struct location key = new_temporary(generator, global->key_bytes);
	uint32_t top = generator->top;

	for (uint32_t i = 0; i < count; i++) {
		struct location slot =
			location_within(key, global->key_offsets[i], global->key_part_bytes[i]);

		if (parts[i] && parts[i]->type == TYPE_STRING) {
			store_key_string(generator, slot, generate_string(generator, parts[i]));
		} else if (parts[i]) {
			generate_number(generator, parts[i]);
			store_register(generator, slot, R0);
		}
		generator->top = top;
	}
	return key;
}

static void jump_if_second_side(struct generator *generator, const struct global_plan *global,
				label_t label)
{
	generator->uses_sides = true;
	jump_if_value(generator, BPF_JSET, IN_FRAME(claim), (int32_t)global->side_mask, label);
}

/* Each map has a call of its own, which the kernel can then inline. */
void call_on_map(struct generator *generator, const struct global_plan *global,
		 enum bpf_func_id helper)
{
	const int *fds = generator->runtime->store.globals[global->variable->index].kernel.map_fds;
	struct code *code = generator->code;
	label_t second = new_label(generator);
	label_t done = new_label(generator);

	if (global->side_mask)
		jump_if_second_side(generator, global, second);
	emit_map(code, R1, fds[0]);
	emit_helper(code, helper);
	if (global->side_mask) {
		emit_jump(code, done);
		code_bind_label(code, second);
		emit_map(code, R1, fds[1]);
		emit_helper(code, helper);
	}
	code_bind_label(code, done);
}

static struct location find_scalar(struct generator *generator, const struct global_plan *global)
{
	struct location first = { .area = AREA_STATE, .offset = global->state_offset };
	label_t found = new_label(generator);

	first.bytes = plan_value_bytes(generator->plan, global);
	if (!global->side_mask)
		return first;
	load_address(generator, POINTER, location_within(first, global->value_bytes, first.bytes));
	jump_if_second_side(generator, global, found);
	load_address(generator, POINTER, first);
	code_bind_label(generator->code, found);
	return (struct location){ .area = AREA_POINTED, .bytes = first.bytes };
}

struct location find_value(struct generator *generator, const struct global_plan *global,
			   struct location key, label_t absent)
{
	if (!global->variable->key_count)
		return find_scalar(generator, global);
	load_address(generator, R2, key);
	call_on_map(generator, global, BPF_FUNC_map_lookup_elem);
	emit_jump_if(generator->code, BPF_JEQ, R0, 0, absent);
	emit_move(generator->code, POINTER, R0);
	return pointed_value(generator, global);
}

struct location pointed_value(const struct generator *generator, const struct global_plan *array)
{
	return (struct location){ .area = AREA_POINTED,
				  .offset = STAMP_BYTES,
				  .bytes = plan_value_bytes(generator->plan, array) };
}

static struct location new_element(struct generator *generator, const struct global_plan *array)
{
	return new_temporary(generator, STAMP_BYTES + array->value_bytes);
}

void stamp_element(struct generator *generator, const struct global_plan *array,
		   struct location element)
{
	if (!array->is_ordered) {
		store_number(generator, element, 0);
		return;
	}
	add_atomically(generator, IN_ORDER(array, last_stamp), 1);
	emit_operation_with(generator->code, BPF_ADD, R1, 1);
	store_register(generator, element, R1);
}

/* Jumps to `raced` if another CPU has just put the key there. */
static void insert(struct generator *generator, const struct ir_node *target, struct location key,
		   struct location element, int flags, label_t raced)
{
	const struct global_plan *array = plan_of(generator, target->variable);
	uint32_t again = target->variable->wraps ? bind_resume_point(generator) : 0;
	struct code *code = generator->code;
	label_t present = new_label(generator);
	label_t full = new_label(generator);

	load_address(generator, R2, key);
	load_address(generator, R3, element);
	emit_number(code, R4, flags);
	call_on_map(generator, array, BPF_FUNC_map_update_elem);
	/* Linux 6.1 returns an int here. */
	emit_extend(code, R0, 32, true);
	emit_jump_if(code, BPF_JEQ, R0, 0, present);
	emit_jump_if(code, BPF_JEQ, R0, -EEXIST, raced);
	emit_jump_if(code, BPF_JEQ, R0, -E2BIG, full);
	/* This event has interrupted an update of the same bucket. */
	skip_event(generator);

	code_bind_label(code, full);
	if (again) {
		generate_eviction(generator, array, element);
		resume_at(generator, again);
	} else {
		AUTO_FREE char *message = overflow_message(array);

		raise_error(generator, target, message);
	}
	code_bind_label(code, present);
}

struct location obtain_value(struct generator *generator, const struct ir_node *target,
			     struct location key)
{
	const struct global_plan *global = plan_of(generator, target->variable);
	label_t absent = new_label(generator);
	label_t inserted = new_label(generator);
	label_t deleted = new_label(generator);
	label_t found = new_label(generator);
	struct location value = find_value(generator, global, key, absent);
	struct location element;

	if (!target->count)
		return value;
	emit_jump(generator->code, found);
	code_bind_label(generator->code, absent);
	element = new_element(generator, global);
	zero_words(generator, element);
	stamp_element(generator, global, element);
	insert(generator, target, key, element, BPF_NOEXIST, inserted);
	code_bind_label(generator->code, inserted);
	find_value(generator, global, key, deleted);
	emit_jump(generator->code, found);

	/* Another CPU has deleted it already, so the update is ordered before the deletion. */
	code_bind_label(generator->code, deleted);
	load_address(generator, POINTER, element);
	code_bind_label(generator->code, found);
	return value;
}

/* It is changed in place, so that the element stays where other CPUs have found it. */
static void store_number_element(struct generator *generator, const struct ir_node *target,
				 struct location key, struct location value)
{
	const struct global_plan *array = plan_of(generator, target->variable);
	struct location element = new_element(generator, array);
	label_t absent = new_label(generator);
	label_t raced = new_label(generator);
	label_t done = new_label(generator);

	copy_value(generator, TYPE_LONG, find_value(generator, array, key, absent), value);
	emit_jump(generator->code, done);
	code_bind_label(generator->code, absent);
	stamp_element(generator, array, element);
	copy_value(generator, TYPE_LONG, location_within(element, STAMP_BYTES, value.bytes), value);
	insert(generator, target, key, element, BPF_NOEXIST, raced);
	emit_jump(generator->code, done);
	code_bind_label(generator->code, raced);
	copy_value(generator, TYPE_LONG, find_value(generator, array, key, done), value);
	code_bind_label(generator->code, done);
}

/* It is replaced whole, so that no read is torn. */
static void store_string_element(struct generator *generator, const struct ir_node *target,
				 struct location key, struct location value)
{
	const struct global_plan *array = plan_of(generator, target->variable);
	struct location element = new_element(generator, array);
	label_t absent = new_label(generator);
	label_t stamped = new_label(generator);
	label_t done = new_label(generator);
	struct location old = find_value(generator, array, key, absent);

	copy_words(generator, element, (struct location){ AREA_POINTED, .bytes = STAMP_BYTES });
	emit_jump(generator->code, stamped);
	code_bind_label(generator->code, absent);
	stamp_element(generator, array, element);
	code_bind_label(generator->code, stamped);
	copy_string(generator, location_within(element, STAMP_BYTES, old.bytes), value);
	insert(generator, target, key, element, BPF_ANY, done);
	code_bind_label(generator->code, done);
}

void store_element(struct generator *generator, const struct ir_node *target, struct location key,
		   struct location value)
{
	if (target->variable->type == TYPE_STRING)
		store_string_element(generator, target, key, value);
	else
		store_number_element(generator, target, key, value);
}
