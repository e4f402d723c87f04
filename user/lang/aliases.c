#include "lang/aliases.h"

#include <errno.h>
#include <fnmatch.h>
#include <inttypes.h>

#include "lang/library.h"

enum {
	MAX_ALIAS_DEPTH = 32,
	/* In the whole script: the patterns that are looked for, and the points that they find. */
	MAX_SEARCHES = 100000,
	MAX_MATCHES = 200000,
	/* How many components a `**` can add. */
	MAX_SPAN = 4,
};

struct search {
	struct compiler *compiler;
	struct matches matches;
	/* The script's point that is being followed. */
	struct position position;
	/* Why the latest point was not found, if more is known than that it was not. */
	const char *reason;
};

struct alias_list {
	VECTOR(const struct alias *) aliases;
};

static bool match_list(struct search *search, const struct points *points,
		       const struct point *suffixed, struct step step);

void point_component_append(struct buffer *text, const struct point_component *component)
{
	buffer_printf(text, "%s%s", text->count ? "." : "", component->name);
	if (component->argument.string)
		buffer_printf(text, "(\"%s\")", component->argument.string);
	else if (component->has_argument && !strcmp(component->name, "statement"))
		buffer_printf(text, "(%#" PRIx64 ")", component->argument.number);
	else if (component->has_argument)
		buffer_printf(text, "(%" PRId64 ")", component->argument.number);
}

static const char *spell(struct compiler *compiler, const struct point *point)
{
	struct buffer text = { 0 };

	vector_for_each(component, &point->components)
		point_component_append(&text, component);
	return compiler_keep(compiler, &text);
}

/* `head`, then the last `count` components of `tail`. */
static struct point with_suffix(struct compiler *compiler, const struct point *head,
				const struct point *tail, size_t count)
{
	struct point joined = *head;

	joined.components.capacity = joined.components.count;
	for (size_t index = tail->components.count - count; index < tail->components.count; index++)
		list_push(&compiler->scratch, &joined.components, tail->components.items[index]);
	return joined;
}

static const char *name_as_reached(struct compiler *compiler, const struct probe_point *found,
				   struct point name, const struct step *step)
{
	if (!step->alias)
		return found->name;
	for (; step->alias; step = step->outer)
		name = with_suffix(compiler, &step->alias->name, &name, step->suffix_count);
	return spell(compiler, &name);
}

static bool glob_matches(const char *pattern, const char *text)
{
	return strchr(pattern, '*') ? !fnmatch(pattern, text, 0) : !strcmp(pattern, text);
}

static bool component_matches(const struct point_component *pattern,
			      const struct point_component *name)
{
	if (!glob_matches(pattern->name, name->name) ||
	    pattern->has_argument != name->has_argument ||
	    !pattern->argument.string != !name->argument.string)
		return false;
	if (name->argument.string)
		return glob_matches(pattern->argument.string, name->argument.string);
	return pattern->argument.number == name->argument.number;
}

static bool starts_with(const struct point *pattern, const struct point *name)
{
	if (name->components.count > pattern->components.count)
		return false;
	for (size_t index = name->components.count; index--;)
		if (!component_matches(&pattern->components.items[index],
				       &name->components.items[index]))
			return false;
	return true;
}

/* Another name for one of the library's aliases, such as syscall.pread. A wildcard that matched
 * both would fire twice. */
static bool is_synonym(const struct alias *alias)
{
	const struct point *target = alias->definition->points.items;

	return source_is_built_in(alias->name.position.source) &&
	       alias->definition->points.count == 1 &&
	       target->components.count == alias->name.components.count &&
	       !strcmp(target->components.items[0].name, alias->name.components.items[0].name);
}

static void add_aliases(struct compiler *compiler, const struct symbol *symbol,
			const struct point *pattern, const struct step *steps,
			struct alias_list *found)
{
	vector_for_each(alias, &symbol->aliases) {
		const struct step *step = steps;

		if (!starts_with(pattern, &(*alias)->name))
			continue;
		if (is_synonym(*alias) &&
		    strchr(pattern->components.items[(*alias)->name.components.count - 1].name,
			   '*'))
			continue;
		/* The library's aliases mean the same whatever a script defines. */
		if (pattern->position.source->is_library &&
		    !(*alias)->name.position.source->is_library)
			continue;
		while (step && step->alias != *alias)
			step = step->outer;
		if (!step)
			list_push(&compiler->scratch, &found->aliases, *alias);
	}
}

