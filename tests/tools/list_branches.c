/* list-branches FILE: decodes the function at each address on standard input, as a return probe
 * would, and prints its start, its end, and then "undecoded" or each branch's address and kind. */
#include <inttypes.h>
#include <stdio.h>

#include "script/uprobes/file_code.h"

static void print_function(const struct function_code *function)
{
	printf("%" PRIx64 " %" PRIx64 "%s", function->start, function->end,
	       function->is_decoded ? "" : " undecoded");
	vector_for_each(branch, &function->branches) {
		const char *kind = branch->kind == INSTRUCTION_CALL ? "call" : "jump";

		printf(" %" PRIx64 ":%s:%" PRIx64, branch->address,
		       branch->kind == INSTRUCTION_RETURN ? "return" : kind, branch->target);
	}
	putchar('\n');
}

int main(int argc, char **argv)
{
	const struct target no_target = { 0 };
	struct points *points = points_new(&no_target, NULL);
	struct error err;
	const struct probed_file *file = probed_file_of_program(points, argv[argc - 1], &err);
	struct file_code *code = file ? file_code_of(file, &err) : NULL;
	char line[32];

	while (code && fgets(line, sizeof(line), stdin)) {
		const struct function_code *function =
			file_code_function(code, strtoull(line, NULL, 16));

		if (function)
			print_function(function);
	}
	if (!code)
		fprintf(stderr, "%s\n", err.message);
	points_free(points);
	return !code;
}
