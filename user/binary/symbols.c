#include "binary/symbols.h"

#include <ctype.h>

#include "base/arena.h"
#include "base/file.h"
#include "binary/demangle.h"
#include "binary/go_table.h"
#include "binary/mini_debug.h"
#include "binary/plt.h"

enum {
	MAX_NAME_BYTES = 64 << 10,
	MAX_SYMBOLS = 1 << 23,
	/* Any number of symbols may share one long name, and the table copies it for each. */
	MAX_TOTAL_NAME_BYTES = 512 << 20,
	MAX_HASH_TABLE_BYTES = 16 << 20,
};

struct candidate {
	uint64_t start;
	uint64_t end;
	/* In libelf's copy of the string table, or the loader's arena. */
	const char *name;
	uint32_t name_length;
	bool local;
	bool size_guessed;
	/* It is weak, or from another table, so a second name for its address means nothing. */
	bool may_be_alias;
	bool is_folded;
	uint8_t type;
};

struct loader {
	VECTOR(struct candidate) candidates;
	struct arena arena;
	struct elf_file mini_debug;
	bool complete;
	/* The table that is being read is the dynamic one. */
	bool has_only_exports;
	bool mini_debug_is_broken;
	size_t name_bytes;
	bool is_full;
};

/* Counts one more symbol and its name's bytes. Returns whether they are within the limits. */
static bool count_symbol(struct loader *loader, size_t name_length)
{
	loader->name_bytes += name_length;
	loader->is_full |= loader->name_bytes > MAX_TOTAL_NAME_BYTES ||
			   loader->candidates.count == MAX_SYMBOLS;
	return !loader->is_full;
}

/* The end of the executable section or segment that holds the symbol; 0 if none does. */
static uint64_t end_of_code(const struct elf_file *file, const GElf_Sym *symbol)
{
	const GElf_Phdr *segment;
	GElf_Shdr section;

	if (gelf_getshdr(elf_getscn(file->elf, symbol->st_shndx), &section))
		return section.sh_flags & SHF_EXECINSTR ? section.sh_addr + section.sh_size : 0;
	segment = elf_file_segment_at(file, symbol->st_value);
	return segment && segment->p_flags & PF_X ? segment->p_vaddr + segment->p_filesz : 0;
}

static bool is_mangled(const struct candidate *candidate)
{
	return candidate->name_length > 2 &&
	       (!memcmp(candidate->name, "_Z", 2) || !memcmp(candidate->name, "_R", 2));
}

static void add_candidate(struct loader *loader, const struct elf_file *file,
			  const GElf_Sym *symbol, struct slice names)
{
	int type = GELF_ST_TYPE(symbol->st_info);
	struct candidate candidate = {
		.start = symbol->st_value,
		.end = symbol->st_value + symbol->st_size,
		.local = GELF_ST_BIND(symbol->st_info) == STB_LOCAL,
		.size_guessed = !symbol->st_size,
		.may_be_alias = type != STT_FUNC,
		.type = type,
	};
	/* Assembly often leaves its entry points untyped; a local one without a size is a label. */
	bool is_untyped_entry = type == STT_NOTYPE && (symbol->st_size || !candidate.local);
	const char *version;

	if ((type != STT_FUNC && type != STT_GNU_IFUNC && !is_untyped_entry) ||
	    symbol->st_shndx == SHN_UNDEF || symbol->st_name >= names.left)
		return;
	if (is_untyped_entry && end_of_code(file, symbol) <= candidate.start)
		return;
	if (candidate.size_guessed)
		candidate.end = end_of_code(file, symbol);
	candidate.name = (const char *)names.next + symbol->st_name;
	candidate.name_length =
		strnlen(candidate.name, MIN(names.left - symbol->st_name, MAX_NAME_BYTES));
	if (!count_symbol(loader, candidate.name_length))
		return;
	version = memchr(candidate.name, '@', candidate.name_length);
	if (version)
		candidate.name_length = version - candidate.name;
	/* Templates are weak too, but in C that marks an alias, as an underscore does. */
	if (!is_mangled(&candidate))
		candidate.may_be_alias |= version || *candidate.name == '_' ||
					  GELF_ST_BIND(symbol->st_info) == STB_WEAK ||
					  loader->has_only_exports;
	if (candidate.name_length && candidate.end > candidate.start &&
	    candidate.end - candidate.start <= UINT32_MAX)
		vector_push(&loader->candidates, candidate);
}

static void add_symbols(struct loader *loader, const struct elf_file *file, Elf_Data *symbols,
			struct slice names)
{
	GElf_Sym symbol;

