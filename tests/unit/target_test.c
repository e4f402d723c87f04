#include <inttypes.h>
#include <stdio.h>

#include "base/clock.h"
#include "base/file.h"
#include "cli/values.h"
#include "target/command_words.h"
#include "unit.h"

static char *split_by_the_shell(const char *text)
{
	AUTO_FREE char *command = must_format("printf '<%%s>' %s", text);
	FILE *shell = popen(command, "re"); /* NOLINT(cert-env33-c): the shell is the oracle. */
	struct buffer words = { 0 };

	assert_non_null(shell);
	file_read_all(fileno(shell), &words);
	assert_int_equal(pclose(shell), 0);
	return buffer_text(&words);
}

TEST(commands_split_as_the_shell_splits_them)
{
	static const char *const texts[] = {
		"  a\tb  ",          "a 'b c' \"d e\"",
		"a\\ b \\' \\\\",    "'it'\\''s' a\"b\"'c'",
		"a '' \"\"",         "a \"\\$x \\` \\\" \\\\ \\n\"",
		"a '$x | * ~'",      "a b=c d#e f~",
		"a \"line\nbreak\"",
	};

	for (size_t index = 0; index < ARRAY_LENGTH(texts); index++) {
		AUTO_FREE char *expected = split_by_the_shell(texts[index]);
		AUTO_BUFFER struct buffer actual = { 0 };
		AUTO_FREE char *quoted_again = NULL;
		AUTO_FREE char *split_again = NULL;
		struct command_words command = { 0 };
		struct error err;

		assert_int_equal(command_words_split(&command, texts[index], &err), 0);
		assert_false(command.through_shell);
		for (char **word = command.words.items; *word; word++)
			buffer_printf(&actual, "<%s>", *word);
		assert_string_equal(buffer_text(&actual), expected);
		quoted_again = command_words_text(&command);
		split_again = split_by_the_shell(quoted_again);
		assert_string_equal(split_again, expected);
		command_words_free(&command);
	}
}

TEST(pipes_redirections_and_expansions_go_to_the_shell)
{
	static const char *const texts[] = {
		"a | b", "a >f",  "a; b",  "a && b", "a $x", "a \"$x\"", "a `b`",
		"a *.c", "a ~/f", "X=1 a", "exec a", "a\nb", "a # note",
	};

	for (size_t index = 0; index < ARRAY_LENGTH(texts); index++) {
		struct command_words command = { 0 };
		struct error err;

		assert_int_equal(command_words_split(&command, texts[index], &err), 0);
		assert_true(command.through_shell);
		assert_string_equal(command.words.items[2], texts[index]);
		command_words_free(&command);
	}
}

static void list_mapping(void *listed, const struct code_mapping *mapping)
{
	buffer_printf(listed, "%" PRIx64 "-%" PRIx64 " %" PRIx64 " %" PRIu64 " <%s>",
		      mapping->start, mapping->end, mapping->file_offset, mapping->inode,
		      mapping->path);
}

TEST(maps_text_gives_the_executable_mappings)
{
	char text[] = "1000-2000 r--p 00000000 fe:00 77     /data\n"
		      "2000-3000 r-xp 00001000 103:02 77    /my  app (deleted)\n"
		      "4000-5000 rwxp 00000000 00:00 0 \n"
		      "6000-7000 r-x\nnonsense\n";
	AUTO_BUFFER struct buffer listed = { 0 };

	proc_parse_maps(text, list_mapping, &listed);
	assert_string_equal(buffer_text(&listed),
			    "2000-3000 1000 77 </my  app (deleted)>4000-5000 0 0 <>");
}

TEST(durations_have_units_and_a_bare_number_is_seconds)
{
	static const struct {
		const char *text;
		uint64_t ms;
	} cases[] = {
		{ "500ms", 500 }, { "10s", 10000 },  { "2m", 120000 }, { "1.5", 1500 },
		{ ".25s", 250 },  { "1h", 3600000 }, { "", 0 },        { "s", 0 },
		{ "-1", 0 },      { "1e3", 0 },      { "0x10", 0 },    { "1,5", 0 },
		{ "inf", 0 },
	};

	for (size_t index = 0; index < ARRAY_LENGTH(cases); index++) {
		struct error err;
		uint64_t ns = 0;

		assert_int_equal(parse_duration(cases[index].text, &ns, &err) == 0,
				 cases[index].ms != 0);
		assert_int_equal(ns, cases[index].ms * NS_PER_MS);
	}
}
