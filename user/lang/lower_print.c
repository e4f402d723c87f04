/* The print family. Each call becomes one IR_FORMAT, whose type says whether it prints. */
#include <ctype.h>

#include "lang/lower.h"

enum {
	MAX_FIELD_WIDTH = 8192,
};

static const struct printer {
	const char *name;
	enum {
		PLAIN,
		FORMATTED,
		DELIMITED
	} style;
	bool ends_line;
} printers[] = {
	{ "print", PLAIN, false },      { "println", PLAIN, true },
	{ "printd", DELIMITED, false }, { "printdln", DELIMITED, true },
	{ "printf", FORMATTED, false },
};

struct format_builder {
	struct compiler *compiler;
	struct position position;
	VECTOR(struct ir_format_piece) pieces;
	size_t operand_count;
};

static void add_piece(struct format_builder *builder, struct ir_format_piece piece)
{
	list_push(&builder->compiler->program->arena, &builder->pieces, piece);
}

static struct ir_format_piece plain_piece(char conversion)
{
	return (struct ir_format_piece){ conversion, 0, FORMAT_ABSENT, FORMAT_ABSENT, NULL };
}

static void add_text(struct format_builder *builder, const char *text, size_t length)
{
	struct ir_format_piece piece = plain_piece(0);

	compiler_count_text(builder->compiler, builder->position, sizeof(piece) + length);
	piece.text = arena_copy(&builder->compiler->program->arena, text, length);
	if (length)
		add_piece(builder, piece);
}

static int parse_amount(struct format_builder *builder, const char **next, int if_absent)
{
	int amount = 0;

	if (**next == '*') {
		++*next;
		builder->operand_count++;
		return FORMAT_FROM_OPERAND;
	}
	if (!isdigit((uint8_t) * *next))
		return if_absent;
	for (; isdigit((uint8_t) * *next); ++*next) {
		amount = amount * 10 + (**next - '0');
		if (amount > MAX_FIELD_WIDTH)
			compiler_fail(builder->compiler, builder->position,
				      "a width or precision can be at most %d", MAX_FIELD_WIDTH);
	}
	return amount;
}

/* conversion: "%" {FLAG} [amount] ["." amount] ["l"] LETTER */
static const char *parse_conversion(struct format_builder *builder, const char *start)
{
	/* In the order of their FORMAT_ bits. */
	static const char flags[] = "-+ 0#";
	struct ir_format_piece piece = plain_piece(0);
	const char *next = start + 1;

	for (; *next && strchr(flags, *next); next++)
		piece.flags |= 1 << (strchr(flags, *next) - flags);
	piece.width = parse_amount(builder, &next, FORMAT_ABSENT);
	if (*next == '.') {
		next++;
		piece.precision = parse_amount(builder, &next, 0);
	}
	next += *next == 'l';
	if (!*next || !strchr("diuoxXpcsbmM", *next))
		compiler_fail(builder->compiler, builder->position,
			      "bad conversion %.*s in the format\n"
			      "  use one of %%d %%i %%u %%o %%x %%X %%p %%c %%s %%b %%m %%M %%%%; "
			      "all integers are 64-bit",
			      (int)(next - start) + !!isgraph((uint8_t)*next), start);
	piece.conversion = (char)(*next == 'i' ? 'd' : *next);
	builder->operand_count++;
	add_piece(builder, piece);
	return next + 1;
}

static void parse_format(struct format_builder *builder, const char *next)
{
	while (*next) {
		size_t length = strcspn(next, "%");
		bool is_percent = next[length] && next[length + 1] == '%';

		add_text(builder, next, length + is_percent);
		next += length;
		if (is_percent)
			next += 2;
		else if (*next)
			next = parse_conversion(builder, next);
	}
}

static struct ir_node *finish(struct format_builder *builder, struct position position,
			      struct nodes values, enum ir_type type)
{
	struct ir_format *format = NEW(&builder->compiler->program->arena, struct ir_format);
	struct ir_node *node = build(builder->compiler, IR_FORMAT, position, values);

	*format = (struct ir_format){ builder->pieces.items, builder->pieces.count };
	node->format = format;
	node->type = type;
	return node;
}

struct ir_node *build_sprintf(struct compiler *compiler, struct position position,
			      const char *format, struct nodes values)
{
	struct format_builder builder = { .compiler = compiler, .position = position };

	parse_format(&builder, format);
	return finish(&builder, position, values, TYPE_STRING);
}

static struct nodes lower_formatted(struct scope *scope, const struct ast *call,
				    struct format_builder *builder)
{
	size_t given = call->children.count - 1;

	builder->position = call->children.items[0]->position;
	parse_format(builder, call->children.items[0]->string);
	if (builder->operand_count != given)
		compiler_fail(scope->compiler, builder->position,
			      "the format needs %zu value%s, but is given %zu",
			      builder->operand_count, builder->operand_count == 1 ? "" : "s",
			      given);
	return lower_children(scope, call, 1);
}

static struct nodes lower_listed(struct scope *scope, const struct ast *call,
				 const struct printer *printer, struct format_builder *builder)
{
	size_t first = printer->style == DELIMITED;
	const char *delimiter = first ? call->children.items[0]->string : "";
	struct nodes values = { 0 };

	for (size_t index = first; index < call->children.count; index++) {
		const struct ast *value = call->children.items[index];

		if (index > first)
			add_text(builder, delimiter, strlen(delimiter));
		add_piece(builder, plain_piece(is_histogram(value) ? 'H' : CONVERSION_BY_TYPE));
		list_push(&scope->compiler->scratch, &values,
			  is_histogram(value) ? lower_histogram(scope, value)
					      : lower_expression(scope, value));
	}
	if (printer->ends_line)
		add_text(builder, "\n", 1);
	return values;
}

struct ir_node *lower_print(struct scope *scope, const struct ast *call)
{
	const char *name = call->symbol->name;
	struct format_builder builder = { .compiler = scope->compiler, .position = call->position };
	const struct printer *printer = printers;
	bool gives_text = *name == 's';
	struct nodes values;

	while (strcmp(printer->name, name + gives_text) != 0)
		if (++printer == printers + ARRAY_LENGTH(printers))
			return NULL;
	if (printer->style != PLAIN &&
	    (!call->children.count || call->children.items[0]->kind != AST_STRING))
		compiler_fail(scope->compiler, call->position,
			      "the first argument of %s() must be a literal string", name);
	if (printer->style == FORMATTED)
		values = lower_formatted(scope, call, &builder);
	else
		values = lower_listed(scope, call, printer, &builder);
	return finish(&builder, call->position, values, gives_text ? TYPE_STRING : TYPE_NONE);
}

void suggest_print_functions(struct nearest *nearest)
{
	for (size_t index = ARRAY_LENGTH(printers); index--;) {
		AUTO_FREE char *giving_text = must_format("s%s", printers[index].name);

		nearest_consider(nearest, printers[index].name);
		nearest_consider(nearest, giving_text);
	}
}
