/* Routines that compare, search and build strings. */
#pragma once

#include "bpf/abi/script_field.h"
#include "bpf/abi/script_state.h"
#include "bpf/abi/script_statistic.h"

#define EVERY_BYTE 0x0101010101010101ULL

enum {
	/* The most that bpf_loop allows. */
	SEARCH_STEPS = 1 << 23,
	LOOP_ON = 0,
	LOOP_STOP = 1,
};

static __always_inline __u8 byte_at(const struct script_text *text, __u64 index)
{
	barrier_var(index);
	return text->bytes[index & (SCRIPT_TEXT_BYTES - 1)];
}

struct text_pair {
	const struct script_text *left;
	const struct script_text *right;
	struct script_search *search;
};

static long differs_or_ends(__u64 index, const struct text_pair *pair)
{
	__u8 byte = byte_at(pair->left, index);

	if (!byte || byte != byte_at(pair->right, index))
		return LOOP_STOP;
	return LOOP_ON;
}

static __always_inline __u64 common_length(const struct script_text *left,
					   const struct script_text *right)
{
	struct text_pair pair = { left, right, NULL };

	return bpf_loop(SCRIPT_TEXT_BYTES, differs_or_ends, &pair, 0) - 1;
}

SCRIPT_ROUTINE long script_compare(const struct script_text *left, const struct script_text *right)
{
	__u64 index;

	if (!left || !right)
		return 0;
	index = common_length(left, right);
	return (long)byte_at(left, index) - byte_at(right, index);
}

static long search_step(__attribute__((unused)) __u64 index, const struct text_pair *pair)
{
	struct script_search *search = pair->search;
	__u8 wanted = byte_at(pair->right, search->matched);
	__u8 seen = byte_at(pair->left, search->start + search->matched);

	if (!wanted || !seen)
		return LOOP_STOP;
	if (seen == wanted) {
		search->matched++;
	} else {
		search->start++;
		search->matched = 0;
	}
	return LOOP_ON;
}

SCRIPT_ROUTINE long script_contains(const struct script_text *whole, const struct script_text *part,
				    struct script_search *search)
{
	struct text_pair pair = { whole, part, search };

	if (!whole || !part || !search)
		return 0;
	*search = (struct script_search){ 0 };
	bpf_loop(SEARCH_STEPS, search_step, &pair, 0);
	return !byte_at(part, search->matched);
}

/* The context of an appending loop. */
struct source {
	struct script_builder *builder;
	const struct script_text *text;
	__u64 word;
};

static __always_inline long put(struct script_builder *builder, char byte)
{
	__u64 length = builder->length;
	__u64 next = length + 1;

	if (length >= builder->limit)
		return LOOP_STOP;
	builder->length = next;
	barrier_var(length);
	barrier_var(next);
	builder->text.bytes[length & (SCRIPT_TEXT_BYTES - 1)] = byte;
	builder->text.bytes[next & (SCRIPT_TEXT_BYTES - 1)] = 0;
	return LOOP_ON;
}

static long put_byte_of_word(__u64 index, const struct source *source)
{
	return put(source->builder, (char)(source->word >> index % 8 * 8));
}

/* Appends a word's bytes from the lowest, over and over. */
__noinline int put_word(struct script_builder *builder, __u64 word, __u64 count)
{
	struct source source = { builder, NULL, word };

	if (builder && count)
		bpf_loop(count, put_byte_of_word, &source, 0);
	return 0;
}

/* Appends the field's padding, if it belongs on this side. */
__noinline int put_padding(struct script_builder *builder, __u64 style, __s64 width, __u64 used,
			   __u64 is_after)
{
	if (field_is_left(style, width) != (is_after != 0))
		return 0;
	return put_word(builder, ' ' * EVERY_BYTE, field_padding(width, used));
}

static long take_digit(__u64 index, const struct source *source)
{
	struct script_builder *builder = source->builder;
	__u64 base = field_base(source->word);

	barrier_var(index);
	builder->digits[index % sizeof(builder->digits)] =
		field_digit(builder->rest % base, field_conversion(source->word) == 'X');
	builder->rest /= base;
	return builder->rest ? LOOP_ON : LOOP_STOP;
}

__noinline long take_digits(struct script_builder *builder, __s64 value, __u64 style)
{
	struct source source = { builder, NULL, style };

	if (!builder)
		return 0;
	builder->rest = field_conversion(style) == 'd' ? magnitude_of(value) : (__u64)value;
	return bpf_loop(FIELD_NUMBER_BYTES, take_digit, &source, 0);
}

