#include "script/uprobes/file_code.h"

#include <errno.h>
#include <inttypes.h>

#include "binary/plt.h"
#include "unwind/image.h"

#define AMBIGUOUS UINT64_MAX

enum {
	MAX_FUNCTION_BYTES = 16 << 20,
	MAX_SEGMENT_BYTES = 1 << 30,
	MAX_RESOLVER_BYTES = 4096,
	MAX_TABLE_ENTRIES = 4096,
	MAX_SKIPPED_BYTES = 64,
	/* What each byte of a function is, while it is decoded. */
	BYTE_STARTS_INSTRUCTION = 1,
	BYTE_IS_TARGET = 2,
	BYTE_IS_LITERAL = 4,
	BYTE_IS_REFERRED_TO = 8,
	/* Reachable from the entry, or from the target of a jump. */
	BYTE_IS_REACHED = 16,
	LOCK_PREFIX = 0xf0,
};

struct file_code {
	const struct probed_file *file;
	struct image *image;
	struct rule_set rules;
	GElf_Shdr plts[PLT_SECTION_COUNT];
	/* From the hash of a name to its address. */
	struct hash_map addresses;
	/* By address. */
	struct hash_map functions;
	struct got got;
};

static uint64_t key_of(const char *name)
{
	return hash_bytes(name, strlen(name), 0);
}

static void add_name(void *context, const struct function_symbol *symbol)
{
	struct file_code *code = context;
	uint64_t known = hash_map_get(&code->addresses, key_of(symbol->name));
	bool is_unique = !symbol->is_indirect && (!known || known == symbol->start);

	hash_map_set(&code->addresses, key_of(symbol->name), is_unique ? symbol->start : AMBIGUOUS);
}

struct file_code *file_code_of(const struct probed_file *file, struct error *err)
{
	struct file_code *code = file->code;

	if (code || instruction_decoder_open(err))
		return code;
	code = must_calloc(1, sizeof(*code));
	code->file = file;
	code->image = probed_file_load_image(file, &code->rules);
	probed_file_for_each_function(file, add_name, code);
	got_read(&code->got, &file->elf);
	for (size_t index = 0; index < PLT_SECTION_COUNT; index++) {
		GElf_Shdr header;

		if (elf_file_section(&file->elf, plt_section_names[index], &header))
			code->plts[index] = header;
	}
	return ((struct probed_file *)file)->code = code;
}

void file_code_free(struct file_code *code)
{
	if (!code)
		return;
	hash_map_for_each(entry, &code->functions) {
		struct function_code *function = entry->pointer;

		vector_free(&function->branches);
		vector_free(&function->tables);
	}
	hash_map_free_with_pointers(&code->functions);
	hash_map_free(&code->addresses);
	got_free(&code->got);
	image_free(code->image);
	rule_set_free(&code->rules);
	free(code);
}

uint64_t file_code_address_of(const struct file_code *code, const char *name)
{
	uint64_t address = hash_map_get(&code->addresses, key_of(name));

	return address == AMBIGUOUS ? 0 : address;
}

static bool is_in_plt(const struct file_code *code, uint64_t address)
{
	for (size_t index = 0; index < PLT_SECTION_COUNT; index++) {
		if (address - code->plts[index].sh_addr < code->plts[index].sh_size)
			return true;
	}
	return false;
}

static uint64_t slot_at(const struct file_code *code, uint64_t address)
{
	return is_in_plt(code, address) ? plt_slot_of(&code->file->elf, address) : address;
}

uint64_t file_code_resolve(const struct file_code *code, const struct file_code *from,
			   uint64_t target)
{
	uint64_t slot = slot_at(from, target);
	const char *name = hash_map_get_pointer(&from->got.imports, slot);

	if (name)
		return file_code_address_of(code, name);
	if (code != from || slot != target)
		return 0;
	return hash_map_get(&code->got.addresses, slot) ?: target;
}

