/* USDT marks: the notes that <sys/sdt.h> leaves, and the assembly operands of their arguments. */
#include <bpf/bpf.h>
#include <ctype.h>
#include <errno.h>
#include <fnmatch.h>
#include <sys/user.h>

#include "base/text.h"
#include "script/points/family.h"
#include "script/uprobes/uprobes.h"

#define AMBIGUOUS UINT64_MAX

enum {
	NOTE_TYPE_MARK = 3,
	MAX_SYMBOL_BYTES = 1024,
	MAX_SECTION_BYTES = 256 << 20,
};

struct operand_parser {
	const char *next;
	const struct probed_file *file;
	/* From the hash of a name to its address. */
	struct hash_map *symbols;
	uint64_t mark_address;
	struct operand *location;
};

static bool take(struct operand_parser *parser, const char *text)
{
	if (!text_starts_with(parser->next, text))
		return false;
	parser->next += strlen(text);
	return true;
}

static void displace(struct operand *location, uint64_t amount)
{
	location->displacement = (int64_t)((uint64_t)location->displacement + amount);
}

static void take_number(struct operand_parser *parser)
{
	char *end;

	displace(parser->location, strtoull(parser->next, &end, 0));
	parser->next = end;
}

#ifdef ARCH_X86_64

#define REGISTER(name, ...)                                          \
	{                                                            \
		offsetof(struct user_regs_struct, name), __VA_ARGS__ \
	}
#define NUMBERED(name) REGISTER(name, " " #name " " #name "d " #name "w " #name "b ")

static bool take_register(struct operand_parser *parser, int16_t *offset)
{
	static const struct {
		int16_t offset;
		const char *names;
	} registers[] = {
		REGISTER(rax, " rax eax ax al "),
		REGISTER(rbx, " rbx ebx bx bl "),
		REGISTER(rcx, " rcx ecx cx cl "),
		REGISTER(rdx, " rdx edx dx dl "),
		REGISTER(rsi, " rsi esi si sil "),
		REGISTER(rdi, " rdi edi di dil "),
		REGISTER(rbp, " rbp ebp bp bpl "),
		REGISTER(rsp, " rsp esp sp spl "),
		REGISTER(rip, " rip "),
		NUMBERED(r8),
		NUMBERED(r9),
		NUMBERED(r10),
		NUMBERED(r11),
		NUMBERED(r12),
		NUMBERED(r13),
		NUMBERED(r14),
		NUMBERED(r15),
	};
	AUTO_FREE char *name = NULL;
	int length = 0;

	if (!take(parser, "%"))
		return false;
	while (isalnum((unsigned char)parser->next[length]))
		length++;
	name = must_format(" %.*s ", length, parser->next);
	parser->next += length;
	for (size_t index = 0; index < ARRAY_LENGTH(registers); index++) {
		*offset = registers[index].offset;
		if (strstr(registers[index].names, name))
			return true;
	}
	return false;
}

static void index_symbols(const struct probed_file *file, struct hash_map *addresses)
{
	GElf_Shdr header;
	Elf_Scn *section = elf_file_section(&file->elf, ".symtab", &header);
	struct slice table =
		section ? elf_section_bytes(section, MAX_SECTION_BYTES) : slice_of(NULL, 0);

	/* A dummy entry, since an empty map means that it has not been built. */
	hash_map_set(addresses, 0, AMBIGUOUS);
	for (size_t at = 0; at + sizeof(Elf64_Sym) <= table.left; at += sizeof(Elf64_Sym)) {
		Elf64_Sym symbol;
		const char *name;
		uint64_t key;

		memcpy(&symbol, table.next + at, sizeof(symbol));
		name = elf_strptr(file->elf.elf, header.sh_link, symbol.st_name);
		if (!name || !symbol.st_value)
			continue;
		key = hash_bytes(name, strnlen(name, MAX_SYMBOL_BYTES), 0);
		hash_map_set(addresses, key,
			     hash_map_get(addresses, key) ? AMBIGUOUS : symbol.st_value);
	}
}

/* 0 unless exactly one symbol has the name that comes next. */
static uint64_t find_data_symbol(const struct operand_parser *parser, size_t length)
{
	uint64_t address;

	if (!parser->symbols->count)
		index_symbols(parser->file, parser->symbols);
	address = hash_map_get(parser->symbols, hash_bytes(parser->next, length, 0));
	return address == AMBIGUOUS || length >= MAX_SYMBOL_BYTES ? 0 : address;
}