static long put_digit(__u64 index, const struct source *source)
{
	struct script_builder *builder = source->builder;
	__u64 position = source->word - 1 - index;

	barrier_var(position);
	return put(builder, builder->digits[position % sizeof(builder->digits)]);
}

__noinline int put_digits(struct script_builder *builder, __u64 count)
{
	struct source source = { builder, NULL, count };

	if (builder)
		bpf_loop(count, put_digit, &source, 0);
	return 0;
}

SCRIPT_ROUTINE int script_append_number(struct script_builder *builder, __s64 value, __u64 style,
					__s64 width, __s64 precision)
{
	__u64 digit_count = take_digits(builder, value, style);
	__u64 prefix = field_prefix(style, value);
	__u64 zeros = field_zeros(style, width, precision, packed_length(prefix), digit_count);
	__u64 used = packed_length(prefix) + zeros + digit_count;

	put_padding(builder, style, width, used, false);
	put_word(builder, prefix, packed_length(prefix));
	put_word(builder, '0' * EVERY_BYTE, zeros);
	put_digits(builder, digit_count);
	return put_padding(builder, style, width, used, true);
}

/* For %c and %b. */
SCRIPT_ROUTINE int script_append_bytes(struct script_builder *builder, __u64 value, __u64 style,
				       __s64 width, __s64 precision)
{
	__u64 used = 1;

	if (field_conversion(style) == 'b')
		return put_word(builder, value, field_binary_bytes(width, precision));
	if (style & FIELD_ALTERNATE) {
		value = escaped_byte(value);
		used = packed_length(value);
	}
	put_padding(builder, style, width, used, false);
	put_word(builder, value, used);
	return put_padding(builder, style, width, used, true);
}

static long put_byte_of_text(__u64 index, const struct source *source)
{
	__u8 byte;

	if (field_conversion(source->word) != 'M')
		return put(source->builder, (char)byte_at(source->text, index));
	byte = byte_at(source->text, index / 2);
	return put(source->builder, field_digit(index % 2 ? byte % 16 : byte / 16, false));
}

/* For %s; and for %m and %M, whose precision must be the number of bytes. */
SCRIPT_ROUTINE int script_append_text(struct script_builder *builder,
				      const struct script_text *text, __u64 style, __s64 width,
				      __u64 precision)
{
	struct source source = { builder, text, style };
	__u64 used = precision;

	if (!builder || !text)
		return 0;
	if (field_conversion(style) == 'M') {
		used *= 2;
	} else if (field_conversion(style) == 's') {
		used = common_length(text, text);
		if (used > precision)
			used = precision;
	}
	put_padding(builder, style, width, used, false);
	bpf_loop(used, put_byte_of_text, &source, 0);
	return put_padding(builder, style, width, used, true);
}

static long put_escaped(__u64 index, const struct source *source)
{
	__u8 byte = byte_at(source->text, index);
	__u64 escaped = escaped_string_byte(byte);

	if (!byte)
		return LOOP_STOP;
	put_word(source->builder, escaped, packed_length(escaped));
	return LOOP_ON;
}

SCRIPT_ROUTINE int script_append_escaped(struct script_builder *builder,
					 const struct script_text *text)
{
	struct source source = { builder, text, 0 };

	if (builder && text)
		bpf_loop(SCRIPT_TEXT_BYTES, put_escaped, &source, 0);
	return 0;
}

struct hexadecimal {
	const struct script_text *text;
	struct script_word *number;
};

static long take_hexadecimal_digit(__u64 index, const struct hexadecimal *parse)
{
	__u8 byte = byte_at(parse->text, index);

	if (byte >= '0' && byte <= '9')
		parse->number->value = parse->number->value * 16 + byte - '0';
	else if (byte >= 'a' && byte <= 'f')
		parse->number->value = parse->number->value * 16 + byte - 'a' + 10;
	else
		return LOOP_STOP;
	return LOOP_ON;
}

SCRIPT_ROUTINE long script_parse_hexadecimal(const struct script_text *text,
					     struct script_word *number)
{
	struct hexadecimal parse = { text, number };

	if (!text || !number)
		return 0;
	number->value = 0;
	bpf_loop(16, take_hexadecimal_digit, &parse, 0);
	return (long)number->value;
}
