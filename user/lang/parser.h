/* Recursive descent, one function for each rule of the grammar. */
#pragma once

#include "lang/ast.h"
#include "lang/lexer.h"

/* Preprocesses and parses. Definitions go to their symbols, and probes to the compiler. */
void parse_file(struct compiler *compiler, struct tokens tokens);

/* A list of probe points, and nothing else. */
struct points parse_points_only(struct compiler *compiler, struct tokens tokens);

/* The rest is shared by the parser's files. */

struct parser {
	struct compiler *compiler;
	const struct token *next;
	size_t loop_depth;
	bool is_in_function;
};

/* Steps over the next token if it is `text`. */
bool parser_accept(struct parser *parser, const char *text);
void parser_expect(struct parser *parser, const char *text);

/* A plain name that is no keyword. */
struct symbol *parse_name(struct parser *parser, const char *what);
struct ir_constant parse_literal(struct parser *parser);

struct ast *ast_new(struct parser *parser, enum ast_kind kind, struct position position);
void ast_add(struct parser *parser, struct ast *parent, struct ast *child);

struct ast *parse_expression(struct parser *parser);
/* NAME, with or without keys. */
struct ast *parse_variable(struct parser *parser, const char *what);
/* @name(...) */
struct ast *parse_at(struct parser *parser);
struct ast *parse_block(struct parser *parser);
struct points parse_points(struct parser *parser);

/* Whether `name` is @count or another extractor, and which. */
bool extractor_named(const char *name, enum ir_extractor *extractor);
