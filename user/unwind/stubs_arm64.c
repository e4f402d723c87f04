#include "unwind/stubs.h"

#ifdef ARCH_ARM64

#define PUSH_FRAME_RECORD "\xfd\x7b\xbf\xa9" /* stp x29, x30, [sp, #-16]! */
#define POP_FRAME_RECORD "\xfd\x7b\xc1\xa8"  /* ldp x29, x30, [sp], #16 */
#define PUSH_X16_X30 "\xf0\x7b\xbf\xa9"      /* stp x16, x30, [sp, #-16]! */
#define RET "\xc0\x03\x5f\xd6"
#define SVC_AND_COMPARE_X0 "\x01\x00\x00\xd4\x1f\x00\x00\xf1" /* svc #0; cmp x0, #0 */
#define RT_SIGRETURN "\x68\x11\x80\xd2\x01\x00\x00\xd4"       /* mov x8, #139; svc #0 */
#define MOV_X19_TO_X0 "\xe0\x03\x13\xaa"

enum {
	INSTRUCTION_BYTES = 4,
	MAX_STUB_BYTES = 64,
	PLT_HEADER_BYTES = 32,
	BL_OPCODE = 0x25,
};

/* A function that has moved the stack pointer by `pushed`, and still has its return address in x30.
 */
static struct unwind_rule leaf_frame(int32_t pushed)
{
	return (struct unwind_rule){
		.kind = RULE_OFFSET,
		.cfa_register = UNWIND_SP,
		.cfa_offset = pushed,
		.return_address = { .kind = LOCATION_IN_REGISTER, .base = UNWIND_LINK_REGISTER },
	};
}

/* The target of the instruction at the address if that is a bl, else 0. */
static uint64_t call_target(const struct stub_finder *finder, uint64_t address)
{
	AUTO_BUFFER struct buffer code = { 0 };
	struct slice bytes;
	uint32_t instruction;

	elf_file_read(finder->binary, address, INSTRUCTION_BYTES, &code);
	bytes = slice_of(code.items, code.count);
	instruction = slice_fixed(&bytes, INSTRUCTION_BYTES);
	return instruction >> 26 == BL_OPCODE ? address + ((int32_t)(instruction << 6) >> 4) : 0;
}

/* _init and _fini push a frame record and pop it; _init calls one small leaf in between. */
void stubs_add_init_or_fini(const struct stub_finder *finder, uint64_t start)
{
	uint64_t push =
		stub_find_code(finder, start, start + MAX_STUB_BYTES, CODE(PUSH_FRAME_RECORD));
	uint64_t pop =
		stub_find_code(finder, start, start + MAX_STUB_BYTES, CODE(POP_FRAME_RECORD));
	uint64_t ret = stub_find_code(finder, pop, pop + MAX_STUB_BYTES, CODE(RET));
	uint64_t leaf = call_target(finder, push + 2ULL * INSTRUCTION_BYTES);
	uint64_t leaf_ret = stub_find_code(finder, leaf, leaf + MAX_STUB_BYTES, CODE(RET));
	struct unwind_rule framed = leaf_frame(16);

	if (!push || pop <= push || !ret)
		return;
	framed.return_address = (struct unwind_location){ .kind = LOCATION_AT_CFA, .offset = -8 };
	framed.frame_pointer = (struct unwind_location){ .kind = LOCATION_AT_CFA, .offset = -16 };
	stub_fill(finder, start, push + INSTRUCTION_BYTES, leaf_frame(0), true);
	stub_fill(finder, push + INSTRUCTION_BYTES, pop + INSTRUCTION_BYTES, framed, false);
	stub_fill(finder, pop + INSTRUCTION_BYTES, ret + INSTRUCTION_BYTES, leaf_frame(0), false);
	if (leaf && leaf_ret)
		stub_fill(finder, leaf, leaf_ret + INSTRUCTION_BYTES, leaf_frame(0), true);
}

/* No linker writes CFI for a PLT here. Only the header for lazy binding touches the stack. */
void stubs_add_plt(const struct stub_finder *finder, uint64_t start, uint64_t end)
{
	uint64_t push =
		stub_find_code(finder, start, start + 2ULL * INSTRUCTION_BYTES, CODE(PUSH_X16_X30));

	if (push) {
		stub_fill(finder, start, push + INSTRUCTION_BYTES, leaf_frame(0), true);
		stub_fill(finder, push + INSTRUCTION_BYTES, start + PLT_HEADER_BYTES,
			  leaf_frame(16), false);
	}
	stub_fill(finder, push ? start + PLT_HEADER_BYTES : start, end, leaf_frame(0), !push);
}

static void override(const struct stub_finder *finder, uint64_t start, uint64_t end,
		     struct unwind_rule rule)
{
	unwind_table_override(finder->table, start, end, rule_set_add(finder->rules, &rule), false);
}

/* The kernel's trampoline has no CFI, on purpose; nor has musl's. It is looked up one byte early,
 * as a return address, and one byte late while inside its system call. */
