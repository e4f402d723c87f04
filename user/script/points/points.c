/* Matching a pattern against the families' shapes, and the rest of the compiler's environment. */
#include <errno.h>
#include <fnmatch.h>
#include <sys/utsname.h>

#include "base/file.h"
#include "base/hash_map.h"
#include "script/points/family.h"
#include "script/points/user_dwarf.h"

static int refuse_for_dwarf(const struct match *match, struct error *err)
{
	(void)match;
	return error_set(
		err, ENOTSUP,
		"the kernel's DWARF is not read, so it has no probes on lines or inlined calls; "
		"nor has any code on labels, callees or nearest lines\n"
		"  probe a function, a mark or a tracepoint instead");
}

static int refuse_unsupported(const struct match *match, struct error *err)
{
	(void)match;
	return error_set(err, ENOTSUP,
			 "this kind of probe point needs SystemTap's kernel module, "
			 "and bpfprof does not have it");
}

static const struct point_form refused_forms[] = {
	{ "{kernel,module(\"NAME\")}.{statement(\"LINE\"),function(\"NAME\").inline}",
	  refuse_for_dwarf },
	{ "{kernel,module(\"NAME\")," USER_CODE "}.{statement(\"LINE\").nearest,"
	  "function(\"NAME\").{label(\"NAME\"),callee(\"NAME\"),callees}}",
	  refuse_for_dwarf },
	{ "{procfs{,(\"NAME\")}.{read,write},kernel.data{(\"NAME\"),(ADDRESS)}.{rw,write},"
	  "input.{char,line}," USER_CODE ".plt{,(\"NAME\")}{,.return}," PROCESS ".insn{,.block}}",
	  refuse_unsupported },
	{ NULL, NULL },
};

static const struct point_family refused_family = { .forms = refused_forms };

#define LIST_FAMILY(name) &name##_family,

static const struct point_family *const families[] = { FOR_EACH_FAMILY(LIST_FAMILY) &
						       refused_family };

struct shape {
	size_t component_count;
	const char *text;
	const struct point_family *family;
	point_finder *find;
};

static void expand_shapes(struct points *points, struct shape shape)
{
	const char *text = shape.text;
	const char *open = strchr(text, '{');
	VECTOR(const char *) separators = { 0 };
	int depth = 0;

	if (!open) {
		shape.text = arena_copy_text(&points->arena, text);
		for (; text; text = strchr(text + 1, '.'))
			shape.component_count++;
		vector_push(&points->shapes, shape);
		return;
	}
	for (const char *next = open; next == open || depth; next++) {
		depth += *next == '{';
		if (depth == 1 && strchr("{,}", *next))
			vector_push(&separators, next);
		depth -= *next == '}';
	}
	for (size_t index = 1; index < separators.count; index++) {
		const char *choice = separators.items[index - 1] + 1;
		AUTO_FREE char *chosen = must_format("%.*s%.*s%s", (int)(open - text), text,
						     (int)(separators.items[index] - choice),
						     choice, *vector_last(&separators) + 1);

		shape.text = chosen;
		expand_shapes(points, shape);
	}
	vector_free(&separators);
}

/* The match's names point into `shape`, which this cuts up. */
static bool match_shape(struct match *match, const struct point_pattern *pattern, char *shape)
{
	for (match->count = 0; shape && match->count < pattern->count; match->count++) {
		const struct point_component *given = &pattern->components[match->count];
		char *argument = strsep(&shape, ".");
		const char *name = strsep(&argument, "(");

		if (given->has_argument != (argument != NULL) ||
		    (argument && (*argument == '"') != (given->argument.string != NULL)) ||
		    fnmatch(given->name, name, 0))
			return false;
		match->components[match->count] = *given;
		match->components[match->count].name = name;
	}
	return !shape && match->count == pattern->count;
}

static bool is_refusal(const struct shape *shape)
{
	return shape->family == &refused_family;
}

static int find_points(void *context, const struct point_pattern *pattern, struct point_list *found,
		       struct error *err)
{
	struct points *points = context;
	size_t before = found->points.count;
	bool is_vague = false;

