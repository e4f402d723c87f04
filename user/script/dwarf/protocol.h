/* What a script's compiler asks of the confined child that reads a file's DWARF.
 *
 * A message is framed as in debuginfo/debug_reader.h. Numbers are varints, and texts are sized.
 * Addresses are link-time ones. Functions and types have the child's numbers; type 0 is void. The
 * child speaks first, with a text that says why the DWARF is unreadable, or is empty. */
#pragma once

#include "debuginfo/debug_files.h"

enum dwarf_question {
	/* name pattern, file pattern, first line, last line, whether those count from the
	 * function's -> for each place: address, function, is inlined, name, file, line */
	ASK_FUNCTIONS,
	ASK_LINES,
	/* address, function or 0, whether to leave inlined calls aside, whether it is a clone ->
	 * nothing if no DWARF describes it; or an enum dwarf_result, its type, and variables */
	ASK_VARIABLES,
	/* an address in the unit to try first, name, file pattern -> a variable, or nothing */
	ASK_GLOBAL,
	/* such an address, name -> type, or nothing */
	ASK_TYPE,
	/* type -> kind, bytes, is signed, target, name */
	ASK_DESCRIPTION,
	/* type -> for each: name, type, bit offset, bit count */
	ASK_MEMBERS,
};

enum dwarf_result {
	RESULT_UNKNOWN,
	RESULT_VOID,
	RESULT_TYPED,
	/* LLVM has changed its signature, and kept its name. */
	RESULT_ALTERED,
};

/* A variable is its name, type, whether it is a parameter, why it cannot be read or "", and its
 * count of pieces. A piece is its offset, its bytes or 0 for all, whether it is in memory, and its
 * count of steps. A step is one of these and a number; together they are a postfix expression. */
enum dwarf_step {
	PUSH_NUMBER,
	/* By its DWARF number. */
	PUSH_REGISTER,
	PUSH_ADDRESS,
	PUSH_CFA,
	/* Of that many bytes. */
	APPLY_LOAD,
	/* An enum ir_operator. */
	APPLY_OPERATOR,
};

enum {
	DWARF_MAX_STEPS = 48,
	DWARF_MAX_PIECES = 16,
	DWARF_MAX_MESSAGE_BYTES = 64 << 20,
#ifdef __x86_64__
	DWARF_STACK_POINTER = 7,
	DWARF_GENERAL_REGISTERS = 17,
#else
	DWARF_STACK_POINTER = 31,
	DWARF_GENERAL_REGISTERS = 32,
#endif
};

/* The child's side. It returns when the channel closes. */
void dwarf_serve(const struct debug_files *files, int channel);
