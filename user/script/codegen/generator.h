/* Turns the IR of event handlers into BPF.
 *
 * Every variable and temporary lives in a frame, which is an element of a map. The verifier knows
 * nothing of what such memory holds, so its paths merge again after each statement. All handlers
 * of a program, and the functions that they call, make up one BPF function without loops: the
 * step. To loop, call or return, it stores where to resume and ends, and bpf_loop runs it again.
 *
 * A number is computed into R0. R1 to R5 and R7 are free within one construct, but nothing stays
 * in a register while an operand is generated. */
#pragma once

#include "script/codegen/linker.h"
#include "script/runtime/state.h"

#define FRAME R6
#define POINTER R7
#define LOCALS R8
/* For the address of a place that no register reaches. */
#define FAR R9

enum {
	/* On the stack of the step, which a callback is given the address of. */
	STACK_CONTEXT = -8,
	STACK_FRAME = -16,
	STACK_LOCALS = -24,
};

/* Where a value is. */
struct place {
	enum area {
		AREA_NONE,
		/* Nowhere: it is `number`. */
		AREA_NUMBER,
		AREA_LOCALS,
		AREA_FRAME,
		AREA_STATE,
		AREA_CONSTANTS,
		/* In whatever POINTER points to. Unlike elsewhere, nothing may be read past it. */
		AREA_POINTED,
	} area;
	uint32_t offset;
	/* The most that it takes. It has room to the end of its last word. */
	uint32_t bytes;
	/* A string whose words are zero after its end. */
	bool is_padded;
	int64_t number;
};

/* What stands for a number in R0, or for nothing, where a string would have a place. */
#define NOWHERE ((struct place){ 0 })

#define FIELD_PLACE(in, type, field) \
	((struct place){ .area = (in), .offset = offsetof(type, field), .bytes = sizeof(uint64_t) })
#define IN_FRAME(field) FIELD_PLACE(AREA_FRAME, struct script_frame, field)
#define IN_STATE(field) FIELD_PLACE(AREA_STATE, struct script_state, field)

#define IN_ORDER(array, field)                                                                   \
	place_within(FIELD_PLACE(AREA_STATE, struct script_order, field), (array)->state_offset, \
		     sizeof(uint64_t))

/* The body that is being generated, and where control can go from here. */
struct scope {
	struct place *locals;
	/* Where a returned string goes. */
	struct place result;
	label_t returned;
	label_t caught;
	label_t loop_end;
	label_t loop_step;
	/* The script's own call, which answers for the errors of the library. */
	struct position caller;
};

struct called_function {
	const struct ir_function *function;
	uint32_t resume_point;
};

struct generator {
	struct runtime *runtime;
	const struct plan *plan;
	const struct program_request *request;
	/* The first failure. Generation goes on, and its code is thrown away. */
	struct error *err;
	bool has_failed;

	VECTOR(struct unit) units;
	/* The unit being added to. */
	struct code *code;
	uint32_t flush_unit;
	struct buffer constants;
	/* From a string's hash to its offset plus one, and from a builtin to its table. */
	struct hash_map constant_offsets;
	struct hash_map tables;
	struct place zeros;

	const struct ir_handler *handler;
	struct scope scope;
	/* Ends the whole run. */
	label_t finished;
	VECTOR(label_t) resume_points;
	VECTOR(struct called_function) called_functions;
	/* Of the locals and temporaries. */
	uint32_t top;
	uint32_t highest_top;

	/* What the code needs to have been set up. */
	VECTOR(uint32_t) context_offsets;
	uint32_t used_event_values;
	bool can_fault;
	bool prints;
	bool locks;
	bool passes_gate;
	bool uses_sides;
};

/* generator.c: places, constants, errors and units. */

static inline struct place number_place(int64_t number)
{
	return (struct place){ .area = AREA_NUMBER, .bytes = sizeof(number), .number = number };
}

static inline struct place place_within(struct place whole, uint32_t offset, uint32_t bytes)
{
	return (struct place){ .area = whole.area,
			       .offset = whole.offset + offset,
			       .bytes = bytes };
}

static inline label_t new_label(struct generator *generator)
{
	return code_new_label(generator->code);
}

void refuse(struct generator *generator, const struct ir_node *node, const char *message);

