/* Probe points. Braces are expanded here, so that later stages see plain lists of components. */
#include "lang/parser.h"

enum {
	MAX_COMPONENTS = 16,
	MAX_ALTERNATIVES = 4096,
	/* Each multiplies the patterns to be tried. */
	MAX_DOUBLE_STARS = 2,
	/* In the whole script, counting each step of brace expansion. */
	MAX_WRITTEN_POINTS = 50000,
};

static struct points parse_path(struct parser *parser);

static void count_point(struct parser *parser, struct position position)
{
	if (!position.source->is_library && ++parser->compiler->point_count > MAX_WRITTEN_POINTS)
		compiler_fail(
			parser->compiler, position,
			"the script is too large: the limit is %d components of probe points, once braces are expanded",
			MAX_WRITTEN_POINTS);
}

static bool is_name_part(const struct token *token)
{
	return token->kind == TOKEN_NAME || token_is(token, "*");
}

/* component: (NAME | "*") {NAME | NUMBER | "*"} ["(" literal ")"] */
static struct point parse_component(struct parser *parser)
{
	struct point point = { .position = parser->next->position };
	struct point_component component = { 0 };
	struct buffer name = { 0 };

	if (!is_name_part(parser->next))
		token_fail_expected(parser->compiler, parser->next, "a probe point");
	do
		buffer_printf(&name, "%s", parser->next++->text);
	while (parser->next->is_joined &&
	       (is_name_part(parser->next) || parser->next->kind == TOKEN_NUMBER));
	component.name = compiler_keep(parser->compiler, &name);
	if (parser_accept(parser, "(")) {
		component.has_argument = true;
		component.argument = parse_literal(parser);
		parser_expect(parser, ")");
	}
	list_push(&parser->compiler->scratch, &point.components, component);
	return point;
}

/* mark: ["?" | "!"] */
static void parse_mark(struct parser *parser, struct points *points)
{
	bool is_sufficient = parser_accept(parser, "!");
	bool is_optional = is_sufficient || parser_accept(parser, "?");

	vector_for_each(point, points) {
		point->is_sufficient |= is_sufficient;
		point->is_optional |= is_optional;
	}
}

/* step: component | "{" path mark {"," path mark} "}" */
static struct points parse_step(struct parser *parser)
{
	struct arena *scratch = &parser->compiler->scratch;
	struct points all = { 0 };

	if (!parser_accept(parser, "{")) {
		count_point(parser, parser->next->position);
		list_push(scratch, &all, parse_component(parser));
		return all;
	}
	compiler_descend(parser->compiler, parser->next->position);
	do {
		struct points some = parse_path(parser);

		parse_mark(parser, &some);
		vector_for_each(point, &some)
			list_push(scratch, &all, *point);
	} while (parser_accept(parser, ","));
	compiler_ascend(parser->compiler);
	parser_expect(parser, "}");
	return all;
}

static struct point join(struct parser *parser, const struct point *head, const struct point *tail)
{
	struct point joined = { .position = head->position,
				.is_optional = head->is_optional || tail->is_optional,
				.is_sufficient = head->is_sufficient || tail->is_sufficient };

	count_point(parser, head->position);
	if (head->components.count + tail->components.count > MAX_COMPONENTS)
		compiler_fail(parser->compiler, head->position,
			      "a probe point can have at most %d components", MAX_COMPONENTS);
	vector_for_each(component, &head->components)
		list_push(&parser->compiler->scratch, &joined.components, *component);
	vector_for_each(component, &tail->components)
		list_push(&parser->compiler->scratch, &joined.components, *component);
	return joined;
}

/* path: step {"." step} */
static struct points parse_path(struct parser *parser)
{
	struct points heads = parse_step(parser);

	while (parser_accept(parser, ".")) {
		struct points tails = parse_step(parser);
		struct points joined = { 0 };

		if (heads.count * tails.count > MAX_ALTERNATIVES)
			compiler_fail(parser->compiler, parser->next[-1].position,
				      "braces can stand for at most %d probe points",
				      MAX_ALTERNATIVES);
		vector_for_each(head, &heads)
			vector_for_each(tail, &tails)
				list_push(&parser->compiler->scratch, &joined,
					  join(parser, head, tail));
		heads = joined;
	}
	return heads;
}

static void check_double_stars(struct parser *parser, const struct point *point)
{
	size_t count = 0;

	vector_for_each(component, &point->components)
		for (const char *next = component->name; (next = strstr(next, "**")); next++)
			count++;
	if (count > MAX_DOUBLE_STARS)
		compiler_fail(parser->compiler, point->position,
			      "a probe point can have ** at most %d times", MAX_DOUBLE_STARS);
}

/* points: path mark ["if" "(" expression ")"] {"," points} */
struct points parse_points(struct parser *parser)
{
	struct points all = { 0 };

	do {
		struct points some = parse_path(parser);
		struct ast *condition = NULL;

		parse_mark(parser, &some);
		if (parser_accept(parser, "if")) {
			parser_expect(parser, "(");
			condition = parse_expression(parser);
			parser_expect(parser, ")");
		}
		vector_for_each(point, &some) {
			check_double_stars(parser, point);
			point->condition = condition;
			list_push(&parser->compiler->scratch, &all, *point);
		}
	} while (parser_accept(parser, ","));
	return all;
}
