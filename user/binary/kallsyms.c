#include "binary/kallsyms.h"

#include <errno.h>
#include <stdio.h>

#include "base/file.h"
#include "base/text.h"

enum {
	/* The file gives no sizes. Further than this from its symbol, an address belongs to no
	 * listed function. */
	MAX_FUNCTION_BYTES = 64 << 10,
};

/* Section boundaries and padding, which share addresses with real functions. */
static bool is_marker(const char *name)
{
	if (*name != '_')
		return false;
	return text_starts_with(name, "__pfx_") || text_ends_with(name, "text_start") ||
	       text_ends_with(name, "text_end") || !strcmp(name, "_stext") ||
	       !strcmp(name, "_text");
}

static uint32_t module_number(struct kallsyms *table, const char *name, uint64_t address)
{
	size_t number = table->modules.count;

	/* A module's symbols are listed together. */
	while (number && strcmp(table->modules.items[number - 1].name, name) != 0)
		number--;
	if (!number) {
		vector_push(&table->modules, (struct kernel_module){ must_strdup(name), address });
		number = table->modules.count;
	}
	table->modules.items[number - 1].address =
		MIN(table->modules.items[number - 1].address, address);
	return number - 1;
}

/* A line is "ADDRESS TYPE NAME", then for a module a tab and "[MODULE]". Returns its address if it
 * is a function's, else 1. */
static uint64_t add_line(struct kallsyms *table, char *line)
{
	struct kernel_symbol symbol = { .address = strtoull(line, &line, 16) };
	char *name = line + strlen(" T ");
	char *module;

	if (strnlen(line, 4) < 4 || !strchr("tTwW", line[1]))
		return 1;
	name[strcspn(name, "\n")] = 0;
	module = strchr(name, '\t');
	if (module)
		*module++ = 0;
	symbol.module = module_number(table, module ? module : "[kernel]", symbol.address);
	symbol.name_offset = table->names.count;
	if (!is_marker(name)) {
		buffer_append(&table->names, name, strlen(name) + 1);
		vector_push(&table->symbols, symbol);
	}
	return symbol.address;
}

static int compare_symbols(const void *left_pointer, const void *right_pointer)
{
	const struct kernel_symbol *left = left_pointer;
	const struct kernel_symbol *right = right_pointer;

	if (left->address != right->address)
		return COMPARE(left->address, right->address);
	return COMPARE(left->name_offset, right->name_offset);
}

static int read_functions(struct kallsyms *table, const char *path, size_t max_count)
{
	FILE *file = fopen(path, "re");
	AUTO_FREE char *line = NULL;
	size_t capacity = 0;
	int result = 0;

	if (!file)
		return -errno;
	while (!result && table->symbols.count < max_count && getline(&line, &capacity, file) > 0)
		result = add_line(table, line) ? 0 : -EPERM;
	fclose(file);
	if (!result && !table->symbols.count)
		result = -ENODATA;
	if (result)
		kallsyms_free(table);
	return result;
}

int kallsyms_load(struct kallsyms *table, const char *path)
{
	int result = read_functions(table, path, SIZE_MAX);

	vector_sort(&table->symbols, compare_symbols);
	return result;
}

uint64_t kallsyms_text_start(void)
{
	struct kallsyms first = { 0 };
	uint64_t start = 0;

	read_functions(&first, "/proc/kallsyms", 1);
	if (first.modules.count)
		start = first.modules.items[0].address;
	kallsyms_free(&first);
	return start;
}

const struct kernel_symbol *kallsyms_find(const struct kallsyms *table, uint64_t address,
					  uint64_t *size)
{
	size_t after = vector_count_up_to(&table->symbols, address, address);
	const struct kernel_symbol *symbol = after ? &table->symbols.items[after - 1] : NULL;

	if (!symbol || address - symbol->address >= MAX_FUNCTION_BYTES)
		return NULL;
	*size = MAX_FUNCTION_BYTES;
	if (after < table->symbols.count)
		*size = MIN(*size, symbol[1].address - symbol->address);
	return symbol;
}

void kallsyms_free(struct kallsyms *table)
{
	vector_for_each(module, &table->modules)
		free(module->name);
	vector_free(&table->modules);
	vector_free(&table->symbols);
	buffer_free(&table->names);
}

struct build_id kernel_build_id(void)
{
	AUTO_BUFFER struct buffer notes = { 0 };

	file_read_path("/sys/kernel/notes", &notes);
	return build_id_from_notes(slice_of(notes.items, notes.count), 4);
}
