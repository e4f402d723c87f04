#include "annotate/disassembly.h"

#include <errno.h>

void disassembly_free(struct disassembly *code)
{
	vector_for_each(decoded, code)
		free(decoded->text);
	vector_free(code);
}

#ifdef __x86_64__

#include "base/text.h"
#include "binary/capstone_library.h"
#include "binary/demangle.h"

enum {
	MAX_FUNCTION_BYTES = 16 << 20,
};

static char *describe(const cs_insn *instruction, const struct symbol_table *symbols)
{
	bool is_branch = *instruction->mnemonic == 'j' || !strcmp(instruction->mnemonic, "call");
	uint64_t target = is_branch ? strtoull(instruction->op_str, NULL, 0) : 0;
	const struct symbol_range *range = target ? symbol_table_find(symbols, target) : NULL;
	AUTO_BUFFER struct buffer text = { 0 };

	buffer_printf(&text, *instruction->op_str ? "%-7s %s" : "%s%s", instruction->mnemonic,
		      instruction->op_str);
	if (range && range->start == target) {
		AUTO_FREE char *name = demangle(symbol_name(symbols, range));

		buffer_printf(&text, " <");
		text_append_printable(&text, name);
		buffer_printf(&text, ">");
	}
	return must_strdup(buffer_text(&text));
}

int disassemble(struct disassembly *code, const struct elf_file *binary,
		const struct symbol_table *symbols, uint64_t start, uint64_t size,
		struct error *err)
{
	/* The library stays loaded, and so do these. */
	static struct capstone_library capstone;
	static cs_insn *instruction;
	static csh handle;
	AUTO_BUFFER struct buffer bytes = { 0 };
	const uint8_t *next;
	size_t left;

	if (!elf_file_is_native(binary))
		return error_set(err, ENOTSUP, "--asm reads only x86-64 code\n  leave it out");
	if (!instruction && capstone_library_load(&capstone) &&
	    !capstone.open(CS_ARCH_X86, CS_MODE_64, &handle))
		instruction = capstone.allocate(handle);
	if (!instruction)
		return error_set(err, ENOENT, "--asm needs Capstone\n  install libcapstone%d",
				 CS_API_MAJOR);
	elf_file_read(binary, start, MIN(size, MAX_FUNCTION_BYTES), &bytes);
	for (next = bytes.items, left = bytes.count; left;) {
		uint64_t address = start;

		if (capstone.decode(handle, &next, &left, &start, instruction)) {
			vector_push(code, (struct decoded){ address, instruction->size,
							    describe(instruction, symbols) });
			continue;
		}
		/* What follows an unknown instruction would be decoded from its middle. */
		vector_push(code, (struct decoded){ address, left,
						    must_format("(%zu bytes that Capstone cannot "
								"decode)",
								left) });
		break;
	}
	return 0;
}

#else

int disassemble(struct disassembly *code, const struct elf_file *binary,
		const struct symbol_table *symbols, uint64_t start, uint64_t size,
		struct error *err)
{
	(void)code, (void)binary, (void)symbols, (void)start, (void)size;
	return error_set(err, ENOTSUP, "--asm works only on x86-64\n  leave it out");
}

#endif
