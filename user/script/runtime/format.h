/* printf and histograms, in SystemTap's exact text. */
#pragma once

#include "script/runtime/token.h"

enum {
	/* Its width, its precision and its value. */
	PIECE_MAX_OPERANDS = 3,
};

static inline bool piece_reads_memory(const struct ir_format_piece *piece)
{
	return piece->conversion == 'm' || piece->conversion == 'M';
}

static inline bool piece_has_field(const struct ir_format_piece *piece)
{
	return piece->width != FORMAT_ABSENT || piece->precision != FORMAT_ABSENT;
}

/* Cuts and pads the text that was appended since `start`, as %s would. */
void format_text_field(struct buffer *out, size_t start, uint64_t style, int64_t width,
		       int64_t precision);

uint32_t piece_operand_count(const struct ir_format_piece *piece);

/* For the functions of bpf/abi/script_field.h. */
uint64_t piece_style(const struct ir_format_piece *piece);

/* How many bytes %m or %M reads for this precision. */
uint32_t piece_memory_bytes(int64_t precision);

/* The precision that the piece has with these operands; negative for none. */
int64_t piece_precision(const struct ir_format_piece *piece, const struct ir_constant *operands);

/* The value of %m and %M has the memory in `string`, and that of a histogram has its buckets.
 * `value` is the node of the piece's last operand. */
void format_piece(struct buffer *out, const struct ir_format_piece *piece,
		  const struct ir_constant *operands, const struct ir_node *value,
		  const struct tokens *tokens);

/* The buckets need not be aligned. */
void format_histogram(struct buffer *out, const struct ir_histogram *shape, const void *buckets);