	for (int index = 0; symbols && !loader->is_full && gelf_getsym(symbols, index, &symbol);
	     index++)
		add_candidate(loader, file, &symbol, names);
}

/* Returns whether the file has a section of this type. */
static bool add_section(struct loader *loader, const struct elf_file *file, uint32_t type)
{
	GElf_Shdr header;
	Elf_Scn *names;

	for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));) {
		if (!gelf_getshdr(section, &header) || header.sh_type != type ||
		    !elf_section_bytes(section, ELF_MAX_TABLES_BYTES).left)
			continue;
		names = elf_getscn(file->elf, header.sh_link);
		if (gelf_getshdr(names, &header) && header.sh_type == SHT_STRTAB)
			add_symbols(loader, file, elf_getdata(section, NULL),
				    elf_section_bytes(names, ELF_MAX_TABLES_BYTES));
		return true;
	}
	return false;
}

/* Only the hash tables tell how many dynamic symbols there are. */
static uint64_t count_dynamic_symbols(const struct elf_file *file)
{
	uint64_t gnu_hash = elf_file_dynamic(file, DT_GNU_HASH);
	size_t word_bytes = file->header.e_ident[EI_CLASS] == ELFCLASS64 ? 8 : 4;
	AUTO_BUFFER struct buffer bytes = { 0 };
	struct slice table;
	uint64_t bucket_count;
	uint64_t first_hashed;
	uint64_t last = 0;

	elf_file_read(file, gnu_hash ? gnu_hash : elf_file_dynamic(file, DT_HASH),
		      MAX_HASH_TABLE_BYTES, &bytes);
	table = slice_of(bytes.items, bytes.count);
	bucket_count = slice_fixed(&table, 4);
	if (!gnu_hash)
		return slice_fixed(&table, 4);

	first_hashed = slice_fixed(&table, 4);
	slice_take(&table, slice_fixed(&table, 4) * word_bytes + 4);
	for (uint64_t bucket = 0; bucket < bucket_count && table.left; bucket++) {
		uint64_t chain_start = slice_fixed(&table, 4);

		last = MAX(last, chain_start);
	}
	if (last < first_hashed)
		return 0;
	/* The last chain ends at the first hash whose low bit is set. */
	slice_take(&table, (last - first_hashed) * 4);
	while (table.left && !(slice_fixed(&table, 4) & 1))
		last++;
	return table.failed ? 0 : last + 1;
}

static Elf_Data *read_loaded(const struct elf_file *file, uint64_t address, uint64_t length,
			     Elf_Type type)
{
	const GElf_Phdr *segment = elf_file_segment_at(file, address);

	if (!segment || !address || length > ELF_MAX_SECTION_BYTES)
		return NULL;
	return elf_getdata_rawchunk(
		file->elf, (int64_t)(segment->p_offset + address - segment->p_vaddr), length, type);
}

/* For a file without section headers. */
static void add_dynamic_segment(struct loader *loader, const struct elf_file *file)
{
	uint64_t symbol_bytes =
		count_dynamic_symbols(file) * gelf_fsize(file->elf, ELF_T_SYM, 1, EV_CURRENT);
	Elf_Data *symbols =
		read_loaded(file, elf_file_dynamic(file, DT_SYMTAB), symbol_bytes, ELF_T_SYM);
	Elf_Data *names = read_loaded(file, elf_file_dynamic(file, DT_STRTAB),
				      elf_file_dynamic(file, DT_STRSZ), ELF_T_BYTE);

	if (names)
		add_symbols(loader, file, symbols, slice_of(names->d_buf, names->d_size));
}

static void add_plt_entry(void *context, uint64_t start, uint64_t end, const char *target)
{
	struct loader *loader = context;
	struct candidate candidate = { .start = start, .end = end };
	AUTO_FREE char *name = NULL;

	candidate.name_length = strlen(target) + strlen(PLT_SUFFIX);
	if (!count_symbol(loader, candidate.name_length))
		return;
	name = must_format("%s" PLT_SUFFIX, target);
	candidate.name = arena_copy(&loader->arena, name, candidate.name_length);
	vector_push(&loader->candidates, candidate);
}

static uint32_t leading_underscores(const struct candidate *candidate)
{
	uint32_t count = 0;

	while (count < candidate->name_length && candidate->name[count] == '_')
		count++;
	return count;
}

