#include "lang/regex_check.h"

#include <ctype.h>
#include <regex.h>

enum {
	/* All are counted with repetitions expanded. */
	MAX_REGEX_PARTS = 1000,
	MAX_REGEX_ANCHORS = 16,
	MAX_REGEX_EMPTY_LOOPS = 4,
	MAX_ALL_REGEX_PARTS = 20000,
	MAX_REGEX_NESTING = 50,
};

struct measure {
	uint64_t parts;
	uint64_t anchors;
	/* Unbounded repetitions of what can match nothing. */
	uint64_t empty_loops;
	bool can_be_empty;
};

struct measuring {
	struct compiler *compiler;
	struct position position;
	const char *next;
	size_t nesting;
};

const char *regex_skip_atom(const char *text)
{
	if (*text != '[')
		return text + 1 + (*text == '\\' && text[1]);
	text += 1 + (text[1] == '^');
	for (text += *text == ']'; *text && *text != ']'; text++) {
		char closing[] = { text[1], ']', 0 };
		bool opens_name = *text == '[' && text[1] && strchr(":.=", text[1]);
		const char *end = opens_name ? strstr(text + 2, closing) : NULL;

		if (opens_name && !end)
			return text + strlen(text);
		if (end)
			text = end + 1;
	}
	return text + (*text != 0);
}

static void check_count(const struct measuring *measuring, uint64_t count, int max,
			const char *what)
{
	if (count > (uint64_t)max)
		compiler_fail(measuring->compiler, measuring->position,
			      "this regex is too large: the limit is %d %s\n"
			      "  a repetition such as {9} counts as that many copies",
			      max, what);
}

static void add(const struct measuring *measuring, struct measure *whole, struct measure part,
		uint64_t copies)
{
	whole->parts += part.parts * copies;
	whole->anchors += part.anchors * copies;
	whole->empty_loops += part.empty_loops * copies;
	check_count(measuring, whole->parts, MAX_REGEX_PARTS, "parts");
	check_count(measuring, whole->anchors, MAX_REGEX_ANCHORS, "anchors and word edges");
	check_count(measuring, whole->empty_loops, MAX_REGEX_EMPTY_LOOPS,
		    "repetitions of what can be empty");
}

static struct measure measure_alternatives(struct measuring *measuring);

static struct measure measure_atom(struct measuring *measuring)
{
	const char *start = measuring->next;
	bool is_anchor = *start == '^' || *start == '$' ||
			 (*start == '\\' && start[1] && strchr("bB<>`'", start[1]));
	struct measure group;

	measuring->next = regex_skip_atom(start);
	if (*start == '\\' && start[1] >= '1' && start[1] <= '9')
		compiler_fail(measuring->compiler, measuring->position,
			      "a regex cannot have back-references");
	if (*start != '(')
		return (struct measure){ 1, is_anchor, 0, is_anchor };
	check_count(measuring, ++measuring->nesting, MAX_REGEX_NESTING, "levels of parentheses");
	group = measure_alternatives(measuring);
	measuring->nesting--;
	measuring->next += *measuring->next == ')';
	group.parts++;
	return group;
}

static uint64_t take_count(struct measuring *measuring)
{
	uint64_t count = 0;

	while (isdigit((uint8_t)*measuring->next)) {
		count = 10 * count + (*measuring->next++ - '0');
		check_count(measuring, count, MAX_REGEX_PARTS, "parts");
	}
	return count;
}

static struct measure measure_repetition(struct measuring *measuring, struct measure piece)
{
	char sign = *measuring->next++;
	uint64_t min = sign == '{' ? take_count(measuring) : sign == '+';
	bool is_unbounded = sign == '*' || sign == '+';
	uint64_t max = MAX(min, 1);
	struct measure whole = { .parts = 1 };

	if (sign == '{' && *measuring->next == ',') {
		is_unbounded = !isdigit((uint8_t) * ++measuring->next);
		max += take_count(measuring) - (is_unbounded ? 0 : min);
	}
	/* The C library would also read an escape as a digit or a comma. */
	if (sign == '{' && *measuring->next++ != '}')
		compiler_fail(measuring->compiler, measuring->position,
			      "bad regular expression: expected {N}, {N,} or {N,M}");
	whole.empty_loops = is_unbounded && piece.can_be_empty;
	whole.can_be_empty = piece.can_be_empty || !min;
	add(measuring, &whole, piece, MAX(max, 1) + (is_unbounded && min));
	return whole;
}

static struct measure measure_alternatives(struct measuring *measuring)
{
	struct measure whole = { 0 };
	bool branch_can_be_empty = true;

	while (*measuring->next && (*measuring->next != ')' || !measuring->nesting)) {
		struct measure piece = { .parts = 1, .can_be_empty = true };

		if (*measuring->next == '|') {
			measuring->next++;
			whole.can_be_empty |= branch_can_be_empty;
			branch_can_be_empty = true;
		} else {
			piece = measure_atom(measuring);
			while (*measuring->next && strchr("*+?{", *measuring->next))
				piece = measure_repetition(measuring, piece);
		}
		add(measuring, &whole, piece, 1);
		branch_can_be_empty &= piece.can_be_empty;
	}
	whole.can_be_empty |= branch_can_be_empty;
	return whole;
}

void check_regex(struct compiler *compiler, struct position position, const char *pattern)
{
	struct measuring measuring = { compiler, position, pattern, 0 };
	char problem[128];
	regex_t regex;
	int status;

	/* The same regex is lowered once for each of a probe's points. */
	if (!compiler_is_first(compiler, &pattern, sizeof(pattern), 0))
		return;
	compiler->regex_parts += measure_alternatives(&measuring).parts + 1;
	if (compiler->regex_parts > MAX_ALL_REGEX_PARTS)
		compiler_fail(compiler, position,
			      "the script's regexes are too large: the limit is %d parts in all",
			      MAX_ALL_REGEX_PARTS);
	status = regcomp(&regex, pattern, REG_EXTENDED | REG_NOSUB);
	if (status) {
		regerror(status, &regex, problem, sizeof(problem));
		compiler_fail(compiler, position, "bad regular expression: %s", problem);
	}
	regfree(&regex);
}
