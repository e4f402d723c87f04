/* From a script's text to its IR. */
#pragma once

#include "lang/environment.h"

enum {
	MAX_SCRIPT_BYTES = 1 << 20,
};

struct compile_request {
	/* Like the library and the environment, it must outlive the program. */
	const struct script_source *script;
	const struct script_source *library;
	size_t library_count;
	const struct environment *environment;
	/* $1, @1 and so on. */
	char *const *arguments;
	size_t argument_count;
	/* NAME=VALUE, from -G. */
	char *const *presets;
	size_t preset_count;
	/* A $variable that is missing, or whose memory cannot be read, gives 0. */
	bool skips_bad_variables;
	struct warner warner;
};

/* Returns NULL and fills err on failure. Globals that are written but never read get an `end`
 * handler that prints them. The caller frees the program with ir_program_free. */
struct ir_program *compile_script(const struct compile_request *request, struct error *err);

/* Checks the syntax alone, which needs only the environment's answers for conditionals. */
int compile_syntax_only(const struct compile_request *request, struct error *err);

/* For -l and -L: the request's script is a probe point pattern. Appends a line for each alias or
 * point that matches, sorted. */
int compile_list_points(const struct compile_request *request, bool with_variables,
			struct buffer *out, struct error *err);
