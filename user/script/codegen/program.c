/* A whole program: the step, and around it the run, which claims a frame, fills it from the event,
 * repeats the step as need be, and then sends the output and reports any error. */
#include <bpf/bpf.h>
#include <errno.h>

#include "base/file.h"
#include "probe/diagnosis.h"
#include "script/codegen/generator.h"

enum {
	/* The kernel's limit for bpf_loop. */
	MAX_STEPS = 1 << 23,
	MAX_FRAME_BYTES = 1 << 20,
	/* The initial value of the frame's `resume`. */
	FIRST_STEP = -1,
};

static bool takes_steps(const struct generator *generator)
{
	return generator->resume_points.count;
}

static uint32_t locals_offset(const struct generator *generator)
{
	return sizeof(struct script_frame) + search_bytes(generator);
}

/* The largest offset at which a called function's locals can start. */
static uint64_t highest_base(const struct generator *generator)
{
	uint64_t depth = 0;
	bool recurses = false;

	vector_for_each(called, &generator->called_functions) {
		bool is_recursive =
			generator->plan->functions[called->function->index].is_recursive;

		recurses |= is_recursive;
		depth += !is_recursive;
	}
	if (recurses)
		depth += generator->runtime->options.limits.max_nesting;
	return depth * generator->highest_top;
}

static void generate_handlers(struct generator *generator)
{
	const struct program_request *request = generator->request;
	bool site_varies = request->entry;

	for (size_t i = 0; i < request->handler_count; i++) {
		const struct ir_handler *handler = request->handlers[i];
		uint32_t first = runtime_first_site(generator->runtime, handler);
		label_t next = new_label(generator);

		if (site_varies) {
			load_number(generator, R1, IN_FRAME(site));
			emit_operation_with(generator->code, BPF_SUB, R1, (int32_t)first);
			emit_jump_if(generator->code, BPF_JGE, R1, (int32_t)handler->sites.count,
				     next);
		}
		if (site_varies || request->site - first < handler->sites.count)
			generate_handler(generator, handler);
		code_bind_label(generator->code, next);
	}
	emit_jump(generator->code, generator->finished);
}

/* Emits a binary search for the resume point in R1, from `first` to `last`. */
static void generate_dispatch(struct generator *generator, uint32_t first, uint32_t last)
{
	uint32_t middle = first + (last - first) / 2;
	label_t upper = new_label(generator);

	if (first == last) {
		emit_jump(generator->code, generator->resume_points.items[first - 1]);
		return;
	}
	emit_jump_if(generator->code, BPF_JGT, R1, (int32_t)middle, upper);
	generate_dispatch(generator, first, middle);
	code_bind_label(generator->code, upper);
	generate_dispatch(generator, middle + 1, last);
}

/* A callback of bpf_loop, which returns 1 once the handler is done. */
static uint32_t generate_step(struct generator *generator)
{
	uint32_t unit = begin_unit(generator);
	struct code *code = generator->code;
	label_t opening = new_label(generator);
	label_t start = new_label(generator);

	generator->finished = new_label(generator);
	emit_jump(code, opening);
	code_bind_label(code, start);
	generate_handlers(generator);
	generate_called_functions(generator);
	code_bind_label(code, generator->finished);
	if (takes_steps(generator))
		store_number(generator, IN_FRAME(resume), 0);
	emit_number(code, R0, 1);
	emit_exit(code);

	/* This comes last, since it depends on all the rest. */
	code_bind_label(code, opening);
	emit_load(code, BPF_DW, FRAME, R2, 0);
	emit_load(code, BPF_DW, R1, R2, STACK_CONTEXT - STACK_FRAME);
	emit_store(code, BPF_DW, STACK, STACK_CONTEXT, R1);
	load_address(generator, LOCALS,
		     (struct location){ .area = AREA_FRAME, .offset = locals_offset(generator) });
	if (generator->called_functions.count) {
		load_number(generator, R1, IN_FRAME(base));
		/* The verifier must see that it is aligned. */
		emit_operation_with(code, BPF_AND, R1, -(int32_t)sizeof(uint64_t));
		emit_jump_if(code, BPF_JGT, R1, (int32_t)highest_base(generator),
			     generator->finished);
		emit_operation(code, BPF_ADD, LOCALS, R1);
	}
	if (takes_steps(generator)) {
		jump_if_value(generator, BPF_JEQ, IN_FRAME(resume), FIRST_STEP, start);
		generate_dispatch(generator, 1, generator->resume_points.count);
	}
	emit_jump(code, start);
	return unit;
}

