#include "base/text.h"

#include <ctype.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <locale.h>
#include <pthread.h>
#include <stdio.h>
#include <wchar.h>

#include "base/clock.h"

size_t text_decode(const char *text, uint32_t *code_point)
{
	static const uint32_t min_for_length[] = { 0, 0, 0x80, 0x800, 0x10000 };
	uint8_t first = text[0];
	size_t length = first >= 0xf0 ? 4 : first >= 0xe0 ? 3 : 2;
	bool is_surrogate;

	*code_point = first;
	if (first < 0x80)
		return 1;
	if (text_is_continuation(first) || first >= 0xf8)
		return 0;
	*code_point = first & (0x7f >> length);
	for (size_t index = 1; index < length; index++) {
		if (!text_is_continuation(text[index]))
			return 0;
		*code_point = *code_point << 6 | (text[index] & 0x3f);
	}
	is_surrogate = *code_point >= 0xd800 && *code_point <= 0xdfff;
	if (*code_point < min_for_length[length] || *code_point > 0x10ffff || is_surrogate)
		return 0;
	return length;
}

bool text_is_control(uint32_t code_point)
{
	bool separates_lines = code_point == 0x2028 || code_point == 0x2029;

	return code_point < 0x20 || (code_point >= 0x7f && code_point < 0xa0) || separates_lines;
}

void text_append_printable(struct buffer *out, const char *text)
{
	while (*text) {
		uint32_t code_point;
		size_t length = text_decode(text, &code_point);

		if (length && !text_is_control(code_point)) {
			buffer_append(out, text, length);
			text += length;
		} else {
			buffer_printf(out, "\\x%02x", (uint8_t)*text++);
		}
	}
}

char *text_printable(const char *text)
{
	struct buffer printable = { 0 };

	text_append_printable(&printable, text);
	return buffer_text(&printable);
}

char *text_hex(const uint8_t *bytes, size_t length)
{
	struct buffer hex = { 0 };

	for (size_t index = 0; index < length; index++)
		buffer_printf(&hex, "%02x", bytes[index]);
	return buffer_text(&hex);
}

static locale_t utf8_locale;

static void load_utf8_locale(void)
{
	utf8_locale = newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL);
}

/* The process stays in the C locale, where globs and regular expressions match bytes. */
static size_t columns_of(const char *character)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	uint32_t code_point;
	locale_t previous;
	int columns;

	if (text_decode(character, &code_point) <= 1)
		return 1;
	pthread_once(&once, load_utf8_locale);
	previous = uselocale(utf8_locale);
	columns = wcwidth((wchar_t)code_point);
	uselocale(previous);
	return columns < 0 ? 1 : columns;
}

static size_t count_as_one(const char *character)
{
	(void)character;
	return 1;
}

size_t text_width(const char *text)
{
	size_t width = 0;

	for (; *text; text++)
		width += text_is_continuation(*text) ? 0 : columns_of(text);
	return width;
}

static void shorten(struct buffer *text, size_t limit, size_t (*size_of)(const char *character))
{
	const char *start = buffer_text(text);
	size_t ellipsis_at = 0;
	size_t size = 0;

	for (const char *next = start; *next && size <= limit; next++) {
		if (text_is_continuation(*next))
			continue;
		if (size < limit)
			ellipsis_at = next - start;
		size += size_of(next);
	}
	if (size <= limit)
		return;
	text->count = ellipsis_at;
	buffer_printf(text, "…");
}

void text_shorten(struct buffer *text, size_t width)
{
	shorten(text, width, columns_of);
}

void text_limit_characters(struct buffer *text, size_t count)
{
	shorten(text, count, count_as_one);
}

void text_append_shell_word(struct buffer *out, const char *word)
{
	bool plain = *word;

	for (const char *next = word; *next; next++)
		plain &= isalnum((uint8_t)*next) || strchr("%+,-./:=@_", *next);
	if (plain) {
		buffer_printf(out, "%s", word);
		return;
	}
	vector_push(out, '\'');
	for (; *word; word++) {
		if (*word == '\'')
			buffer_printf(out, "'\\''");
		else
			vector_push(out, *word);
	}
	vector_push(out, '\'');
}

