/* The top level of a script, and what the other rules build on. */
#include "lang/parser.h"

#include "lang/preprocessor.h"

static const char *const keywords[] = {
	"probe",   "global", "private", "function", "if",     "else",   "for",
	"foreach", "in",     "limit",   "while",    "return", "delete", "break",
	"next",    "try",    "catch",   "continue", "string", "long",
};

bool parser_accept(struct parser *parser, const char *text)
{
	if (!token_is(parser->next, text))
		return false;
	parser->next++;
	return true;
}

void parser_expect(struct parser *parser, const char *text)
{
	if (!parser_accept(parser, text))
		token_fail_expected(parser->compiler, parser->next,
				    compiler_format(parser->compiler, "'%s'", text));
}

struct symbol *parse_name(struct parser *parser, const char *what)
{
	const struct token *token = parser->next;
	bool is_plain = token->kind == TOKEN_NAME && !strchr("@$", *token->text);

	for (size_t index = 0; index < ARRAY_LENGTH(keywords); index++)
		is_plain &= !token_is(token, keywords[index]);
	if (!is_plain)
		token_fail_expected(parser->compiler, token, what);
	parser->next++;
	return token->symbol;
}

/* literal: STRING {STRING} | ["-"] NUMBER */
struct ir_constant parse_literal(struct parser *parser)
{
	struct buffer text = { 0 };
	uint64_t number;
	bool is_negative;

	if (parser->next->kind == TOKEN_STRING) {
		for (; parser->next->kind == TOKEN_STRING; parser->next++)
			buffer_append(&text, parser->next->text, strlen(parser->next->text));
		return (struct ir_constant){ .string = compiler_keep(parser->compiler, &text) };
	}
	is_negative = parser_accept(parser, "-");
	if (parser->next->kind != TOKEN_NUMBER)
		token_fail_expected(parser->compiler, parser->next, "a number or a string");
	number = parser->next++->number;
	return (struct ir_constant){ .number = (int64_t)(is_negative ? -number : number) };
}

struct ast *ast_new(struct parser *parser, enum ast_kind kind, struct position position)
{
	struct ast *node = NEW(&parser->compiler->scratch, struct ast);

	node->kind = kind;
	node->position = position;
	return node;
}

void ast_add(struct parser *parser, struct ast *parent, struct ast *child)
{
	list_push(&parser->compiler->scratch, &parent->children, child);
	if (child)
		parent->height = MAX(parent->height, child->height + 1);
	if (parent->height > MAX_NESTING)
		compiler_fail(parser->compiler, parent->position,
			      "nested too deeply: the limit is %d levels", MAX_NESTING);
}

struct variable *variable_new(struct compiler *compiler, struct symbol *symbol,
			      struct position position, bool is_global)
{
	struct variable *variable = NEW(&compiler->program->arena, struct variable);
	size_t type_count = is_global ? 1 + IR_MAX_KEYS : 1;

	variable->symbol = symbol;
	variable->ir.name = symbol->name;
	variable->ir.position = position;
	variable->ir.is_global = is_global;
	variable->types = arena_allocate(&compiler->scratch, type_count * sizeof(struct type_set));
	if (is_global)
		list_push(&compiler->scratch, &compiler->globals, variable);
	return variable;
}

/* annotation: [":" ("long" | "string")] */
static void parse_annotation(struct parser *parser, struct type_set *type)
{
	if (!parser_accept(parser, ":"))
		return;
	type->shown_at = parser->next->position;
	if (parser_accept(parser, "long"))
		type->type = TYPE_LONG;
	else if (parser_accept(parser, "string"))
		type->type = TYPE_STRING;
	else
		token_fail_expected(parser->compiler, parser->next, "'long' or 'string'");
}

static uint32_t parse_capacity(struct parser *parser)
{
	enum {
		MAX_CAPACITY = 1 << 24
	};
	struct position position = parser->next->position;
	struct ir_constant size = parse_literal(parser);

	if (size.number < 1 || size.number > MAX_CAPACITY)
		compiler_fail(parser->compiler, position, "an array's size must be from 1 to %d",
			      MAX_CAPACITY);
	parser_expect(parser, "]");
	return size.number;
}

/* global: NAME annotation ["%"] ["[" NUMBER "]"] ["=" literal] */
static void parse_global(struct parser *parser, bool is_private)
{
	struct compiler *compiler = parser->compiler;
	struct position position = parser->next->position;
	struct symbol *symbol = parse_name(parser, "a variable's name");
	struct variable *global = variable_new(compiler, symbol, position, true);

	compiler_count_definition(compiler, DEFINES_GLOBAL, position);
	vector_for_each(other, &symbol->globals)
		if ((*other)->ir.position.source == position.source)
			compiler_fail(compiler, position, "global %s is declared twice",
				      symbol->name);
	list_push(&compiler->scratch, &symbol->globals, global);
	global->is_private = is_private;
	parse_annotation(parser, global->types);
	global->ir.wraps = parser_accept(parser, "%");
	if (parser_accept(parser, "["))
		global->ir.capacity = parse_capacity(parser);
	if (!parser_accept(parser, "="))
		return;
	if (global->ir.wraps || global->ir.capacity)
		compiler_fail(compiler, position, "an array cannot have an initial value");
	global->shaped_at = position;
	global->ir.initial = parse_literal(parser);
	if (global->types->type &&
	    (global->types->type == TYPE_STRING) != !!global->ir.initial.string)
		compiler_fail(compiler, position, "the initial value is not of the declared type");
	global->types->type = global->ir.initial.string ? TYPE_STRING : TYPE_LONG;
	global->types->shown_at = position;
}

