#include "script/codegen/generator.h"

enum {
	/* Longer copies use a helper. */
	MAX_INLINE_BYTES = 96,
};

void refuse(struct generator *generator, const struct ir_node *node, const char *message)
{
	if (!generator->has_failed)
		diagnostic_set(generator->err, blamed_position(generator, node), "%s", message);
	generator->has_failed = true;
}

struct location new_temporary(struct generator *generator, uint32_t bytes)
{
	struct location location = { .area = AREA_LOCALS,
				     .offset = generator->top,
				     .bytes = bytes };

	generator->top += whole_words(bytes);
	generator->highest_top = MAX(generator->highest_top, generator->top);
	return location;
}

struct location add_constant(struct generator *generator, const void *bytes, size_t length)
{
	struct buffer *constants = &generator->constants;
	struct location location = { AREA_CONSTANTS, constants->count, length, true, 0 };

	buffer_append(constants, bytes, length);
	vector_extend_to(constants, whole_words(constants->count));
	return location;
}

struct location string_constant(struct generator *generator, const char *text)
{
	int max = (int)generator->runtime->options.limits.max_string_bytes - 1;
	AUTO_FREE char *cut = must_format("%.*s", max, text);
	size_t bytes = strlen(cut) + 1;
	uint64_t hash = hash_bytes(cut, bytes, 0);
	uint64_t known = hash_map_get(&generator->constant_offsets, hash);
	struct location location;

	if (known && !strcmp((const char *)generator->constants.items + known - 1, cut))
		return (struct location){ AREA_CONSTANTS, known - 1, bytes, true, 0 };
	location = add_constant(generator, cut, bytes);
	hash_map_set(&generator->constant_offsets, hash, location.offset + 1);
	return location;
}

/* Negative if the area has no base register. */
static int base_register(struct location location)
{
	switch (location.area) {
	case AREA_LOCALS:
		return LOCALS;
	case AREA_FRAME:
		return FRAME;
	case AREA_POINTED:
		return POINTER;
	default:
		return -1;
	}
}

void load_address(struct generator *generator, int reg, struct location location)
{
	struct code *code = generator->code;

	if (location.area == AREA_STATE) {
		emit_map_value(code, reg, generator->runtime->shared.state_map.fd, location.offset);
	} else if (location.area == AREA_CONSTANTS) {
		emit_map_value(code, reg, FUTURE_CONSTANTS_FD, location.offset);
	} else {
		emit_move(code, reg, base_register(location));
		emit_operation_with(code, BPF_ADD, reg, (int32_t)location.offset);
	}
}

struct address {
	int base;
	int offset;
};

/* A register and an offset that cover all of a short location. Uses `scratch` if no base register
 * is in range. */
static struct address reach(struct generator *generator, struct location location, int scratch)
{
	if (base_register(location) >= 0 && location.offset < INT16_MAX - MAX_INLINE_BYTES)
		return (struct address){ base_register(location), (int)location.offset };
	load_address(generator, scratch, location);
	return (struct address){ scratch, 0 };
}

void load_number(struct generator *generator, int reg, struct location location)
{
	struct address from;

	if (location.area == AREA_NUMBER) {
		emit_number(generator->code, reg, location.number);
		return;
	}
	from = reach(generator, location, reg);
	emit_load(generator->code, BPF_DW, reg, from.base, from.offset);
}

void store_register(struct generator *generator, struct location location, int reg)
{
	struct address to = reach(generator, location, FAR);

	emit_store(generator->code, BPF_DW, to.base, to.offset, reg);
}

void store_number(struct generator *generator, struct location location, int32_t number)
{
	struct address to = reach(generator, location, FAR);

	emit_store_number(generator->code, BPF_DW, to.base, to.offset, number);
}

void add_to(struct generator *generator, struct location location, int32_t amount)
{
	load_number(generator, R1, location);
	emit_operation_with(generator->code, BPF_ADD, R1, amount);
	store_register(generator, location, R1);
}

void add_atomically(struct generator *generator, struct location location, int32_t amount)
{
	struct address to = reach(generator, location, R2);

	emit_number(generator->code, R1, amount);
	emit_atomic(generator->code, BPF_ADD | BPF_FETCH, to.base, to.offset, R1);
}

void jump_if_value(struct generator *generator, int test, struct location location, int32_t number,
		   label_t label)
{
	load_number(generator, R1, location);
	emit_jump_if(generator->code, test, R1, number, label);
}

void copy_words(struct generator *generator, struct location to, struct location from)
{
	struct code *code = generator->code;
	int bytes = (int)whole_words(MIN(to.bytes, from.bytes));
	struct address source;
	struct address target;

	if (bytes > MAX_INLINE_BYTES) {
		load_address(generator, R1, to);
		emit_number(code, R2, bytes);
		load_address(generator, R3, from);
		emit_helper(code, BPF_FUNC_probe_read_kernel);
		return;
	}
	source = reach(generator, from, R2);
	target = reach(generator, to, R3);
	for (int at = 0; at < bytes; at += sizeof(uint64_t)) {
		emit_load(code, BPF_DW, R1, source.base, source.offset + at);
		emit_store(code, BPF_DW, target.base, target.offset + at, R1);
	}
}

static struct location zeros(struct generator *generator, uint32_t bytes)
{
	if (generator->zeros.bytes < bytes) {
		AUTO_FREE void *run = must_calloc(bytes, 1);

		generator->zeros = add_constant(generator, run, bytes);
	}
	return generator->zeros;
}

