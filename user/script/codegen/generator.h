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
/* Holds the address of a location that is out of range of the base registers. */
#define FAR R9

enum {
	/* Slots on the step's BPF stack, whose address a callback receives. */
	STACK_CONTEXT = -8,
	STACK_FRAME = -16,
	STACK_LOCALS = -24,
};

/* Where a value is. */
struct location {
	enum area {
		AREA_NONE,
		/* An immediate: the value is `number`. */
		AREA_NUMBER,
		AREA_LOCALS,
		AREA_FRAME,
		AREA_STATE,
		AREA_CONSTANTS,
		/* Relative to POINTER. Unlike in other areas, reading past the value is not
		 * allowed. */
		AREA_POINTED,
	} area;
	uint32_t offset;
	/* Its maximum size. The storage is rounded up to whole words. */
	uint32_t bytes;
	/* A string whose words are zero after its end. */
	bool is_padded;
	int64_t number;
};

/* Returned for a number in R0, or for no value, where a string would have a location. */
#define NO_LOCATION ((struct location){ 0 })

#define FIELD_LOCATION(in, type, field) \
	((struct location){             \
		.area = (in), .offset = offsetof(type, field), .bytes = sizeof(uint64_t) })
#define IN_FRAME(field) FIELD_LOCATION(AREA_FRAME, struct script_frame, field)
#define IN_STATE(field) FIELD_LOCATION(AREA_STATE, struct script_state, field)

#define IN_ORDER(array, field)                                                  \
	location_within(FIELD_LOCATION(AREA_STATE, struct script_order, field), \
			(array)->state_offset, sizeof(uint64_t))

