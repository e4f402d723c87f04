/* Text for people, fitted to where it is shown. */
#pragma once

#include <stdio.h>

#include "base/bytes.h"

struct terminal {
	FILE *out;
	size_t width;
	/* Only on a terminal, and not under NO_COLOR. */
	bool styled;
	/* For hints: the captures as a shell takes them, each after a space. Empty for the default
	 * one, and NULL if there is no file to name. */
	const char *captures;
};

struct terminal terminal_for(FILE *out);

/* Prints a name, which may hold any bytes, shortened or padded to exactly `width` columns. */
void terminal_cell(const struct terminal *terminal, const char *name, size_t width);

/* Prints text that is already printable, and a newline, within the width that `used` leaves. */
void terminal_rest_of_line(const struct terminal *terminal, struct buffer *text, size_t used);

enum style {
	STYLE_PLAIN,
	STYLE_BOLD,
	STYLE_DIM,
	STYLE_WORSE,
	STYLE_BETTER,
};

/* Start and end of a style; empty where there is no styling. */
const char *terminal_style(const struct terminal *terminal, enum style style);
const char *terminal_plain(const struct terminal *terminal);
