/* Masking is a denylist of what looks secret. This is an allowlist. */
#include "base/command_outline.h"

#include <ctype.h>
#include <fnmatch.h>

#include "base/command_mask.h"
#include "base/secret_names.h"
#include "base/shell_tokens.h"
#include "base/text.h"

#define ELLIPSIS "…"
#define LOWER_CASE "abcdefghijklmnopqrstuvwxyz"

/* A secret may hold dots and slashes too, so only these endings make a word a file's name. */
#define FILE_EXTENSIONS                                                                            \
	"c cc cpp cxx C h hh hpp m mm cu s S asm i ii o a so lo la d ll bc rs rlib go zig f f90 "  \
	"java jar war class kt scala cs dll exe hs ml erl ex swift py pyc pl pm t rb php lua tcl " \
	"js mjs cjs ts tsx jsx wasm sh bash awk sed R jl stp sql mk cmake ninja proto y l tex md " \
	"txt csv tsv json jsonl xml html css yaml yml toml ini conf cfg log db sqlite parquet "    \
	"dat data bin img iso tar tgz gz bz2 xz zst zip deb rpm pdf png jpg jpeg svg wav mp3 mp4 mkv"

#define C_TOOLS "cc c++ cc1* *gcc *gcc-[0-9]* *g++ *g++-[0-9]* clang* collect2 ld ld.* *-ld mold"
/* For other programs, -name may be -n with a value. java, go and find forward others' options. */
#define LONG_OPTIONS_AFTER_ONE_DASH C_TOOLS " javac compile link ffmpeg"

/* The next word is a program again. */
#define WRAPPERS "env exec sudo nice nohup time command ! { if then elif else while until do"

enum {
	OPTION_NAME_MAX_LENGTH = 48,
	/* As in -xzf. Anything longer may be a letter and its value. */
	JOINED_FLAGS_MAX = 3,
};

/* Options whose value names what is built or run, though it has no extension. */
static const struct {
	const char *programs;
	const char *option;
} naming_options[] = {
	{ C_TOOLS, "-o" },
	{ "rustc", "--crate-name" },
	{ "compile", "-p" },
	{ "python python[23]*", "-m" },
};

struct outline {
	int depth;
	/* Empty until the simple command's program is seen. */
	struct buffer program;
	struct buffer previous;
	bool follows_redirection;
};

static void outline_text(struct buffer *out, const char *text, bool is_script, int depth);

/* Non-ASCII bytes count as letters. */
static bool is_made_of(const char *text, const char *punctuation)
{
	for (; *text; text++) {
		if (!isalnum((uint8_t)*text) && (uint8_t)*text < 0x80 &&
		    !strchr(punctuation, *text))
			return false;
	}
	return true;
}

static bool is_path(const char *word)
{
	return *text_base_name(word) && is_made_of(word, "/._+-~");
}

static bool is_file(const char *word)
{
	const char *dot = strrchr(text_base_name(word), '.');

	return dot && is_path(word) && text_is_among(dot + 1, FILE_EXTENSIONS);
}

static bool names_its_work(const char *program, const char *option)
{
	for (size_t index = 0; index < ARRAY_LENGTH(naming_options); index++) {
		if (!strcmp(option, naming_options[index].option) &&
		    text_is_among(text_base_name(program), naming_options[index].programs))
			return true;
	}
	return false;
}

/* A title may have more after its program, as in "nginx: worker process". */
static void outline_program(struct buffer *shown, const char *word)
{
	AUTO_FREE char *first = must_format("%.*s", (int)strcspn(word, " \t\n"), word);

	if (text_ends_with(first, ":"))
		first[strlen(first) - 1] = '\0';
	if (strchr("/.", *word) && is_made_of(word, "/._+-~ ") &&
	    !strchr(text_base_name(word), ' ') && !strstr(word, " -"))
		text_append_shell_word(shown, word);
	else if (!is_made_of(first, "/._+-~[]()!{}"))
		buffer_printf(shown, ELLIPSIS);
	else if (word[strcspn(word, " \t\n")])
		buffer_printf(shown, "%.*s " ELLIPSIS, (int)strcspn(word, " \t\n"), word);
	else
		buffer_printf(shown, "%s", word);
}

/* As in -classpath, -Wall and -O2, but not -Dname or -Ipath. */
static bool is_long_option(const char *program, const char *word)
{
	return isalpha((uint8_t)word[1]) && !strchr("DILU", word[1]) &&
	       !word[2 + strspn(word + 2, LOWER_CASE "0123456789-")] &&
	       text_is_among(text_base_name(program), LONG_OPTIONS_AFTER_ONE_DASH);
}

