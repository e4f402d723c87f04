#include "target/proc_text.h"

#include <string.h>

#include "base/memory.h"
#include "base/text.h"

enum {
	/* In stat, after the name. */
	FIELDS_BEFORE_START = 20,
	/* In maps, with the blank before them. */
	PERMISSIONS_BYTES = 5,
	EXECUTE_INDEX = 3,
};

/* The first line is a name, in which the kernel escapes newlines, so it cannot pose as another. */
long proc_text_number(const char *text, const char *key, size_t column)
{
	AUTO_FREE char *label = must_format("\n%s:", key);
	const char *next = text ? strstr(text, label) : NULL;
	long number = -1;

	if (next)
		next += strlen(label);
	for (size_t index = 0; next && index <= column; index++) {
		char *end;

		number = strtol(next, &end, 10);
		if (*next != '\t' || end == next)
			return -1;
		next = end;
	}
	return number;
}

size_t proc_text_columns(const char *text, const char *key)
{
	size_t count = 0;

	while (proc_text_number(text, key, count) >= 0)
		count++;
	return count;
}

/* The name is in brackets, and may hold some itself. */
long proc_text_start_ticks(const char *text)
{
	const char *field = text ? strrchr(text, ')') : NULL;

	for (int skipped = 0; field && skipped < FIELDS_BEFORE_START; skipped++)
		field = strchr(field + 1, ' ');
	return field ? strtol(field, NULL, 10) : -1;
}

bool proc_text_is_asleep(const char *text)
{
	const char *name_end = text ? strrchr(text, ')') : NULL;

	return name_end && (text_starts_with(name_end, ") S") || text_starts_with(name_end, ") D"));
}

/* START-END PERMISSIONS OFFSET DEVICE INODE PATH */
static bool parse_maps_line(char *line, struct code_mapping *mapping, bool *is_code)
{
	mapping->start = strtoull(line, &line, 16);
	if (*line != '-')
		return false;
	mapping->end = strtoull(line + 1, &line, 16);
	if (strnlen(line, PERMISSIONS_BYTES) < PERMISSIONS_BYTES)
		return false;
	*is_code = line[EXECUTE_INDEX] == 'x';
	mapping->file_offset = strtoull(line + PERMISSIONS_BYTES, &line, 16);
	line = *line ? strchr(line + 1, ' ') : NULL;
	if (!line)
		return false;
	mapping->inode = strtoull(line, &line, 10);
	mapping->path = line + strspn(line, " ");
	return true;
}

void proc_parse_maps(char *text, void (*visit)(void *context, const struct code_mapping *),
		     void *context)
{
	for (char *line; (line = strsep(&text, "\n"));) {
		struct code_mapping mapping;
		bool is_code;

		if (parse_maps_line(line, &mapping, &is_code) && is_code)
			visit(context, &mapping);
	}
}

uint64_t proc_text_inode_at(char *text, uint64_t start)
{
	for (char *line; (line = strsep(&text, "\n"));) {
		struct code_mapping mapping;
		bool is_code;

		if (parse_maps_line(line, &mapping, &is_code) && mapping.start == start)
			return mapping.inode;
	}
	return 0;
}