/* $5, %eax, -20(%rbp), 8(%rdi,%rsi,4), or 4+counter(%rip). */
static bool parse_location(struct operand_parser *parser, uint8_t bytes)
{
	struct operand *location = parser->location;
	size_t symbol_length;

	if (*parser->next == '%')
		return take_register(parser, &location->base);
	if (!take(parser, "$"))
		location->memory_bytes = bytes;
	take_number(parser);
	if (!location->memory_bytes)
		return true;
	take(parser, "+");
	symbol_length = strcspn(parser->next, "+( ");
	if (symbol_length) {
		uint64_t address = find_data_symbol(parser, symbol_length);

		parser->next += symbol_length;
		take_number(parser);
		displace(location, address - parser->mark_address);
		location->base = offsetof(struct user_regs_struct, rip);
		return address && take(parser, "(%rip)");
	}
	if (!take(parser, "(") || (*parser->next != ',' && !take_register(parser, &location->base)))
		return false;
	if (take(parser, ",") && !take_register(parser, &location->index))
		return false;
	if (take(parser, ",") && *parser->next)
		location->scale = *parser->next++ - '0';
	return take(parser, ")");
}

#else

static bool take_register(struct operand_parser *parser, int16_t *offset)
{
	unsigned long number;
	char *end;

	*offset = offsetof(struct user_regs_struct, sp);
	if (take(parser, "sp"))
		return true;
	if ((!take(parser, "x") && !take(parser, "w")) || !isdigit((unsigned char)*parser->next))
		return false;
	number = strtoul(parser->next, &end, 10);
	parser->next = end;
	*offset = (int16_t)(number * sizeof(uint64_t));
	return number <= UNWIND_LINK_REGISTER;
}

/* 5, x0, [sp], [sp, 16], or [x0, x1]. */
static bool parse_location(struct operand_parser *parser, uint8_t bytes)
{
	struct operand *location = parser->location;

	if (take(parser, "[")) {
		location->memory_bytes = bytes;
		if (!take_register(parser, &location->base))
			return false;
		if (!take(parser, ", ") && !take(parser, ","))
			return take(parser, "]");
	}
	take(parser, "#");
	if (!isalpha((unsigned char)*parser->next))
		take_number(parser);
	else if (!take_register(parser, &location->index))
		return false;
	return !location->memory_bytes || take(parser, "]");
}

#endif

static const char *explain_operand(struct arena *arena, const char *start, const char *end)
{
	AUTO_FREE char *raw = must_format("%.*s", (int)MIN(end - start, MAX_SYMBOL_BYTES), start);
	AUTO_FREE char *operand = text_printable(raw);
	const char *reason = "is of a form that bpfprof does not know";
	AUTO_FREE char *message = NULL;

	if (strstr(operand, "%fs:"))
		reason = "is thread-local";
	else if (text_is_among(operand, "*f@* *%xmm*"))
		reason = "is floating-point";
	else if (strstr(operand, "(%rip)"))
		reason = "names a symbol that is stripped, or that several files define";
	message = must_format("the mark's operand %s %s", operand, reason);
	return arena_copy_text(arena, message);
}

/* SIZE@LOCATION, where a negative size is signed. */
static struct mark_variable parse_argument(struct operand_parser *parser, struct arena *arena)
{
	const char *start = parser->next;
	bool is_known;
	struct mark_variable variable = { .location = { 0, NO_REGISTER, NO_REGISTER, 1, 0 } };
	char *end;
	long size = strtol(parser->next, &end, 10);
	unsigned long bytes = size < 0 ? -(unsigned long)size : (unsigned long)size;

	parser->location = &variable.location;
	parser->next = end;
	variable.type = integer_type(bytes & 0xf, size < 0);
	is_known = (bytes == 1 || bytes == 2 || bytes == 4 || bytes == 8) && take(parser, "@") &&
		   parse_location(parser, bytes) && (!*parser->next || *parser->next == ' ');
	parser->location = NULL;
	if (!is_known)
		variable.location = (struct operand){ 0, NO_REGISTER, NO_REGISTER, 1, 0 };
	while (*parser->next && *parser->next != ' ')
		parser->next += text_starts_with(parser->next, ", ") ? 2 : 1;
	if (!is_known) {
		variable.type = C_TYPE_LONG;
		variable.problem = explain_operand(arena, start, parser->next);
	}
	parser->next += strspn(parser->next, " ");
	return variable;
}

static const char *take_text(struct slice *note)
{
	const char *text = (const char *)note->next;

	slice_take(note, note->left ? strnlen(text, note->left) + 1 : 1);
	return note->failed ? "" : text;
}

struct search {
	const struct match *match;
	struct point point;
	struct nearest pattern;
	struct hash_map symbols;
	/* The file's .stapsdt.base, or 0. */
	uint64_t base;
};

