/* The functions of a probed file, and where each branches. Addresses are the file's own. */
#pragma once

#include "script/points/probed_file.h"
#include "script/uprobes/instruction.h"

struct file_code;

/* The range of one symbol, or of one entry of the unwind data. */
struct function_code {
	uint64_t start;
	uint64_t end;
	/* As linked; empty if there is no symbol. */
	const char *name;
	/* False if its bytes do not all make sense as code. It then has no branches. */
	bool is_decoded;
	/* Calls, returns and jumps, but for those through a switch's table of offsets. Running on
	 * into the next function counts as a jump. */
	VECTOR(struct instruction) branches;
};

struct address_list {
	VECTOR(uint64_t) addresses;
};

/* Made when first asked for, and owned by the file. NULL if there is no disassembler. */
struct file_code *file_code_of(const struct probed_file *file, struct error *err);
void file_code_free(struct file_code *code);

/* The one that holds the address, or NULL. A PLT entry is none. */
const struct function_code *file_code_function(struct file_code *code, uint64_t address);

/* 0 unless the file defines exactly one function of this name, and that is no resolver. */
uint64_t file_code_address_of(const struct file_code *code, const char *name);

/* The name of the function that a PLT entry at this address leads to, or NULL. */
const char *file_code_import_at(const struct file_code *code, uint64_t address);

/* For a PLT entry that leads to one of several versions of a function in this file, such as memset:
 * appends the entry of each, and returns the slot that holds the chosen one. Otherwise 0. */
uint64_t file_code_find_versions(struct file_code *code, uint64_t address,
				 struct address_list *found);

/* Whether the unwind data shows that the function here has more on the stack than a call left. */
bool file_code_has_frame(const struct file_code *code, uint64_t address);

/* Appends each place whose bytes read as a direct call to an address that `is_wanted`. */
void file_code_find_calls(const struct file_code *code,
			  bool (*is_wanted)(void *context, uint64_t target), void *context,
			  struct address_list *found);

/* Fails, with the reason, unless an instruction starts here that a breakpoint would not disturb. */
int file_code_check_address(struct file_code *code, uint64_t address, struct error *err);

/* For an address that is known to start an instruction. It needs no file_code. */
bool file_can_probe(const struct probed_file *file, uint64_t address);
