/* What a handler prints is gathered in its frame, unformatted, and sent as one record at its end,
 * so that the lines of two CPUs do not mix. Only sprintf formats in the kernel. */
#include "bpf/abi/script_field.h"
#include "script/codegen/generator.h"
#include "script/runtime/format.h"

enum {
	OUTPUT = offsetof(struct script_frame, output),
	RECORD_INDEX_BYTES = sizeof(uint32_t),
	/* The reader is woken once 1/WAKEUP_SHARE of the ring is full. */
	WAKEUP_SHARE = 8,
};

struct operand {
	enum {
		OPERAND_NUMBER,
		OPERAND_STRING,
		OPERAND_BUCKETS,
		OPERAND_MEMORY
	} kind;
	struct location location;
	/* For %m and %M. */
	struct location length;
};

static struct location piece_precision_location(const struct ir_format_piece *piece,
						const struct operand *operands)
{
	if (piece->precision != FORMAT_FROM_OPERAND)
		return number_location(piece->precision);
	return operands[piece->width == FORMAT_FROM_OPERAND].location;
}

/* As piece_memory_bytes does. */
static struct location memory_length(struct generator *generator, struct location precision)
{
	struct code *code = generator->code;
	label_t chosen = new_label(generator);
	struct location length;

	if (precision.area == AREA_NUMBER)
		return number_location(piece_memory_bytes(precision.number));
	length = new_temporary(generator, sizeof(uint64_t));
	load_number(generator, R1, precision);
	emit_move(code, R0, R1);
	emit_jump_if(code, BPF_JLE, R1, FIELD_MAX_MEMORY_BYTES, chosen);
	emit_number(code, R0, piece_memory_bytes(-1));
	emit_jump_if(code, BPF_JSLT, R1, 0, chosen);
	emit_number(code, R0, FIELD_MAX_MEMORY_BYTES);
	code_bind_label(code, chosen);
	store_register(generator, length, R0);
	return length;
}

static struct operand read_memory(struct generator *generator, const struct ir_node *node,
				  const struct ir_format_piece *piece,
				  const struct operand *operands)
{
	struct location address = operands[piece_operand_count(piece) - 1].location;
	struct operand memory = { .kind = OPERAND_MEMORY };
	bool is_user = piece->flags & FORMAT_ALTERNATE;
	label_t done = new_label(generator);

	memory.length = memory_length(generator, piece_precision_location(piece, operands));
	memory.location = new_temporary(generator, memory.length.area == AREA_NUMBER
							   ? memory.length.number
							   : FIELD_MAX_MEMORY_BYTES);
	load_address(generator, R1, memory.location);
	load_number(generator, R2, memory.length);
	emit_jump_if(generator->code, BPF_JGT, R2, (int32_t)memory.location.bytes, done);
	load_number(generator, R3, address);
	emit_memory_read(generator,
			 is_user ? BPF_FUNC_probe_read_user : BPF_FUNC_probe_read_kernel);
	check_read(generator, node, address, is_user);
	code_bind_label(generator->code, done);
	return memory;
}

static struct operand evaluate_operand(struct generator *generator, const struct ir_node *node,
				       uint32_t index)
{
	const struct ir_node *operand = node->operands[index];

	if (operand->type == TYPE_STATISTIC)
		return (struct operand){ OPERAND_BUCKETS,
					 .location = generate_buckets(generator, operand) };
	return (struct operand){
		operand->type == TYPE_STRING ? OPERAND_STRING : OPERAND_NUMBER,
		.location = evaluate_before(generator, operand, node->operands + index + 1,
					    node->count - index - 1),
	};
}

/* The caller frees them. */
static struct operand *evaluate_format(struct generator *generator, const struct ir_node *node)
{
	struct operand *operands = must_calloc(node->count + 1, sizeof(*operands));
	uint32_t next = 0;

	for (uint32_t i = 0; i < node->format->count; i++) {
		const struct ir_format_piece *piece = &node->format->pieces[i];
		uint32_t first = next;

		for (; next < first + piece_operand_count(piece); next++)
			operands[next] = evaluate_operand(generator, node, next);
		if (piece_reads_memory(piece))
			operands[next - 1] = read_memory(generator, node, piece, operands + first);
	}
	return operands;
}

static uint32_t max_bytes(const struct operand *operands, uint32_t count)
{
	uint32_t bytes = 0;

	for (uint32_t i = 0; i < count; i++)
		bytes += whole_words(operands[i].location.bytes);
	return bytes;
}

/* `to` is relative to POINTER, which advances past variable-size data. Returns the fixed size. */
static uint32_t append_operand(struct generator *generator, const struct operand *operand,
			       struct location to, label_t impossible)
{
	struct code *code = generator->code;