static void add_signal_trampoline(const struct stub_finder *finder, const char *name)
{
	const struct symbol_range *symbol = symbol_table_find_name(finder->symbols, name);
	const struct unwind_rule rule = { .kind = RULE_SIGNAL };
	uint64_t end = symbol ? symbol->start + 2ULL * INSTRUCTION_BYTES : 0;

	if (!symbol || !stub_code_is(finder, symbol->start, CODE(RT_SIGRETURN)))
		return;
	override(finder, symbol->start - 1, symbol->start, rule);
	override(finder, symbol->start, end, rule);
	override(finder, end, end + 1, rule);
}

/* A new thread's root follows clone's system call, whose CFI is right only in the parent. */
static void add_clone(const struct stub_finder *finder, uint64_t root)
{
	uint64_t svc =
		stub_find_code(finder, root - MAX_STUB_BYTES, root, CODE(SVC_AND_COMPARE_X0));
	struct unwind_rule after_clone = leaf_frame(0);

	after_clone.kind = RULE_CLONE;
	if (svc)
		override(finder, svc + INSTRUCTION_BYTES, svc + 3ULL * INSTRUCTION_BYTES,
			 after_clone);
}

/* makecontext stores as a return address the start of a trampoline that follows setcontext. */
static void add_context_root(const struct stub_finder *finder)
{
	const struct symbol_range *symbol = symbol_table_find_name(finder->symbols, "setcontext");
	uint64_t after = symbol ? symbol->start + symbol->size : 0;
	uint64_t move =
		symbol ? stub_find_code(finder, after, after + MAX_STUB_BYTES, CODE(MOV_X19_TO_X0))
		       : 0;
	uint64_t start;
	uint64_t end;

	if (move && unwind_table_function(finder->table, move, &start, &end) && start >= after)
		override(finder, start - 1, start,
			 (struct unwind_rule){ .kind = RULE_CONTEXT_ROOT });
}

static void set_row_rule(const struct stub_finder *finder, struct unwind_row *row,
			 struct unwind_rule rule)
{
	row->value = rule_set_add(finder->rules, &rule) | (row->value & UNWIND_ROW_FUNCTION_START);
}

/* glibc's lazy resolver leaves out of its CFA the 16 bytes that the PLT pushed, and so has its
 * return address above its frame. */
static void mend_resolver_row(const struct stub_finder *finder, struct unwind_row *row)
{
	struct unwind_rule rule = *rule_set_get(finder->rules, unwind_row_rule(row));
	bool follows_first_row = row->pc && row[-1].value & UNWIND_ROW_FUNCTION_START &&
				 !(row->value & UNWIND_ROW_FUNCTION_START) && !rule.cfa_offset;

	if (rule.kind != RULE_OFFSET || rule.cfa_register != UNWIND_SP ||
	    rule.cfa_offset > INT16_MAX || rule.return_address.kind != LOCATION_AT_CFA ||
	    rule.return_address.offset != 8 || rule.frame_pointer.kind != LOCATION_UNCHANGED ||
	    rule.spare.kind != LOCATION_UNCHANGED)
		return;
	rule.cfa_offset += 16;
	rule.return_address.offset -= 16;
	/* By its last instruction it has popped the return address. */
	set_row_rule(finder, row, rule.cfa_offset ? rule : leaf_frame(0));
	if (follows_first_row)
		set_row_rule(finder, row - 1, leaf_frame(16));
}

/* The vdso has no CFI at all, and its fast paths push no frame record. */
static void add_vdso(const struct stub_finder *finder)
{
	const struct unwind_rule rule = { .kind = RULE_VDSO };
	GElf_Shdr text;
	uint64_t done;

	if (!symbol_table_find_name(finder->symbols, "__kernel_rt_sigreturn") ||
	    !elf_file_section(finder->binary, ".text", &text))
		return;
	done = text.sh_addr;
	for (size_t index = 0; index < MIN(finder->symbols->ranges.count, MAX_STUBS_OF_A_KIND);
	     index++) {
		const struct symbol_range *symbol = &finder->symbols->ranges.items[index];

		stub_fill(finder, done, symbol->start, rule, true);
		done = symbol->start + symbol->size;
		stub_fill(finder, symbol->start, done, rule, true);
	}
	stub_fill(finder, done, text.sh_addr + text.sh_size, rule, true);
}

void stubs_add_architecture_rules(const struct stub_finder *finder)
{
	const struct unwind_table *table = finder->table;
	uint32_t root_rule =
		rule_set_add(finder->rules, &(struct unwind_rule){ .kind = RULE_ROOT });
	bool may_hold_resolver = elf_file_is_entered(finder->binary);
	VECTOR(uint64_t) roots = { 0 };

	vector_for_each(row, &table->rows) {
		if (row->value == (root_rule | UNWIND_ROW_FUNCTION_START) &&
		    roots.count < MAX_STUBS_OF_A_KIND)
			vector_push(&roots, table->base + row->pc);
		if (may_hold_resolver)
			mend_resolver_row(finder, row);
	}
	vector_for_each(root, &roots)
		add_clone(finder, *root);
	vector_free(&roots);
	add_context_root(finder);
	add_vdso(finder);
	add_signal_trampoline(finder, "__kernel_rt_sigreturn");
	add_signal_trampoline(finder, "__restore_rt");
}

#endif
