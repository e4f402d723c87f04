/* Writes compact JSON as it goes. Each value takes its key, which is NULL outside an object. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

#include "format/stream.h"

/* Zero it, then set `out` or `stream`. Write errors are left there. It needs no heap. */
struct json {
	FILE *out;
	struct stream *stream;
	/* Control characters too become \xNN, for readers that would pass them on to a terminal. */
	bool spells_out_controls;
	bool needs_comma;
};

void json_open_object(struct json *json, const char *key);
void json_close_object(struct json *json);
void json_open_array(struct json *json, const char *key);
void json_close_array(struct json *json);

/* Takes any bytes: one that is not UTF-8 becomes the four characters \xNN. NULL gives null. */
void json_string(struct json *json, const char *key, const char *text);
void json_unsigned(struct json *json, const char *key, uint64_t value);
void json_signed(struct json *json, const char *key, int64_t value);

/* Exactly `value` divided by ten to the power of `decimals`, which is at most 19. */
void json_decimal(struct json *json, const char *key, uint64_t value, unsigned int decimals);

/* Digits that read back as `value`, in any locale. Infinities and NaN give null. */
void json_double(struct json *json, const char *key, double value);
void json_bool(struct json *json, const char *key, bool value);
void json_null(struct json *json, const char *key);

/* A value that is JSON already. */
void json_verbatim(struct json *json, const char *key, const char *text, size_t length);

/* Ends a top-level value. */
void json_end_line(struct json *json);