/* Interrupts and preemption can put several handlers on one CPU at once. */
static void claim_frame(struct generator *generator, label_t failed)
{
	struct code *code = generator->code;
	label_t again = new_label(generator);
	label_t claimed = new_label(generator);

	emit_helper(code, BPF_FUNC_get_smp_processor_id);
	emit_move(code, R9, R0);
	emit_operation_with(code, BPF_MUL, R9, FRAMES_PER_CPU);
	emit_number(code, R8, FRAMES_TRIED);
	code_bind_label(code, again);
	emit_store(code, BPF_W, STACK, STACK_LOCALS, R9);
	emit_map(code, R1, FUTURE_FRAMES_FD);
	emit_move(code, R2, STACK);
	emit_operation_with(code, BPF_ADD, R2, STACK_LOCALS);
	emit_helper(code, BPF_FUNC_map_lookup_elem);
	emit_jump_if(code, BPF_JEQ, R0, 0, failed);
	emit_move(code, FRAME, R0);
	emit_number(code, R0, 0);
	emit_number(code, R1, CLAIM_TAKEN);
	emit_atomic(code, BPF_CMPXCHG, FRAME, offsetof(struct script_frame, claim), R1);
	emit_jump_if(code, BPF_JEQ, R0, 0, claimed);
	emit_operation_with(code, BPF_ADD, R9, 1);
	emit_operation_with(code, BPF_SUB, R8, 1);
	emit_jump_if(code, BPF_JNE, R8, 0, again);
	add_atomically(generator, IN_STATE(skipped), 1);
	emit_jump(code, failed);
	code_bind_label(code, claimed);
}

/* Clears a word, with release ordering. */
static void release(struct generator *generator, struct location word)
{
#ifdef ARCH_X86_64
	store_number(generator, word, 0);
#else
	load_address(generator, R2, word);
	emit_number(generator->code, R1, 0);
	emit_atomic(generator->code, BPF_XCHG, R2, 0, R1);
#endif
}

static void copy_from_event(struct generator *generator, struct location to, uint32_t offset)
{
	emit_load(generator->code, BPF_DW, R1, POINTER, (int)offset);
	store_register(generator, to, R1);
}

/* The event is at POINTER. Storing typed pointers in the frame makes them scalars to the
 * verifier. */
static void fill_frame(struct generator *generator)
{
	const struct program_request *request = generator->request;
	struct code *code = generator->code;

	if (request->entry)
		copy_from_event(generator, IN_FRAME(site), offsetof(struct script_event, site));
	else
		store_number(generator, IN_FRAME(site), (int32_t)request->site);
	if (request->has_subject)
		copy_from_event(generator, IN_FRAME(subject),
				offsetof(struct script_event, subject));
	for (uint32_t i = 0; i < SCRIPT_EVENT_VALUES; i++) {
		if (generator->used_event_values & 1U << i)
			copy_from_event(generator, event_value(generator, i),
					offsetof(struct script_event, values) +
						i * sizeof(uint64_t));
	}
	emit_load(code, BPF_DW, POINTER, STACK, STACK_CONTEXT);
	for (size_t i = 0; i < generator->context_offsets.count; i++)
		copy_from_event(
			generator,
			location_within(IN_FRAME(context), i * sizeof(uint64_t), sizeof(uint64_t)),
			generator->context_offsets.items[i]);
	forget_groups(generator);
	if (generator->uses_sides)
		copy_value(generator, TYPE_LONG, IN_FRAME(claim), IN_STATE(sides));
}

