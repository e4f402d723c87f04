/* Expressions. Unary operators become binary ones here: -x is 0 - x, and !x is x == 0. */
#include "lang/library.h"
#include "lang/parser.h"

enum level {
	LEVEL_OR,
	LEVEL_AND,
	LEVEL_BIT_OR,
	LEVEL_BIT_XOR,
	LEVEL_BIT_AND,
	LEVEL_IN,
	LEVEL_COMPARE,
	LEVEL_SHIFT,
	LEVEL_CONCATENATE,
	LEVEL_ADD,
	LEVEL_MULTIPLY,
};

static const struct infix {
	const char *text;
	enum level level;
	enum ast_kind kind;
	enum ir_operator op;
} infixes[] = {
	{ "||", LEVEL_OR, AST_OR, 0 },
	{ "&&", LEVEL_AND, AST_AND, 0 },
	{ "|", LEVEL_BIT_OR, AST_BINARY, OP_OR },
	{ "^", LEVEL_BIT_XOR, AST_BINARY, OP_XOR },
	{ "&", LEVEL_BIT_AND, AST_BINARY, OP_AND },
	{ "in", LEVEL_IN, AST_IN, 0 },
	{ "==", LEVEL_COMPARE, AST_BINARY, OP_EQUAL },
	{ "!=", LEVEL_COMPARE, AST_BINARY, OP_NOT_EQUAL },
	{ "<", LEVEL_COMPARE, AST_BINARY, OP_LESS },
	{ "<=", LEVEL_COMPARE, AST_BINARY, OP_LESS_OR_EQUAL },
	{ ">", LEVEL_COMPARE, AST_BINARY, OP_GREATER },
	{ ">=", LEVEL_COMPARE, AST_BINARY, OP_GREATER_OR_EQUAL },
	{ "=~", LEVEL_COMPARE, AST_MATCH, OP_EQUAL },
	{ "!~", LEVEL_COMPARE, AST_MATCH, OP_NOT_EQUAL },
	{ "<<", LEVEL_SHIFT, AST_BINARY, OP_SHIFT_LEFT },
	{ ">>", LEVEL_SHIFT, AST_BINARY, OP_SHIFT_RIGHT },
	{ ">>>", LEVEL_SHIFT, AST_BINARY, OP_SHIFT_RIGHT_UNSIGNED },
	{ ".", LEVEL_CONCATENATE, AST_BINARY, OP_CONCATENATE },
	{ "+", LEVEL_ADD, AST_BINARY, OP_ADD },
	{ "-", LEVEL_ADD, AST_BINARY, OP_SUBTRACT },
	{ "*", LEVEL_MULTIPLY, AST_BINARY, OP_MULTIPLY },
	{ "/", LEVEL_MULTIPLY, AST_BINARY, OP_DIVIDE },
	{ "%", LEVEL_MULTIPLY, AST_BINARY, OP_REMAINDER },
};

static const char *const assignments[] = {
	[OP_SET] = "=",          [OP_SAMPLE] = "<<<",
	[OP_ADD] = "+=",         [OP_SUBTRACT] = "-=",
	[OP_MULTIPLY] = "*=",    [OP_DIVIDE] = "/=",
	[OP_REMAINDER] = "%=",   [OP_AND] = "&=",
	[OP_OR] = "|=",          [OP_XOR] = "^=",
	[OP_SHIFT_LEFT] = "<<=", [OP_SHIFT_RIGHT] = ">>=",
	[OP_CONCATENATE] = ".=", [OP_SHIFT_RIGHT_UNSIGNED] = ">>>=",
};

static const char *const extractors[] = {
	[EXTRACT_COUNT] = "@count", [EXTRACT_SUM] = "@sum",     [EXTRACT_MIN] = "@min",
	[EXTRACT_MAX] = "@max",     [EXTRACT_AVERAGE] = "@avg", [EXTRACT_VARIANCE] = "@variance",
};

static const char *const other_at_names[] = {
	"@hist_log", "@hist_linear", "@cast", "@defined",   "@entry",     "@var",        "@const",
	"@kderef",   "@uderef",      "@perf", "@kregister", "@uregister", "@probewrite",
};

bool extractor_named(const char *name, enum ir_extractor *extractor)
{
	for (size_t index = 0; index < ARRAY_LENGTH(extractors); index++) {
		*extractor = index;
		if (!strcmp(name, extractors[index]))
			return true;
	}
	return false;
}

static struct ast *number(struct parser *parser, struct position position, int64_t value)
{
	struct ast *node = ast_new(parser, AST_NUMBER, position);

	node->number = value;
	return node;
}

static struct ast *pair(struct parser *parser, enum ast_kind kind, enum ir_operator op,
			struct position position, struct ast *left, struct ast *right)
{
	struct ast *node = ast_new(parser, kind, position);

