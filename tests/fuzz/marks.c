/* A program that a script probes: its USDT notes and their operands, its dynamic strings, and the
 * code of its functions. */
#include <unistd.h>

#include "base/file.h"
#include "lang/ir.h"
#include "script/uprobes/plan.h"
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

static void plan_every_return(struct points *points, struct point_component program)
{
	const struct point_component components[] = { program,
						      { "function", true, { .string = "*" } },
						      { .name = "return" } };
	struct breakpoint_plan plan = { 0 };
	struct ir_handler handler = { 0 };
	struct point_list found = { 0 };
	struct error err;

	points->environment.find_points(
		points, &(struct point_pattern){ components, ARRAY_LENGTH(components) }, &found,
		&err);
	handler.sites.items = must_calloc(found.points.count + 1, sizeof(*handler.sites.items));
	vector_for_each(point, &found.points)
		handler.sites.items[handler.sites.count++].point = *point;
	breakpoint_plan_add(&plan, &handler, 0, &err);
	breakpoint_plan_free(&plan);
	free(handler.sites.items);
	vector_free(&found.points);
}

static void find_libraries(struct points *points)
{
	struct probed_file_list found = { 0 };
	struct error err;

	if (points->files.count && probed_file_is_native(points->files.items[0]))
		probed_file_libraries(points, points->files.items[0], 0, "libnone", &found, &err);
	vector_free(&found.files);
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
	plan_every_return(points, components[0]);
	find_libraries(points);
	unlink(path);
	vector_for_each(point, &found.points)
		check_mark(points, point_of(*point));
	vector_free(&found.points);
	points_free(points);
}