uint64_t file_code_table_entry(const struct file_code *code, struct jump_table table,
			       uint64_t index)
{
	size_t width = table.is_relative ? 4 : 8;
	AUTO_BUFFER struct buffer bytes = { 0 };
	struct slice entry;

	elf_file_read(&code->file->elf, table.address + index * width, width, &bytes);
	if (bytes.count < width || index >= MAX_TABLE_ENTRIES)
		return 0;
	entry = slice_of(bytes.items, width);
	return slice_signed_fixed(&entry, width) + (table.is_relative ? table.address : 0);
}

const struct unwind_rule *file_code_rule(const struct file_code *code, uint64_t address)
{
	return rule_set_get(&code->rules, unwind_table_rule(&code->image->table, address));
}

bool file_code_has_frame(const struct file_code *code, uint64_t address)
{
	const struct unwind_rule *rule = file_code_rule(code, address);

	return rule->kind == RULE_INDIRECT ||
	       (rule->kind == RULE_OFFSET &&
		(rule->cfa_register != UNWIND_SP || rule->cfa_offset > CALL_PUSHES_BYTES));
}

/* A linear sweep through a range of code. */
struct sweep {
	uint64_t start;
	struct buffer bytes;
	/* BYTE_ flags. */
	uint8_t *marks;
	size_t next;
	bool is_past_flow;
	bool has_indirect_jump;
};

#define AUTO_SWEEP __attribute__((cleanup(sweep_free)))

static void sweep_free(struct sweep *sweep)
{
	buffer_free(&sweep->bytes);
	free(sweep->marks);
}

static struct sweep sweep_start(const struct file_code *code, uint64_t start, uint64_t length)
{
	struct sweep sweep = { .start = start };

	elf_file_read(&code->file->elf, start, length, &sweep.bytes);
	sweep.marks = must_calloc(sweep.bytes.count + 1, 1);
	return sweep;
}

static void mark(struct sweep *sweep, uint64_t address, uint8_t flag)
{
	if (address - sweep->start < sweep->bytes.count)
		sweep->marks[address - sweep->start] |= flag;
}

static bool runs_on(const struct instruction *instruction)
{
	if (instruction->kind == INSTRUCTION_JUMP)
		return jump_is_conditional(&instruction->jump);
	return instruction->kind != INSTRUCTION_RETURN && instruction->kind != INSTRUCTION_TRAP;
}

/* Returns false once `length` bytes are done, and at bytes that are no instruction. */
static bool sweep_next(struct sweep *sweep, size_t length, struct instruction *instruction)
{
	while (sweep->next < length && sweep->marks[sweep->next] & BYTE_IS_LITERAL)
		sweep->next++;
	if (sweep->next >= MIN(length, sweep->bytes.count) ||
	    !instruction_decode(
		    slice_of(sweep->bytes.items + sweep->next, sweep->bytes.count - sweep->next),
		    sweep->start + sweep->next, instruction))
		return false;
	sweep->is_past_flow &= !(sweep->marks[sweep->next] & BYTE_IS_TARGET);
	sweep->marks[sweep->next] |=
		BYTE_STARTS_INSTRUCTION | (sweep->is_past_flow ? 0 : BYTE_IS_REACHED);
	sweep->next += instruction->length;
	sweep->is_past_flow |= !runs_on(instruction);
	sweep->has_indirect_jump |= instruction->kind == INSTRUCTION_JUMP && !instruction->target;
	mark(sweep, instruction->reference, BYTE_IS_REFERRED_TO);
	if (instruction->kind == INSTRUCTION_JUMP)
		mark(sweep, instruction->target, BYTE_IS_TARGET);
	for (unsigned int byte = 0; byte < instruction->literal_bytes; byte++)
		mark(sweep, instruction->target + byte, BYTE_IS_LITERAL);
	return true;
}

/* Data in the code shows as jump targets inside the sweep's instructions, or as bytes that are
 * referenced but unreachable. glibc does jump over lock prefixes. */
static bool sweep_is_sound(const struct sweep *sweep, size_t length)
{
	for (size_t at = 1; at < MIN(length, sweep->next); at++) {
		uint8_t marks = sweep->marks[at];
		bool starts = marks & BYTE_STARTS_INSTRUCTION;
		bool may_run =
			marks & (BYTE_IS_REACHED | BYTE_IS_TARGET) || sweep->has_indirect_jump;

		if (marks & BYTE_IS_TARGET && !starts && sweep->bytes.items[at - 1] != LOCK_PREFIX)
			return false;
		if (marks & BYTE_IS_REFERRED_TO && !(starts && may_run))
			return false;
	}
	return true;
}

