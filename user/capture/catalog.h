/* The interned modules, frames, stacks and label sets that events refer to by number. One thread at
 * a time.
 *
 * Stacks form a tree: each is a frame on top of its caller's stack. The first STACK_ROOT_COUNT
 * numbers are the empty stacks at the bottom, one for whole stacks and one for each cause of a cut.
 */
#pragma once

#include <stdbool.h>

#include "base/interner.h"
#include "capture/stack_tree.h"

enum {
	MODULE_ID_MAX_BYTES = 32,
	/* Of a name, a path, a command line or a note in a capture; twice what a recorder makes. */
	CAPTURE_MAX_TEXT_BYTES = 32 << 10,
};

/* Stored in captures: add, and never renumber. */
enum module_kind {
	/* Offsets are the ELF file's own virtual addresses, as objdump and addr2line take them. */
	MODULE_ELF = 0,
	/* The file could not be read; offsets count from its first byte. */
	MODULE_UNREAD = 1,
	/* Code in no file, such as a JIT's; offsets are addresses. */
	MODULE_ANONYMOUS = 2,
	/* Offsets count from the first symbol, so they do not reveal where the kernel lies. */
	MODULE_KERNEL = 3,
	/* A source file that an interpreter runs. An offset is a function's number above a line. */
	MODULE_SOURCE = 4,
	MODULE_KIND_COUNT,
};

/* Stored in captures: add, and never renumber. */
enum cut_cause {
	CUT_NONE = 0,
	CUT_NO_CFI = 1,
	CUT_BAD_RULE = 2,
	CUT_UNREADABLE = 3,
	CUT_TOO_DEEP = 4,
	CUT_UNMAPPED = 5,
	CUT_NOT_COPIED = 6,
	CUT_RACED = 7,
	CUT_32_BIT = 8,
	CUT_DAMAGED = 9,
	CUT_SIDE_STACK = 10,
	CUT_CAUSE_COUNT,
	/* Leaves room for more causes. */
	STACK_ROOT_COUNT = 32,
};

struct cut_description {
	const char *name;
	const char *explanation;
};

extern const struct cut_description cut_descriptions[CUT_CAUSE_COUNT];

/* What names are keyed by: a build id, or a digest that stands in for one. Unused bytes are 0. */
struct module_id {
	uint8_t length;
	uint8_t bytes[MODULE_ID_MAX_BYTES];
};

struct module {
	enum module_kind kind;
	bool has_build_id;
	struct module_id id;
	const char *path;
};

/* A range of a module's offsets that belongs to one function. */
struct symbol {
	uint64_t start;
	uint64_t size;
	/* Empty if only the unwind data knows of the function. */
	const char *name;
};

/* Stored in captures: add, and never renumber. */
enum frame_kind {
	/* Machine code from a file, the kernel's included. */
	FRAME_COMPILED = 0,
	/* Machine code that was generated at run time. */
	FRAME_JIT = 1,
	/* A call that an interpreter keeps in its own records. The offset is no address. */
	FRAME_INTERPRETED = 2,
	/* It stands for no code, as a zone or "[running]" does. */
	FRAME_SYNTHETIC = 3,
	/* An interpreter's own machine code. See capture/folding.h. */
	FRAME_INTERPRETER = 4,
	FRAME_KIND_COUNT,
};

/* Stored in captures: add, and never renumber. */
enum language {
	LANGUAGE_NATIVE = 0,
	LANGUAGE_KERNEL = 1,
	LANGUAGE_GO = 2,
	LANGUAGE_PYTHON = 3,
	LANGUAGE_JAVA = 4,
	LANGUAGE_JAVASCRIPT = 5,
	LANGUAGE_COUNT,
};

/* The words that JSON output uses. */
extern const char *const frame_kind_names[FRAME_KIND_COUNT];
extern const char *const language_names[LANGUAGE_COUNT];

struct frame_type {
	/* An enum frame_kind. */
	uint8_t kind;
	/* An enum language. */
	uint8_t language;
};

struct frame {
	uint32_t module;
	/* 0 if no function is known to hold the offset. */
	uint32_t symbol;
	/* A number in `functions`. */
	uint32_t function;
	/* 0 if unknown. */
	uint32_t line;
	/* For a caller, inside its call instruction. */
	uint64_t offset;
	/* NULL if unknown. Equal paths are the same pointer. */
	const char *file;
	/* Its code was inlined into its caller, whose module and offset it shares. */
	bool inlined;
	struct frame_type type;
};

/* What a report shows as one row: the frames of a module that have the same name. */
struct function {
	uint32_t module;
	/* Its first frame's. */
	enum language language;
	/* Never empty: code without a symbol is MODULE+0xOFFSET. */
	const char *name;
};

