#include "script/runtime/format.h"

#include "bpf/abi/script_field.h"
#include "bpf/abi/script_statistic.h"

_Static_assert((int)FIELD_LEFT == FORMAT_LEFT && (int)FIELD_PLUS == FORMAT_PLUS &&
		       (int)FIELD_SPACE == FORMAT_SPACE && (int)FIELD_ZERO == FORMAT_ZERO &&
		       (int)FIELD_ALTERNATE == FORMAT_ALTERNATE,
	       "a piece's flags are a field's");

struct field {
	uint64_t style;
	int64_t width;
	int64_t precision;
};

uint32_t piece_operand_count(const struct ir_format_piece *piece)
{
	if (!piece->conversion)
		return 0;
	return 1 + (piece->width == FORMAT_FROM_OPERAND) +
	       (piece->precision == FORMAT_FROM_OPERAND);
}

uint64_t piece_style(const struct ir_format_piece *piece)
{
	return (uint64_t)piece->conversion << FIELD_CONVERSION_SHIFT | piece->flags;
}

uint32_t piece_memory_bytes(int64_t precision)
{
	return precision < 0 ? 1 : MIN(precision, FIELD_MAX_MEMORY_BYTES);
}

int64_t piece_precision(const struct ir_format_piece *piece, const struct ir_constant *operands)
{
	if (piece->precision != FORMAT_FROM_OPERAND)
		return piece->precision;
	return operands[piece->width == FORMAT_FROM_OPERAND].number;
}

static void append_run(struct buffer *out, char character, size_t count)
{
	if (!count)
		return;
	vector_reserve(out, out->count + count);
	memset(out->items + out->count, character, count);
	out->count += count;
}

/* Pads what was appended since `start` to the field's width. */
static void pad(struct buffer *out, size_t start, const struct field *field)
{
	size_t padding = field_padding(field->width, out->count - start);

	if (field_is_left(field->style, field->width)) {
		append_run(out, ' ', padding);
	} else if (padding) {
		vector_splice(out, start, 0, padding);
		memset(out->items + start, ' ', padding);
	}
}

void format_text_field(struct buffer *out, size_t start, uint64_t style, int64_t width,
		       int64_t precision)
{
	if (precision >= 0 && out->count - start > (uint64_t)precision)
		out->count = start + precision;
	pad(out, start, &(struct field){ style, width, precision });
}

static void append_number(struct buffer *out, const struct field *field, int64_t value)
{
	char conversion = field_conversion(field->style);
	uint64_t rest = conversion == 'd' ? magnitude_of(value) : (uint64_t)value;
	uint64_t prefix = field_prefix(field->style, value);
	uint64_t base = field_base(field->style);
	char digits[FIELD_NUMBER_BYTES];
	size_t count = 0;

	do {
		digits[sizeof(digits) - ++count] = field_digit(rest % base, conversion == 'X');
		rest /= base;
	} while (rest);
	buffer_append_fixed(out, prefix, packed_length(prefix));
	append_run(out, '0',
		   field_zeros(field->style, field->width, field->precision, packed_length(prefix),
			       count));
	buffer_append(out, digits + sizeof(digits) - count, count);
}

static void append_character(struct buffer *out, const struct field *field, uint8_t byte)
{
	uint64_t escaped = escaped_byte(byte);

	if (field->style & FIELD_ALTERNATE)
		buffer_append_fixed(out, escaped, packed_length(escaped));
	else
		vector_push(out, byte);
}

void format_piece(struct buffer *out, const struct ir_format_piece *piece,
		  const struct ir_constant *operands, const struct ir_node *value,
		  const struct tokens *tokens)
{
	const struct ir_constant *operand;
	size_t start = out->count;
	struct field field;

	if (!piece->conversion) {
		buffer_append(out, piece->text, strlen(piece->text));
		return;
	}
	operand = &operands[piece_operand_count(piece) - 1];
	field = (struct field){ piece_style(piece), MAX(piece->width, 0),
				piece_precision(piece, operands) };
	if (piece->width == FORMAT_FROM_OPERAND)
		field.width = operands[0].number;

	switch (piece->conversion) {
	case 'H':
		format_histogram(out, &value->variable->histogram, operand->string);
		return;
	case 'b':
		buffer_append_fixed(out, operand->number,
				    field_binary_bytes(field.width, field.precision));
		return;
	case 's':
		token_expand(tokens, out, operand->string);
		format_text_field(out, start, field.style, field.width, field.precision);
		return;
	case 'c':
		append_character(out, &field, operand->number);
		break;
	case 'm':
		buffer_append(out, operand->string, piece_memory_bytes(field.precision));
		break;
	case 'M':
		for (uint32_t i = 0; i < piece_memory_bytes(field.precision); i++)
			buffer_printf(out, "%02x", (uint8_t)operand->string[i]);
		break;
	default:
		append_number(out, &field, operand->number);
		break;
	}
	pad(out, start, &field);
}
