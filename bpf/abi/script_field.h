/* How printf lays out one value, for both back ends. */
#pragma once

#include "bpf/abi/types.h"

enum {
	/* As the FORMAT_ flags of the IR. */
	FIELD_LEFT = 1 << 0,
	FIELD_PLUS = 1 << 1,
	FIELD_SPACE = 1 << 2,
	FIELD_ZERO = 1 << 3,
	FIELD_ALTERNATE = 1 << 4,
	FIELD_CONVERSION_SHIFT = 8,

	/* Larger widths and precisions count as this. */
	FIELD_MAX_WIDTH = 8192,
	/* The most that %m and %M read. */
	FIELD_MAX_MEMORY_BYTES = 1024,
	/* 22 octal digits and a prefix. */
	FIELD_NUMBER_BYTES = 24,
};

/* `style` is the conversion's letter, shifted, with the flags. */
SHARED_INLINE char field_conversion(__u64 style)
{
	return (char)(style >> FIELD_CONVERSION_SHIFT);
}

SHARED_INLINE bool field_is_left(__u64 style, __s64 width)
{
	return (style & FIELD_LEFT) || width < 0;
}

/* The padding that a width, of either sign, needs after `used` characters. */
SHARED_INLINE __u64 field_padding(__s64 width, __u64 used)
{
	__u64 wanted = width < 0 ? -(__u64)width : (__u64)width;

	if (wanted > FIELD_MAX_WIDTH)
		wanted = FIELD_MAX_WIDTH;
	return wanted > used ? wanted - used : 0;
}

SHARED_INLINE __u64 field_base(__u64 style)
{
	char conversion = field_conversion(style);

	if (conversion == 'o')
		return 8;
	return conversion == 'd' || conversion == 'u' ? 10 : 16;
}

SHARED_INLINE char field_digit(__u64 digit, bool is_capital)
{
	return (char)(digit < 10 ? '0' + digit : (is_capital ? 'A' : 'a') + digit - 10);
}

/* A packed string is a few characters in one word, the first in the lowest byte. */
SHARED_INLINE __u64 packed_length(__u64 characters)
{
	if (characters >> 16)
		return characters >> 24 ? 4 : 3;
	return characters >> 8 ? 2 : characters != 0;
}

/* The sign or the base, packed. Unlike in C, zero has its 0x too. */
SHARED_INLINE __u64 field_prefix(__u64 style, __s64 value)
{
	char conversion = field_conversion(style);

	if (conversion == 'd') {
		if (value < 0)
			return '-';
		if (style & FIELD_PLUS)
			return '+';
		return style & FIELD_SPACE ? ' ' : 0;
	}
	if (conversion == 'u' || (conversion != 'p' && !(style & FIELD_ALTERNATE)))
		return 0;
	if (conversion == 'o')
		return '0';
	return '0' | (conversion == 'X' ? 'X' : 'x') << 8;
}

/* The zeros between the prefix and the digits. A negative precision is none. */
SHARED_INLINE __u64 field_zeros(__u64 style, __s64 width, __s64 precision, __u64 prefix_length,
				__u64 digit_count)
{
	__u64 zeros = precision < 0 ? 0 : field_padding(precision, digit_count);

	if (!(style & FIELD_ZERO) || field_is_left(style, width))
		return zeros;
	return zeros + field_padding(width, prefix_length + zeros + digit_count);
}

/* A byte as C would escape it in a string, packed. Quotes are left alone. */
SHARED_INLINE __u64 escaped_byte(__u8 byte)
{
	/* The letters of \a to \r. */
	const __u64 letters = 0x7266766e746261;

	if (byte == '\\')
		return '\\' | '\\' << 8;
	if (byte >= ' ' && byte <= '~')
		return byte;
	if (byte >= '\a' && byte <= '\r')
		return '\\' | (letters >> (byte - '\a') * 8 & 0xff) << 8;
	return '\\' | (__u64)('0' + (byte >> 6)) << 8 | (__u64)('0' + (byte >> 3 & 7)) << 16 |
	       (__u64)('0' + (byte & 7)) << 24;
}

SHARED_INLINE __u64 escaped_string_byte(__u8 byte)
{
	return byte == '"' ? '\\' | '"' << 8 : escaped_byte(byte);
}

/* How many bytes %b writes. */
SHARED_INLINE __u64 field_binary_bytes(__s64 width, __s64 precision)
{
	__s64 bytes = precision > 0 ? precision : width;

	return bytes == 1 || bytes == 2 || bytes == 4 ? bytes : 8;
}