/* By address; among aliases, the name that a programmer would have written comes first. */
static int compare_candidates(const void *left_pointer, const void *right_pointer)
{
	const struct candidate *left = left_pointer;
	const struct candidate *right = right_pointer;

	if (left->start != right->start)
		return COMPARE(left->start, right->start);
	if (left->size_guessed != right->size_guessed)
		return left->size_guessed - right->size_guessed;
	if (left->local != right->local)
		return left->local - right->local;
	if (leading_underscores(left) != leading_underscores(right))
		return COMPARE(leading_underscores(left), leading_underscores(right));
	if (left->name_length != right->name_length)
		return COMPARE(left->name_length, right->name_length);
	return memcmp(left->name, right->name, left->name_length);
}

static void add_range(struct symbol_table *table, const struct candidate *candidate, uint64_t start,
		      uint64_t end)
{
	struct symbol_range range = {
		.start = start,
		.size = end - start,
		.name_offset = table->names.count,
		.size_guessed = candidate->size_guessed,
		.is_folded = candidate->is_folded,
	};

	if (end <= start)
		return;
	/* A symbol with others inside it is copied for each piece. */
	if (table->names.count > MAX_TOTAL_NAME_BYTES) {
		table->is_past_limits = true;
		return;
	}
	vector_push(&table->ranges, range);
	buffer_append(&table->names, candidate->name, candidate->name_length);
	vector_push(&table->names, 0);
}

/* Whether two names for one address are two functions, which a compiler or a linker found to have
 * the same code. A constructor's variants differ in one digit, and C's aliases in an affix. */
static bool are_folded(const struct candidate *best, const struct candidate *other)
{
	size_t differences = 0;
	bool in_digit = false;

	if (best->may_be_alias || other->may_be_alias || best->end != other->end ||
	    is_mangled(best) != is_mangled(other))
		return false;
	if (memmem(best->name, best->name_length, other->name, other->name_length) ||
	    memmem(other->name, other->name_length, best->name, best->name_length))
		return false;
	for (size_t at = 1; best->name_length == other->name_length && at < best->name_length;
	     at++) {
		if (best->name[at] != other->name[at]) {
			differences++;
			in_digit = strchr("CD", best->name[at - 1]) &&
				   isdigit((uint8_t)best->name[at]);
		}
	}
	return differences != 1 || !in_digit;
}

/* Gives the first of a set of aliases the names of the functions that were folded with it. */
static void name_folded(struct loader *loader, struct candidate *best)
{
	const struct candidate *end = loader->candidates.items + loader->candidates.count;
	AUTO_BUFFER struct buffer names = { 0 };
	size_t count = 1;

	for (const struct candidate *other = best + 1;
	     other < end && other->start == best->start && count <= FOLDED_MAX_NAMES; other++) {
		if (!are_folded(best, other) || !compare_candidates(other - 1, other))
			continue;
		if (count++ == 1)
			buffer_append(&names, best->name, best->name_length);
		vector_push(&names, FOLDED_SEPARATOR);
		buffer_append(&names, other->name, other->name_length);
	}
	if (count == 1 || !count_symbol(loader, names.count))
		return;
	best->is_folded = true;
	best->name = arena_copy(&loader->arena, names.items, names.count);
	best->name_length = names.count;
}

/* Keeps the best of each set of aliases, and drops labels inside a symbol of known size. */
static void drop_aliases(struct loader *loader)
{
	struct candidate *kept = loader->candidates.items;
	uint64_t sized_reach = 0;
	size_t count = 0;

	vector_for_each(candidate, &loader->candidates) {
		if (count && kept[count - 1].start == candidate->start)
			continue;
		if (candidate->size_guessed && candidate->start < sized_reach)
			continue;
		if (!candidate->size_guessed)
			sized_reach = MAX(sized_reach, candidate->end);
		if (count && kept[count - 1].size_guessed)
			kept[count - 1].end = MIN(kept[count - 1].end, candidate->start);
		name_folded(loader, candidate);
		kept[count++] = *candidate;
	}
	loader->candidates.count = count;
}

/* Each address goes to the innermost symbol that holds it. */
static void flatten(struct symbol_table *table, const struct loader *loader)
{
	VECTOR(const struct candidate *) open = { 0 };
	uint64_t done = 0;

	for (size_t index = 0; index <= loader->candidates.count; index++) {
		bool past_last = index == loader->candidates.count;
		uint64_t next_start =
			past_last ? UINT64_MAX : loader->candidates.items[index].start;

		while (open.count && done < next_start) {
			const struct candidate *innermost = *vector_last(&open);
			uint64_t end = MIN(innermost->end, next_start);

			add_range(table, innermost, done, end);
			done = MAX(done, end);
			if (innermost->end <= done)
				open.count--;
		}
		done = next_start;
		if (!past_last)
			vector_push(&open, &loader->candidates.items[index]);
	}
	vector_free(&open);
}