	node->op = op;
	ast_add(parser, node, left);
	ast_add(parser, node, right);
	return node;
}

/* arguments: "(" [expression {"," expression}] ")" */
static void parse_arguments(struct parser *parser, struct ast *call)
{
	parser_expect(parser, "(");
	if (parser_accept(parser, ")"))
		return;
	do
		ast_add(parser, call, parse_expression(parser));
	while (parser_accept(parser, ","));
	if (!parser_accept(parser, ")"))
		token_fail_expected(parser->compiler, parser->next, "',' or ')'");
}

/* keys: ("*" | expression) {"," keys} "]" */
static void parse_keys(struct parser *parser, struct ast *element)
{
	do
		ast_add(parser, element,
			parser_accept(parser, "*") ? NULL : parse_expression(parser));
	while (parser_accept(parser, ","));
	parser_expect(parser, "]");
}

/* variable: NAME ["[" keys] */
struct ast *parse_variable(struct parser *parser, const char *what)
{
	struct ast *node = ast_new(parser, AST_NAME, parser->next->position);

	node->symbol = parse_name(parser, what);
	if (parser_accept(parser, "["))
		parse_keys(parser, node);
	return node;
}

static void check_at_name(struct compiler *compiler, const struct token *token)
{
	struct nearest nearest = { .wanted = token->text };
	enum ir_extractor extractor;

	if (extractor_named(token->text, &extractor))
		return;
	for (size_t index = 0; index < ARRAY_LENGTH(other_at_names); index++) {
		if (token_is(token, other_at_names[index]))
			return;
		nearest_consider(&nearest, other_at_names[index]);
	}
	for (size_t index = 0; index < ARRAY_LENGTH(extractors); index++)
		nearest_consider(&nearest, extractors[index]);
	library_load_all(compiler);
	vector_for_each(symbol, &compiler->all_symbols)
		if ((*symbol)->macros)
			nearest_consider(&nearest, (*symbol)->name);
	compiler_fail(compiler, token->position, "unknown operator or macro %s%s", token->text,
		      compiler_suggestion(compiler, &nearest));
}

/* at: @NAME arguments */
struct ast *parse_at(struct parser *parser)
{
	struct ast *node = ast_new(parser, AST_AT, parser->next->position);

	check_at_name(parser->compiler, parser->next);
	node->symbol = parser->next++->symbol;
	parse_arguments(parser, node);
	return node;
}

/* value: literal | "(" expression ")" | $NAME | at | NAME arguments | variable */
static struct ast *parse_value(struct parser *parser)
{
	const struct token *token = parser->next;
	struct ast *node;

	if (token->kind == TOKEN_NUMBER)
		return number(parser, token->position, parse_literal(parser).number);
	if (token->kind == TOKEN_STRING) {
		node = ast_new(parser, AST_STRING, token->position);
		node->string = parse_literal(parser).string;
	} else if (parser_accept(parser, "(")) {
		node = parse_expression(parser);
		parser_expect(parser, ")");
	} else if (token->kind == TOKEN_NAME && *token->text == '$') {
		node = ast_new(parser, AST_CONTEXT, token->position);
		node->symbol = parser->next++->symbol;
	} else if (token->kind == TOKEN_NAME && *token->text == '@') {
		node = parse_at(parser);
	} else if (token->kind == TOKEN_NAME && token_is(token + 1, "(")) {
		node = ast_new(parser, AST_CALL, token->position);
		node->symbol = parse_name(parser, "an expression");
		parse_arguments(parser, node);
	} else {
		node = parse_variable(parser, "an expression");
	}
	return node;
}

/* chain: value {"->" NAME | "[" expression "]"} */
static struct ast *parse_chain(struct parser *parser)
{
	struct ast *node = parse_value(parser);

	for (;;) {
		struct position position = parser->next->position;
		struct ast *base = node;

		if (parser_accept(parser, "->")) {
			if (parser->next->kind != TOKEN_NAME)
				token_fail_expected(parser->compiler, parser->next,
						    "a member's name");
			node = ast_new(parser, AST_MEMBER, parser->next->position);
			node->symbol = parser->next++->symbol;
			ast_add(parser, node, base);
		} else if (parser_accept(parser, "[")) {
			node = pair(parser, AST_SUBSCRIPT, 0, position, base,
				    parse_expression(parser));
			parser_expect(parser, "]");
		} else {
			return node;
		}
	}
}

static struct ast *parse_step(struct parser *parser, enum ast_kind kind, const struct token *token,
			      struct ast *target)
{
	return pair(parser, kind, *token->text == '+' ? OP_ADD : OP_SUBTRACT, token->position,
		    target, number(parser, token->position, 1));
}

/* postfix: ("++" | "--") chain | "&" chain | chain ["++" | "--"] */
static struct ast *parse_postfix(struct parser *parser)
{
	const struct token *token = parser->next;
	struct ast *node;