/* It goes before the last branch, so that it wins if that is the same instruction. */
static void add_fall_through(struct function_code *function, struct instruction last)
{
	struct jump jump = jump_by((int64_t)(function->end - last.address));
	size_t position = function->branches.count - (last.kind == INSTRUCTION_JUMP);

	if (last.kind == INSTRUCTION_JUMP) {
		last.jump.target = jump.target;
		jump = last.jump;
		jump.taken_flags = jump.tested == NO_REGISTER ? ~jump.taken_flags : ALL_FLAGS;
		jump.is_taken_if_zero = !jump.is_taken_if_zero;
	}
	last.kind = INSTRUCTION_JUMP;
	last.target = function->end;
	last.jump = jump;
	vector_splice(&function->branches, position, 0, 1);
	function->branches.items[position] = last;
}

static void decode(const struct file_code *code, struct function_code *function)
{
	uint64_t length = function->end - function->start;
	AUTO_SWEEP struct sweep sweep =
		sweep_start(code, function->start,
			    length > MAX_FUNCTION_BYTES ? 0 : length + MAX_INSTRUCTION_BYTES);
	struct instruction last = { .kind = INSTRUCTION_TRAP };
	struct instruction instruction = { 0 };

	while (sweep_next(&sweep, length, &instruction)) {
		const struct operand *table = &instruction.jump.target;

		if (instruction.kind == INSTRUCTION_CALL || instruction.kind == INSTRUCTION_JUMP ||
		    instruction.kind == INSTRUCTION_RETURN)
			vector_push(&function->branches, instruction);
		if (instruction.kind == INSTRUCTION_JUMP && table->base == NO_REGISTER)
			vector_push(&function->tables,
				    (struct jump_table){ table->displacement, false });
		else if (instruction.kind == INSTRUCTION_OTHER && instruction.reference)
			vector_push(&function->tables,
				    (struct jump_table){ instruction.reference, true });
		if (instruction.kind != INSTRUCTION_NOP)
			last = instruction;
	}
	if (!sweep.has_indirect_jump)
		vector_free(&function->tables);
	/* A guessed end may fall inside a padding instruction. */
	function->is_decoded = (sweep.next == length ||
				(sweep.next > length && instruction.kind == INSTRUCTION_NOP)) &&
			       sweep_is_sound(&sweep, length);
	/* A call that comes last does not return. */
	if (!sweep.is_past_flow && runs_on(&last) && last.kind != INSTRUCTION_CALL &&
	    last.can_probe)
		add_fall_through(function, last);
	if (!function->is_decoded)
		vector_free(&function->branches);
}

const struct function_code *file_code_function(struct file_code *code, uint64_t address)
{
	struct function_code *function;
	struct image_function found;

	if (is_in_plt(code, address) || !image_find_function(code->image, address, &found))
		return NULL;
	function = hash_map_get_pointer(&code->functions, found.start);
	if (function)
		return function;
	function = must_calloc(1, sizeof(*function));
	*function = (struct function_code){ found.start, found.end, .name = found.name };
	decode(code, function);
	hash_map_set_pointer(&code->functions, found.start, function);
	return function;
}

uint64_t file_code_find_versions(struct file_code *code, uint64_t address,
				 struct address_list *found)
{
	uint64_t slot = slot_at(code, address);
	uint64_t start = hash_map_get(&code->got.resolvers, slot);
	const struct function_code *resolver = start ? file_code_function(code, start) : NULL;
	AUTO_BUFFER struct buffer bytes = { 0 };

	if (!resolver)
		return 0;
	elf_file_read(&code->file->elf, start, MIN(resolver->end - start, MAX_RESOLVER_BYTES),
		      &bytes);
	for (size_t at = 0; at < bytes.count; at++) {
		uint64_t taken = instruction_address_taken(
			slice_of(bytes.items + at, bytes.count - at), start + at);
		const struct function_code *version =
			taken ? file_code_function(code, taken) : NULL;

		if (version && version->start == taken)
			vector_push(&found->addresses, taken);
	}
	return slot;
}

