#include "capture/catalog.h"

#include <inttypes.h>
#include <limits.h>

#include "base/text.h"
#include "capture/source.h"

const struct cut_description cut_descriptions[CUT_CAUSE_COUNT] = {
	[CUT_NONE] = { "whole", "reached its root" },
	[CUT_NO_CFI] = { "no_unwind_data", "code with neither unwind data nor a frame pointer" },
	[CUT_BAD_RULE] = { "unsupported_rule", "unwind data that bpfprof cannot follow" },
	[CUT_UNREADABLE] = { "unreadable_stack", "the stack's memory could not be read" },
	[CUT_TOO_DEEP] = { "too_deep",
			   "more than 2,048 user frames, or more kernel frames than fit" },
	[CUT_UNMAPPED] = { "unmapped_address", "an address outside all known code" },
	[CUT_NOT_COPIED] = { "not_copied",
			     "too little of the stack was copied to finish the walk" },
	[CUT_RACED] = { "code_replaced", "the code was replaced just before the walk" },
	[CUT_32_BIT] = { "32_bit", "32-bit code is not unwound" },
	[CUT_DAMAGED] = { "damaged_capture", "its frames were in a damaged block" },
	[CUT_SIDE_STACK] = { "interpreter_unread",
			     "an interpreter's own frames could not be read" },
};

const char *const frame_kind_names[FRAME_KIND_COUNT] = {
	[FRAME_COMPILED] = "compiled",       [FRAME_JIT] = "jit",
	[FRAME_INTERPRETED] = "interpreted", [FRAME_SYNTHETIC] = "synthetic",
	[FRAME_INTERPRETER] = "interpreter",
};

const char *const language_names[LANGUAGE_COUNT] = {
	[LANGUAGE_NATIVE] = "native", [LANGUAGE_KERNEL] = "kernel",
	[LANGUAGE_GO] = "go",         [LANGUAGE_PYTHON] = "python",
	[LANGUAGE_JAVA] = "java",     [LANGUAGE_JAVASCRIPT] = "javascript",
};

enum {
	/* Of an offset in a MODULE_SOURCE. */
	SOURCE_LINE_BITS = 20,
	SOURCE_LINES = 1 << SOURCE_LINE_BITS,
};

struct module_index {
	struct hash_map frames_by_offset;
	struct hash_map symbols_by_start;
};

static void add_blanks(struct catalog *catalog)
{
	vector_push(&catalog->modules, (struct module){ .path = "" });
	vector_push(&catalog->symbols, (struct symbol){ .name = "" });
	vector_push(&catalog->functions, (struct function){ .name = "" });
	vector_extend_to(&catalog->frames, 1);
	vector_extend_to(&catalog->indexes, 1);
	stack_tree_init(&catalog->stacks, STACK_ROOT_COUNT);
	for (unsigned root = 0; root < STACK_ROOT_COUNT; root++)
		vector_push(&catalog->cuts, root < CUT_CAUSE_COUNT ? root : CUT_DAMAGED);
}

static void free_contents(struct catalog *catalog)
{
	vector_for_each(index, &catalog->indexes) {
		hash_map_free(&index->frames_by_offset);
		hash_map_free(&index->symbols_by_start);
	}
	vector_free(&catalog->modules);
	vector_free(&catalog->symbols);
	vector_free(&catalog->functions);
	vector_free(&catalog->frames);
	stack_tree_free(&catalog->stacks);
	catalog->late_names_cleared += catalog->late_names.count;
	vector_free(&catalog->late_names);
	vector_free(&catalog->cuts);
	vector_free(&catalog->folded);
	vector_free(&catalog->indexes);
	interner_free(&catalog->texts);
	interner_free(&catalog->label_sets);
	interner_free(&catalog->module_keys);
	hash_map_free(&catalog->function_numbers);
}

struct catalog *catalog_new(void)
{
	struct catalog *catalog = must_calloc(1, sizeof(*catalog));

	add_blanks(catalog);
	return catalog;
}

void catalog_free(struct catalog *catalog)
{
	if (!catalog)
		return;
	if (catalog->sources)
		catalog->sources->free(catalog->sources);
	free_contents(catalog);
	free(catalog);
}

void catalog_clear(struct catalog *catalog)
{
	free_contents(catalog);
	add_blanks(catalog);
}

uint32_t catalog_add_module(struct catalog *catalog, const struct module *module)
{
	AUTO_BUFFER struct buffer key = { 0 };
	struct module copy = *module;
	uint32_t number;

	buffer_append_varint(&key, module->kind);
	buffer_append_sized(&key, module->id.bytes, module->id.length);
	buffer_append_sized_text(&key, module->path);
	number = interner_add(&catalog->module_keys, key.items, key.count);
	if (number == catalog->modules.count) {
		copy.path = interner_keep_text(&catalog->texts, module->path);
		vector_push(&catalog->modules, copy);
		vector_extend_to(&catalog->indexes, catalog->modules.count);
	}
	return number;
}

static uint32_t add_symbol(struct catalog *catalog, uint32_t module, const struct symbol *symbol)
{
	struct hash_map *by_start = &catalog->indexes.items[module].symbols_by_start;
	uint32_t number = hash_map_get(by_start, symbol->start);
	struct symbol copy = *symbol;

	copy.name = interner_keep_text(&catalog->texts, symbol->name);
	if (number && catalog->symbols.items[number].name == copy.name &&
	    catalog->symbols.items[number].size == copy.size)
		return number;
	hash_map_set(by_start, symbol->start, catalog->symbols.count);
	vector_push(&catalog->symbols, copy);
	return catalog->symbols.count - 1;
}

