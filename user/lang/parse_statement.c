#include "lang/parser.h"

static struct ast *parse_statement(struct parser *parser);

/* block: "{" {statement} "}" */
struct ast *parse_block(struct parser *parser)
{
	struct ast *block = ast_new(parser, AST_BLOCK, parser->next->position);

	parser_expect(parser, "{");
	while (!parser_accept(parser, "}")) {
		if (parser->next->kind == TOKEN_END)
			compiler_fail(parser->compiler, block->position,
				      "this { is never closed by }");
		if (!parser_accept(parser, ";"))
			ast_add(parser, block, parse_statement(parser));
	}
	return block;
}

static struct ast *parse_expression_before(struct parser *parser, const char *closer,
					   bool is_optional)
{
	struct ast *node = NULL;

	if (!is_optional || !token_is(parser->next, closer))
		node = parse_expression(parser);
	parser_expect(parser, closer);
	return node;
}

static struct ast *parse_loop_body(struct parser *parser)
{
	struct ast *body;

	parser->loop_depth++;
	body = parse_statement(parser);
	parser->loop_depth--;
	return body;
}

static struct ast *parse_scalar(struct parser *parser)
{
	struct ast *node = ast_new(parser, AST_NAME, parser->next->position);

	node->symbol = parse_name(parser, "a variable's name");
	return node;
}

/* "if" "(" expression ")" statement ["else" statement] */
static void parse_if(struct parser *parser, struct ast *node)
{
	parser_expect(parser, "(");
	ast_add(parser, node, parse_expression_before(parser, ")", false));
	ast_add(parser, node, parse_statement(parser));
	ast_add(parser, node, parser_accept(parser, "else") ? parse_statement(parser) : NULL);
}

/* "while" "(" expression ")" statement */
static void parse_while(struct parser *parser, struct ast *node)
{
	parser_expect(parser, "(");
	ast_add(parser, node, NULL);
	ast_add(parser, node, parse_expression_before(parser, ")", false));
	ast_add(parser, node, NULL);
	ast_add(parser, node, parse_loop_body(parser));
}

/* "for" "(" [expression] ";" [expression] ";" [expression] ")" statement */
static void parse_for(struct parser *parser, struct ast *node)
{
	parser_expect(parser, "(");
	ast_add(parser, node, parse_expression_before(parser, ";", true));
	ast_add(parser, node, parse_expression_before(parser, ";", true));
	ast_add(parser, node, parse_expression_before(parser, ")", true));
	ast_add(parser, node, parse_loop_body(parser));
}

/* direction: ["+" | "-"] */
static void parse_direction(struct parser *parser, struct ir_foreach *order, uint32_t column)
{
	const struct token *token = parser->next;

	if (!parser_accept(parser, "+") && !parser_accept(parser, "-"))
		return;
	if (order->direction)
		compiler_fail(parser->compiler, token->position,
			      "a foreach can sort by only one thing");
	order->direction = token_is(token, "+") ? 1 : -1;
	order->column = column;
}

static bool starts_with_value(const struct token *next)
{
	if (next++->kind != TOKEN_NAME)
		return false;
	return token_is(next + (token_is(next, "+") || token_is(next, "-")), "=");
}

/* "foreach" "(" [NAME direction "="] (key | "[" key {"," key} "]") "in" (variable | at)
 *           [@NAME] direction ["limit" expression] ")" statement
 * key: NAME direction */
