/* Lines and inlined calls, as the child process reads them; and the same bytes as its replies,
 * since the recorder does not trust that child either. */
#include <sanitizer/asan_interface.h>

#include "base/file.h"
#include "binary/dwarf_lines.h"
#include "debuginfo/debug_reader.h"
#include "tests/fuzz/fuzz.h"

enum {
	MAX_ADDRESSES = 24,
};

/* As in the child, where a limit makes large allocations fail, and leaks end with the process. */
const char *__asan_default_options(void) /* NOLINT(bugprone-reserved-identifier) */
{
	return "allocator_may_return_null=1:max_allocation_size_mb=64:detect_leaks=0";
}

static void count_level(void *levels, const char *function, const char *file, uint32_t line)
{
	(void)line;
	*(size_t *)levels += 1;
	assert(strlen(function) + strlen(file) < 16 << 10);
}

static void read_lines(struct slice input)
{
	AUTO_CLOSE int fd = fuzz_file(input);
	AUTO_ELF struct elf_file file = { 0 };
	struct dwarf_lines *lines;
	GElf_Shdr text;

	if (!elf_file_open(&file, fd) || !elf_file_section(&file, ".text", &text))
		return;
	lines = dwarf_lines_open(fd, fd);
	for (uint64_t step = 0; step < MAX_ADDRESSES; step++) {
		size_t levels = 0;

		dwarf_lines_find(lines, text.sh_addr + text.sh_size * step / MAX_ADDRESSES,
				 SOURCE_MAX_LEVELS, count_level, &levels);
		assert(levels <= SOURCE_MAX_LEVELS);
	}
	dwarf_lines_fault(lines);
	dwarf_lines_are_split(lines);
	dwarf_lines_free(lines);
}

static void read_replies(struct slice input)
{
	struct debug_reader reader = { 0 };
	struct debug_reply reply = { 0 };

	vector_reserve(&reader.received, input.left);
	buffer_append(&reader.received, input.next, input.left);
	while (debug_reader_take(&reader, &reply)) {
		if (reply.type == DEBUG_REPLY_ANSWER)
			source_keep_texts(&reply.source);
		else
			assert(strlen(reply.warning) < input.left);
	}
	source_free(&reply.source);
	buffer_free(&reader.received);
}

void fuzz_one(struct slice input)
{
	read_lines(input);
	read_replies(input);
}