void file_code_find_calls(const struct file_code *code,
			  bool (*is_wanted)(void *context, uint64_t target), void *context,
			  struct address_list *found)
{
	AUTO_BUFFER struct buffer bytes = { 0 };

	vector_for_each(segment, &code->file->elf.segments) {
		if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_X))
			continue;
		elf_file_read(&code->file->elf, segment->p_vaddr, MAX_SEGMENT_BYTES, &bytes);
		for (size_t at = 0; at < bytes.count; at++) {
			int64_t distance = instruction_call_distance(
				slice_of(bytes.items + at, bytes.count - at));

			if (distance && is_wanted(context, segment->p_vaddr + at + distance))
				vector_push(&found->addresses, segment->p_vaddr + at);
		}
	}
}

/* The start of the function that holds the address, or else of its section; 0 if there is none.
 * Where every function has a symbol, the rest is data. */
static uint64_t known_boundary(const struct file_code *code, uint64_t address)
{
	struct image_function function;
	GElf_Shdr header;

	if (image_find_function(code->image, address, &function))
		return function.start;
	for (Elf_Scn *section = NULL; !code->image->symbols.complete &&
				      (section = elf_nextscn(code->file->elf.elf, section));) {
		if (gelf_getshdr(section, &header) && header.sh_flags & SHF_EXECINSTR &&
		    address - header.sh_addr < header.sh_size)
			return header.sh_addr;
	}
	return 0;
}

int file_code_check_address(struct file_code *code, uint64_t address, struct error *err)
{
	const struct function_code *function = file_code_function(code, address);
	uint64_t start = known_boundary(code, address);
	AUTO_SWEEP struct sweep sweep = sweep_start(
		code, start, MIN(address - start + MAX_INSTRUCTION_BYTES, MAX_SEGMENT_BYTES));
	struct instruction instruction = { 0 };
	bool is_exclusive = false;

	while (start && sweep_next(&sweep, address - start + 1, &instruction)) {
		if (instruction.kind == INSTRUCTION_LOAD_EXCLUSIVE)
			is_exclusive = true;
		else if (instruction.kind == INSTRUCTION_STORE_EXCLUSIVE || !runs_on(&instruction))
			is_exclusive = false;
	}
	/* In a function that holds data, only reachable bytes are sure to be code. */
	if (address - instruction.address >= instruction.length ||
	    (function && !function->is_decoded &&
	     !(sweep.marks[instruction.address - start] & BYTE_IS_REACHED)))
		return error_set(err, EINVAL,
				 "cannot tell whether an instruction starts at %#" PRIx64 " in %s\n"
				 "  give an address among the instructions of a function",
				 address, code->file->path);
	if (instruction.address != address)
		return error_set(err, EINVAL,
				 "%#" PRIx64
				 " is in the middle of an instruction, and a breakpoint "
				 "there would corrupt %s\n"
				 "  give %#" PRIx64 " or %#" PRIx64 ", where instructions start",
				 address, code->file->path, instruction.address,
				 instruction.address + instruction.length);
	if (is_exclusive)
		return error_set(err, EINVAL,
				 "%#" PRIx64
				 " is inside an atomic sequence, which a breakpoint would "
				 "keep from ever ending\n"
				 "  give an address before its exclusive load, or after its store",
				 address);
	return 0;
}

uint64_t file_code_probeable_entry(const struct file_code *code, uint64_t entry)
{
	AUTO_SWEEP struct sweep sweep = sweep_start(code, entry, MAX_SKIPPED_BYTES);
	struct instruction instruction;

	while (sweep_next(&sweep, MAX_SKIPPED_BYTES, &instruction) && instruction.is_vector_only &&
	       !instruction.can_probe)
		entry += instruction.length;
	return file_can_probe(code->file, entry) ? entry : 0;
}

bool file_can_probe(const struct probed_file *file, uint64_t address)
{
	AUTO_BUFFER struct buffer bytes = { 0 };

	elf_file_read(&file->elf, address, MAX_INSTRUCTION_BYTES, &bytes);
	return instruction_can_probe(slice_of(bytes.items, bytes.count));
}
