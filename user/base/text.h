/* Text for people. Names come from the target and may hold any bytes, so they are escaped. */
#pragma once

#include "base/bytes.h"

/* Whether the byte is inside a UTF-8 sequence. */
static inline bool text_is_continuation(uint8_t byte)
{
	return (byte & 0xc0) == 0x80;
}

/* The length of the valid UTF-8 sequence that starts `text`, or 0. */
size_t text_decode(const char *text, uint32_t *code_point);

/* Whether a terminal or a line-based reader would act on the character. */
bool text_is_control(uint32_t code_point);

/* Appends `text` as valid UTF-8. Control characters and broken bytes become \xNN. */
void text_append_printable(struct buffer *out, const char *text);

/* The same, in a string that the caller frees. */
char *text_printable(const char *text);

/* Two lowercase digits for each byte, in a string that the caller frees. */
char *text_hex(const uint8_t *bytes, size_t length);

/* The terminal columns that valid UTF-8 takes: two for a CJK character, none for an accent. */
size_t text_width(const char *text);

/* Shortens valid UTF-8 in place to at most `width` columns, the last of them an ellipsis. */
void text_shorten(struct buffer *text, size_t width);

/* The same by code points, which bounds the bytes as a width does not. */
void text_limit_characters(struct buffer *text, size_t count);

/* Appends a word so that a shell would read it back unchanged. */
void text_append_shell_word(struct buffer *out, const char *word);

/* Appends zero-separated arguments, as in /proc/PID/cmdline, as a shell command. */
void text_append_arguments(struct buffer *out, const char *arguments, size_t length);

bool text_starts_with(const char *text, const char *prefix);
bool text_ends_with(const char *text, const char *suffix);

/* Whether it matches one of the globs, which have spaces between them. */
bool text_is_among(const char *text, const char *globs);

/* What follows the last slash. */
const char *text_base_name(const char *path);

const char *text_plural(uint64_t count, const char *one, const char *many);

/* Returned by value, so that several fit in one printf. */
struct short_text {
	char text[32];
};

struct short_text text_count(uint64_t count);     /* 1,171 */
struct short_text text_duration(uint64_t ns);     /* 1.62 s */
struct short_text text_size(uint64_t bytes);      /* 46 KB */
struct short_text text_signal(int signal_number); /* SIGTERM */

/* With one decimal; only all of `whole` reads 100%. */
struct short_text text_percent(uint64_t part, uint64_t whole);

static inline const char *text_or_unnamed(const char *name)
{
	return *name ? name : "[unnamed]";
}