	if (operand->kind == OPERAND_NUMBER) {
		copy_value(generator, TYPE_LONG, to, operand->location);
		return to.bytes;
	}
	if (operand->kind == OPERAND_STRING) {
		load_address(generator, R1, to);
		emit_number(code, R2, to.bytes);
		load_address(generator, R3, operand->location);
		emit_helper(code, BPF_FUNC_probe_read_kernel_str);
	} else {
		copy_words(generator, to, operand->location);
		if (operand->kind == OPERAND_BUCKETS)
			return to.bytes;
		load_number(generator, R0, operand->length);
	}
	emit_jump_if(code, BPF_JGT, R0, (int32_t)to.bytes, impossible);
	emit_operation(code, BPF_ADD, POINTER, R0);
	return 0;
}

static void append_record(struct generator *generator, struct output_record record,
			  const struct operand *operands, uint32_t count)
{
	int32_t last_start =
		(int32_t)(SCRIPT_OUTPUT_BYTES - RECORD_INDEX_BYTES - max_bytes(operands, count));
	struct code *code = generator->code;
	label_t fits = new_label(generator);
	label_t done = new_label(generator);
	uint32_t offset = OUTPUT + RECORD_INDEX_BYTES;

	generator->prints = true;
	jump_if_value(generator, BPF_JLE, IN_FRAME(output_bytes), last_start, fits);
	emit_move(code, R1, FRAME);
	emit_call(code, generator->flush_unit);
	code_bind_label(code, fits);
	jump_if_value(generator, BPF_JGT, IN_FRAME(output_bytes), last_start, done);
	emit_move(code, POINTER, FRAME);
	emit_operation(code, BPF_ADD, POINTER, R1);

	emit_store_number(code, BPF_W, POINTER, OUTPUT, (int32_t)generator->runtime->records.count);
	vector_push(&generator->runtime->records, record);
	for (uint32_t i = 0; i < count; i++) {
		struct location to = { AREA_POINTED, offset, .bytes = operands[i].location.bytes };

		offset += append_operand(generator, &operands[i], to, done);
	}
	emit_operation(code, BPF_SUB, POINTER, FRAME);
	emit_operation_with(code, BPF_ADD, POINTER, (int32_t)offset - OUTPUT);
	store_register(generator, IN_FRAME(output_bytes), POINTER);
	code_bind_label(code, done);
}

/* Uses the fewest records that are each sure to fit the frame. */
static void append_records(struct generator *generator, const struct ir_node *node,
			   const struct operand *operands)
{
	struct output_record record = { .node = node };
	uint32_t count = 0;

	for (uint32_t i = 0; i < node->format->count; i++) {
		const struct operand *first = operands + record.first_operand;
		uint32_t added = piece_operand_count(&node->format->pieces[i]);

		if (RECORD_INDEX_BYTES + max_bytes(first, count + added) > SCRIPT_OUTPUT_BYTES) {
			append_record(generator, record, first, count);
			record = (struct output_record){ node, i, 0, record.first_operand + count };
			count = 0;
		}
		record.piece_count++;
		count += added;
	}
	append_record(generator, record, operands + record.first_operand, count);
}

static struct location piece_width_location(const struct ir_format_piece *piece,
					    const struct operand *operands)
{
	return piece->width == FORMAT_FROM_OPERAND ? operands[0].location
						   : number_location(MAX(piece->width, 0));
}

static void append_piece(struct generator *generator, struct location builder,
			 const struct ir_format_piece *piece, const struct operand *operands)
{
	const struct operand *value = &operands[piece_operand_count(piece) - 1];
	bool is_bytes = piece->conversion == 'c' || piece->conversion == 'b';

	if (piece->conversion == 's' && !piece_has_field(piece)) {
		append_string(generator, builder, value->location);
		return;
	}
	load_address(generator, R1, builder);
	emit_number(generator->code, R3, (int64_t)piece_style(piece));
	load_number(generator, R4, piece_width_location(piece, operands));
	load_number(generator, R5,
		    value->length.area ? value->length : piece_precision_location(piece, operands));
	if (value->kind == OPERAND_NUMBER) {
		load_number(generator, R2, value->location);
		call_routine(generator, is_bytes ? "script_append_bytes" : "script_append_number");
	} else {
		load_address(generator, R2, value->location);
		call_routine(generator, "script_append_text");
	}
}

static void append_token(struct generator *generator, struct location builder, const char *head,
			 const struct location *arguments, uint32_t count)
{
	const struct ir_format_piece hexadecimal = { 'x', 0, FORMAT_ABSENT, FORMAT_ABSENT, NULL };

	for (uint32_t i = 0; i < count; i++) {
		append_string(generator, builder,
			      string_constant(generator, i ? TOKEN_SEPARATOR : head));
		append_piece(generator, builder, &hexadecimal,
			     &(struct operand){ OPERAND_NUMBER, .location = arguments[i] });
	}
	append_string(generator, builder, string_constant(generator, TOKEN_CLOSE));
}

