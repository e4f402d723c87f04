#include "script/codegen/generator.h"

struct column {
	enum ir_type type;
	/* Strings are not owned, and NULL is "". */
	VECTOR(struct ir_constant) rows;
};

/* Rows of equal size, with an empty one after the last. */
struct stored_column {
	uint32_t offset;
	uint16_t row_bytes;
	uint16_t value_bytes;
};

static struct stored_column store_column(struct generator *generator, const struct column *column)
{
	uint32_t max = generator->runtime->options.limits.max_string_bytes;
	struct stored_column stored = { .value_bytes = column->type == TYPE_STRING ? 1 : 8 };
	AUTO_BUFFER struct buffer bytes = { 0 };

	vector_for_each(row, &column->rows) {
		if (row->string)
			stored.value_bytes =
				MAX(stored.value_bytes, strnlen(row->string, max - 1) + 1);
	}
	stored.row_bytes = whole_words(stored.value_bytes);
	vector_extend_to(&bytes, (column->rows.count + 1) * stored.row_bytes);
	for (size_t i = 0; i < column->rows.count; i++)
		value_encode(column->rows.items[i], bytes.items + i * stored.row_bytes,
			     stored.value_bytes);
	stored.offset = add_constant(generator, bytes.items, bytes.count).offset;
	return stored;
}

/* The row's index is in R0. */
static struct location pick_row(struct generator *generator, struct stored_column column,
				size_t count)
{
	struct code *code = generator->code;
	struct location result = new_temporary(generator, column.value_bytes);
	label_t within = new_label(generator);

	emit_jump_if(code, BPF_JLE, R0, (int32_t)count, within);
	emit_number(code, R0, (int64_t)count);
	code_bind_label(code, within);
	emit_operation_with(code, BPF_MUL, R0, column.row_bytes);
	load_address(generator, POINTER,
		     (struct location){ .area = AREA_CONSTANTS, .offset = column.offset });
	emit_operation(code, BPF_ADD, POINTER, R0);
	copy_words(generator, result,
		   (struct location){ .area = AREA_POINTED, .bytes = result.bytes });
	result.is_padded = true;
	return result;
}

static struct location pick_by_site(struct generator *generator, struct column *column,
				    uint32_t first_site)
{
	struct location result;

	load_number(generator, R0, IN_FRAME(site));
	emit_operation_with(generator->code, BPF_SUB, R0, (int32_t)first_site);
	result = pick_row(generator, store_column(generator, column), column->rows.count);
	vector_free(&column->rows);
	return result;
}

/* The site that fired, if there can be only one. */
static const struct ir_site *only_site(const struct generator *generator)
{
	const struct program_request *request = generator->request;
	const struct ir_handler *handler = generator->handler;

	if (handler && !request->entry)
		return &handler->sites.items[request->site -
					     runtime_first_site(generator->runtime, handler)];
	return handler && handler->sites.count == 1 ? handler->sites.items : NULL;
}

struct location generate_site_constant(struct generator *generator, const struct ir_node *node)
{
	const struct ir_site *known = only_site(generator);
	struct column column = { .type = node->type };

	if (known && node->type == TYPE_STRING)
		return string_constant(generator, known->constants[node->index].string);
	if (known)
		return number_location(known->constants[node->index].number);
	vector_for_each(site, &generator->handler->sites)
		vector_push(&column.rows, site->constants[node->index]);
	return pick_by_site(generator, &column,
			    runtime_first_site(generator->runtime, generator->handler));
}

struct location generate_site_name(struct generator *generator, enum site_name kind)
{
	const struct runtime *runtime = generator->runtime;
	const struct program_request *request = generator->request;
	const struct ir_site *known = only_site(generator);
	struct column column = { .type = TYPE_STRING };
	uint32_t lowest = UINT32_MAX;

	if (known)
		return string_constant(generator, site_name(&runtime->options, known, kind));
	for (size_t i = 0; i < request->handler_count; i++)
		lowest = MIN(lowest, runtime_first_site(runtime, request->handlers[i]));
	for (size_t i = 0; i < request->handler_count; i++) {
		const struct ir_handler *handler = request->handlers[i];
		size_t row = runtime_first_site(runtime, handler) - lowest;

		vector_extend_to(&column.rows, row + handler->sites.count);
		vector_for_each(site, &handler->sites)
			column.rows.items[row++].string = site_name(&runtime->options, site, kind);
	}
	return pick_by_site(generator, &column, lowest);
}

static struct stored_column store_builtin(struct generator *generator,
					  const struct builtin *builtin)
{
	struct column column = { .type = TYPE_STRING };
	struct stored_column stored;

	for (uint32_t i = 0; i < builtin->table_size; i++)
		vector_push(&column.rows,
			    (struct ir_constant){
				    .string = builtin_table_row(
					    builtin, generator->runtime->options.context, i) });
	stored = store_column(generator, &column);
	vector_for_each(row, &column.rows)
		value_free(row);
	vector_free(&column.rows);
	return stored;
}

struct location generate_table_builtin(struct generator *generator, const struct ir_node *node)
{
	const struct builtin *builtin = builtin_of(node);
	uint64_t known = hash_map_get(&generator->tables, (uintptr_t)builtin);
	struct stored_column stored;

	if (known) {
		memcpy(&stored, &known, sizeof(stored));
	} else {
		stored = store_builtin(generator, builtin);
		memcpy(&known, &stored, sizeof(known));
		hash_map_set(&generator->tables, (uintptr_t)builtin, known);
	}
	generate_number(generator, node->operands[0]);
	return pick_row(generator, stored, builtin->table_size);
}
