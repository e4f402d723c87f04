/* A checked script, as both back ends consume it: one tree of typed nodes for each handler and
 * function. Aliases, macros, overloads, probe conditions, @entry, @cast, `->`, unary operators,
 * `&&`, `||`, `++` and the print family have all been reduced to what is here.
 * Operands are evaluated from left to right unless a kind says otherwise. */
#pragma once

#include "base/arena.h"
#include "base/vector.h"
#include "lang/diagnostic.h"

enum {
	IR_MAX_KEYS = 9,
	IR_MAX_BUCKETS = 128,
};

enum ir_type {
	/* Of statements, and of calls that yield nothing. */
	TYPE_NONE,
	TYPE_LONG,
	TYPE_STRING,
	TYPE_STATISTIC,
};

struct ir_constant {
	/* NULL for a number. */
	const char *string;
	int64_t number;
};

struct ir_histogram {
	enum {
		HISTOGRAM_NONE,
		HISTOGRAM_LOG,
		HISTOGRAM_LINEAR
	} kind;
	uint32_t bucket_count;
	int64_t low, high, width;
};

struct ir_variable {
	const char *name;
	struct position position;
	enum ir_type type;
	bool is_global;
	/* Its index in the program's globals, or in its body's locals. */
	uint32_t index;

	/* The rest is for globals. A scalar has no keys. */
	uint32_t key_count;
	enum ir_type key_types[IR_MAX_KEYS];
	/* 0 stands for MAXMAPENTRIES. */
	uint32_t capacity;
	/* A full array evicts an element instead of raising an error. */
	bool wraps;
	/* It holds @entry's saved values, and a capacity of 0 stands for MAXACTIVE. */
	bool holds_calls;
	/* It is set or deleted somewhere under a key that does not include tid(). */
	bool has_shared_keys;
	/* The number 0 also stands for "". */
	struct ir_constant initial;
	/* A statistic has at most one shape of histogram. */
	struct ir_histogram histogram;
	bool needs_variance;
};

enum ir_operator {
	/* Only in IR_ASSIGN: `=` and `<<<`. */
	OP_SET,
	OP_SAMPLE,

	OP_ADD,
	OP_SUBTRACT,
	OP_MULTIPLY,
	OP_DIVIDE,
	OP_REMAINDER,
	OP_AND,
	OP_OR,
	OP_XOR,
	OP_SHIFT_LEFT,
	OP_SHIFT_RIGHT,
	OP_SHIFT_RIGHT_UNSIGNED,
	OP_CONCATENATE,

	/* Only in IR_BINARY, of two numbers or two strings. They give 0 or 1. */
	OP_EQUAL,
	OP_NOT_EQUAL,
	OP_LESS,
	OP_LESS_OR_EQUAL,
	OP_GREATER,
	OP_GREATER_OR_EQUAL,
};

enum ir_extractor {
	EXTRACT_COUNT,
	EXTRACT_SUM,
	EXTRACT_MIN,
	EXTRACT_MAX,
	EXTRACT_AVERAGE,
	EXTRACT_VARIANCE,
	EXTRACT_BUCKET,
};

enum {
	FORMAT_LEFT = 1 << 0,
	FORMAT_PLUS = 1 << 1,
	FORMAT_SPACE = 1 << 2,
	FORMAT_ZERO = 1 << 3,
	FORMAT_ALTERNATE = 1 << 4,

	/* As a width or a precision. One from an operand takes its operand before the value's. */
	FORMAT_ABSENT = -1,
	FORMAT_FROM_OPERAND = -2,
};

struct ir_format_piece {
	/* 0 for literal text; one of "duoxXpcsbmM"; or 'H', the histogram of an operand that is an
	 * IR_VARIABLE of TYPE_STATISTIC. */
	char conversion;
	uint8_t flags;
	int width;
	int precision;
	const char *text;
};

struct ir_format {
	const struct ir_format_piece *pieces;
	uint32_t count;
};

struct ir_foreach {
	struct ir_variable *array;
	/* Scalars, local or global, that are set before each iteration. `value` may be NULL. */
	struct ir_variable *keys[IR_MAX_KEYS];
	struct ir_variable *value;
	/* 1 ascending, -1 descending, 0 unsorted. */
	int direction;
	/* 0 sorts by value (a statistic by `extractor`), N by the Nth key. */
	uint32_t column;
	enum ir_extractor extractor;
};

