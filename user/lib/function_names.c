#include "lib/function_names.h"

#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>

#include "base/memory.h"
#include "binary/demangler_limits.h"
#include "lib/host.h"
#include "lib/symbol_file.h"

#define NO_MEMORY_NAME "(no memory for the name)"
#define DEBUG_DIRECTORY "/usr/lib/debug/.build-id/"

struct function_name {
	uint64_t function;
	char *name;
};

struct named_module {
	struct named_module *next;
	const struct module_entry *entry;
	struct symbol_file symbols;
};

struct demangling {
	char text[DEMANGLED_MAX_BYTES + sizeof("…")];
	size_t length;
	jmp_buf full;
};

/* A short name can expand exponentially, so the demangler is aborted once the buffer is full. */
static void keep_piece(const char *piece, size_t length, void *context)
{
	struct demangling *demangling = context;

	length = MIN(length, DEMANGLED_MAX_BYTES - demangling->length);
	memcpy(demangling->text + demangling->length, piece, length);
	demangling->length += length;
	if (demangling->length < DEMANGLED_MAX_BYTES)
		return;
	memcpy(demangling->text + demangling->length, "…", sizeof("…"));
	longjmp(demangling->full, 1);
}

/* As the recorder names it: qualified, and without parameters. */
static char *demangled(const char *symbol)
{
	struct demangling demangling = { 0 };

	/* The host's signal handlers are not ours to replace, so a crash in the demangler could not
	 * be caught. */
	if (strlen(symbol) > MANGLED_MAX_BYTES || !mangled_fits_the_stack(symbol) ||
	    mangled_may_fault(symbol))
		return strdup(symbol);
	if (setjmp(demangling.full))
		return strdup(demangling.text);
	if (cplus_demangle_v3_callback(symbol, DMGL_NO_RECURSE_LIMIT, keep_piece, &demangling))
		return strdup(demangling.text);
	return strdup(symbol);
}

static bool load_debug_file(struct named_module *module)
{
	const struct build_id *id = &module->entry->build_id;
	char path[sizeof(DEBUG_DIRECTORY "/.debug") + 2 * sizeof(id->bytes)] = DEBUG_DIRECTORY;
	size_t length = strlen(path);

	for (size_t index = 0; index < id->length; index++)
		length += sprintf(path + length, index ? "%02x" : "%02x/", id->bytes[index]);
	memcpy(path + length, ".debug", sizeof(".debug"));
	return id->length && symbol_file_load(&module->symbols, path, id);
}

/* The second path is for a program run through the loader, and for a relative path. */
static void load_symbols(const struct tracer *tracer, struct named_module *module)
{
	const struct module_entry *entry = module->entry;
	const char *path = *entry->path ? entry->path : (const char *)getauxval(AT_EXECFN);
	char *from_start;

	if (load_debug_file(module) ||
	    symbol_file_load(&module->symbols, *entry->path ? entry->path : "/proc/self/exe",
			     &entry->build_id))
		return;
	if (path &&
	    asprintf(&from_start, "%s/%s", *path == '/' ? "" : tracer->directory, path) > 0) {
		symbol_file_load(&module->symbols, from_start, &entry->build_id);
		free(from_start);
	}
}

static const struct symbol_file *symbols_of(struct function_names *names,
					    const struct module_entry *entry)
{
	struct named_module *module = names->modules;

	while (module && module->entry != entry)
		module = module->next;
	if (module)
		return &module->symbols;
	module = calloc(1, sizeof(*module));
	if (!module)
		return NULL;
	module->entry = entry;
	module->next = names->modules;
	names->modules = module;
	load_symbols(names->tracer, module);
	return &module->symbols;
}

static char *resolve(struct function_names *names, uint64_t subject)
{
	const struct code_range *program = &names->tracer->program;
	uint64_t function = subject + (code_range_holds(program, subject) ? program->tag : 0);
	uintmax_t offset = function & ((1ULL << MODULE_OFFSET_BITS) - 1);
	const struct module_entry *entry;
	const struct symbol_file *symbols;
	const char *symbol;
	char *name;

	if (!(function & MODULE_TAGGED))
		return asprintf(&name, "0x%jx", (uintmax_t)function) < 0 ? NULL : name;
	entry = module_entry_of(names->tracer, (function & ~MODULE_TAGGED) >> MODULE_OFFSET_BITS);
	symbols = symbols_of(names, entry);
	symbol = symbols ? symbol_file_find(symbols, offset) : NULL;
	if (symbol)
		return names->may_demangle ? demangled(symbol) : strdup(symbol);
	symbol = *entry->path ? basename(entry->path) : host_program_name();
	return asprintf(&name, "%s+0x%jx", symbol, offset) < 0 ? NULL : name;
}

static struct function_name *entry_for(const struct function_names *names, uint64_t function)
{
	size_t index = function * HASH_MULTIPLIER >> 32;

	for (;; index++) {
		struct function_name *entry = &names->entries[index & (names->capacity - 1)];

		if (!entry->name || entry->function == function)
			return entry;
	}
}

static bool grow(struct function_names *names)
{
	struct function_names grown = *names;

	grown.capacity = names->capacity ? 2 * names->capacity : 256;
	grown.entries = calloc(grown.capacity, sizeof(*grown.entries));
	if (!grown.entries)
		return false;
	for (size_t index = 0; index < names->capacity; index++) {
		if (names->entries[index].name)
			*entry_for(&grown, names->entries[index].function) = names->entries[index];
	}
	free(names->entries);
	*names = grown;
	return true;
}

const char *function_names_get(struct function_names *names, uint64_t function)
{
	struct function_name *entry;

	if (2 * names->count >= names->capacity && !grow(names))
		return NO_MEMORY_NAME;
	entry = entry_for(names, function);
	if (!entry->name) {
		*entry = (struct function_name){ function, resolve(names, function) };
		names->count += entry->name != NULL;
	}
	return entry->name ? entry->name : NO_MEMORY_NAME;
}

void function_names_free(struct function_names *names)
{
	for (size_t index = 0; index < names->capacity; index++)
		free(names->entries[index].name);
	free(names->entries);
	while (names->modules) {
		struct named_module *module = names->modules;

		names->modules = module->next;
		symbol_file_free(&module->symbols);
		free(module);
	}
}