static void add_if_named(struct search *search, struct slice note)
{
	const struct ir_constant *wanted_provider = match_argument(search->match, "provider");
	struct arena *arena = &search->match->points->arena;
	struct point point = search->point;
	uint64_t address = slice_fixed(&note, sizeof(uint64_t));
	uint64_t linked_base = slice_fixed(&note, sizeof(uint64_t));
	uint64_t semaphore = slice_fixed(&note, sizeof(uint64_t));
	const char *provider = take_text(&note);
	struct operand_parser parser = { .file = point.file, .symbols = &search->symbols };
	struct mark_variable *arguments;
	/* Tools such as prelink relocate a file without updating its notes. */
	uint64_t moved = search->base && linked_base ? search->base - linked_base : 0;

	point.symbol = take_text(&note);
	parser.next = take_text(&note);
	parser.mark_address = address + moved;
	point.user.address = address + moved;
	if (note.failed || !probed_file_offset(point.file, point.user.address, PF_X) ||
	    !name_matches(&search->pattern, point.symbol) ||
	    (wanted_provider && fnmatch(wanted_provider->string, provider, 0)))
		return;
	if (semaphore)
		point.user.semaphore_offset =
			probed_file_offset(point.file, semaphore + moved, PF_W);
	point.user.provider = arena_copy_text(arena, provider);
	point.user.arguments = arguments =
		arena_allocate(arena, MAX_MARK_ARGUMENTS * sizeof(*arguments));
	while (*parser.next && point.user.argument_count < MAX_MARK_ARGUMENTS)
		arguments[point.user.argument_count++] = parse_argument(&parser, arena);
	match_add(search->match, &point, "mark");
}

static void search_notes(struct search *search)
{
	GElf_Shdr header;
	Elf_Scn *section = elf_file_section(&search->point.file->elf, ".note.stapsdt", &header);
	Elf_Data *notes = section && elf_section_bytes(section, MAX_SECTION_BYTES).left
				  ? elf_getdata(section, NULL)
				  : NULL;
	size_t name_offset;
	size_t body_offset;
	GElf_Nhdr note;

	search->base = elf_file_section(&search->point.file->elf, ".stapsdt.base", &header)
			       ? header.sh_addr
			       : 0;
	for (size_t offset = 0;
	     notes && (offset = gelf_getnote(notes, offset, &note, &name_offset, &body_offset));) {
		if (note.n_type == NOTE_TYPE_MARK)
			add_if_named(search,
				     slice_of((char *)notes->d_buf + body_offset, note.n_descsz));
	}
}

static int find_mark(const struct match *match, struct error *err)
{
	struct search search = { .match = match };
	struct probed_file_list files = { 0 };
	size_t before = match->found->points.count;

	search.pattern.wanted = match_argument(match, "mark")->string;
	if (select_files(match, &files, &search.point.selectors, err))
		return -err->code;
	vector_for_each(file, &files.files) {
		search.point.file = *file;
		search_notes(&search);
		hash_map_free(&search.symbols);
	}
	vector_free(&files.files);
	if (match->found->points.count > before)
		return 0;
	error_set(err, ENOENT, "%s has no mark \"%s\"", search.point.file->path,
		  search.pattern.wanted);
	return nearest_suggest(&search.pattern, err);
}

static void list_mark_variables(struct points *points, const struct point *point,
				struct context_variable_list *found)
{
	(void)points;
	add_constant_variable(found, "$provider", point->user.provider);
	for (uint32_t index = 0; index < point->user.argument_count; index++) {
		add_numbered_argument(found, index, point->user.arguments[index].type);
		vector_last(&found->variables)->problem = point->user.arguments[index].problem;
	}
	add_constant_variable(found, "$name", point->symbol);
}

static void store_marks(const struct programs *programs, const struct ir_handler *handler)
{
	int map = routine_object_map(&programs->script->object, "mark_sites");

	for (size_t index = 0; index < handler->sites.count; index++) {
		const struct point *point = site_point(handler, index);
		uint32_t site = site_number(programs, handler, index);
		struct mark_arguments mark = { 0 };

		for (uint32_t number = 0; number < point->user.argument_count; number++)
			mark.arguments[number] = point->user.arguments[number].location;
		bpf_map_update_elem(map, &site, &mark, BPF_ANY);
	}
}

static int load_marks(struct programs *programs, const struct ir_handler *handler,
		      struct error *err)
{
	if (uprobes_load(programs, handler, err))
		return -err->code;
	store_marks(programs, handler);
	return 0;
}

static const struct point_form mark_forms[] = {
	{ USER_CODE "{,.provider(\"NAME\")}.mark(\"NAME\")", find_mark },
	{ NULL, NULL },
};

const struct point_family mark_family = {
	.forms = mark_forms,
	.list_variables = list_mark_variables,
	.load = load_marks,
	.parts = UPROBE_PARTS " mark_sites enter_mark",
};
