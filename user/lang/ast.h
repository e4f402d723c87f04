/* A script as it was written, and what later stages learn about its declarations. */
#pragma once

#include "lang/compiler.h"

/* Each kind with its fields, then [its children]. Those with a `?` may be NULL. */
enum ast_kind {
	AST_NUMBER,    /* number */
	AST_STRING,    /* string */
	AST_NAME,      /* symbol [keys?...]; a NULL key is `*` */
	AST_CONTEXT,   /* symbol: $name */
	AST_CALL,      /* symbol [arguments...] */
	AST_AT,        /* symbol [arguments...]: @count(x), @cast(...) and the like */
	AST_MEMBER,    /* symbol [base] */
	AST_SUBSCRIPT, /* [base, index] */
	AST_ADDRESS,   /* [operand] */
	AST_BINARY,    /* op [left, right] */
	AST_AND,       /* [left, right] */
	AST_OR,        /* [left, right] */
	AST_MATCH,     /* string [subject] */
	AST_IN,        /* [AST_NAME] */
	AST_CHOICE,    /* [condition, then, else] */
	AST_ASSIGN,    /* op [target, value] */
	AST_POSTFIX,   /* op [target, 1] */

	AST_BLOCK,    /* [statements...] */
	AST_IF,       /* [condition, then, else?] */
	AST_LOOP,     /* [start?, condition?, step?, body] */
	AST_FOREACH,  /* order [array, limit?, body, value?, keys...] */
	AST_BREAK,    /* [] */
	AST_CONTINUE, /* [] */
	AST_NEXT,     /* [] */
	AST_RETURN,   /* [value?] */
	AST_DELETE,   /* [AST_NAME] */
	AST_TRY,      /* [body, AST_NAME?, handler] */
};

struct ast {
	enum ast_kind kind;
	uint32_t height;
	struct position position;
	union {
		int64_t number;
		const char *string;
		struct symbol *symbol;
		enum ir_operator op;
		/* Only its direction, column and extractor. */
		struct ir_foreach *order;
	};
	VECTOR(struct ast *) children;
};

/* A union-find set of types that must be equal. Its root has the type once that is inferred. */
struct type_set {
	struct type_set *parent;
	enum ir_type type;
	struct position shown_at;
};

enum memory_space {
	SPACE_KERNEL,
	SPACE_USER,
	/* The address tells which, when it is read. */
	SPACE_EITHER,
};

/* What a number is known to point to, so that `->` can follow it. */
struct pointee {
	bool is_known;
	enum memory_space space;
	uint32_t type;
	/* Set instead of `type` until that is needed, since looking one up takes time. */
	const char *type_name;
};

struct variable {
	struct ir_variable ir;
	struct symbol *symbol;
	/* The value's, then for a global each key's. */
	struct type_set *types;
	struct pointee pointee;
	bool is_private;
	/* Where it was first used with ir.key_count keys; no source until then. */
	struct position shaped_at;
	/* Everything that has been assigned to this local so far was tid(). */
	bool holds_tid;
	bool is_assigned;
	bool is_written;
	bool is_read;
	/* For a handler's local: the variable that represents all locals of that name at the
	 * probe's other points. */
	struct variable *family;
	uint32_t visit;
};

struct function {
	struct ir_function ir;
	bool is_private;
	/* Among overloads with one count of parameters, the lowest is tried first. */
	int64_t priority;
	VECTOR(struct variable *) parameters;
	struct ast *source;
	struct type_set result;
	struct pointee pointee;
	bool is_lowered;
	/* The nesting depth of its body, including the bodies that it calls. */
	size_t levels;
	bool has_effects;
	uint32_t visit;
};

struct point {
	struct position position;
	VECTOR(struct point_component) components;
	bool is_optional;
	bool is_sufficient;
	struct ast *condition;
};

struct points {
	struct point *items;
	size_t count;
	size_t capacity;
};

struct probe {
	struct position position;
	struct points points;
	struct ast *body;
	/* The families of its handlers' locals. */
	VECTOR(struct variable *) families;
	/* The arrays behind its uses of @entry. */
	VECTOR(struct saved_value *) saved_values;
	struct variable *call_depths;
};

struct alias {
	struct point name;
	struct probe *definition;
	bool is_epilogue;
};

static inline struct variable *variable_of(const struct ir_variable *variable)
{
	return CONTAINER_OF(variable, struct variable, ir);
}

static inline struct function *function_of(const struct ir_function *function)
{
	return CONTAINER_OF(function, struct function, ir);
}

/* Where is_read and is_written are kept. */
static inline struct variable *uses_of(struct variable *variable)
{
	return variable->family ? variable->family : variable;
}

/* A variable whose type is not yet inferred. A global is added to the compiler's list. */
struct variable *variable_new(struct compiler *compiler, struct symbol *symbol,
			      struct position position, bool is_global);