	if (parser_accept(parser, "++") || parser_accept(parser, "--"))
		return parse_step(parser, AST_ASSIGN, token, parse_chain(parser));
	if (parser_accept(parser, "&")) {
		node = ast_new(parser, AST_ADDRESS, token->position);
		ast_add(parser, node, parse_chain(parser));
		return node;
	}
	node = parse_chain(parser);
	token = parser->next;
	if (parser_accept(parser, "++") || parser_accept(parser, "--"))
		return parse_step(parser, AST_POSTFIX, token, node);
	return node;
}

/* unary: ("+" | "-" | "!" | "~") unary | postfix */
static struct ast *parse_unary(struct parser *parser)
{
	const struct token *token = parser->next;
	struct position position = token->position;
	struct ast *operand;

	if (token->kind != TOKEN_OPERATOR || token->text[1] || !strchr("+-!~", *token->text))
		return parse_postfix(parser);
	parser->next++;
	compiler_descend(parser->compiler, position);
	operand = parse_unary(parser);
	compiler_ascend(parser->compiler);
	if (token_is(token, "!"))
		return pair(parser, AST_BINARY, OP_EQUAL, position, number(parser, position, 0),
			    operand);
	if (token_is(token, "~"))
		return pair(parser, AST_BINARY, OP_XOR, position, operand,
			    number(parser, position, -1));
	return pair(parser, AST_BINARY, token_is(token, "+") ? OP_ADD : OP_SUBTRACT, position,
		    number(parser, position, 0), operand);
}

/* After "in": NAME */
static struct ast *parse_membership(struct parser *parser, struct ast *element)
{
	struct ast *node = ast_new(parser, AST_IN, parser->next[-1].position);

	element->position = parser->next->position;
	element->symbol = parse_name(parser, "an array's name");
	ast_add(parser, node, element);
	return node;
}

/* After "=~" or "!~": STRING */
static struct ast *parse_match(struct parser *parser, struct ast *subject, bool is_negated)
{
	struct position position = parser->next->position;
	struct ast *node = ast_new(parser, AST_MATCH, position);

	if (parser->next->kind != TOKEN_STRING)
		token_fail_expected(parser->compiler, parser->next,
				    "a regular expression in quotes");
	node->string = parse_literal(parser).string;
	ast_add(parser, node, subject);
	if (!is_negated)
		return node;
	return pair(parser, AST_BINARY, OP_EQUAL, position, node, number(parser, position, 0));
}

static const struct infix *find_infix(const struct token *token)
{
	for (size_t index = 0; index < ARRAY_LENGTH(infixes); index++)
		if (token_is(token, infixes[index].text))
			return &infixes[index];
	return NULL;
}

/* binary: (unary | "[" keys "in" NAME) {INFIX binary}, with infixes of `level` or tighter */
static struct ast *parse_binary(struct parser *parser, enum level level)
{
	const struct infix *infix;
	struct ast *left;

	if (parser_accept(parser, "[")) {
		left = ast_new(parser, AST_NAME, parser->next->position);
		parse_keys(parser, left);
		parser_expect(parser, "in");
		left = parse_membership(parser, left);
	} else {
		left = parse_unary(parser);
	}
	while ((infix = find_infix(parser->next)) && infix->level >= level) {
		struct position position = parser->next++->position;

		if (infix->kind == AST_IN) {
			struct ast *element = ast_new(parser, AST_NAME, position);

			ast_add(parser, element, left);
			left = parse_membership(parser, element);
		} else if (infix->kind == AST_MATCH) {
			left = parse_match(parser, left, infix->op == OP_NOT_EQUAL);
		} else {
			left = pair(parser, infix->kind, infix->op, position, left,
				    parse_binary(parser, infix->level + 1));
		}
	}
	return left;
}

/* choice: binary ["?" expression ":" expression] */
static struct ast *parse_choice(struct parser *parser)
{
	struct ast *condition = parse_binary(parser, LEVEL_OR);
	struct position position = parser->next->position;
	struct ast *node;

	if (!parser_accept(parser, "?"))
		return condition;
	node = pair(parser, AST_CHOICE, 0, position, condition, parse_expression(parser));
	parser_expect(parser, ":");
	ast_add(parser, node, parse_expression(parser));
	return node;
}

/* expression: choice [ASSIGNMENT expression] */
struct ast *parse_expression(struct parser *parser)
{
	struct position position;
	struct ast *node;

	compiler_descend(parser->compiler, parser->next->position);
	node = parse_choice(parser);
	position = parser->next->position;
	for (size_t op = 0; op < ARRAY_LENGTH(assignments); op++) {
		if (parser_accept(parser, assignments[op])) {
			node = pair(parser, AST_ASSIGN, op, position, node,
				    parse_expression(parser));
			break;
		}
	}
	compiler_ascend(parser->compiler);
	return node;
}
