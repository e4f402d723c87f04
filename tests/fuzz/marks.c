/* A program that a script probes: its USDT notes and their operands, and its dynamic strings. */
#include <unistd.h>

#include "base/file.h"
#include "script/points/probed_file.h"
#include "tests/fuzz/fuzz.h"

static void check_mark(struct points *points, const struct point *point)
{
	struct context_variable_list found = { 0 };

	points->environment.list_variables(points, &point->base, &found);
	vector_free(&found.variables);
	assert(point->user.argument_count <= MAX_MARK_ARGUMENTS);
	for (uint32_t index = 0; index < point->user.argument_count; index++)
		assert(point->user.arguments[index].location.memory_bytes <= sizeof(uint64_t));
}

void fuzz_one(struct slice input)
{
	/* A point's file must have a real path. */
	char path[] = "/tmp/bpfprof-marks-XXXXXX";
	AUTO_CLOSE int fd = mkstemp(path);
	const struct point_component components[] = { { "process", true, { .string = path } },
						      { "mark", true, { .string = "*" } } };
	const struct target no_target = { 0 };
	struct points *points = points_new(&no_target, &fuzz_warner);
	struct point_list found = { 0 };
	struct error err;

	if (fd < 0 || file_write_all(fd, input.next, input.left))
		abort();
	points->environment.find_points(
		points, &(struct point_pattern){ components, ARRAY_LENGTH(components) }, &found,
		&err);
	unlink(path);
	vector_for_each(point, &found.points)
		check_mark(points, point_of(*point));
	vector_for_each(file, &points->files) {
		if (probed_file_is_native(*file))
			probed_file_may_throw(*file);
	}
	vector_free(&found.points);
	points_free(points);
}
