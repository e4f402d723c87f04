#include "debuginfo/debug_module.h"

#include "base/text.h"

/* The values of `states`. */
enum {
	STATE_PENDING = 1,
	STATE_ANSWERED,
	/* Answered, with the symbol whose index is the rest. */
	STATE_FIRST_SYMBOL,
};

struct debug_module *debug_module_new(const struct module_id *id, const char *path)
{
	struct debug_module *module = must_calloc(1, sizeof(*module));

	module->id = *id;
	module->path = text_printable(path);
	module->files.fd = module->files.shared_fd = -1;
	module->is_closed = true;
	return module;
}

void debug_module_open(struct debug_module *module, const struct debug_files *files)
{
	module->files = *files;
	module->is_closed = false;
	if (files->fd >= 0)
		fstat(files->fd, &module->status);
}

enum source_answer debug_module_ask(struct debug_module *module, uint64_t offset)
{
	uint64_t state = hash_map_get(&module->states, offset);

	if (state >= STATE_ANSWERED)
		return SOURCE_FOUND;
	if (module->is_closed)
		return SOURCE_NONE;
	if (!state) {
		hash_map_set(&module->states, offset, STATE_PENDING);
		vector_push(&module->pending, offset);
	}
	return SOURCE_PENDING;
}

bool debug_module_find(struct debug_module *module, uint64_t offset, struct source *source)
{
	uint64_t state = hash_map_get(&module->states, offset);

	line_table_find(&module->lines, &module->id, offset, source);
	if (state >= STATE_FIRST_SYMBOL)
		source->symbol = module->symbols.items[state - STATE_FIRST_SYMBOL];
	source_keep_texts(source);
	return source->levels.count || source->symbol.size;
}

void debug_module_answer(struct debug_module *module, uint64_t offset, const struct source *source)
{
	struct interner *names = &module->symbol_names;
	struct symbol symbol = source->symbol;

	if (source->levels.count)
		line_table_add(&module->lines, &module->id, offset, source);
	if (!symbol.size) {
		hash_map_set(&module->states, offset, STATE_ANSWERED);
		return;
	}
	symbol.name = interner_keep_text(names, symbol.name);
	hash_map_set(&module->states, offset, STATE_FIRST_SYMBOL + module->symbols.count);
	vector_push(&module->symbols, symbol);
}

bool debug_module_is_stale(const struct debug_module *module)
{
	struct stat now;

	return module->files.fd >= 0 && !fstat(module->files.fd, &now) &&
	       (now.st_size != module->status.st_size ||
		memcmp(&now.st_mtim, &module->status.st_mtim, sizeof(now.st_mtim)) != 0);
}

void debug_module_close(struct debug_module *module)
{
	vector_for_each(offset, &module->pending)
		hash_map_remove(&module->states, *offset);
	vector_free(&module->pending);
	module->asked = 0;
	module->is_closed = true;
	debug_files_close(&module->files);
}

void debug_module_forget_answers(struct debug_module *module)
{
	hash_map_free(&module->states);
	line_table_free(&module->lines);
	vector_free(&module->symbols);
	interner_free(&module->symbol_names);
}

void debug_module_free(struct debug_module *module)
{
	debug_module_close(module);
	debug_module_forget_answers(module);
	free(module->path);
	free(module);
}
