/* The functions of a probed file, and where each branches. Addresses are link-time ones. */
#pragma once

#include "bpf/abi/unwind.h"
#include "script/points/probed_file.h"
#include "script/uprobes/instruction.h"

struct file_code;

/* Where a switch's table may be. */
struct jump_table {
	uint64_t address;
	/* Its entries are 32-bit offsets from the table, and not addresses. */
	bool is_relative;
};

/* The range of one symbol, or of one entry of the unwind data. */
struct function_code {
	uint64_t start;
	uint64_t end;
	/* As linked; empty if there is no symbol. */
	const char *name;
	/* False if its bytes do not all decode. It then has no branches. */
	bool is_decoded;
	/* Calls, returns and jumps. Falling through into the next function counts as a jump. */
	VECTOR(struct instruction) branches;
	VECTOR(struct jump_table) tables;
};

static inline bool function_holds(const struct function_code *function, uint64_t address)
{
	return address >= function->start && address < function->end;
}

struct address_list {
	VECTOR(uint64_t) addresses;
};

/* Made when first asked for, and owned by the file. NULL if there is no disassembler. */
struct file_code *file_code_of(const struct probed_file *file, struct error *err);
void file_code_free(struct file_code *code);

/* The one that holds the address, or NULL. A PLT entry is none. */
const struct function_code *file_code_function(struct file_code *code, uint64_t address);

/* 0 unless the file defines exactly one function of this name, and that is not an IFUNC
 * resolver. */
uint64_t file_code_address_of(const struct file_code *code, const char *name);

/* Follows the target of a branch in `from` through a PLT entry or a GOT slot, if it is either.
 * Returns the address in `code` that it leads to, or 0. */
uint64_t file_code_resolve(const struct file_code *code, const struct file_code *from,
			   uint64_t target);

/* For a PLT entry or a slot that leads to one of several versions of a function in this file, such
 * as memset: appends the entry of each, and returns the slot. Otherwise 0. */
uint64_t file_code_find_versions(struct file_code *code, uint64_t address,
				 struct address_list *found);

/* 0 if it cannot be read. */
uint64_t file_code_table_entry(const struct file_code *code, struct jump_table table,
			       uint64_t index);

const struct unwind_rule *file_code_rule(const struct file_code *code, uint64_t address);

/* Whether the unwind data shows that the function here has more on the stack than a call left. */
bool file_code_has_frame(const struct file_code *code, uint64_t address);

/* Appends each address whose bytes decode as a call to, or through, an address that `is_wanted`. */
void file_code_find_calls(const struct file_code *code,
			  bool (*is_wanted)(void *context, uint64_t target), void *context,
			  struct address_list *found);

/* Fails, with the reason, unless an instruction starts here that a breakpoint would not disturb. */
int file_code_check_address(struct file_code *code, uint64_t address, struct error *err);

/* The first address from the function's entry on that is equivalent to the entry, and can have a
 * breakpoint; 0 if there is none. */
uint64_t file_code_probeable_entry(const struct file_code *code, uint64_t entry);

/* For an address that is known to start an instruction. It needs no file_code. */
bool file_can_probe(const struct probed_file *file, uint64_t address);