static struct alias_list find_aliases(struct compiler *compiler, const struct point *pattern,
				      const struct step *steps)
{
	const char *first = pattern->components.items[0].name;
	struct alias_list found = { 0 };

	if (!strchr(first, '*')) {
		struct symbol *symbol = compiler_named(compiler, first);

		library_search(compiler, symbol, DEFINES_ALIAS);
		add_aliases(compiler, symbol, pattern, steps, &found);
		return found;
	}
	library_load_all(compiler);
	vector_for_each(symbol, &compiler->all_symbols)
		if (*(*symbol)->name != '_')
			add_aliases(compiler, *symbol, pattern, steps, &found);
	return found;
}

/* `a.b` takes no suffix `c` where there is an alias `a.b.c`. */
static bool is_shadowed(const struct alias *alias, const struct alias_list *found)
{
	vector_for_each(other, &found->aliases)
		if ((*other)->name.components.count > alias->name.components.count &&
		    starts_with(&(*other)->name, &alias->name))
			return true;
	return false;
}

static bool match_concrete(struct search *search, const struct point *point,
			   const struct step *step)
{
	struct compiler *compiler = search->compiler;
	const struct environment *environment = compiler->environment;
	struct point_pattern pattern = { point->components.items, point->components.count };
	struct point_list found = { 0 };
	struct error *err = compiler->err;
	int status;

	*err->message = 0;
	status = environment->find_points(environment->context, &pattern, &found, err);
	vector_for_each(concrete, &found.points)
		list_push(&compiler->scratch, &search->matches,
			  (struct match){ *concrete,
					  name_as_reached(compiler, *concrete, *point, step),
					  step });
	compiler->match_count += found.points.count;
	vector_free(&found.points);
	if (compiler->match_count > MAX_MATCHES)
		compiler_fail(compiler, search->position,
			      "aliases and wildcards expand to more than %d probe points",
			      MAX_MATCHES);
	if (status == -ENOENT && *err->message)
		search->reason = compiler_format(compiler, "%s", err->message);
	if (status >= 0 || status == -ENOENT)
		return status >= 0;
	while (step->outer && step->written->position.source->is_library)
		step = step->outer;
	compiler_fail(compiler, step->written->position, "%s", err->message);
}

static bool match_simple(struct search *search, const struct point *pattern,
			 const struct step *step)
{
	struct alias_list found = find_aliases(search->compiler, pattern, step);
	bool is_found = false;

	vector_for_each(alias, &found.aliases) {
		size_t extra = pattern->components.count - (*alias)->name.components.count;

		if (!extra || !is_shadowed(*alias, &found))
			is_found |= match_list(search, &(*alias)->definition->points, pattern,
					       (struct step){ NULL, *alias, extra, step });
	}
	if (!is_found || strchr(pattern->components.items[0].name, '*'))
		is_found |= match_concrete(search, pattern, step);
	return is_found;
}

/* `a**b` expands to `a*b`, `a*.*b`, `a*.*.*b` and so on. */
static struct point spread(struct compiler *compiler, const struct point *pattern, size_t index,
			   size_t span)
{
	struct point_component last = pattern->components.items[index];
	const char *rest = strstr(last.name, "**") + 1;
	const char *head = compiler_format(compiler, "%.*s", (int)(rest - last.name), last.name);
	struct point point = *pattern;

	point.components.count = point.components.capacity = index;
	for (size_t added = 0; added < span; added++)
		list_push(&compiler->scratch, &point.components,
			  (struct point_component){ .name = added ? "*" : head });
	last.name = compiler_format(compiler, "%s%s", span ? "*" : head, rest + 1);
	list_push(&compiler->scratch, &point.components, last);
	return with_suffix(compiler, &point, pattern, pattern->components.count - index - 1);
}