static void add_mini_debug(struct loader *loader, const struct elf_file *binary)
{
	GElf_Shdr header;
	AUTO_CLOSE int fd = mini_debug_open(binary);

	loader->complete = elf_file_open(&loader->mini_debug, fd) &&
			   add_section(loader, &loader->mini_debug, SHT_SYMTAB);
	loader->mini_debug_is_broken =
		!loader->complete && elf_file_section(binary, MINI_DEBUG_SECTION, &header);
}

static void add_go_functions(struct loader *loader, const struct elf_file *binary)
{
	struct go_function function;
	struct go_table table;

	go_table_open(&table, binary);
	for (uint32_t index = 0; index < table.function_count; index++) {
		struct candidate candidate = { .type = STT_FUNC, .may_be_alias = true };
		struct go_values sizes;

		if (!go_table_function(&table, index, &function) || !*function.name)
			continue;
		candidate.name = function.name;
		candidate.name_length = strlen(function.name);
		/* The last frame size ends where the padding begins. */
		sizes = go_values_of(&table, &function, function.frame_sizes);
		while (go_values_next(&sizes))
			loader->name_bytes++;
		candidate.start = function.start;
		candidate.end = sizes.start ? sizes.end : function.limit;
		if (!count_symbol(loader, candidate.name_length))
			return;
		vector_push(&loader->candidates, candidate);
	}
}

static void add_files(struct loader *loader, const struct elf_file *binary,
		      const struct elf_file *debug)
{
	loader->complete = (debug && add_section(loader, debug, SHT_SYMTAB)) ||
			   add_section(loader, binary, SHT_SYMTAB);
	if (!loader->complete)
		add_mini_debug(loader, binary);
	loader->has_only_exports = true;
	if (!add_section(loader, binary, SHT_DYNSYM))
		add_dynamic_segment(loader, binary);
}

static void loader_free(struct loader *loader)
{
	vector_free(&loader->candidates);
	arena_free(&loader->arena);
	elf_file_close(&loader->mini_debug);
}

void symbol_table_load(struct symbol_table *table, const struct elf_file *binary,
		       const struct elf_file *debug)
{
	struct loader loader = { 0 };

	add_files(&loader, binary, debug);
	add_go_functions(&loader, binary);
	table->complete = loader.complete;
	table->mini_debug_is_broken = loader.mini_debug_is_broken;
	plt_for_each_entry(binary, add_plt_entry, &loader);
	table->is_past_limits =
		loader.is_full || binary->is_past_limits || (debug && debug->is_past_limits);
	vector_sort(&loader.candidates, compare_candidates);
	drop_aliases(&loader);
	flatten(table, &loader);
	loader_free(&loader);
}

void symbols_for_each_function(const struct elf_file *binary, const struct elf_file *debug,
			       void (*visit)(void *context, const struct function_symbol *),
			       void *context)
{
	struct loader loader = { 0 };

	add_files(&loader, binary, debug);
	if (!loader.complete)
		add_go_functions(&loader, binary);
	vector_for_each(candidate, &loader.candidates) {
		AUTO_FREE char *name =
			must_format("%.*s", (int)candidate->name_length, candidate->name);
		struct function_symbol symbol = {
			.name = name,
			.start = candidate->start,
			.size = candidate->size_guessed ? 0 : candidate->end - candidate->start,
			.is_local = candidate->local,
			.is_indirect = candidate->type == STT_GNU_IFUNC,
		};

		if (candidate->type != STT_NOTYPE)
			visit(context, &symbol);
	}
	loader_free(&loader);
}

const struct symbol_range *symbol_table_find(const struct symbol_table *table, uint64_t address)
{
	size_t after = vector_count_up_to(&table->ranges, start, address);
	const struct symbol_range *range = after ? &table->ranges.items[after - 1] : NULL;

	return range && address - range->start < range->size ? range : NULL;
}

void symbol_table_clip(const struct symbol_table *table, uint64_t address, uint64_t *start,
		       uint64_t *end)
{
	const struct symbol_range *ranges = table->ranges.items;
	size_t after = vector_count_up_to(&table->ranges, start, address);

	if (after && !ranges[after - 1].size_guessed)
		*start = MAX(*start, ranges[after - 1].start + ranges[after - 1].size);
	if (after < table->ranges.count)
		*end = MIN(*end, ranges[after].start);
}

const struct symbol_range *symbol_table_find_name(const struct symbol_table *table,
						  const char *name)
{
	vector_for_each(range, &table->ranges) {
		if (!strcmp(symbol_name(table, range), name))
			return range;
	}
	return NULL;
}

void symbol_table_free(struct symbol_table *table)
{
	vector_free(&table->ranges);
	buffer_free(&table->names);
}