/* It lasts until the end of the statement, or of the number, that is being generated. */
struct place new_temporary(struct generator *generator, uint32_t bytes);
struct place add_constant(struct generator *generator, const void *bytes, size_t length);
struct place string_constant(struct generator *generator, const char *text);

void load_address(struct generator *generator, int reg, struct place place);
void load_number(struct generator *generator, int reg, struct place place);
void store_register(struct generator *generator, struct place place, int reg);
void store_number(struct generator *generator, struct place place, int32_t number);
/* These use R1 and R2. The atomic one leaves the old value in R1. */
void add_to(struct generator *generator, struct place place, int32_t amount);
void add_atomically(struct generator *generator, struct place place, int32_t amount);
/* This uses R1. */
void jump_if_place(struct generator *generator, int test, struct place place, int32_t number,
		   label_t label);

/* These work in whole words, and may use R0 to R5. */
void copy_words(struct generator *generator, struct place to, struct place from);
void zero_words(struct generator *generator, struct place place);

struct position blamed_position(const struct generator *generator, const struct ir_node *node);
/* Returns the number for script_frame.fault. */
uint32_t add_fault(struct generator *generator, struct fault fault);
void raise_error(struct generator *generator, const struct ir_node *node, const char *message);
void raise_script_error(struct generator *generator, const struct ir_node *node,
			struct place message);
/* With the arguments in R1 to R3. */
void emit_memory_read(struct generator *generator, enum bpf_func_id helper);

/* Raises an error if R0, a helper's result, says that reading at `address` failed. */
void check_read(struct generator *generator, const struct ir_node *node, struct place address,
		bool is_user);
/* Counts the event as skipped, and ends the run. */
void skip_event(struct generator *generator);

/* Makes it the unit being added to. */
uint32_t begin_unit(struct generator *generator);
/* As runtime_options.find_routine finds it. */
uint32_t routine_unit(struct generator *generator, const char *name, bool is_helper);
void call_routine(struct generator *generator, const char *name);

/* A function that a helper calls again and again, with access to the frame and the locals. */
struct callback {
	struct code *caller;
	uint32_t unit;
	label_t go_on;
	label_t stop;
};

/* `shared` is the register that it gets the helper's last argument in. */
struct callback begin_callback(struct generator *generator, int shared);
/* Sets R2 and R3 and clears R4, as bpf_loop and bpf_for_each_map_elem both want. */
void end_callback(struct generator *generator, const struct callback *callback);

/* expressions.c */

bool constant_number(struct generator *generator, const struct ir_node *node, int64_t *number);
void generate_number(struct generator *generator, const struct ir_node *node);
void generate_jump(struct generator *generator, const struct ir_node *condition, bool when,
		   label_t label);
/* Of R0 and R1, into R0. */
void generate_operator(struct generator *generator, const struct ir_node *node,
		       enum ir_operator op);
void generate_signed_division(struct generator *generator, enum ir_operator op);

/* The place may be a local's own, which the next assignment can change. */
struct place evaluate(struct generator *generator, const struct ir_node *node);
/* The same, but safe from what these later nodes do. */
struct place evaluate_before(struct generator *generator, const struct ir_node *node,
			     struct ir_node *const *later, uint32_t later_count);
void evaluate_operands(struct generator *generator, const struct ir_node *node,
		       struct place *places);
void copy_value(struct generator *generator, enum ir_type type, struct place to, struct place from);

/* strings.c */

struct place generate_string(struct generator *generator, const struct ir_node *node);
void copy_string(struct generator *generator, struct place to, struct place from);
/* Into R0. */
void generate_length(struct generator *generator, struct place string);
/* R0 is left below, at or above zero. With `only_equality`, its sign means nothing. */
void compare_strings(struct generator *generator, struct place left, struct place right,
		     bool only_equality);

/* A struct script_builder, which gives a string of at most these bytes. */
struct place begin_builder(struct generator *generator, uint32_t bytes);
void append_string(struct generator *generator, struct place builder, struct place string);
struct place built_string(struct place builder);

/* tables.c: constants that are chosen as the handler runs. */