void zero_words(struct generator *generator, struct location location)
{
	int bytes = (int)whole_words(location.bytes);
	struct address to;

	if (bytes > MAX_INLINE_BYTES) {
		load_address(generator, R1, location);
		emit_number(generator->code, R2, bytes);
		load_address(generator, R3, zeros(generator, bytes));
		emit_helper(generator->code, BPF_FUNC_probe_read_kernel);
		return;
	}
	to = reach(generator, location, R3);
	for (int at = 0; at < bytes; at += sizeof(uint64_t))
		emit_store_number(generator->code, BPF_DW, to.base, to.offset + at, 0);
}

struct position blamed_position(const struct generator *generator, const struct ir_node *node)
{
	bool blames_caller = node->position.source->is_library && generator->scope.caller.source;

	return blames_caller ? generator->scope.caller : node->position;
}

uint32_t add_fault(struct generator *generator, struct fault fault)
{
	generator->can_fault = true;
	vector_push(&generator->runtime->faults, fault);
	return generator->runtime->faults.count;
}

static void raise_fault(struct generator *generator, struct fault fault, struct location message)
{
	store_number(generator, IN_FRAME(fault), (int32_t)add_fault(generator, fault));
	if (message.area) {
		load_address(generator, R1, message);
		store_register(generator, IN_FRAME(fault_message), R1);
	}
	emit_jump(generator->code, generator->scope.caught);
}

static void raise_known(struct generator *generator, const struct ir_node *node,
			const char *message, bool has_address)
{
	struct fault fault = { blamed_position(generator, node), must_strdup(message),
			       has_address };
	struct location text = { 0 };

	if (generator->plan->catches_messages)
		text = string_constant(generator, message);
	raise_fault(generator, fault, text);
}

void raise_error(struct generator *generator, const struct ir_node *node, const char *message)
{
	raise_known(generator, node, message, false);
}

void raise_script_error(struct generator *generator, const struct ir_node *node,
			struct location message)
{
	raise_fault(generator, (struct fault){ .position = blamed_position(generator, node) },
		    message);
}

void emit_memory_read(struct generator *generator, enum bpf_func_id helper)
{
	bool is_user = helper == BPF_FUNC_probe_read_user || helper == BPF_FUNC_probe_read_user_str;

	/* The iterator runs in bpfprof, whose memory is not the subject's: the read must fail. */
	if (is_user && generator->request->attach_type == BPF_TRACE_ITER)
		emit_number(generator->code, R3, 0);
	emit_helper(generator->code, helper);
}

void check_read(struct generator *generator, const struct ir_node *node, struct location address,
		bool is_user)
{
	label_t read = new_label(generator);

	emit_jump_if(generator->code, BPF_JSGE, R0, 0, read);
	load_number(generator, R1, address);
	store_register(generator, IN_FRAME(fault_address), R1);
	raise_known(generator, node,
		    is_user ? BAD_USER_ADDRESS_MESSAGE : BAD_KERNEL_ADDRESS_MESSAGE, true);
	code_bind_label(generator->code, read);
}

void skip_event(struct generator *generator)
{
	add_atomically(generator, IN_STATE(skipped), 1);
	emit_jump(generator->code, generator->finished);
}

uint32_t begin_unit(struct generator *generator)
{
	generator->code = must_calloc(1, sizeof(*generator->code));
	vector_push(&generator->units, (struct unit){ .code = generator->code });
	return generator->units.count - 1;
}

uint32_t routine_unit(struct generator *generator, const char *name, bool is_helper)
{
	const struct runtime_options *options = &generator->runtime->options;
	const struct routine *routine;

	vector_for_each(unit, &generator->units) {
		if (unit->routine && !strcmp(unit->routine->name, name))
			return unit - generator->units.items;
	}
	if (generator->has_failed)
		return 0;
	routine = options->find_routine(options->context, name, is_helper, generator->err);
	generator->has_failed = !routine;
	vector_push(&generator->units, (struct unit){ .routine = routine });
	return generator->units.count - 1;
}

void call_routine(struct generator *generator, const char *name)
{
	emit_call(generator->code, routine_unit(generator, name, true));
}

struct callback begin_callback(struct generator *generator, int shared)
{
	struct callback callback = { .caller = generator->code };

	callback.unit = begin_unit(generator);
	callback.go_on = new_label(generator);
	callback.stop = new_label(generator);
	emit_load(generator->code, BPF_DW, FRAME, shared, STACK_FRAME - STACK_LOCALS);
	emit_load(generator->code, BPF_DW, LOCALS, shared, 0);
	return callback;
}

void end_callback(struct generator *generator, const struct callback *callback)
{
	struct code *code = generator->code;

	code_bind_label(code, callback->go_on);
	emit_number(code, R0, 0);
	emit_exit(code);
	code_bind_label(code, callback->stop);
	emit_number(code, R0, 1);
	emit_exit(code);

	code = generator->code = callback->caller;
	emit_store(code, BPF_DW, STACK, STACK_FRAME, FRAME);
	emit_store(code, BPF_DW, STACK, STACK_LOCALS, LOCALS);
	emit_callback(code, R2, callback->unit);
	emit_move(code, R3, STACK);
	emit_operation_with(code, BPF_ADD, R3, STACK_LOCALS);
	emit_number(code, R4, 0);
}
