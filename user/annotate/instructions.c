/* The listing of --asm. The capture has lines only for the addresses in its stacks, so those of the
 * other instructions come from the binary's debug information. */
#include <inttypes.h>

#include "annotate/disassembly.h"
#include "annotate/listing.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "debuginfo/debug_search.h"
#include "debuginfo/line_service.h"

#define LINES_TIMEOUT_NS (60 * NS_PER_SECOND)

/* The function's code in one module. */
struct module_code {
	struct listing *listing;
	struct module module;
	const struct annotated *first;
	const struct annotated *end;
	struct disassembly instructions;
	/* Its own, for the line service. */
	struct catalog *catalog;
	struct interner paths;
};

static const struct catalog *recorded_catalog(const struct listing *listing)
{
	return listing->annotation->selection->timeline->catalog;
}

/* The module with the function's heaviest address. */
static void choose_module(struct module_code *code)
{
	const struct annotated_list *addresses = &code->listing->annotation->addresses;
	const struct annotated *heaviest = addresses->items;

	vector_for_each(address, addresses)
		heaviest = address->total > heaviest->total ? address : heaviest;
	code->module = recorded_catalog(code->listing)->modules.items[heaviest->frame->module];
	for (code->first = heaviest; code->first > addresses->items &&
				     code->first[-1].frame->module == heaviest->frame->module;)
		code->first--;
	for (code->end = heaviest; code->end < addresses->items + addresses->count &&
				   code->end->frame->module == heaviest->frame->module;)
		code->end++;
	if (code->listing->binary)
		code->module.path = code->listing->binary;
}

static int decode_symbols(struct module_code *code, const struct elf_file *binary,
			  struct error *err)
{
	const struct symbol *recorded = recorded_catalog(code->listing)->symbols.items;
	struct symbol_table symbols = { 0 };
	uint64_t done = 0;
	int result = 0;

	symbol_table_load(&symbols, binary, NULL);
	for (const struct annotated *row = code->first; row < code->end && !result; row++) {
		const struct symbol *symbol = &recorded[row->frame->symbol];

		if (!symbol->size || symbol->start < done)
			continue;
		result = disassemble(&code->instructions, binary, &symbols, symbol->start,
				     symbol->size, err);
		done = symbol->start + symbol->size;
	}
	symbol_table_free(&symbols);
	return result;
}

static int decode(struct module_code *code, struct error *err)
{
	AUTO_CLOSE int fd = open_recorded_build(&code->module, code->module.path);
	AUTO_FREE char *path = text_printable(code->module.path);
	AUTO_FREE char *id = text_hex(code->module.id.bytes, code->module.id.length);
	AUTO_ELF struct elf_file binary = { 0 };

	if (code->module.kind != MODULE_ELF || code->first->frame->type.kind != FRAME_COMPILED)
		return error_set(err, EINVAL,
				 "no binary holds this function's instructions\n  leave out --asm");
	if (!elf_file_open(&binary, fd))
		return error_set(err, ENOENT,
				 "%s is unreadable, or not the build that was recorded%s%s\n"
				 "  name that build with --binary FILE, or leave out --asm",
				 path, code->module.has_build_id ? ", which had the id " : "",
				 code->module.has_build_id ? id : "");
	if (decode_symbols(code, &binary, err))
		return -err->code;
	if (!code->instructions.count)
		return error_set(err, ENOENT,
				 "%s has no code for this function\n"
				 "  name the binary itself, not its debug file",
				 path);
	return 0;
}

static void find_lines(struct module_code *code)
{
	const struct module *module = &code->module;
	struct line_service *service = line_service_new(code->catalog, code->listing->warner);
	AUTO_FREE char *busy = NULL;
	struct debug_files files;

	if (!service || !debug_search_find(&(struct debug_search){ 0 }, module, &files))
		return;
	line_service_add(service, &module->id, module->path, &files);
	vector_for_each(instruction, &code->instructions)
		line_service_ask(service, &module->id, instruction->address);
	busy = line_service_wait(service, LINES_TIMEOUT_NS);
	if (busy)
		warnf(code->listing->warner, "gave up waiting for the lines of %s", busy);
}

/* The function's own line at an address. Returns false if another function's code is there, as
 * around an inlined call. */
static bool find_line(struct module_code *code, uint64_t address, struct frame *line)
{
	AUTO_SOURCE struct source source = { 0 };
	const struct source_level *own;
	bool is_own = !line->inlined;

	source_find(code->catalog->sources, &code->module.id, address, &source);
	own = source.levels.count ? source.levels.items : NULL;
	vector_for_each(level, &source.levels) {
		if (!strcmp(level->function, code->listing->annotation->name)) {
			own = level;
			is_own = true;
		}
	}
	line->file = own && *own->file ? interner_keep_text(&code->paths, own->file) : NULL;
	line->line = own ? own->line : 0;
	return is_own;
}

static void print_source(struct listing *listing, const struct frame *line, struct frame *shown)
{
	AUTO_FREE char *text = NULL;

	if (!line->file || !line->line || (line->file == shown->file && line->line == shown->line))
		return;
	if (line->file != shown->file)
		listing_print_file(listing, line);
	text = source_file_line(source_files_find(&listing->sources, line), line->line);
	listing_print_shares(listing, &(struct annotated){ 0 });
	fprintf(listing->out, "%6u%s%s\n", line->line, text ? "  " : "", text ? text : "");
	*shown = *line;
}

/* Returns the weight that it printed. */
static uint64_t print_instructions(struct module_code *code)
{
	const struct annotated *row = code->first;
	struct frame shown = { 0 };
	uint64_t printed = 0;

	vector_for_each(instruction, &code->instructions) {
		struct annotated amount = { 0 };
		struct frame line;

		for (; row < code->end &&
		       row->frame->offset < instruction->address + instruction->size;
		     row++) {
			if (row->frame->offset < instruction->address)
				continue;
			amount.self += row->self;
			amount.total += row->total;
		}
		line = *(row < code->end && !amount.total ? row : row - 1)->frame;
		if (!find_line(code, instruction->address, &line) && !amount.total)
			continue;
		print_source(code->listing, &line, &shown);
		listing_print_shares(code->listing, &amount);
		fprintf(code->listing->out, "%14" PRIx64 ":  %s\n", instruction->address,
			instruction->text);
		printed += amount.total;
	}
	return printed;
}

int listing_print_instructions(struct listing *listing, struct error *err)
{
	struct module_code code = { .listing = listing, .catalog = catalog_new() };
	uint64_t total = listing->annotation->sum.total;
	int result;

	choose_module(&code);
	result = decode(&code, err);
	if (!result) {
		uint64_t printed;

		find_lines(&code);
		listing_print_title(listing);
		printed = print_instructions(&code);
		if (printed < total) {
			listing_print_shares(listing,
					     &(struct annotated){ .total = total - printed });
			fputs("in another binary, or outside any symbol\n", listing->out);
		}
	}
	disassembly_free(&code.instructions);
	catalog_free(code.catalog);
	interner_free(&code.paths);
	return result;
}