	for (size_t index = 0; index < pattern->count; index++)
		is_vague |= has_wildcard(pattern->components[index].name);
	error_set(err, ENOENT, "%s", "");
	vector_for_each(shape, &points->shapes) {
		struct match match = { .points = points, .family = shape->family, .found = found };
		AUTO_FREE char *words = NULL;

		if (shape->component_count != pattern->count || (is_vague && is_refusal(shape)))
			continue;
		words = must_strdup(shape->text);
		if (!match_shape(&match, pattern, words))
			continue;
		if (shape->find(&match, err) && err->code != ENOENT)
			return -err->code;
	}
	return found->points.count > before ? 0 : -ENOENT;
}

static const struct point_component *find_component(const struct match *match, const char *name)
{
	for (size_t index = 0; index < match->count; index++) {
		if (!strcmp(match->components[index].name, name))
			return &match->components[index];
	}
	return NULL;
}

bool match_has(const struct match *match, const char *component)
{
	return find_component(match, component) != NULL;
}

const struct ir_constant *match_argument(const struct match *match, const char *component)
{
	const struct point_component *found = find_component(match, component);

	return found && found->has_argument ? &found->argument : NULL;
}

static const char *spell(const struct match *match, const struct point *point, const char *filled)
{
	AUTO_BUFFER struct buffer name = { 0 };

	for (size_t index = 0; index < match->count; index++) {
		struct point_component component = match->components[index];
		const char **text = &component.argument.string;

		if (filled && !strcmp(component.name, filled))
			*text = point->symbol;
		else if (*text && point->file &&
			 !strcmp(component.name,
				 match_has(match, "library") ? "library" : "process"))
			*text = point->file->path;
		else if (!strcmp(component.name, "module") && point->kernel.module)
			*text = point->kernel.module;
		point_component_append(&name, &component);
	}
	return arena_copy(&match->points->arena, name.items, name.count);
}

static struct point *keep_point(struct points *points, const struct point *point, const char *name)
{
	struct point *kept = arena_allocate(&points->arena, sizeof(*kept));
	uint64_t shared[] = { (uintptr_t)point->family, point->is_return, point->selectors,
			      (uintptr_t)point->file, point->symbol != NULL };

	*kept = *point;
	kept->base.name = name;
	kept->base.is_in_user_code =
		point->family == &user_function_family || point->family == &mark_family;
	if (point->family == &user_function_family && point->user.instance)
		kept->base.place = point->user.address;
	kept->base.group = hash_bytes(shared, sizeof(shared), 0);
	if (point->symbol)
		kept->symbol = arena_copy_text(&points->arena, point->symbol);
	return kept;
}

struct point *match_add(const struct match *match, const struct point *point, const char *filled)
{
	struct point whole = *point;
	struct point *kept;

	whole.family = match->family;
	kept = keep_point(match->points, &whole, spell(match, point, filled));

	vector_push(&match->found->points, &kept->base);
	return kept;
}

bool has_wildcard(const char *pattern)
{
	return strpbrk(pattern, "*?[") != NULL;
}

char *function_pattern(const struct match *match, struct error *err)
{
	char *name = must_strdup(match_argument(match, "function")->string);
	char *file = name;

	strsep(&file, "@");
	if (!file || !strcmp(file, "*") || (!has_wildcard(name) && !strchr(file, ':')))
		return name;
	free(name);
	error_set(
		err, ENOTSUP,
		"choosing functions by their source file needs DWARF, and none is at hand for them\n"
		"  match them by name");
	return NULL;
}

bool name_matches(struct nearest *pattern, const char *name)
{
	if (has_wildcard(pattern->wanted))
		return !fnmatch(pattern->wanted, name, 0) || !strcmp(pattern->wanted, name);
	if (!strcmp(pattern->wanted, name))
		return true;
	/* Computing the edit distance to every kernel name would slow each lookup. */
	if (name[0] == pattern->wanted[0] &&
	    labs((long)(strlen(name) - strlen(pattern->wanted))) < 3)
		nearest_consider(pattern, name);
	return false;
}

