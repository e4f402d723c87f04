/* USDT marks: the notes that <sys/sdt.h> leaves, and the assembly operands of their arguments. */
#include <ctype.h>
#include <errno.h>
#include <fnmatch.h>
#include <sys/user.h>

#include "script/points/family.h"

enum {
	NOTE_TYPE_MARK = 3,
	NO_REGISTER = -1,
};

struct operand_parser {
	const char *next;
	const struct probed_file *file;
	uint64_t mark_address;
	struct mark_argument *location;
};

static bool take(struct operand_parser *parser, const char *text)
{
	if (strncmp(parser->next, text, strlen(text)) != 0)
		return false;
	parser->next += strlen(text);
	return true;
}

static void take_number(struct operand_parser *parser)
{
	char *end;

	parser->location->displacement += (int64_t)strtoull(parser->next, &end, 0);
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

/* 0 unless exactly one symbol has the name. */
static uint64_t find_data_symbol(const struct probed_file *file, const char *name, size_t length)
{
	GElf_Shdr header;
	Elf_Scn *section = elf_file_section(&file->elf, ".symtab", &header);
	Elf_Data *symbols = section ? elf_getdata(section, NULL) : NULL;
	uint64_t address = 0;
	GElf_Sym symbol;

	for (int index = 0; symbols && gelf_getsym(symbols, index, &symbol); index++) {
		const char *other = elf_strptr(file->elf.elf, header.sh_link, symbol.st_name);

		if (!other || strncmp(other, name, length) != 0 || other[length])
			continue;
		if (address)
			return 0;
		address = symbol.st_value;
	}
	return address;
}

/* $5, %eax, -20(%rbp), 8(%rdi,%rsi,4), or 4+counter(%rip). */
static bool parse_location(struct operand_parser *parser, uint8_t bytes)
{
	struct mark_argument *location = parser->location;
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
		uint64_t address = find_data_symbol(parser->file, parser->next, symbol_length);

		parser->next += symbol_length;
		take_number(parser);
		location->displacement += (int64_t)(address - parser->mark_address);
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
	struct mark_argument *location = parser->location;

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

/* SIZE@LOCATION, where a negative size is signed. */
static struct mark_variable parse_argument(struct operand_parser *parser)
{
	struct mark_variable variable = { .location = { 0, NO_REGISTER, NO_REGISTER, 1, 0 } };
	char *end;
	long size = strtol(parser->next, &end, 10);
	long bytes = labs(size);

	parser->location = &variable.location;
	parser->next = end;
	variable.type = integer_type(bytes & 0xf, size < 0);
	variable.is_known = (bytes == 1 || bytes == 2 || bytes == 4 || bytes == 8) &&
			    take(parser, "@") && parse_location(parser, bytes) &&
			    (!*parser->next || *parser->next == ' ');
	parser->location = NULL;
	if (!variable.is_known)
		variable.location = (struct mark_argument){ 0, NO_REGISTER, NO_REGISTER, 1, 0 };
	while (*parser->next && !(parser->next[0] == ' ' && parser->next[-1] != ','))
		parser->next++;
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
	struct operand_parser parser = { .file = point.file };
	struct mark_variable *arguments;
	GElf_Shdr base;
	/* Tools that move a linked file leave its notes alone. */
	uint64_t moved = elf_file_section(&point.file->elf, ".stapsdt.base", &base) && linked_base
				 ? base.sh_addr - linked_base
				 : 0;

	point.symbol = take_text(&note);
	parser.next = take_text(&note);
	parser.mark_address = address + moved;
	point.user.offset = probed_file_offset(point.file, address + moved, PF_X);
	if (note.failed || !point.user.offset || !name_matches(&search->pattern, point.symbol) ||
	    (wanted_provider && fnmatch(wanted_provider->string, provider, 0)))
		return;
	if (semaphore)
		point.user.semaphore_offset =
			probed_file_offset(point.file, semaphore + moved, PF_W);
	point.user.provider = arena_copy(arena, provider, strlen(provider));
	point.user.arguments = arguments =
		arena_allocate(arena, MAX_MARK_ARGUMENTS * sizeof(*arguments));
	while (*parser.next && point.user.argument_count < MAX_MARK_ARGUMENTS)
		arguments[point.user.argument_count++] = parse_argument(&parser);
	match_add(search->match, &point, "mark");
}

static void search_notes(struct search *search)
{
	GElf_Shdr header;
	Elf_Scn *section = elf_file_section(&search->point.file->elf, ".note.stapsdt", &header);
	Elf_Data *notes = section ? elf_getdata(section, NULL) : NULL;
	size_t name_offset;
	size_t body_offset;
	GElf_Nhdr note;

	for (size_t offset = 0;
	     notes && (offset = gelf_getnote(notes, offset, &note, &name_offset, &body_offset));) {
		if (note.n_type == NOTE_TYPE_MARK)
			add_if_named(search,
				     slice_of((char *)notes->d_buf + body_offset, note.n_descsz));
	}
}

int find_mark(const struct match *match, struct error *err)
{
	struct search search = { .match = match, .point.kind = POINT_MARK };
	struct probed_file_list files = { 0 };
	size_t before = match->found->points.count;

	search.pattern.wanted = match_argument(match, "mark")->string;
	if (select_files(match, &files, &search.point.selectors, err))
		return -err->code;
	vector_for_each(file, &files.files) {
		search.point.file = *file;
		search_notes(&search);
	}
	vector_free(&files.files);
	if (match->found->points.count > before)
		return 0;
	error_set(err, ENOENT, "%s has no mark \"%s\"", search.point.file->path,
		  search.pattern.wanted);
	return nearest_suggest(&search.pattern, err);
}
