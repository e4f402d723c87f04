#include "format/json.h"

#include <ctype.h>
#include <math.h>

#include "base/text.h"

enum {
	NUMBER_MAX_BYTES = 24,
	SHORT_STRING_BYTES = 64,
};

static inline void put(struct json *json, const char *bytes, size_t length)
{
	if (json->stream)
		stream_write(json->stream, bytes, length);
	else
		fwrite_unlocked(bytes, 1, length, json->out);
}

static inline void put_byte(struct json *json, char byte)
{
	if (json->stream)
		stream_write(json->stream, &byte, 1);
	else
		putc_unlocked(byte, json->out);
}

static void put_text(struct json *json, const char *text)
{
	put(json, text, strlen(text));
}

/* Returns how many bytes it took. */
static size_t put_unusual_character(struct json *json, const char *text)
{
	uint32_t code_point;
	size_t length = text_decode(text, &code_point);
	char escaped[16] = { 0 };

	if (length && json->spells_out_controls && text_is_control(code_point))
		length = 0;
	if (!length)
		snprintf(escaped, sizeof(escaped), "\\\\x%02x", (uint8_t)*text);
	else if (code_point == '"' || code_point == '\\')
		snprintf(escaped, sizeof(escaped), "\\%c", *text);
	else if (text_is_control(code_point))
		snprintf(escaped, sizeof(escaped), "\\u%04x", code_point);
	else
		memcpy(escaped, text, length);
	put_text(json, escaped);
	return length ? length : 1;
}

static inline bool is_plain(char byte)
{
	return byte >= ' ' && byte <= '~' && byte != '"' && byte != '\\';
}

/* Returns where the plain text ends, or where the buffer filled. */
static inline const char *copy_plain_text(struct stream *stream, const char *text)
{
	uint8_t *next = stream->bytes + stream->count;
	const uint8_t *end = stream->bytes + stream->capacity;

	while (next < end && is_plain(*text))
		*next++ = *text++;
	stream->count = next - stream->bytes;
	return text;
}

static void write_any_string(struct json *json, const char *text)
{
	put_byte(json, '"');
	while (*text) {
		if (json->stream)
			text = copy_plain_text(json->stream, text);
		if (is_plain(*text))
			put_byte(json, *text++);
		else if (*text)
			text += put_unusual_character(json, text);
	}
	put_byte(json, '"');
}

/* Keys and most values are short and plain, and then buffer space is checked once. Returns false,
 * with nothing written, for any other. */
static inline bool write_short_string(struct stream *stream, const char *text)
{
	uint8_t *out = stream->bytes + stream->count;
	size_t length = 0;

	if (stream->capacity - stream->count < SHORT_STRING_BYTES + strlen("\"\""))
		return false;
	for (; length < SHORT_STRING_BYTES && is_plain(text[length]); length++)
		out[length + 1] = text[length];
	if (text[length])
		return false;
	out[0] = out[length + 1] = '"';
	stream->count += length + 2;
	return true;
}

static inline void write_string(struct json *json, const char *text)
{
	if (!json->stream || !write_short_string(json->stream, text))
		write_any_string(json, text);
}

static size_t count_digits(uint64_t value)
{
	size_t count = 1;

	for (; value >= 10000; value /= 10000)
		count += 4;
	return count + (value >= 10) + (value >= 100) + (value >= 1000);
}

/* Returns the length, which is at most NUMBER_MAX_BYTES. */
static size_t spell_number(char *out, uint64_t value, size_t decimals)
{
	size_t length;
	char *next;

	for (; decimals && !(value % 10); decimals--)
		value /= 10;
	length = count_digits(value);
	if (decimals)
		length = MAX(length, decimals + 1) + strlen(".");
	next = out + length;
	if (decimals) {
		for (; decimals; decimals--, value /= 10)
			*--next = (char)('0' + value % 10);
		*--next = '.';
	}
	for (; next > out; value /= 10)
		*--next = (char)('0' + value % 10);
	return length;
}

/* Straight into a stream's buffer if it can be: copying bytes that were just written is slow. */
static void put_number(struct json *json, uint64_t value, unsigned int decimals)
{
	struct stream *stream = json->stream;
	char digits[NUMBER_MAX_BYTES];

	if (stream && stream->capacity - stream->count >= NUMBER_MAX_BYTES)
		stream->count +=
			spell_number((char *)stream->bytes + stream->count, value, decimals);
	else
		put(json, digits, spell_number(digits, value, decimals));
}

static inline void start_value(struct json *json, const char *key)
{
	if (json->needs_comma)
		put_byte(json, ',');
	json->needs_comma = true;
	if (!key)
		return;
	write_string(json, key);
	put_byte(json, ':');
}

static void open_container(struct json *json, const char *key, char bracket)
{
	start_value(json, key);
	put_byte(json, bracket);
	json->needs_comma = false;
}

static void close_container(struct json *json, char bracket)
{
	put_byte(json, bracket);
	json->needs_comma = true;
}

void json_open_object(struct json *json, const char *key)
{
	open_container(json, key, '{');
}

void json_close_object(struct json *json)
{
	close_container(json, '}');
}

void json_open_array(struct json *json, const char *key)
{
	open_container(json, key, '[');
}

void json_close_array(struct json *json)
{
	close_container(json, ']');
}

void json_string(struct json *json, const char *key, const char *text)
{
	start_value(json, key);
	if (text)
		write_string(json, text);
	else
		put_text(json, "null");
}

void json_unsigned(struct json *json, const char *key, uint64_t value)
{
	start_value(json, key);
	put_number(json, value, 0);
}

void json_signed(struct json *json, const char *key, int64_t value)
{
	start_value(json, key);
	if (value < 0)
		put_byte(json, '-');
	put_number(json, value < 0 ? -(uint64_t)value : (uint64_t)value, 0);
}

void json_decimal(struct json *json, const char *key, uint64_t value, unsigned int decimals)
{
	start_value(json, key);
	put_number(json, value, decimals);
}

void json_double(struct json *json, const char *key, double value)
{
	char digits[48];

	if (!isfinite(value)) {
		json_null(json, key);
		return;
	}
	if (fabs(value) < 1e15 && value == (double)(int64_t)value) {
		json_signed(json, key, (int64_t)value);
		return;
	}
	snprintf(digits, sizeof(digits), "%.15g", value);
	if (strtod(digits, NULL) != value)
		snprintf(digits, sizeof(digits), "%.17g", value);
	start_value(json, key);
	/* A host's locale may have another decimal point, even with several bytes. */
	for (const char *next = digits; *next; next++) {
		if (strchr("0123456789+-e", *next))
			put_byte(json, *next);
		else if (isdigit((uint8_t)next[1]))
			put_byte(json, '.');
	}
}

void json_verbatim(struct json *json, const char *key, const char *text, size_t length)
{
	start_value(json, key);
	put(json, text, length);
}

void json_bool(struct json *json, const char *key, bool value)
{
	start_value(json, key);
	put_text(json, value ? "true" : "false");
}

void json_null(struct json *json, const char *key)
{
	json_string(json, key, NULL);
}

void json_end_line(struct json *json)
{
	put_byte(json, '\n');
	json->needs_comma = false;
}