static bool match_pattern(struct search *search, const struct point *pattern,
			  const struct step *step)
{
	bool is_found = false;
	size_t index = 0;

	/* The environment stores a name for each point that it finds, so count that text. */
	vector_for_each(component, &pattern->components)
		compiler_count_text(search->compiler, search->position,
				    strlen(component->name) +
					    strlen(component->argument.string
							   ? component->argument.string
							   : ""));
	if (++search->compiler->search_count > MAX_SEARCHES)
		compiler_fail(search->compiler, search->position,
			      "aliases and wildcards expand to more than %d patterns",
			      MAX_SEARCHES);
	while (index < pattern->components.count &&
	       !strstr(pattern->components.items[index].name, "**"))
		index++;
	if (index == pattern->components.count)
		return match_simple(search, pattern, step);
	compiler_descend(search->compiler, pattern->position);
	for (size_t span = 0; span <= MAX_SPAN; span++) {
		struct point simpler = spread(search->compiler, pattern, index, span);

		is_found |= match_pattern(search, &simpler, step);
	}
	compiler_ascend(search->compiler);
	return is_found;
}

static bool is_return(const struct point *point)
{
	return !strcmp(vector_last(&point->components)->name, "return");
}

static void fail_unknown(struct search *search, const struct point *point)
{
	struct compiler *compiler = search->compiler;
	const struct environment *environment = compiler->environment;
	struct nearest nearest = { .wanted = spell(compiler, point) };
	const char *shape;

	if (search->reason)
		compiler_fail(compiler, point->position, "cannot probe %s: %s", nearest.wanted,
			      search->reason);
	library_load_all(compiler);
	vector_for_each(symbol, &compiler->all_symbols) {
		vector_for_each(alias, &(*symbol)->aliases) {
			const char *name = spell(compiler, &(*alias)->name);

			nearest_consider(&nearest, name);
			if (is_return(point))
				nearest_consider(&nearest,
						 compiler_format(compiler, "%s.return", name));
		}
	}
	for (size_t index = 0; (shape = environment->point_shape(environment->context, index));
	     index++)
		nearest_consider(&nearest, shape);
	compiler_fail(compiler, point->position, "unknown probe point %s%s", nearest.wanted,
		      compiler_suggestion(compiler, &nearest));
}

/* A script that names syscall.open beside syscall.openat should run where there is only one. */
static bool is_absent_by_design(struct compiler *compiler, const struct point *pattern)
{
	struct alias_list found = find_aliases(compiler, pattern, NULL);

	vector_for_each(alias, &found.aliases) {
		size_t extra = pattern->components.count - (*alias)->name.components.count;

		if ((*alias)->name.position.source->is_library &&
		    (*alias)->definition->points.items[0].is_optional &&
		    (!extra || (extra == 1 && is_return(pattern))))
			return true;
	}
	return false;
}

static void check_depth(struct compiler *compiler, const struct step *step)
{
	size_t depth = 0;

	for (const struct step *outer = step; outer->alias; outer = outer->outer)
		if (++depth > MAX_ALIAS_DEPTH)
			compiler_fail(compiler, step->alias->name.position,
				      "aliases are nested more than %d deep", MAX_ALIAS_DEPTH);
}

/* Adds all of an alias's required points, or none of its points. */
static bool match_list(struct search *search, const struct points *points,
		       const struct point *suffixed, struct step step)
{
	struct compiler *compiler = search->compiler;
	size_t earlier_count = search->matches.count;

	check_depth(compiler, &step);
	vector_for_each(written, points) {
		struct point pattern = with_suffix(compiler, written, suffixed, step.suffix_count);
		struct step *kept = NEW(&compiler->scratch, struct step);
		bool is_found;

		*kept = step;
		kept->written = written;
		if (!step.alias) {
			search->reason = NULL;
			search->position = written->position;
		}
		is_found = match_pattern(search, &pattern, kept);
		if (is_found && written->is_sufficient)
			break;
		if (is_found || written->is_optional)
			continue;
		if (!step.alias && is_absent_by_design(compiler, written)) {
			compiler_warn(compiler, written->position,
				      "this machine has no %s, so it never fires",
				      spell(compiler, written));
			continue;
		}
		if (!step.alias)
			fail_unknown(search, written);
		if (!search->reason && !step.suffix_count && !written->position.source->is_library)
			search->reason =
				compiler_format(compiler, "it stands for %s, which is unknown",
						spell(compiler, written));
		search->matches.count = earlier_count;
		return false;
	}
	return search->matches.count > earlier_count;
}

struct matches match_points(struct compiler *compiler, const struct points *points)
{
	struct search search = { .compiler = compiler };

	match_list(&search, points, points->items, (struct step){ 0 });
	return search.matches;
}
