#include "unwind/stubs.h"

#ifdef ARCH_X86_64

#define ENDBR64 "\xf3\x0f\x1e\xfa"
#define SUB_8_FROM_RSP "\x48\x83\xec\x08"
#define ADD_8_TO_RSP_AND_RET "\x48\x83\xc4\x08\xc3"
#define SYSCALL_AND_TEST_RAX "\x0f\x05\x48\x85\xc0"
#define RT_SIGRETURN "\x48\xc7\xc0\x0f\x00\x00\x00\x0f\x05"
#define MOV_RBX_TO_RSP "\x48\x89\xdc"
/* In __do_global_dtors_aux: movb $1, completed(%rip) ends in 01, then pop %rbp and ret. */
#define DTORS_EPILOGUE "\x01\x5d\xc3"

enum {
	MAX_INIT_BYTES = 64,
	MAX_CLONE_GAP_BYTES = 32,
	MAX_MAKECONTEXT_BYTES = 512,
	/* crtbegin.o's four functions fill about 190 bytes; an entry point may share their gap. */
	MIN_CRTBEGIN_GAP_BYTES = 128,
	MAX_SEARCHED_GAP_BYTES = 1024,
	MAX_MUSL_BYTES = 1 << 20,
	TM_CLONES_BYTES = 0x70,
	PLT_ENTRY_BYTES = 16,
};

/* Executable addresses without CFI. */
struct code_gap {
	uint64_t start;
	uint64_t end;
	/* The rule of the code that follows; NULL at the end of the table. */
	const struct unwind_rule *next_rule;
};

/* A frame that holds its return address and `pushed` bytes more. */
static struct unwind_rule frame_of(int32_t pushed)
{
	return (struct unwind_rule){
		.kind = RULE_OFFSET,
		.cfa_register = UNWIND_SP,
		.cfa_offset = 8 + pushed,
		.return_address = { .kind = LOCATION_AT_CFA, .offset = -8 },
	};
}

static uint64_t after_endbr(const struct stub_finder *finder, uint64_t address)
{
	return stub_code_is(finder, address, CODE(ENDBR64)) ? address + strlen(ENDBR64) : address;
}

/* _init and _fini: sub $8,%rsp; ...; add $8,%rsp; ret */
void stubs_add_init_or_fini(const struct stub_finder *finder, uint64_t start)
{
	uint64_t body = after_endbr(finder, start) + strlen(SUB_8_FROM_RSP);
	uint64_t epilogue =
		stub_find_code(finder, start, start + MAX_INIT_BYTES, CODE(ADD_8_TO_RSP_AND_RET));
	uint64_t end = epilogue + strlen(ADD_8_TO_RSP_AND_RET);

	if (!epilogue || !stub_code_is(finder, body - strlen(SUB_8_FROM_RSP), CODE(SUB_8_FROM_RSP)))
		return;
	stub_fill(finder, start, body, frame_of(0), true);
	stub_fill(finder, body, end - 1, frame_of(8), false);
	stub_fill(finder, end - 1, end, frame_of(0), false);
}

/* lld and mold write no CFI for their PLTs. A lazy entry pushes one word at byte 6, or at byte 4
 * after an endbr64, and the header that all entries jump to pushes another. */
void stubs_add_plt(const struct stub_finder *finder, uint64_t start, uint64_t end)
{
	struct unwind_rule lazy_entry = frame_of(0);

	if (!stub_code_is(finder, start, CODE("\xff\x35"))) {
		stub_fill(finder, start, end, frame_of(0), true);
		return;
	}
	lazy_entry.kind = RULE_PLT;
	lazy_entry.cfa_addend =
		stub_code_is(finder, start + PLT_ENTRY_BYTES, CODE(ENDBR64)) ? 9 : 11;
	stub_fill(finder, start, start + 6, frame_of(8), true);
	stub_fill(finder, start + 6, start + PLT_ENTRY_BYTES, frame_of(16), false);
	stub_fill(finder, start + PLT_ENTRY_BYTES, end, lazy_entry, false);
}

/* Of crtbegin.o's functions only __do_global_dtors_aux has a frame:
 * cmpb $0,completed(%rip); jne; push %rbp; ...; pop %rbp; ret. frame_dummy comes after it. */
static void add_crtbegin(const struct stub_finder *finder, const struct code_gap *gap)
{
	uint64_t epilogue = stub_find_code(finder, gap->start, gap->end, CODE(DTORS_EPILOGUE));
	uint64_t compare =
		epilogue ? stub_find_code(finder, gap->start, epilogue, CODE("\x80\x3d")) : 0;
	uint64_t after_push = compare + 10;
	uint64_t start = compare & ~15ULL;
	uint64_t after_pop = epilogue + 2;
	uint64_t frame_dummy = stub_find_code(finder, after_pop, gap->end, CODE(ENDBR64));
	struct unwind_rule framed = frame_of(8);

	if (!compare || !stub_code_is(finder, after_push - 1, CODE("\x55")))
		return;
	framed.frame_pointer = (struct unwind_location){ .kind = LOCATION_AT_CFA, .offset = -16 };
	stub_fill(finder, MAX(gap->start, start - TM_CLONES_BYTES), start, frame_of(0), true);
	stub_fill(finder, start, after_push, frame_of(0), true);
	stub_fill(finder, after_push, after_pop, framed, false);
	stub_fill(finder, after_pop, frame_dummy ? frame_dummy : gap->end, frame_of(0), false);
	if (frame_dummy)
		stub_fill(finder, frame_dummy, frame_dummy + 9, frame_of(0), true);
}