static void outline_option(struct buffer *shown, const char *program, const char *word)
{
	size_t length = strspn(word, word[1] == '-' ? SECRET_NAME_CHARACTERS : LOWER_CASE "-");
	const char *rest = word + length;
	size_t letters = 0;

	while (isalpha((uint8_t)word[1 + letters]))
		letters++;
	if (*rest == '=' && rest[1] && rest[1] != '=' && length <= OPTION_NAME_MAX_LENGTH)
		buffer_printf(shown, "%.*s=%s", (int)length, word,
			      is_file(rest + 1) ? text_base_name(rest + 1) : ELLIPSIS);
	else if (word[1] == '-' && length <= OPTION_NAME_MAX_LENGTH)
		buffer_printf(shown, "%.*s%s", (int)length, word, *rest ? ELLIPSIS : "");
	else if ((!word[1 + letters] && letters <= JOINED_FLAGS_MAX) ||
		 is_long_option(program, word))
		buffer_printf(shown, "%s", word);
	else if (letters)
		buffer_printf(shown, "%.2s" ELLIPSIS, word);
	else
		buffer_printf(shown, ELLIPSIS);
}

static void outline_script(struct buffer *shown, const char *script, int depth)
{
	AUTO_BUFFER struct buffer nested = { 0 };

	outline_text(&nested, script, true, depth + 1);
	text_append_shell_word(shown, buffer_text(&nested));
}

/* Leaves `shown` empty for a word that is omitted. */
static void outline_word(struct outline *outline, const char *word, struct buffer *shown)
{
	const char *program = buffer_text(&outline->program);
	const char *previous = buffer_text(&outline->previous);
	bool awaits_program = !*program || (text_is_among(text_base_name(program), WRAPPERS) &&
					    *word != '-' && !strcmp(previous, program));

	if (awaits_program && !outline->follows_redirection) {
		if (shell_is_assignment(word))
			return;
		outline_program(shown, word);
		outline->program.count = 0;
		buffer_printf(&outline->program, "%s", *word ? word : ELLIPSIS);
	} else if (*word == '-') {
		outline_option(shown, program, word);
	} else if (shell_takes_script(program, previous) && outline->depth < SHELL_MAX_NESTING) {
		outline_script(shown, word, outline->depth);
	} else if (is_file(word) || (is_path(word) && names_its_work(program, previous))) {
		buffer_printf(shown, "%s", text_base_name(word));
	} else {
		buffer_printf(shown, "%s", strcmp(word, "/dev/null") ? ELLIPSIS : word);
	}
	outline->previous.count = 0;
	buffer_printf(&outline->previous, "%s", word);
}

static void append_shown(struct buffer *out, const char *shown)
{
	bool repeats = !strcmp(shown, ELLIPSIS) && out->count >= strlen(" " ELLIPSIS) &&
		       !strcmp(buffer_text(out) + out->count - strlen(" " ELLIPSIS), " " ELLIPSIS);

	if (*shown && !repeats)
		buffer_printf(out, "%s%s", out->count && *shown != ';' ? " " : "", shown);
}

/* After these, data may stand where a program would: a here-document, a pattern, an array. */
static bool starts_data(struct shell_token *token)
{
	const char *value = buffer_text(&token->value);

	if (token->kind != SHELL_WORD)
		return strstr(value, "<<") || strstr(value, "((");
	return token->in_script && (!strcmp(value, "case") || *value == '#' ||
				    (*token->end == '(' && text_ends_with(value, "=")));
}

static void outline_text(struct buffer *out, const char *text, bool is_script, int depth)
{
	struct shell_token token = { .end = text, .in_script = is_script };
	struct outline outline = { .depth = depth };
	AUTO_BUFFER struct buffer shown = { 0 };

	while (shell_token_next(&token)) {
		const char *value = buffer_text(&token.value);

		if (starts_data(&token)) {
			append_shown(out, ELLIPSIS);
			break;
		}
		shown.count = 0;
		if (token.kind == SHELL_WORD)
			outline_word(&outline, value, &shown);
		else
			buffer_printf(&shown, "%s", *value == '\n' ? ";" : value);
		append_shown(out, buffer_text(&shown));
		outline.follows_redirection =
			token.kind == SHELL_REDIRECTION && !strchr(value, '&');
		if (token.kind == SHELL_SEPARATOR)
			outline.program.count = 0;
	}
	buffer_free(&token.value);
	buffer_free(&outline.program);
	buffer_free(&outline.previous);
}

/* Masking comes first, since a secret may look like a file or an option. */
static char *outline_masked(char *masked, bool is_script)
{
	struct buffer outline = { 0 };

	outline_text(&outline, masked, is_script, 0);
	free(masked);
	return buffer_text(&outline);
}

char *command_outline(const char *command)
{
	return outline_masked(command_mask(command), false);
}

/* NAME (pid N), NAME (pid N)... */
static char *outline_attached(const char *target)
{
	struct buffer outline = { 0 };

	for (const char *id; (id = strstr(target, " (pid "));) {
		AUTO_FREE char *name = must_format("%.*s", (int)(id - target), target);
		int id_length =
			(int)(strlen(" (pid ") + strspn(id + strlen(" (pid "), "0123456789"));

		secret_mask_thread_name(name, strlen(name) + 1);
		buffer_printf(&outline, "%s%.*s", name, id_length, id);
		target = id + id_length;
	}
	buffer_printf(&outline, ")");
	return buffer_text(&outline);
}

char *command_outline_target(const char *target)
{
	if (!strcmp(target, "the whole machine") || text_starts_with(target, "cgroup "))
		return command_mask(target);
	if (!fnmatch("* (pid [0-9]*)", target, 0))
		return outline_attached(target);
	return outline_masked(command_mask_script(target), true);
}