/* The body that is being generated, and its jump targets. */
struct scope {
	struct location *locals;
	/* Where a returned string goes. */
	struct location result;
	label_t returned;
	label_t caught;
	label_t loop_end;
	label_t loop_step;
	/* The script's call into the library, where the library's errors are reported. */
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
	/* The current unit. */
	struct code *code;
	uint32_t flush_unit;
	struct buffer constants;
	/* From a string's hash to its offset plus one, and from a builtin to its table. */
	struct hash_map constant_offsets;
	struct hash_map tables;
	struct location zeros;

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

/* generator.c: locations, constants, errors and units. */

static inline struct location number_location(int64_t number)
{
	return (struct location){ .area = AREA_NUMBER, .bytes = sizeof(number), .number = number };
}

static inline struct location location_within(struct location whole, uint32_t offset,
					      uint32_t bytes)
{
	return (struct location){ .area = whole.area,
				  .offset = whole.offset + offset,
				  .bytes = bytes };
}

static inline label_t new_label(struct generator *generator)
{
	return code_new_label(generator->code);
}

void refuse(struct generator *generator, const struct ir_node *node, const char *message);

/* It lasts until the end of the statement, or of the number, that is being generated. */
struct location new_temporary(struct generator *generator, uint32_t bytes);
struct location add_constant(struct generator *generator, const void *bytes, size_t length);
struct location string_constant(struct generator *generator, const char *text);

void load_address(struct generator *generator, int reg, struct location location);
void load_number(struct generator *generator, int reg, struct location location);
void store_register(struct generator *generator, struct location location, int reg);
void store_number(struct generator *generator, struct location location, int32_t number);
/* These use R1 and R2. The atomic one leaves the old value in R1. */
void add_to(struct generator *generator, struct location location, int32_t amount);
void add_atomically(struct generator *generator, struct location location, int32_t amount);
/* This uses R1. */
void jump_if_value(struct generator *generator, int test, struct location location, int32_t number,
		   label_t label);

/* These work in whole words, and may use R0 to R5. */
void copy_words(struct generator *generator, struct location to, struct location from);
void zero_words(struct generator *generator, struct location location);

struct position blamed_position(const struct generator *generator, const struct ir_node *node);
/* Returns the number for script_frame.fault. */
uint32_t add_fault(struct generator *generator, struct fault fault);
void raise_error(struct generator *generator, const struct ir_node *node, const char *message);
void raise_script_error(struct generator *generator, const struct ir_node *node,
			struct location message);
/* The arguments must be in R1 to R3. */
void emit_memory_read(struct generator *generator, enum bpf_func_id helper);

/* Raises an error if R0, a helper's result, says that reading at `address` failed. */
void check_read(struct generator *generator, const struct ir_node *node, struct location address,
		bool is_user);
/* Counts the event as skipped, and ends the run. */
void skip_event(struct generator *generator);

/* Starts a unit, and makes it the current one. */
uint32_t begin_unit(struct generator *generator);
/* Looked up through runtime_options.find_routine. */
uint32_t routine_unit(struct generator *generator, const char *name, bool is_helper);
void call_routine(struct generator *generator, const char *name);

/* A function that a BPF helper calls repeatedly, with access to the frame and the locals. */
struct callback {
	struct code *caller;
	uint32_t unit;
	label_t go_on;
	label_t stop;
};

/* `shared` is the register in which it receives the helper's context argument. */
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

/* The location may be a local variable's, which the next assignment can change. */
struct location evaluate(struct generator *generator, const struct ir_node *node);
/* The same, but copied if these later nodes could change it. */
struct location evaluate_before(struct generator *generator, const struct ir_node *node,
				struct ir_node *const *later, uint32_t later_count);
void evaluate_operands(struct generator *generator, const struct ir_node *node,
		       struct location *locations);
void copy_value(struct generator *generator, enum ir_type type, struct location to,
		struct location from);

/* strings.c */

struct location generate_string(struct generator *generator, const struct ir_node *node);
void copy_string(struct generator *generator, struct location to, struct location from);
/* Into R0. */
void generate_length(struct generator *generator, struct location string);
/* R0 is left negative, zero or positive. With `only_equality`, its sign means nothing. */
void compare_strings(struct generator *generator, struct location left, struct location right,
		     bool only_equality);

/* A struct script_builder, which gives a string of at most these bytes. */
struct location begin_builder(struct generator *generator, uint32_t bytes);
void append_string(struct generator *generator, struct location builder, struct location string);
struct location finish_builder(struct generator *generator, struct location builder);

/* A string that may reach MAXSTRINGLEN is made with room for one character more, which shows
 * whether it was cut. The three are called in this order, and the last gives the string. */
uint32_t room_for_string(const struct generator *generator, uint32_t bytes);
void watch_for_cut(struct generator *generator, struct location room);
struct location count_if_cut(struct generator *generator, struct location room);

/* tables.c: constants that are chosen at run time. */

struct location generate_site_constant(struct generator *generator, const struct ir_node *node);
struct location generate_site_name(struct generator *generator, enum site_name kind);
struct location generate_table_builtin(struct generator *generator, const struct ir_node *node);

/* statements.c */

void generate_statement(struct generator *generator, const struct ir_node *node);
/* Binds a label that resume_at can jump to, and returns its number. */
uint32_t bind_resume_point(struct generator *generator);
uint32_t new_resume_point(struct generator *generator, label_t label);
void resume_at(struct generator *generator, uint32_t point);
void spend_action(struct generator *generator, const struct ir_node *node);
/* Binds `loop_step`; the caller binds `loop_end`. */
void generate_loop_body(struct generator *generator, const struct ir_node *body, label_t end);

/* calls.c: a number is left in R0. */

struct location generate_call(struct generator *generator, const struct ir_node *node);
void generate_handler(struct generator *generator, const struct ir_handler *handler);
void generate_called_functions(struct generator *generator);

/* variables.c: likewise. */

struct location generate_variable(struct generator *generator, const struct ir_node *node);
struct location generate_assignment(struct generator *generator, const struct ir_node *node);
void set_scalar(struct generator *generator, const struct ir_variable *variable,
		struct location value);
void generate_contains(struct generator *generator, const struct ir_node *node);
void generate_delete(struct generator *generator, const struct ir_node *node);

/* elements.c: finding a global's value. A scalar counts as an array's only element. */

const struct global_plan *plan_of(const struct generator *generator,
				  const struct ir_variable *variable);
/* Acquires the lock and the gate, if the global needs them. Call it after the operands, before the
 * access. */
void guard(struct generator *generator, const struct global_plan *global);
/* Parts that are NULL are left unset. */
struct location generate_key(struct generator *generator, const struct global_plan *global,
			     struct ir_node *const *parts, uint32_t count);
/* R2 and up must be set. */
void call_on_map(struct generator *generator, const struct global_plan *global,
		 enum bpf_func_id helper);
/* These return the value's location, which may be behind POINTER. */
struct location find_value(struct generator *generator, const struct global_plan *global,
			   struct location key, label_t absent);
struct location pointed_value(const struct generator *generator, const struct global_plan *array);
void stamp_element(struct generator *generator, const struct global_plan *array,
		   struct location element);
/* A new element is zero. */
struct location obtain_value(struct generator *generator, const struct ir_node *target,
			     struct location key);
void store_element(struct generator *generator, const struct ir_node *target, struct location key,
		   struct location value);

/* scans.c: operations that visit every element. */

void generate_slice_test(struct generator *generator, const struct ir_node *node,
			 struct location key);
void generate_slice_deletion(struct generator *generator, const struct ir_node *node,
			     struct location key);
/* Does one step of an eviction; the caller then retries the insertion. */
void generate_eviction(struct generator *generator, const struct global_plan *array,
		       struct location element);
void generate_foreach(struct generator *generator, const struct ir_node *node);

/* statistics.c */

void generate_sample(struct generator *generator, const struct ir_variable *variable,
		     struct location statistic, struct location sample);
/* Into R0; the statistic may be empty. */
void extract_from(struct generator *generator, struct location statistic,
		  enum ir_extractor extractor);
void generate_extraction(struct generator *generator, const struct ir_node *node);
struct location generate_buckets(struct generator *generator, const struct ir_node *source);

/* printing.c */

struct location generate_format(struct generator *generator, const struct ir_node *node);
void generate_queued_call(struct generator *generator, const struct ir_node *node);
struct location generate_token(struct generator *generator, const struct ir_node *node);
void generate_flush_unit(struct generator *generator);
void generate_wakeup(struct generator *generator);

/* regex.c */

/* The frame space that matched() needs. */
uint32_t search_bytes(const struct generator *generator);
void forget_groups(struct generator *generator);

void generate_match(struct generator *generator, const struct ir_node *node);

builtin_generator generate_matched;
builtin_generator generate_group_count;

/* primitives.c */

bool constant_builtin(struct generator *generator, const struct ir_node *node, int64_t *number);

struct location generate_builtin(struct generator *generator, const struct ir_node *node);
/* One of script_event.values. */
struct location event_value(struct generator *generator, uint32_t index);
/* As exit() does. */
void generate_ending(struct generator *generator);
