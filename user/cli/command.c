#include "cli/command.h"

#include <errno.h>

#include "base/text.h"
#include "cli/habits.h"
#include "cli/messages.h"

enum {
	HELP_COLUMN = 26,
};

struct parser {
	const struct command *command;
	char **next;
	void *settings;
	struct error *err;
};

/* By letter if `name` is NULL. Names are never abbreviated: a later option could take that away. */
static const struct option *find_option(const struct command *command, char letter,
					const char *name, size_t length)
{
	for (const struct option_group *group = command->groups; group->options; group++) {
		for (const struct option *option = group->options; option->help; option++) {
			if (name ? option->name && strlen(option->name) == length &&
					    !strncmp(option->name, name, length)
				 : option->letter == letter)
				return option;
		}
	}
	return NULL;
}

static bool needs_value(const struct option *option)
{
	return option->value_name && !text_starts_with(option->value_name, "[=");
}

/* `value` is what was attached to the option, or NULL. */
static int apply(struct parser *parser, const struct option *option, const char *spelling,
		 const char *value)
{
	struct error cause;

	if (!option)
		return explain_unknown_option(parser->command, spelling, parser->err);
	if (value && !option->value_name)
		return error_set(parser->err, EINVAL, "%s takes no value", spelling);
	if (!value && needs_value(option)) {
		if (!*parser->next)
			return error_set(parser->err, EINVAL, "%s needs a value: %s %s", spelling,
					 spelling, option->value_name);
		value = *parser->next++;
	}
	if (!option->apply)
		*((bool *)parser->settings + option->flag_offset) = true;
	else if (option->apply(parser->settings, value, &cause))
		return error_set(parser->err, cause.code, "%s: %s", spelling, cause.message);
	return 0;
}

static int parse_long(struct parser *parser, const char *word)
{
	size_t length = strcspn(word, "=");
	AUTO_FREE char *raw = must_format("%.*s", (int)length, word);
	AUTO_FREE char *spelling = text_printable(raw);

	return apply(parser, find_option(parser->command, 0, word + 2, length - 2), spelling,
		     word[length] ? word + length + 1 : NULL);
}

static int parse_letters(struct parser *parser, const char *word)
{
	for (const char *letter = word + 1; *letter; letter++) {
		const struct option *option = find_option(parser->command, *letter, NULL, 0);
		AUTO_FREE char *spelling = text_printable((char[]){ '-', *letter, 0 });

		if (option && option->value_name)
			return apply(parser, option, spelling, letter[1] ? letter + 1 : NULL);
		if (apply(parser, option, spelling, NULL))
			return -parser->err->code;
	}
	return 0;
}

static int parse_word(struct parser *parser, const char *word, struct operands *operands)
{
	if (!strcmp(word, "--")) {
		operands->after_dashes = parser->next;
		return 0;
	}
	if (word[0] == '-' && word[1])
		return word[1] == '-' ? parse_long(parser, word) : parse_letters(parser, word);
	if (parser->command->refuse_operand)
		return parser->command->refuse_operand(word, parser->err);
	vector_push(&operands->words, word);
	return 0;
}

const struct option *command_valued_option(const struct command *command, const char *word,
					   const char **attached)
{
	const struct option *option = NULL;

	*attached = NULL;
	if (text_starts_with(word, "--")) {
		size_t length = strcspn(word, "=");

		option = find_option(command, 0, word + 2, length - 2);
		*attached = word[length] ? word + length + 1 : NULL;
	} else if (word[0] == '-') {
		for (word++; *word && !(option && option->value_name); word++)
			option = find_option(command, *word, NULL, 0);
		*attached = *word ? word : NULL;
	}
	return option && (*attached ? option->value_name != NULL : needs_value(option)) ? option
											: NULL;
}

void command_print_options(const struct command *command, FILE *out)
{
	for (const struct option_group *group = command->groups; group->options; group++) {
		fprintf(out, "\n%s:\n", group->title);
		for (const struct option *option = group->options; option->help; option++) {
			int used = fprintf(out, "  ");

			if (option->letter)
				used += fprintf(out, "-%c%s", option->letter,
						option->name ? ", " : "");
			if (option->name)
				used += fprintf(out, "--%s", option->name);
			if (option->value_name)
				used += fprintf(out, "%s%s", needs_value(option) ? " " : "",
						option->value_name);
			fprintf(out, "%*s%s\n", MAX(HELP_COLUMN - used, 2), "", option->help);
		}
	}
	if (command->print_more_help)
		command->print_more_help(out);
}

int command_print_help(const struct command *command)
{
	printf("Usage: bpfprof %s %s\n\n%s.\n", command->name, command->arguments,
	       command->purpose);
	command_print_options(command, stdout);
	return finish_standard_output();
}

int command_usage_error(const struct command *command, const struct error *err)
{
	show_error(err);
	if (!strchr(err->message, '\n'))
		fprintf(stderr, "  see: bpfprof %s --help\n", command->name);
	return EXIT_USAGE;
}

bool command_parse(const struct command *command, char **words, void *settings,
		   struct operands *operands, int *exit_status)
{
	struct error err;
	struct parser parser = { command, words, settings, &err };

	*operands = (struct operands){ 0 };
	while (*parser.next && !operands->after_dashes) {
		const char *word = *parser.next++;

		if (!strcmp(word, "--help") || !strcmp(word, "-h")) {
			*exit_status = command_print_help(command);
			return false;
		}
		if (parse_word(&parser, word, operands)) {
			*exit_status = command_usage_error(command, &err);
			return false;
		}
	}
	return true;
}

void operands_join(struct operands *operands)
{
	for (char **word = operands->after_dashes; word && *word; word++)
		vector_push(&operands->words, *word);
	operands->after_dashes = NULL;
}

void operands_free(struct operands *operands)
{
	vector_free(&operands->words);
}