void text_append_arguments(struct buffer *out, const char *arguments, size_t length)
{
	/* A process that rewrites its title pads it with zeros. */
	while (length && !arguments[length - 1])
		length--;
	for (size_t at = 0; at < length;) {
		size_t word_length = strnlen(arguments + at, length - at);
		AUTO_FREE char *word = must_format("%.*s", (int)word_length, arguments + at);

		if (at)
			vector_push(out, ' ');
		if (word_length == length)
			buffer_printf(out, "%s", word);
		else
			text_append_shell_word(out, word);
		at += word_length + 1;
	}
}

bool text_starts_with(const char *text, const char *prefix)
{
	return !strncmp(text, prefix, strlen(prefix));
}

bool text_ends_with(const char *text, const char *suffix)
{
	size_t length = strlen(text);

	return length >= strlen(suffix) && !strcmp(text + length - strlen(suffix), suffix);
}

bool text_is_among(const char *text, const char *globs)
{
	for (const char *end; *globs; globs = *end ? end + 1 : end) {
		char glob[32];

		end = strchrnul(globs, ' ');
		if (*globs != *text && *globs != '*' && *globs != '[')
			continue;
		*(char *)mempcpy(glob, globs, MIN((size_t)(end - globs), sizeof(glob) - 1)) = 0;
		if (!fnmatch(glob, text, 0))
			return true;
	}
	return false;
}

const char *text_base_name(const char *path)
{
	return basename(path);
}

const char *text_plural(uint64_t count, const char *one, const char *many)
{
	return count == 1 ? one : many;
}

struct short_text text_count(uint64_t count)
{
	struct short_text result = { 0 };
	char digits[sizeof(result.text)];
	int length = snprintf(digits, sizeof(digits), "%" PRIu64, count);
	char *out = result.text;

	for (int index = 0; index < length; index++) {
		if (index && (length - index) % 3 == 0)
			*out++ = ',';
		*out++ = digits[index];
	}
	return result;
}

static struct short_text three_digits(double value, const char *unit)
{
	struct short_text result;
	int decimals = value < 9.995 ? 2 : value < 99.95 ? 1 : 0;

	snprintf(result.text, sizeof(result.text), "%.*f %s", decimals, value, unit);
	return result;
}

struct short_text text_duration(uint64_t ns)
{
	if (!ns)
		return (struct short_text){ "0 s" };
	if (ns < NS_PER_MS - NS_PER_US / 2)
		return three_digits((double)ns / NS_PER_US, "µs");
	if (ns < NS_PER_SECOND - NS_PER_MS / 2)
		return three_digits((double)ns / NS_PER_MS, "ms");
	return three_digits((double)ns / NS_PER_SECOND, "s");
}

struct short_text text_size(uint64_t bytes)
{
	struct short_text result;

	if (bytes >= 999500000)
		return three_digits((double)bytes / 1e9, "GB");
	if (bytes >= 999500)
		return three_digits((double)bytes / 1e6, "MB");
	if (bytes >= 1000)
		return three_digits((double)bytes / 1e3, "KB");
	snprintf(result.text, sizeof(result.text), "%" PRIu64 " B", bytes);
	return result;
}

struct short_text text_signal(int signal_number)
{
	const char *name = sigabbrev_np(signal_number);
	struct short_text result;

	if (name)
		snprintf(result.text, sizeof(result.text), "SIG%s", name);
	else
		snprintf(result.text, sizeof(result.text), "signal %d", signal_number);
	return result;
}

struct short_text text_percent(uint64_t part, uint64_t whole)
{
	struct short_text result = { "100%" };
	double percent = whole ? 100.0 * (double)part / (double)whole : 0;

	if (part < whole || !whole)
		snprintf(result.text, sizeof(result.text), "%.1f%%", MIN(percent, 99.9));
	return result;
}
