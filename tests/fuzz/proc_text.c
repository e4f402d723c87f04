/* The text of status, stat, maps, cmdline, comm and kallsyms; each input stands for all of them. */
#include "target/proc_text.h"

#include "base/command_mask.h"
#include "base/command_outline.h"
#include "base/file.h"
#include "base/text.h"
#include "binary/kallsyms.h"
#include "tests/fuzz/fuzz.h"

static void check_printable(const char *text)
{
	AUTO_BUFFER struct buffer shown = { 0 };
	AUTO_FREE char *again = NULL;

	text_append_printable(&shown, text);
	for (const char *next = buffer_text(&shown); *next; next++)
		assert((uint8_t)*next >= ' ' && *next != 0x7f);
	text_shorten(&shown, 10);
	assert(text_width(buffer_text(&shown)) <= 10);
	again = text_printable(buffer_text(&shown));
	assert(!strcmp(again, buffer_text(&shown)));
}

static void check_mapping(void *context, const struct code_mapping *mapping)
{
	(void)context;
	assert(!strchr(mapping->path, '\n'));
}

static void read_as_maps(struct slice input)
{
	AUTO_FREE char *text = fuzz_text(input);
	AUTO_FREE char *copy = fuzz_text(input);

	proc_parse_maps(text, check_mapping, NULL);
	proc_text_inode_at(copy, 0x401000);
}

static void read_as_kallsyms(struct slice input)
{
	AUTO_CLOSE int fd = fuzz_file(input);
	AUTO_FREE char *path = fuzz_path(fd);
	struct kallsyms table = { 0 };

	kallsyms_load(&table, path);
	vector_for_each(listed, &table.symbols) {
		uint64_t size = 0;
		const struct kernel_symbol *found = kallsyms_find(&table, listed->address, &size);

		assert(found && found->address == listed->address && size);
		assert(!strchr(kallsyms_name(&table, found), '\n'));
		assert(table.modules.items[found->module].address <= found->address);
	}
	kallsyms_free(&table);
}

void fuzz_one(struct slice input)
{
	AUTO_FREE char *text = fuzz_text(input);
	AUTO_BUFFER struct buffer command = { 0 };

	proc_text_number(text, "Tgid", 0);
	assert(proc_text_number(text, "NSpid", proc_text_columns(text, "NSpid")) < 0);
	proc_text_start_ticks(text);
	proc_text_is_asleep(text);
	text_append_arguments(&command, (const char *)input.next, input.left);
	check_printable(buffer_text(&command));
	check_printable(text);
	free(command_outline(buffer_text(&command)));
	free(command_outline_target(text));
	free(command_mask(text));
	read_as_maps(input);
	read_as_kallsyms(input);
}