struct place generate_site_constant(struct generator *generator, const struct ir_node *node);
struct place generate_site_name(struct generator *generator, enum site_name kind);
struct place generate_table_builtin(struct generator *generator, const struct ir_node *node);

/* statements.c */

void generate_statement(struct generator *generator, const struct ir_node *node);
/* Places a label that resume_at can come back to, and returns its number. */
uint32_t place_resume_point(struct generator *generator);
uint32_t new_resume_point(struct generator *generator, label_t label);
void resume_at(struct generator *generator, uint32_t point);
void spend_action(struct generator *generator, const struct ir_node *node);
/* Leaves `loop_step` placed, and `loop_end` to the caller. */
void generate_loop_body(struct generator *generator, const struct ir_node *body, label_t end);

/* calls.c: a number is left in R0. */

struct place generate_call(struct generator *generator, const struct ir_node *node);
void generate_handler(struct generator *generator, const struct ir_handler *handler);
void generate_called_functions(struct generator *generator);

/* variables.c: likewise. */

struct place generate_variable(struct generator *generator, const struct ir_node *node);
struct place generate_assignment(struct generator *generator, const struct ir_node *node);
void set_scalar(struct generator *generator, const struct ir_variable *variable,
		struct place value);
void generate_contains(struct generator *generator, const struct ir_node *node);
void generate_delete(struct generator *generator, const struct ir_node *node);

/* elements.c: finding a global's value. A scalar counts as an array's only element. */

const struct global_plan *plan_of(const struct generator *generator,
				  const struct ir_variable *variable);
/* Takes the lock and passes the gate, as the global needs. Call it after the operands, before the
 * access. */
void guard(struct generator *generator, const struct global_plan *global);
/* Parts that are NULL are left unset. */
struct place generate_key(struct generator *generator, const struct global_plan *global,
			  struct ir_node *const *parts, uint32_t count);
/* R2 and up must be set. */
void call_on_map(struct generator *generator, const struct global_plan *global,
		 enum bpf_func_id helper);
/* These return the value's place, which may be behind POINTER. */
struct place find_value(struct generator *generator, const struct global_plan *global,
			struct place key, label_t absent);
struct place pointed_value(const struct generator *generator, const struct global_plan *array);
void stamp_element(struct generator *generator, const struct global_plan *array,
		   struct place element);
/* A new element is zero. */
struct place obtain_value(struct generator *generator, const struct ir_node *target,
			  struct place key);
void store_element(struct generator *generator, const struct ir_node *target, struct place key,
		   struct place value);

/* scans.c: whatever must look at every element. */

void generate_slice_test(struct generator *generator, const struct ir_node *node, struct place key);
void generate_slice_deletion(struct generator *generator, const struct ir_node *node,
			     struct place key);
/* Takes a step towards making room for the element; the caller then tries again. */
void generate_eviction(struct generator *generator, const struct global_plan *array,
		       struct place element);
void generate_foreach(struct generator *generator, const struct ir_node *node);

/* statistics.c */

void generate_sample(struct generator *generator, const struct ir_variable *variable,
		     struct place statistic, struct place sample);
/* Into R0; the statistic may be empty. */
void extract_from(struct generator *generator, struct place statistic, enum ir_extractor extractor);
void generate_extraction(struct generator *generator, const struct ir_node *node);
struct place generate_buckets(struct generator *generator, const struct ir_node *source);

/* printing.c */

struct place generate_format(struct generator *generator, const struct ir_node *node);
void generate_queued_call(struct generator *generator, const struct ir_node *node);
struct place generate_token(struct generator *generator, const struct ir_node *node);
void generate_flush_unit(struct generator *generator);
void generate_wakeup(struct generator *generator);

/* regex.c */

/* What a frame needs for matched(). */
uint32_t search_bytes(const struct generator *generator);
void forget_groups(struct generator *generator);

void generate_match(struct generator *generator, const struct ir_node *node);

builtin_generator generate_matched;
builtin_generator generate_group_count;

/* primitives.c */

bool constant_builtin(struct generator *generator, const struct ir_node *node, int64_t *number);

struct place generate_builtin(struct generator *generator, const struct ir_node *node);
/* One of script_event.values. */
struct place event_value(struct generator *generator, uint32_t index);
/* As exit() does. */
void generate_ending(struct generator *generator);