/* Each kind with its field of the node, then [its operands]. Those with a `?` may be NULL. */
enum ir_kind {
	IR_NUMBER,        /* number */
	IR_STRING,        /* string */
	IR_SITE_CONSTANT, /* index, into the constants of the site that fired */
	IR_CONTEXT,       /* index, the slot of a context_variable: 64 raw bits */
	IR_VARIABLE,      /* variable [keys...]; an absent element reads as 0 or "" */
	IR_ASSIGN,        /* op [IR_VARIABLE, value]: keys, value, then one update; the new value */
	IR_BINARY,        /* op [left, right] */
	IR_IF,            /* [condition, then, else?]; with a type it is `?:` */
	IR_LOAD,          /* load [address]; a bad address is an error */
	IR_CALL,          /* function [arguments...] */
	IR_PRIMITIVE,     /* primitive [arguments...] */
	IR_FORMAT,        /* format [values...]; prints if TYPE_NONE, else gives the text */
	IR_EXTRACT,       /* extractor [IR_VARIABLE], and [, index] for EXTRACT_BUCKET */
	IR_CONTAINS,      /* variable [keys?...]; NULL matches any key */
	IR_MATCH,         /* string, a valid POSIX extended regex [subject] */

	/* Statements. Any expression can stand as one too; its value is dropped. */
	IR_BLOCK,    /* [statements...] */
	IR_LOOP,     /* [condition?, body, step?]; IR_CONTINUE goes to the step */
	IR_FOREACH,  /* foreach [body, limit?, keys?...]; always 2 + key_count; NULL matches any */
	IR_BREAK,    /* [] */
	IR_CONTINUE, /* [] */
	IR_RETURN,   /* [value?]; without one, a function yields 0 or "" and a handler ends */
	IR_DELETE,   /* variable [keys?...]; no operands clears it all; NULL matches any key */
	IR_TRY,      /* variable, which gets the message, or NULL [body, handler] */
};

struct ir_node {
	enum ir_kind kind;
	enum ir_type type;
	struct position position;
	union {
		int64_t number;
		const char *string;
		uint32_t index;
		struct ir_variable *variable;
		enum ir_operator op;
		enum ir_extractor extractor;
		struct {
			/* 1, 2, 4 or 8. */
			uint8_t bytes;
			bool is_signed;
			bool is_user;
		} load;
		struct ir_function *function;
		const struct primitive *primitive;
		const struct ir_format *format;
		struct ir_foreach *foreach;
	};
	uint32_t count;
	struct ir_node **operands;
};

/* Locals start at 0 or "" each time the body is entered. */
struct ir_body {
	VECTOR(struct ir_variable *) locals;
	struct ir_node *code;
};

struct ir_function {
	const char *name;
	struct position position;
	/* Its index in the program's functions. */
	uint32_t index;
	enum ir_type result;
	/* The first locals. */
	uint32_t parameter_count;
	struct ir_body body;
};

/* One concrete probe point that runs a handler. */
struct ir_site {
	const struct probe_point *point;
	/* What pn() gives: the point as the script named it, with wildcards filled in. */
	const char *name;
	/* As many as the handler's constant_count; each index has one type in all its sites. */
	const struct ir_constant *constants;
};

/* The points of one `probe` share a handler when they are of one group and their code differs only
 * in literals, which become IR_SITE_CONSTANT. So `syscall.*` is one handler with many sites. */
struct ir_handler {
	struct position position;
	VECTOR(struct ir_site) sites;
	uint32_t constant_count;
	struct ir_body body;
};

struct ir_program {
	VECTOR(struct ir_variable *) globals;
	/* Only those that a handler can reach. They may be recursive. */
	VECTOR(struct ir_function *) functions;
	/* In the script's order, which is the order to run those of one event in. */
	VECTOR(struct ir_handler *) handlers;
	/* Holds all of the above, the vectors' items included. */
	struct arena arena;
};

typedef bool ir_test(const struct ir_node *node, void *context);

/* The first node for which `test` holds, or NULL. The tree may be NULL, and calls are not followed.
 */
const struct ir_node *ir_find(const struct ir_node *tree, ir_test *test, void *context);

/* The same in every handler and function. */
const struct ir_node *ir_find_in_program(const struct ir_program *program, ir_test *test,
					 void *context);

void ir_program_free(struct ir_program *program);
