/* A Go program's table of functions, and its type descriptors: names, rows and lines. */
#include <fcntl.h>

#include "base/file.h"
#include "binary/go_table.h"
#include "tests/fuzz/fuzz.h"
#include "unwind/image.h"

enum {
	MAX_ADDRESSES = 50,
	MAX_LEVELS = 8,
};

static void count_level(void *count, const char *function, const char *file, uint32_t line)
{
	assert(strlen(function) + strlen(file) < 1 << 20 && line <= INT32_MAX);
	++*(size_t *)count;
}

void fuzz_one(struct slice input)
{
	AUTO_CLOSE int fd = fuzz_file(input);
	struct image *image = image_new("/nonexistent/program", fcntl(fd, F_DUPFD_CLOEXEC, 0), 1);
	const struct unwind_table *rows = &image->table;
	AUTO_ELF struct elf_file file = { 0 };
	struct rule_set rules = { 0 };
	struct go_table table;

	image_load(image, &rules, -1);
	vector_for_each(row, &rows->rows)
		assert(row == rows->rows.items ? !row->pc : row->pc > row[-1].pc);
	if (elf_file_open(&file, fd) && go_table_open(&table, &file)) {
		for (size_t row = 0; row < MIN(rows->rows.count, MAX_ADDRESSES); row++) {
			size_t levels = 0;

			go_table_find_lines(&table, rows->base + rows->rows.items[row].pc,
					    MAX_LEVELS, count_level, &levels);
			assert(levels <= MAX_LEVELS);
		}
	}
	image_free(image);
	rule_set_free(&rules);
}