static void take_steps(struct generator *generator, uint32_t step_unit)
{
	uint64_t steps = (uint64_t)generator->runtime->options.limits.max_action * STEPS_PER_ACTION;
	struct fault overrun = { 0 };
	struct code *code = generator->code;
	label_t done = new_label(generator);
	int shared = takes_steps(generator) ? R3 : R2;

	emit_store(code, BPF_DW, STACK, STACK_FRAME, FRAME);
	emit_move(code, shared, STACK);
	emit_operation_with(code, BPF_ADD, shared, STACK_FRAME);
	if (!takes_steps(generator)) {
		emit_call(code, step_unit);
		return;
	}
	store_number(generator, IN_FRAME(resume), FIRST_STEP);
	store_number(generator, IN_FRAME(base), 0);
	store_number(generator, IN_FRAME(actions), 0);
	store_number(generator, IN_FRAME(depth), 0);
	emit_number(code, R1, (int64_t)MIN(steps, MAX_STEPS));
	emit_callback(code, R2, step_unit);
	emit_number(code, R4, 0);
	emit_helper(code, BPF_FUNC_loop);
	jump_if_value(generator, BPF_JEQ, IN_FRAME(resume), 0, done);
	overrun.position = generator->request->handlers[0]->position;
	overrun.message = must_strdup(ACTIONS_MESSAGE);
	store_number(generator, IN_FRAME(fault), (int32_t)add_fault(generator, overrun));
	code_bind_label(code, done);
}

#define IN_REPORT(field) FIELD_LOCATION(AREA_POINTED, struct script_fault_report, field)

/* Errors go to the state and not to the ring, where they could be lost. */
static void report_fault(struct generator *generator)
{
	struct code *code = generator->code;
	label_t reported = new_label(generator);
	label_t done = new_label(generator);

	jump_if_value(generator, BPF_JEQ, IN_FRAME(fault), 0, done);
	add_atomically(generator, IN_STATE(errors), 1);
	emit_move(code, R8, R1);
	emit_jump_if(code, BPF_JGE, R1, SCRIPT_FAULT_REPORTS, reported);
	emit_operation_with(code, BPF_MUL, R1, sizeof(struct script_fault_report));
	load_address(generator, POINTER, IN_STATE(reports));
	emit_operation(code, BPF_ADD, POINTER, R1);
	load_address(generator, R1, IN_REPORT(message));
	emit_number(code, R2, SCRIPT_MESSAGE_BYTES);
	load_number(generator, R3, IN_FRAME(fault_message));
	emit_helper(code, BPF_FUNC_probe_read_kernel_str);
	copy_value(generator, TYPE_LONG, IN_REPORT(address), IN_FRAME(fault_address));
	load_number(generator, R1, IN_FRAME(fault));
	emit_atomic(code, BPF_XCHG, POINTER, offsetof(struct script_fault_report, fault), R1);

	code_bind_label(code, reported);
	store_number(generator, IN_FRAME(fault), 0);
	emit_jump_if(code, BPF_JLT, R8, (int32_t)generator->runtime->options.limits.max_errors,
		     done);
	generate_ending(generator);
	code_bind_label(code, done);
}

/* Leaves the frame's lock, gate, output and fault at zero, as the next run expects. */
static void clean_up(struct generator *generator)
{
	struct code *code = generator->code;
	label_t unlocked = new_label(generator);
	label_t flushed = new_label(generator);
	label_t left = new_label(generator);

	/* Before unlocking, so that the output is in the order of the updates. */
	if (generator->prints) {
		jump_if_value(generator, BPF_JEQ, IN_FRAME(output_bytes), 0, flushed);
		emit_move(code, R1, FRAME);
		emit_call(code, generator->flush_unit);
		code_bind_label(code, flushed);
	}
	if (generator->locks) {
		jump_if_value(generator, BPF_JNE, IN_FRAME(lock), LOCK_HELD, unlocked);
		release(generator, IN_STATE(lock));
		code_bind_label(code, unlocked);
		store_number(generator, IN_FRAME(lock), LOCK_UNTRIED);
	}
	if (generator->passes_gate) {
		jump_if_value(generator, BPF_JNE, IN_FRAME(gate), LOCK_HELD, left);
		add_atomically(generator, IN_STATE(gate), -1);
		code_bind_label(code, left);
		store_number(generator, IN_FRAME(gate), LOCK_UNTRIED);
	}
	if (generator->can_fault)
		report_fault(generator);
}

