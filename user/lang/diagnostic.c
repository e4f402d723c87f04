#include "lang/diagnostic.h"

#include <ctype.h>
#include <errno.h>

#include "base/text.h"

enum {
	/* Of a long line, only this much is shown on each side of the caret. */
	EXCERPT_BYTES = 100,
};

/* LF, or a CR that no LF follows. */
static bool ends_line(const struct script_source *source, size_t at)
{
	if (source->text[at] == '\r')
		return at + 1 == source->length || source->text[at + 1] != '\n';
	return source->text[at] == '\n';
}

static size_t line_start(struct position position)
{
	const char *text = position.source->text;
	size_t start = position.offset;

	while (start && !ends_line(position.source, start - 1))
		start--;
	if (!start && position.offset >= 3 && !memcmp(text, "\xef\xbb\xbf", 3))
		return 3;
	return start;
}

void position_append(struct buffer *out, struct position position)
{
	const char *text = position.source->text;
	size_t line = 1;
	size_t column = 1;

	for (size_t at = 0; at < position.offset; at++)
		line += ends_line(position.source, at);
	for (size_t at = line_start(position); at < position.offset; at++)
		column += !text_is_continuation(text[at]);
	buffer_printf(out, "%s:%zu:%zu", position.source->name, line, column);
}

static void append_excerpt(struct buffer *out, const char *text, size_t length)
{
	AUTO_FREE char *copy = must_calloc(length + 1, 1);

	for (size_t at = 0; at < length; at++)
		copy[at] = (char)(text[at] == '\t' || !text[at] ? ' ' : text[at]);
	text_append_printable(out, copy);
}

void diagnostic_append(struct buffer *out, struct position position, const char *message)
{
	const char *text = position.source->text;
	size_t start = line_start(position);
	size_t end = position.offset;
	size_t shown_from;
	size_t indent;

	if (position.offset - start > EXCERPT_BYTES)
		start = position.offset - EXCERPT_BYTES;
	while (start < position.offset &&
	       (text_is_continuation(text[start]) || isblank(text[start])))
		start++;
	while (end < position.source->length && text[end] != '\n' && text[end] != '\r' &&
	       (end - position.offset < EXCERPT_BYTES || text_is_continuation(text[end])))
		end++;

	position_append(out, position);
	buffer_printf(out, ": %s\n", message);
	shown_from = out->count;
	buffer_printf(out, "    ");
	append_excerpt(out, text + start, position.offset - start);
	indent = text_width(buffer_text(out) + shown_from);
	append_excerpt(out, text + position.offset, end - position.offset);
	buffer_printf(out, "\n%*s^", (int)indent, "");
}

int diagnostic_set(struct error *err, struct position position, const char *format, ...)
{
	struct buffer text = { 0 };
	AUTO_FREE char *message = NULL;
	va_list arguments;
	char *advice;

	va_start(arguments, format);
	message = must_vformat(format, arguments);
	va_end(arguments);
	advice = strchr(message, '\n');
	if (advice)
		*advice++ = 0;
	diagnostic_append(&text, position, message);
	if (advice)
		buffer_printf(&text, "\n%s", advice);
	error_set(err, EINVAL, "%s", buffer_text(&text));
	vector_free(&text);
	return -EINVAL;
}

/* Insertions, deletions, substitutions and swaps of neighbours. */
static size_t edit_distance(const char *from, const char *to)
{
	size_t rows[3][NEAREST_NAME_BYTES] = { 0 };
	size_t length = strlen(to);
	size_t row;

	for (size_t column = 0; column <= length; column++)
		rows[0][column] = column;
	for (row = 1; from[row - 1]; row++) {
		size_t *current = rows[row % 3];
		const size_t *above = rows[(row + 2) % 3];
		const size_t *two_above = rows[(row + 1) % 3];

		current[0] = row;
		for (size_t column = 1; column <= length; column++) {
			size_t best = above[column - 1] + (from[row - 1] != to[column - 1]);

			best = MIN(best, MIN(above[column], current[column - 1]) + 1);
			if (row > 1 && column > 1 && from[row - 1] == to[column - 2] &&
			    from[row - 2] == to[column - 1])
				best = MIN(best, two_above[column - 2] + 1);
			current[column] = best;
		}
	}
	return rows[(row - 1) % 3][length];
}

void nearest_consider(struct nearest *nearest, const char *candidate)
{
	size_t wanted_length = strlen(nearest->wanted);
	size_t length = strlen(candidate);
	size_t allowed = *nearest->best ? nearest->distance - 1 : (wanted_length + 1) / 3;
	size_t distance;

	if (length >= NEAREST_NAME_BYTES ||
	    MAX(length, wanted_length) - MIN(length, wanted_length) > allowed)
		return;
	distance = edit_distance(nearest->wanted, candidate);
	if (!distance || distance > allowed)
		return;
	memcpy(nearest->best, candidate, length + 1);
	nearest->distance = distance;
}

int nearest_suggest(const struct nearest *nearest, struct error *err)
{
	if (!*nearest->best)
		return -err->code;
	return error_append(err, "\n  did you mean %s?", nearest->best);
}