/* musl's signal trampoline, which is looked up one byte early and one byte late. */
static void add_restore_rt(const struct stub_finder *finder, const struct code_gap *gap)
{
	uint64_t start = stub_find_code(finder, gap->start, gap->end, CODE(RT_SIGRETURN));

	if (start > gap->start)
		stub_fill(finder, start - 1, start + strlen(RT_SIGRETURN) + 1,
			  (struct unwind_rule){ .kind = RULE_SIGNAL }, true);
}

static void inspect_gap(const struct stub_finder *finder, const struct code_gap *gap)
{
	uint64_t length = gap->end - gap->start;
	struct unwind_rule after_clone = frame_of(0);

	/* glibc ends clone's CFI before the system call, since it would be wrong in the child. */
	after_clone.kind = RULE_CLONE;
	if (length <= MAX_CLONE_GAP_BYTES && gap->next_rule && gap->next_rule->kind == RULE_ROOT &&
	    stub_code_is(finder, gap->start, CODE(SYSCALL_AND_TEST_RAX)))
		stub_fill(finder, gap->start, gap->end, after_clone, false);

	/* Inside rt_sigreturn the pc is just past the trampoline's last instruction. */
	if (rule_set_get(finder->rules, unwind_table_rule(finder->table, gap->start - 1))->kind ==
	    RULE_SIGNAL)
		stub_fill(finder, gap->start, gap->start + 1,
			  (struct unwind_rule){ .kind = RULE_SIGNAL }, false);

	if (length >= MIN_CRTBEGIN_GAP_BYTES && length <= MAX_SEARCHED_GAP_BYTES)
		add_crtbegin(finder, gap);
	if (length >= MIN_CRTBEGIN_GAP_BYTES && length <= MAX_MUSL_BYTES)
		add_restore_rt(finder, gap);
}

/* In descending order, so that inserted rows never move those still to be visited. */
static void inspect_gaps(const struct stub_finder *finder)
{
	const struct unwind_table *table = finder->table;
	size_t most_rows = table->rows.count + MAX_STUBS_OF_A_KIND;

	for (size_t index = table->rows.count; index-- && table->rows.count < most_rows;) {
		struct code_gap whole = { .start = table->base + table->rows.items[index].pc,
					  .end = UINT64_MAX };

		if (table->rows.items[index].value != UNWIND_RULE_NO_CFI)
			continue;
		if (index + 1 < table->rows.count) {
			whole.end = table->base + table->rows.items[index + 1].pc;
			whole.next_rule = rule_set_get(
				finder->rules, unwind_row_rule(&table->rows.items[index + 1]));
		}
		vector_for_each(segment, &finder->binary->segments) {
			struct code_gap gap = whole;

			if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_X))
				continue;
			gap.start = MAX(gap.start, segment->p_vaddr);
			gap.end = MIN(gap.end, segment->p_vaddr + segment->p_filesz);
			if (gap.start >= gap.end)
				continue;
			inspect_gap(finder, &gap);
			/* Segments come in order of address; any that overlap cost no more. */
			whole.start = gap.end;
		}
	}
}

/* makecontext loads its trampoline with lea OFFSET(%rip), and stores that as a return address. */
static void add_context_root(const struct stub_finder *finder)
{
	enum {
		LEA_BYTES = 7,
		RIP_RELATIVE_MASK = 0xc7,
		RIP_RELATIVE = 0x05
	};
	const struct symbol_range *symbol = symbol_table_find_name(finder->symbols, "makecontext");
	AUTO_BUFFER struct buffer code = { 0 };

	if (symbol)
		elf_file_read(finder->binary, symbol->start,
			      MIN(symbol->size, MAX_MAKECONTEXT_BYTES), &code);
	for (size_t at = 0; at + LEA_BYTES <= code.count; at++) {
		struct slice offset = slice_of(code.items + at + 3, 4);
		uint64_t target = symbol->start + at + LEA_BYTES + slice_signed_fixed(&offset, 4);

		if (code.items[at + 1] == 0x8d &&
		    (code.items[at + 2] & RIP_RELATIVE_MASK) == RIP_RELATIVE &&
		    stub_code_is(finder, after_endbr(finder, target), CODE(MOV_RBX_TO_RSP)))
			stub_fill(finder, target - 1, target,
				  (struct unwind_rule){ .kind = RULE_CONTEXT_ROOT }, true);
	}
}

void stubs_add_architecture_rules(const struct stub_finder *finder)
{
	inspect_gaps(finder);
	add_context_root(finder);
}

#endif