static void parse_foreach(struct parser *parser, struct ast *node)
{
	enum {
		FIRST_KEY = 4
	};
	struct ir_foreach *order = NEW(&parser->compiler->scratch, struct ir_foreach);
	struct ast *parts[3] = { 0 };
	bool has_brackets;

	node->order = order;
	for (size_t index = 0; index < ARRAY_LENGTH(parts); index++)
		ast_add(parser, node, NULL);
	parser_expect(parser, "(");
	ast_add(parser, node, starts_with_value(parser->next) ? parse_scalar(parser) : NULL);
	if (*vector_last(&node->children)) {
		parse_direction(parser, order, 0);
		parser_expect(parser, "=");
	}
	has_brackets = parser_accept(parser, "[");
	do {
		ast_add(parser, node, parse_scalar(parser));
		parse_direction(parser, order, node->children.count - FIRST_KEY);
	} while (has_brackets && parser_accept(parser, ","));
	if (has_brackets)
		parser_expect(parser, "]");
	parser_expect(parser, "in");
	if (parser->next->kind == TOKEN_NAME && *parser->next->text == '@')
		parts[0] = parse_at(parser);
	else
		parts[0] = parse_variable(parser, "an array's name");
	if (parser->next->kind == TOKEN_NAME &&
	    extractor_named(parser->next->text, &order->extractor))
		parser->next++;
	else
		order->extractor = EXTRACT_COUNT;
	parse_direction(parser, order, 0);
	if (parser_accept(parser, "limit"))
		parts[1] = parse_expression(parser);
	parser_expect(parser, ")");
	parts[2] = parse_loop_body(parser);
	for (size_t index = 0; index < ARRAY_LENGTH(parts); index++) {
		node->children.items[index] = parts[index];
		if (parts[index])
			node->height = MAX(node->height, parts[index]->height + 1);
	}
}

/* "break" | "continue" */
static void parse_jump(struct parser *parser, struct ast *node)
{
	if (!parser->loop_depth)
		compiler_fail(parser->compiler, node->position, "%s is outside any loop",
			      parser->next[-1].text);
}

/* "return" [expression] */
static void parse_return(struct parser *parser, struct ast *node)
{
	bool has_value = !token_is(parser->next, ";") && !token_is(parser->next, "}");

	if (!parser->is_in_function)
		compiler_fail(parser->compiler, node->position,
			      "return is outside any function; a handler is left with next");
	ast_add(parser, node, has_value ? parse_expression(parser) : NULL);
}

/* "delete" variable */
static void parse_delete(struct parser *parser, struct ast *node)
{
	bool has_parentheses = parser_accept(parser, "(");

	ast_add(parser, node, parse_variable(parser, "a variable to delete"));
	if (has_parentheses)
		parser_expect(parser, ")");
}

/* "try" block "catch" ["(" NAME ")"] block */
static void parse_try(struct parser *parser, struct ast *node)
{
	struct ast *message = NULL;

	ast_add(parser, node, parse_block(parser));
	parser_expect(parser, "catch");
	if (parser_accept(parser, "(")) {
		message = parse_scalar(parser);
		parser_expect(parser, ")");
	}
	ast_add(parser, node, message);
	ast_add(parser, node, parse_block(parser));
}

static const struct {
	const char *keyword;
	enum ast_kind kind;
	void (*parse_rest)(struct parser *parser, struct ast *node);
} statements[] = {
	{ "if", AST_IF, parse_if },
	{ "while", AST_LOOP, parse_while },
	{ "for", AST_LOOP, parse_for },
	{ "foreach", AST_FOREACH, parse_foreach },
	{ "break", AST_BREAK, parse_jump },
	{ "continue", AST_CONTINUE, parse_jump },
	{ "next", AST_NEXT, NULL },
	{ "return", AST_RETURN, parse_return },
	{ "delete", AST_DELETE, parse_delete },
	{ "try", AST_TRY, parse_try },
};

static struct ast *parse_bare_statement(struct parser *parser)
{
	struct position position = parser->next->position;

	if (token_is(parser->next, ";"))
		return ast_new(parser, AST_BLOCK, position);
	if (token_is(parser->next, "{"))
		return parse_block(parser);
	for (size_t index = 0; index < ARRAY_LENGTH(statements); index++) {
		struct ast *node;

		if (!parser_accept(parser, statements[index].keyword))
			continue;
		node = ast_new(parser, statements[index].kind, position);
		if (statements[index].parse_rest)
			statements[index].parse_rest(parser, node);
		return node;
	}
	return parse_expression(parser);
}

/* statement: [block | KEYWORD ... | expression] [";"] */
static struct ast *parse_statement(struct parser *parser)
{
	struct ast *node;

	compiler_descend(parser->compiler, parser->next->position);
	node = parse_bare_statement(parser);
	compiler_ascend(parser->compiler);
	parser_accept(parser, ";");
	return node;
}