static uint32_t add_function(struct catalog *catalog, const struct frame *frame, const char *name)
{
	uint32_t module = frame->module;
	uint32_t text = interner_add_text(&catalog->texts, name);
	uint32_t number = hash_map_get(&catalog->function_numbers, pair_key(module, text));
	struct function function = { module, frame->type.language,
				     interner_bytes(&catalog->texts, text) };

	if (number)
		return number;
	hash_map_set(&catalog->function_numbers, pair_key(module, text), catalog->functions.count);
	vector_push(&catalog->functions, function);
	return catalog->functions.count - 1;
}

static uint32_t add_unnamed_function(struct catalog *catalog, const struct frame *frame,
				     uint64_t start)
{
	const char *file = text_base_name(catalog->modules.items[frame->module].path);
	AUTO_FREE char *name = must_format("%.*s+0x%" PRIx64, NAME_MAX, file, start);

	return add_function(catalog, frame, name);
}

uint32_t catalog_find_frame(const struct catalog *catalog, uint32_t module, uint64_t offset)
{
	return hash_map_get(&catalog->indexes.items[module].frames_by_offset, offset);
}

uint32_t catalog_add_typed_frame(struct catalog *catalog, uint32_t module, uint64_t offset,
				 const struct symbol *symbol, struct frame_type type)
{
	uint32_t number = catalog_find_frame(catalog, module, offset);
	const struct module *holder = &catalog->modules.items[module];
	struct frame frame = { .module = module, .offset = offset, .type = type };

	if (number)
		return number;
	catalog->has_interpreted_frames |= type.kind == FRAME_INTERPRETED;
	if (holder->kind == MODULE_SOURCE && *holder->path) {
		frame.file = holder->path;
		frame.line = offset % SOURCE_LINES;
	}
	if (symbol)
		frame.symbol = add_symbol(catalog, module, symbol);
	if (symbol && *symbol->name)
		frame.function = add_function(catalog, &frame, symbol->name);
	else
		frame.function =
			add_unnamed_function(catalog, &frame, symbol ? symbol->start : offset);
	hash_map_set(&catalog->indexes.items[module].frames_by_offset, offset,
		     catalog->frames.count);
	vector_push(&catalog->frames, frame);
	return catalog->frames.count - 1;
}

uint32_t catalog_add_source_frame(struct catalog *catalog, enum language language, const char *file,
				  const char *function, uint32_t line)
{
	struct module module = { .kind = MODULE_SOURCE,
				 .id = module_id_from_digest(hash_bytes(file, strlen(file), 0)),
				 .path = file };
	/* By its name, so that it is the same in every segment and every capture. */
	uint64_t number = hash_bytes(function, strlen(function), 0) >> (SOURCE_LINE_BITS + 1);
	struct symbol symbol = { number << SOURCE_LINE_BITS, SOURCE_LINES, function };

	return catalog_add_typed_frame(catalog, catalog_add_module(catalog, &module),
				       symbol.start + (line < SOURCE_LINES ? line : 0), &symbol,
				       (struct frame_type){ FRAME_INTERPRETED, language });
}

void catalog_add_source(struct catalog *catalog, const struct source *source, bool expand)
{
	struct frame frame = *vector_last(&catalog->frames);

	vector_for_each(level, &source->levels) {
		frame.inlined = level != source->levels.items;
		if (frame.inlined && !expand)
			break;
		frame.file = *level->file ? interner_keep_text(&catalog->texts, level->file) : NULL;
		frame.line = level->line;
		if (!frame.inlined) {
			*vector_last(&catalog->frames) = frame;
		} else {
			frame.function = add_function(
				catalog, &frame, *level->function ? level->function : "[inlined]");
			vector_push(&catalog->frames, frame);
		}
	}
}

void catalog_add_late_name(struct catalog *catalog, uint32_t module, const struct symbol *symbol)
{
	uint32_t frame = catalog_find_frame(catalog, module, symbol->start);
	uint32_t number = add_symbol(catalog, module, symbol);

	vector_push(&catalog->late_names,
		    (struct late_name){ module, catalog->symbols.items[number] });
	if (!frame)
		return;
	catalog->frames.items[frame].symbol = number;
	catalog->frames.items[frame].function =
		add_function(catalog, &catalog->frames.items[frame], symbol->name);
}

uint32_t catalog_add_stack(struct catalog *catalog, uint32_t caller, uint32_t frame)
{
	uint32_t stack = stack_tree_add(&catalog->stacks, caller, frame);
	uint8_t cut = catalog->cuts.items[caller];

	if (stack == catalog->cuts.count)
		vector_push(&catalog->cuts, cut);
	return stack;
}

uint32_t stack_user_part(const struct catalog *catalog, uint32_t stack)
{
	while (!stack_is_empty(stack) && frame_is_kernel(stack_leaf(catalog, stack)))
		stack = stack_caller(catalog, stack);
	return stack;
}

struct module_id module_id_from_bytes(const void *bytes, size_t length)
{
	struct module_id id = { .length = MIN(length, MODULE_ID_MAX_BYTES) };

	if (length)
		memcpy(id.bytes, bytes, id.length);
	return id;
}

struct module_id module_id_from_digest(uint64_t digest)
{
	return module_id_from_bytes(&digest, sizeof(digest));
}