/* The field's width and precision are applied when its token is expanded. */
static void append_late_field(struct generator *generator, struct location builder,
			      const struct ir_format_piece *piece, const struct operand *operands)
{
	const struct location arguments[FIELD_TOKEN_ARGUMENTS] = {
		number_location(piece->flags),
		piece_width_location(piece, operands),
		piece_precision_location(piece, operands),
	};

	append_token(generator, builder, FIELD_TOKEN_OPEN, arguments, FIELD_TOKEN_ARGUMENTS);
	append_string(generator, builder, operands[piece_operand_count(piece) - 1].location);
	append_string(generator, builder, string_constant(generator, FIELD_TOKEN_END));
}

struct location generate_format(struct generator *generator, const struct ir_node *node)
{
	AUTO_FREE struct operand *operands = evaluate_format(generator, node);
	const struct operand *next = operands;
	struct location builder;

	if (node->type != TYPE_STRING) {
		append_records(generator, node, operands);
		return NO_LOCATION;
	}
	builder = begin_builder(generator, plan_string_bytes(generator->plan, node));
	for (uint32_t i = 0; i < node->format->count; i++) {
		const struct ir_format_piece *piece = &node->format->pieces[i];

		if (!piece->conversion)
			append_string(generator, builder, string_constant(generator, piece->text));
		else if (piece->conversion == 'H')
			refuse(generator, node,
			       "an event handler cannot make a string of a histogram\n"
			       "print it, or do this in a timer or in end");
		else if (piece_has_field(piece) &&
			 plan_may_hold_token(
				 generator->plan,
				 node->operands[next - operands + piece_operand_count(piece) - 1]))
			append_late_field(generator, builder, piece, next);
		else
			append_piece(generator, builder, piece, next);
		next += piece_operand_count(piece);
	}
	return finish_builder(generator, builder);
}

void generate_queued_call(struct generator *generator, const struct ir_node *node)
{
	struct operand operands[IR_MAX_KEYS];

	for (uint32_t i = 0; i < node->count; i++)
		operands[i] = evaluate_operand(generator, node, i);
	append_record(generator, (struct output_record){ .node = node }, operands, node->count);
}

struct location generate_token(struct generator *generator, const struct ir_node *node)
{
	struct location arguments[TOKEN_MAX_ARGUMENTS];
	AUTO_BUFFER struct buffer head = { 0 };
	struct location builder;

	evaluate_operands(generator, node, arguments);
	builder = begin_builder(generator, plan_string_bytes(generator->plan, node));
	token_append_head(&generator->runtime->tokens, &head, builtin_of(node));
	append_token(generator, builder, buffer_text(&head), arguments, node->count);
	return finish_builder(generator, builder);
}

/* Its argument is the frame. A wake-up costs more than all the rest, so the reader mostly polls. */
void generate_flush_unit(struct generator *generator)
{
	const struct runtime *runtime = generator->runtime;
	struct code *code;
	label_t send;
	label_t done;

	generator->flush_unit = begin_unit(generator);
	code = generator->code;
	send = new_label(generator);
	done = new_label(generator);

	emit_move(code, FRAME, R1);
	emit_map(code, R1, runtime->ring_fd);
	emit_number(code, R2, BPF_RB_AVAIL_DATA);
	emit_helper(code, BPF_FUNC_ringbuf_query);
	emit_number(code, R4, BPF_RB_NO_WAKEUP);
	emit_jump_if(code, BPF_JLT, R0, (int32_t)(runtime->ring_bytes / WAKEUP_SHARE), send);
	jump_if_value(generator, BPF_JNE, IN_STATE(reader_is_woken), 0, send);
	store_number(generator, IN_STATE(reader_is_woken), 1);
	emit_number(code, R4, BPF_RB_FORCE_WAKEUP);

	code_bind_label(code, send);
	load_number(generator, R3, IN_FRAME(output_bytes));
	emit_jump_if(code, BPF_JGT, R3, SCRIPT_OUTPUT_BYTES, done);
	emit_map(code, R1, runtime->ring_fd);
	load_address(generator, R2, IN_FRAME(output));
	emit_helper(code, BPF_FUNC_ringbuf_output);
	emit_jump_if(code, BPF_JEQ, R0, 0, done);
	add_atomically(generator, IN_STATE(dropped), 1);

	code_bind_label(code, done);
	store_number(generator, IN_FRAME(output_bytes), 0);
	emit_number(code, R0, 0);
	emit_exit(code);
}

void generate_wakeup(struct generator *generator)
{
	struct code *code = generator->code;

	emit_map(code, R1, generator->runtime->ring_fd);
	emit_move(code, R2, FRAME);
	emit_number(code, R3, 1);
	emit_number(code, R4, BPF_RB_FORCE_WAKEUP);
	emit_helper(code, BPF_FUNC_ringbuf_output);
}