/* A name that was learnt after the frames that it is for. */
struct late_name {
	uint32_t module;
	struct symbol symbol;
};

struct source;

/* Anyone may read the vectors. Number 0 of each is a blank, except for stacks. */
struct catalog {
	VECTOR(struct module) modules;
	VECTOR(struct symbol) symbols;
	VECTOR(struct function) functions;
	VECTOR(struct frame) frames;
	struct stack_tree stacks;
	/* See capture/labels.h. */
	struct interner label_sets;
	/* Owned by the catalog, and NULL unless it is a recorder's. See capture/source.h. */
	struct source_finder *sources;
	/* Its owner sets this to have no stack folded. */
	bool shows_interpreters;
	bool has_interpreted_frames;

	VECTOR(struct late_name) late_names;
	/* How many went with earlier clearings. */
	size_t late_names_cleared;
	/* The cause of each stack's cut. */
	VECTOR(uint8_t) cuts;
	/* For each stack so far; capture/folding.c fills it. */
	VECTOR(uint32_t) folded;
	struct interner texts;
	struct interner module_keys;
	/* For each module. */
	VECTOR(struct module_index) indexes;
	struct hash_map function_numbers;
};

struct catalog *catalog_new(void);
void catalog_free(struct catalog *catalog);

/* Afterwards no earlier number is valid. */
void catalog_clear(struct catalog *catalog);

/* The add functions copy what they are given, and return the number of an equal entry if any. */
uint32_t catalog_add_module(struct catalog *catalog, const struct module *module);

/* 0 if it is new: naming a frame is costly, so look first. */
uint32_t catalog_find_frame(const struct catalog *catalog, uint32_t module, uint64_t offset);

/* `symbol` may be NULL. */
uint32_t catalog_add_typed_frame(struct catalog *catalog, uint32_t module, uint64_t offset,
				 const struct symbol *symbol, struct frame_type type);

/* The type of a module's frames where no runtime says otherwise. */
static inline struct frame_type module_frame_type(const struct module *module)
{
	return (struct frame_type){
		module->kind == MODULE_ANONYMOUS ? FRAME_JIT : FRAME_COMPILED,
		module->kind == MODULE_KERNEL ? LANGUAGE_KERNEL : LANGUAGE_NATIVE,
	};
}

static inline uint32_t catalog_add_frame(struct catalog *catalog, uint32_t module, uint64_t offset,
					 const struct symbol *symbol)
{
	return catalog_add_typed_frame(catalog, module, offset, symbol,
				       module_frame_type(&catalog->modules.items[module]));
}

/* An interpreted frame, in a module of its file. That may be empty, and the line 0. */
uint32_t catalog_add_source_frame(struct catalog *catalog, enum language language, const char *file,
				  const char *function, uint32_t line);

/* Gives the newest frame its line. With `expand`, its inlined calls become frames that follow it.
 */
void catalog_add_source(struct catalog *catalog, const struct source *source, bool expand);

/* Names the frame at the symbol's start, if there is one, and has the writers store the name. */
void catalog_add_late_name(struct catalog *catalog, uint32_t module, const struct symbol *symbol);

uint32_t catalog_add_stack(struct catalog *catalog, uint32_t caller, uint32_t frame);

static inline bool stack_is_empty(uint32_t stack)
{
	return stack < STACK_ROOT_COUNT;
}

static inline enum cut_cause stack_cut(const struct catalog *catalog, uint32_t stack)
{
	return catalog->cuts.items[stack];
}

static inline uint32_t stack_caller(const struct catalog *catalog, uint32_t stack)
{
	return stack_tree_caller(&catalog->stacks, stack);
}

/* The number of its leaf. */
static inline uint32_t stack_frame(const struct catalog *catalog, uint32_t stack)
{
	return stack_tree_frame(&catalog->stacks, stack);
}

static inline const struct frame *stack_leaf(const struct catalog *catalog, uint32_t stack)
{
	return &catalog->frames.items[stack_frame(catalog, stack)];
}

static inline const char *frame_name(const struct catalog *catalog, const struct frame *frame)
{
	return catalog->functions.items[frame->function].name;
}

static inline bool frame_is_kernel(const struct frame *frame)
{
	return frame->type.language == LANGUAGE_KERNEL;
}

/* The part of a stack below its kernel frames. */
uint32_t stack_user_part(const struct catalog *catalog, uint32_t stack);

/* An id for a module that has no build id, from whatever tells it apart. */
struct module_id module_id_from_digest(uint64_t digest);

/* Longer build ids are cut to fit. */
struct module_id module_id_from_bytes(const void *bytes, size_t length);