/* parameter: NAME annotation */
static void parse_parameter(struct parser *parser, struct function *function)
{
	struct compiler *compiler = parser->compiler;
	struct position position = parser->next->position;
	struct symbol *symbol = parse_name(parser, "a parameter's name");
	struct variable *parameter = variable_new(compiler, symbol, position, false);

	if (function->parameters.count == MAX_PARAMETERS)
		compiler_fail(compiler, position, "a function can have at most %d parameters",
			      MAX_PARAMETERS);
	vector_for_each(other, &function->parameters)
		if ((*other)->symbol == symbol)
			compiler_fail(compiler, position, "there are two parameters named %s",
				      symbol->name);
	parameter->is_written = true;
	parse_annotation(parser, parameter->types);
	list_push(&compiler->scratch, &function->parameters, parameter);
}

/* function: NAME annotation "(" [parameter {"," parameter}] ")" [":" NUMBER] block */
static void parse_function(struct parser *parser, bool is_private)
{
	struct compiler *compiler = parser->compiler;
	struct function *function = NEW(&compiler->program->arena, struct function);
	struct symbol *symbol;

	function->ir.position = parser->next->position;
	compiler_count_definition(compiler, DEFINES_FUNCTION, function->ir.position);
	symbol = parse_name(parser, "a function's name");
	function->ir.name = symbol->name;
	function->is_private = is_private;
	parse_annotation(parser, &function->result);
	parser_expect(parser, "(");
	if (!parser_accept(parser, ")")) {
		do
			parse_parameter(parser, function);
		while (parser_accept(parser, ","));
		parser_expect(parser, ")");
	}
	function->ir.parameter_count = function->parameters.count;
	function->priority = parser_accept(parser, ":") ? parse_literal(parser).number : 1;
	parser->is_in_function = true;
	function->source = parse_block(parser);
	parser->is_in_function = false;
	list_push(&compiler->scratch, &symbol->functions, function);
}

/* probe: points [("=" | "+=") points] block */
static void parse_probe(struct parser *parser)
{
	struct compiler *compiler = parser->compiler;
	struct probe *probe = NEW(&compiler->scratch, struct probe);
	struct points names;
	bool is_epilogue;

	probe->position = parser->next->position;
	probe->points = parse_points(parser);
	is_epilogue = parser_accept(parser, "+=");
	if (!is_epilogue && !parser_accept(parser, "=")) {
		/* Those that print unread globals are not the script's. */
		if (!compiler->instances.count)
			compiler_count_definition(compiler, DEFINES_ALIAS, probe->position);
		probe->body = parse_block(parser);
		list_push(&compiler->scratch, &compiler->probes, probe);
		return;
	}
	names = probe->points;
	probe->points = parse_points(parser);
	probe->body = parse_block(parser);
	vector_for_each(name, &names) {
		struct alias *alias = NEW(&compiler->scratch, struct alias);
		struct symbol *first = compiler_named(compiler, name->components.items[0].name);

		compiler_count_definition(compiler, DEFINES_ALIAS, name->position);
		*alias = (struct alias){ *name, probe, is_epilogue };
		list_push(&compiler->scratch, &first->aliases, alias);
	}
}

/* declaration: "probe" probe | ["private"] "function" function
 *            | ("global" | "private" ["global"]) global {"," global} */
static void parse_declaration(struct parser *parser)
{
	bool is_private = parser_accept(parser, "private");

	if (!is_private && parser_accept(parser, "probe")) {
		parse_probe(parser);
	} else if (parser_accept(parser, "function")) {
		parse_function(parser, is_private);
	} else if (parser_accept(parser, "global") || is_private) {
		do
			parse_global(parser, is_private);
		while (parser_accept(parser, ","));
	} else if (token_is(parser->next, "BEGIN") || token_is(parser->next, "END") ||
		   (parser->next->kind == TOKEN_NAME && token_is(parser->next + 1, ":"))) {
		compiler_fail(parser->compiler, parser->next->position,
			      "this looks like bpftrace, but scripts are in SystemTap's language\n"
			      "  for example: global n; probe syscall.openat { n[execname()]++ }");
	} else if (!parser_accept(parser, ";")) {
		token_fail_expected(parser->compiler, parser->next,
				    "'probe', 'global' or 'function'");
	}
}

static struct parser parser_over(struct compiler *compiler, struct tokens tokens)
{
	tokens = resolve_conditionals(compiler, expand_macros(compiler, tokens));
	return (struct parser){ .compiler = compiler, .next = tokens.items };
}

void parse_file(struct compiler *compiler, struct tokens tokens)
{
	struct parser parser;

	compiler->open_files++;
	parser = parser_over(compiler, tokens);
	while (parser.next->kind != TOKEN_END)
		parse_declaration(&parser);
	if (!--compiler->open_files)
		arena_free(&compiler->tokens);
}

struct points parse_points_only(struct compiler *compiler, struct tokens tokens)
{
	struct parser parser;
	struct points points;

	compiler->open_files++;
	parser = parser_over(compiler, tokens);
	points = parse_points(&parser);
	compiler->open_files--;
	if (parser.next->kind != TOKEN_END)
		token_fail_expected(compiler, parser.next, "the end of the probe point");
	return points;
}
