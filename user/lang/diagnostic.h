/* Positions in a script, and errors that point at them. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/bytes.h"
#include "base/error.h"

struct script_source {
	/* A path, or "<input>". */
	const char *name;
	/* Need not end in a zero byte. */
	const char *text;
	size_t length;
	bool is_library;
	/* A library file of the user's own, from -I. */
	bool is_included;
};

static inline bool source_is_built_in(const struct script_source *source)
{
	return source->is_library && !source->is_included;
}

struct position {
	const struct script_source *source;
	uint32_t offset;
};

/* Appends FILE:LINE:COLUMN. Columns count characters, from 1. */
void position_append(struct buffer *out, struct position position);

/* Appends "FILE:LINE:COLUMN: message", then the line and a caret, without a final newline. */
void diagnostic_append(struct buffer *out, struct position position, const char *message);

/* The same, as an error; lines of the message after its first follow the caret. Returns -EINVAL. */
int diagnostic_set(struct error *err, struct position position, const char *format, ...)
	__attribute__((format(printf, 3, 4)));

#define NO_MORE_WARNINGS "further warnings about the script's text are not shown"

enum {
	MAX_WARNINGS = 100,
	NEAREST_NAME_BYTES = 256,
};

/* Finds the name that a mistyped one most likely meant. Set `wanted` and zero the rest. */
struct nearest {
	const char *wanted;
	/* Empty while no candidate is close enough. */
	char best[NEAREST_NAME_BYTES];
	size_t distance;
};

void nearest_consider(struct nearest *nearest, const char *candidate);

/* Adds a line "did you mean ...?" to err, if there is a candidate. Returns -err->code. */
int nearest_suggest(const struct nearest *nearest, struct error *err);