static const char *point_shape(void *context, size_t index)
{
	const struct points *points = context;

	if (index >= points->shapes.count || is_refusal(&points->shapes.items[index]))
		return NULL;
	return points->shapes.items[index].text;
}

static const struct probe_point *entry_point(void *context, const struct probe_point *base)
{
	struct points *points = context;
	struct point entry = *point_of(base);
	const char *suffix = strstr(base->name, ".return");

	if (!entry.is_return)
		return NULL;
	while (strstr(suffix + 1, ".return"))
		suffix = strstr(suffix + 1, ".return");
	entry.is_return = false;
	entry.is_for_return = true;
	return &keep_point(points, &entry,
			   arena_copy(&points->arena, base->name, suffix - base->name))
			->base;
}

static void list_variables(void *context, const struct probe_point *base,
			   struct context_variable_list *found)
{
	const struct point *point = point_of(base);

	if (point->family->list_variables)
		point->family->list_variables(context, point, found);
}

static int find_type(void *context, const char *name, const char *module, uint32_t *type,
		     struct error *err)
{
	if (module && strchr(module, '<') == module)
		return error_set(err, ENOTSUP,
				 "the types of a header would need a compiler\n"
				 "  name a program that was built with them and -g, by its path");
	return kernel_types_find(&((struct points *)context)->types, name, type, err);
}

static struct c_type describe_type(void *context, uint32_t type)
{
	if (is_user_type(type))
		return user_dwarf_describe(context, type);
	return kernel_types_describe(&((struct points *)context)->types, type);
}

static void list_members(void *context, uint32_t type, struct c_member_list *found)
{
	if (is_user_type(type))
		user_dwarf_list_members(context, type, found);
	else
		kernel_types_list_members(&((struct points *)context)->types, type, found);
}

static int find_kernel_variable(void *context, const char *name, uint64_t *address, uint32_t *type,
				struct error *err)
{
	return kernel_types_find_variable(&((struct points *)context)->types, name, address, type,
					  err);
}

static bool find_enumerator(void *context, const char *name, int64_t *value)
{
	return kernel_types_find_enumerator(&((struct points *)context)->types, name, value);
}

static const char *kernel_config(void *context, const char *option)
{
	return kernel_config_value(context, option);
}

struct points *points_new(const struct target *target, const struct warner *warner)
{
	struct points *points = must_calloc(1, sizeof(*points));
	struct utsname system;

	uname(&system);
	points->target = target;
	points->warner = warner;
	points->types.arena = &points->arena;
	points->environment = (struct environment){
		.context = points,
		.find_points = find_points,
		.point_shape = point_shape,
		.entry_point = entry_point,
		.list_variables = list_variables,
		.find_type = find_type,
		.describe_type = describe_type,
		.list_members = list_members,
		.find_kernel_variable = find_kernel_variable,
		.find_user_type = user_dwarf_find_type,
		.find_user_variable = user_dwarf_find_variable,
		.find_enumerator = find_enumerator,
		.kernel_config = kernel_config,
		.kernel_release = arena_copy_text(&points->arena, system.release),
		.architecture = strcmp(system.machine, "aarch64") ? "x86_64" : "arm64",
	};
	for (size_t index = 0; index < ARRAY_LENGTH(families); index++) {
		for (const struct point_form *form = families[index]->forms; form->shapes; form++)
			expand_shapes(points, (struct shape){ 0, form->shapes, families[index],
							      form->find });
	}
	return points;
}

void points_free(struct points *points)
{
	if (!points)
		return;
	vector_for_each(selector, &points->selectors) {
		target_close(&(*selector)->process);
		target_request_free(&(*selector)->request);
	}
	user_dwarf_close(points);
	vector_for_each(file, &points->files)
		probed_file_close(*file);
	vector_free(&points->selectors);
	vector_free(&points->files);
	vector_free(&points->shapes);
	kernel_types_close(&points->types);
	buffer_free(&points->config);
	arena_free(&points->arena);
	free(points);
}

int perf_source_type(const char *name)
{
	AUTO_FREE char *path = must_format("/sys/bus/event_source/devices/%s/type", name);

	return (int)file_read_number(path, -1);
}
