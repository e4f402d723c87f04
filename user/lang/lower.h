/* From the syntax tree to IR without types. A probe is lowered once for each concrete point, with
 * the prologues of the aliases on the way, because $variables differ from point to point. */
#pragma once

#include "lang/aliases.h"
#include "lang/build.h"

/* A probe's code for one point, or for several if it uses none of their variables. */
struct instance {
	struct ir_handler ir;
	struct probe *probe;
	const struct match *match;
	bool uses_context;
	/* For @entry: what runs at the call's entry, and what then fetches its results. */
	struct scope *entry;
	struct nodes fetches;
};

struct scope {
	struct compiler *compiler;
	struct ir_body *body;
	/* One of the two. */
	struct function *function;
	struct instance *instance;
	const struct probe_point *point;
	const struct context_variable_list *context_variables;
	struct nodes statements;
	/* Inside @defined, where a mention is not a use. */
	bool in_defined;
	bool is_condition;
	/* Inside @entry, where no prologue has run. */
	bool is_entry;
};

struct value {
	struct ir_node *node;
	struct pointee pointee;
};

/* lower_probe.c */
void lower_probe(struct compiler *compiler, struct probe *probe);
struct scope *scope_for_handler(struct compiler *compiler, struct probe *probe,
				const struct match *match, const struct probe_point *point);
/* Makes the scope's statements its handler's code, and lists that with the compiler. */
void scope_finish_handler(struct scope *scope);
/* The local that a statement of the library's aliases sets, if that is all it does. It may be
 * under an `if (@defined(...))`. */
struct symbol *offered_name(const struct ast *statement);
/* What the library's aliases set `name` to in this handler, or NULL. */
const struct ast *find_alias_value(const struct scope *scope, const char *name);

/* lower_entry.c: a value as it was when the call began. */
struct value lower_entry(struct scope *scope, const struct ast *expression);
/* Once a handler's statements are complete, adds what its uses of @entry need. */
void finish_entry(struct scope *scope);

/* lower_statement.c */
struct ir_node *lower_statement(struct scope *scope, const struct ast *ast);

/* lower_expression.c */
struct value lower_value(struct scope *scope, const struct ast *ast);
struct ir_node *lower_expression(struct scope *scope, const struct ast *ast);
struct ir_node *lower_assignment(struct scope *scope, const struct ast *ast, bool is_value_used);
/* The children from `first` on. */
struct nodes lower_children(struct scope *scope, const struct ast *ast, size_t first);

/* lower_variable.c */
struct variable *scope_add_local(struct scope *scope, struct symbol *symbol,
				 struct position position);
/* NULL if the name is not yet known. */
struct variable *scope_find(struct scope *scope, const struct ast *name);
/* Makes a local of an unknown name, and checks that it always has `key_count` keys. */
struct variable *scope_resolve(struct scope *scope, const struct ast *name, size_t key_count);
void suggest_globals(const struct compiler *compiler, struct nearest *nearest);
/* An AST_NAME without wildcards, as an IR_VARIABLE. */
struct ir_node *lower_element(struct scope *scope, const struct ast *ast);
/* Notes whose element it is that an assignment or a deletion changes. `value` may be NULL. */
void note_change(struct scope *scope, struct variable *variable, const struct ast *target,
		 const struct ast *value);
/* The same as lower_element, for a statistic that is read. */
struct ir_node *lower_statistic(struct scope *scope, const struct ast *ast);
void mark_statistic(struct scope *scope, struct variable *variable, struct position position);
bool is_histogram(const struct ast *ast);
/* The statistic of a @hist_log or @hist_linear, which takes that shape. */
struct ir_node *lower_histogram(struct scope *scope, const struct ast *ast);
struct ir_node *build_bucket(struct compiler *compiler, struct position position,
			     struct ir_node *statistic, struct ir_node *index);

/* lower_call.c */
struct value lower_call(struct scope *scope, struct symbol *symbol, struct position position,
			struct nodes arguments);
/* Calls the library's function, or a primitive, whatever the script defines. */
struct ir_node *lower_built_in(struct scope *scope, const char *name, struct position position,
			       struct nodes arguments);
/* `next` in a function. */
struct ir_node *lower_next_overload(struct scope *scope, struct position position);

/* lower_print.c: NULL unless the call is to one of the print family. */
struct ir_node *lower_print(struct scope *scope, const struct ast *call);
struct ir_node *build_sprintf(struct compiler *compiler, struct position position,
			      const char *format, struct nodes values);
void suggest_print_functions(struct nearest *nearest);

/* lower_at.c: @count(x), @defined(x) and the like. */
struct value lower_at(struct scope *scope, const struct ast *ast);

/* lower_context.c: $variables, @cast, @var, `->`, `[]` and `&`. */
struct value lower_c_value(struct scope *scope, const struct ast *ast);
const struct context_variable_list *scope_context_variables(struct scope *scope);
