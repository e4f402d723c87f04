#include "binary/jit_map.h"

#include <ctype.h>
#include <errno.h>

#include "base/text.h"

enum {
	PAGE_BITS = 12,
	MAX_FUNCTION_BYTES = 16 << 20,
	/* The rest of a longer line is skipped. */
	MAX_LINE_BYTES = 4096,
	MAX_MAP_BYTES = 64 << 20,
};

struct jit_page {
	VECTOR(struct jit_function) functions;
};

static size_t bytes_of(const struct jit_function *function)
{
	return sizeof(*function) + strlen(function->name);
}

static bool overlap(const struct jit_function *left, const struct jit_function *right)
{
	return left->start < right->start + right->size && right->start < left->start + left->size;
}

static void remove_overlapped(struct jit_map *map, uint64_t page_number,
			      const struct jit_function *added, bool *generation_is_taken)
{
	struct jit_page *page = hash_map_get_pointer(&map->pages, page_number);
	size_t kept = 0;

	if (!page)
		return;
	vector_for_each(function, &page->functions) {
		if (!overlap(function, added)) {
			page->functions.items[kept++] = *function;
			continue;
		}
		*generation_is_taken |= function->generation == map->generation;
		map->bytes -= bytes_of(function);
		free(function->name);
	}
	page->functions.count = kept;
}

static void add_to_page(struct jit_map *map, uint64_t page_number, struct jit_function function)
{
	struct jit_page *page = hash_map_get_pointer(&map->pages, page_number);

	if (map->bytes >= MAX_MAP_BYTES) {
		map->is_full = true;
		return;
	}
	if (!page) {
		page = must_calloc(1, sizeof(*page));
		vector_reserve(&page->functions, 1);
		hash_map_set_pointer(&map->pages, page_number, page);
		map->bytes += sizeof(*page) + page->functions.capacity * sizeof(function);
	}
	function.name = must_strdup(function.name);
	vector_push(&page->functions, function);
	map->bytes += bytes_of(&function);
}

static bool is_same(const struct jit_function *known, const struct jit_function *added)
{
	return known && known->start == added->start && known->size == added->size &&
	       !strcmp(known->name, added->name);
}

static void add_function(struct jit_map *map, struct jit_function function)
{
	uint64_t last_byte = function.start + function.size - 1;
	bool generation_is_taken = false;

	/* Java lists all its code again each time. */
	if (is_same(jit_map_find(map, function.start), &function) &&
	    is_same(jit_map_find(map, last_byte), &function))
		return;
	for (uint64_t page = function.start >> PAGE_BITS; page <= last_byte >> PAGE_BITS; page++)
		remove_overlapped(map, page, &function, &generation_is_taken);
	map->generation += generation_is_taken;
	function.generation = map->generation;
	for (uint64_t page = function.start >> PAGE_BITS; page <= last_byte >> PAGE_BITS; page++)
		add_to_page(map, page, function);
}

void jit_map_add(struct jit_map *map, uint64_t start, uint64_t size, const char *name)
{
	if (!*name || size > MAX_FUNCTION_BYTES || start > UINT64_MAX - size)
		map->garbled_lines++;
	else if (size)
		add_function(map, (struct jit_function){
					  .start = start, .size = size, .name = (char *)name });
}

/* Takes a hexadecimal number and the blanks after it. */
static bool take_number(char **text, uint64_t *number)
{
	if (!isxdigit((unsigned char)**text))
		return false;
	errno = 0;
	*number = strtoull(*text, text, 16);
	if (errno || !isblank((unsigned char)**text))
		return false;
	*text += strspn(*text, " \t");
	return true;
}

static void add_line(struct jit_map *map, struct buffer *line)
{
	uint64_t start;
	uint64_t size;
	char *rest;

	if (line->count && *vector_last(line) == '\r')
		line->count--;
	if (!line->count)
		return;
	rest = buffer_text(line);
	if (strlen(rest) != line->count || !take_number(&rest, &start) ||
	    !take_number(&rest, &size))
		map->garbled_lines++;
	else
		jit_map_add(map, start, size, rest);
}

void jit_map_add_text(struct jit_map *map, const char *text, size_t length)
{
	struct buffer *line = &map->partial_line;

	for (const char *end = text + length; text < end;) {
		const char *newline = memchr(text, '\n', end - text);
		size_t piece = (newline ? newline : end) - text;

		buffer_append(line, text, MIN(piece, MAX_LINE_BYTES - line->count));
		if (!newline)
			return;
		add_line(map, line);
		line->count = 0;
		text = newline + 1;
	}
}

const struct jit_function *jit_map_find(const struct jit_map *map, uint64_t address)
{
	const struct jit_page *page = hash_map_get_pointer(&map->pages, address >> PAGE_BITS);

	if (!page)
		return NULL;
	vector_for_each(function, &page->functions) {
		if (address - function->start < function->size)
			return function;
	}
	return NULL;
}

char *jit_map_describe_fault(const struct jit_map *map)
{
	uint64_t garbled = map->garbled_lines;

	if (map->is_full)
		return must_strdup("lists more than fits in 64 MiB, so some code has no name");
	if (garbled)
		return must_format("has %s garbled %s, whose code has no name",
				   text_count(garbled).text, text_plural(garbled, "line", "lines"));
	return NULL;
}

void jit_map_free(struct jit_map *map)
{
	hash_map_for_each(entry, &map->pages) {
		struct jit_page *page = entry->pointer;

		vector_for_each(function, &page->functions)
			free(function->name);
		vector_free(&page->functions);
	}
	hash_map_free_with_pointers(&map->pages);
	buffer_free(&map->partial_line);
}