/* Takes the program's context and, from an entry, the event. A handler that was preempted would
 * keep its frame, the lock and the kernel's buffers from the next task on its CPU. */
static uint32_t generate_run(struct generator *generator, uint32_t step_unit)
{
	const struct program_request *request = generator->request;
	uint32_t unit = begin_unit(generator);
	struct code *code = generator->code;
	label_t stopped = new_label(generator);
	label_t unclaimed = new_label(generator);
	label_t end = new_label(generator);

	if (!request->handler_count)
		emit_jump(code, end);
	emit_store(code, BPF_DW, STACK, STACK_CONTEXT, R1);
	if (request->entry)
		emit_move(code, POINTER, R2);
	if (request->preempt_disable_id)
		emit_kfunc(code, request->preempt_disable_id);
	claim_frame(generator, unclaimed);
	jump_if_value(generator, BPF_JEQ, IN_STATE(is_running), 0, stopped);
	fill_frame(generator);
	take_steps(generator, step_unit);
	clean_up(generator);
	code_bind_label(code, stopped);
	release(generator, IN_FRAME(claim));
	code_bind_label(code, unclaimed);
	if (request->preempt_enable_id)
		emit_kfunc(code, request->preempt_enable_id);
	code_bind_label(code, end);
	emit_number(code, R0, 0);
	emit_exit(code);
	return unit;
}

static int store_constants(struct generator *generator)
{
	struct buffer *constants = &generator->constants;
	const uint32_t key = 0;
	AUTO_CLOSE int fd = -1;

	vector_extend_to(constants, constants->count + sizeof(struct script_text));
	fd = bpf_map_create(BPF_MAP_TYPE_ARRAY, "script_texts", sizeof(key), constants->count, 1,
			    NULL);
	if (fd < 0 || bpf_map_update_elem(fd, &key, constants->items, BPF_ANY))
		return explain_bpf_failure("make room for", errno, generator->err);
	return file_release(&fd);
}

static int load_generated(struct generator *generator, struct link_job *job)
{
	/* A routine may be given the last of the locals as a struct script_builder. */
	uint64_t frame_bytes = locals_offset(generator) + highest_base(generator) +
			       generator->highest_top + sizeof(struct script_builder);
	AUTO_CLOSE int constants_fd = -1;

	if (frame_bytes > MAX_FRAME_BYTES)
		return diagnostic_set(generator->err, generator->request->handlers[0]->position,
				      "this handler needs more than %d KiB for its locals\n"
				      "lower MAXNESTING or MAXSTRINGLEN",
				      MAX_FRAME_BYTES >> 10);
	job->frames_fd = shared_frames(&generator->runtime->shared, frame_bytes, generator->err);
	if (job->frames_fd < 0)
		return job->frames_fd;
	if (generator->constants.count) {
		job->constants_fd = constants_fd = store_constants(generator);
		if (constants_fd < 0)
			return constants_fd;
	}
	job->units = generator->units.items;
	job->unit_count = generator->units.count;
	return link_and_load(job, generator->err);
}

static void generator_free(struct generator *generator)
{
	vector_for_each(unit, &generator->units) {
		if (unit->code)
			code_free(unit->code);
		free(unit->code);
	}
	vector_free(&generator->units);
	vector_free(&generator->resume_points);
	vector_free(&generator->called_functions);
	vector_free(&generator->context_offsets);
	buffer_free(&generator->constants);
	hash_map_free(&generator->constant_offsets);
	hash_map_free(&generator->tables);
}

int runtime_load(struct runtime *runtime, const struct program_request *request, struct error *err)
{
	__attribute__((cleanup(generator_free))) struct generator generator = {
		.runtime = runtime, .plan = &runtime->plan, .request = request, .err = err
	};
	struct link_job job = { .request = request, .verbose = runtime->options.verbose };

	generate_flush_unit(&generator);
	job.run_unit = generate_run(&generator, generate_step(&generator));
	job.main_unit = job.run_unit;
	if (request->entry) {
		job.main_unit = routine_unit(&generator, request->entry, false);
		generator.units.items[job.main_unit].takes_context = true;
	}
	return generator.has_failed ? -err->code : load_generated(&generator, &job);
}
