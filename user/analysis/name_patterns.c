#include "analysis/name_patterns.h"

#include <errno.h>
#include <regex.h>

#include "analysis/selection.h"
#include "base/text.h"

typedef bool name_test(const char *name, const void *pattern);

static bool is_name(const char *name, const void *text)
{
	return !strcmp(name, text);
}

static bool is_in_name(const char *name, const void *text)
{
	return strstr(name, text);
}

static bool matches_name(const char *name, const void *regex)
{
	return !regexec(regex, name, 0, NULL, 0);
}

static bool *mark_functions(const struct catalog *catalog, name_test *test, const void *pattern)
{
	bool *matches = NULL;

	for (uint32_t function = 1; function < catalog->functions.count; function++) {
		if (!test(catalog->functions.items[function].name, pattern))
			continue;
		if (!matches)
			matches = must_calloc(catalog->functions.count, sizeof(*matches));
		matches[function] = true;
	}
	return matches;
}

bool *functions_matching(const struct catalog *catalog, const char *pattern)
{
	bool *matches = NULL;
	regex_t regex;

	if (!pattern)
		return NULL;
	/* A plain word is also meant as a part of other names. */
	if (strpbrk(pattern, "[]()*+?{}|^$"))
		matches = mark_functions(catalog, is_name, pattern);
	if (!matches)
		matches = mark_functions(catalog, is_in_name, pattern);
	if (matches || regcomp(&regex, pattern, REG_EXTENDED | REG_NOSUB))
		return matches;
	matches = mark_functions(catalog, matches_name, &regex);
	regfree(&regex);
	return matches;
}

/* The page shows these like functions, and as patterns they would match nearly any. */
static bool is_tag(const char *text)
{
	for (enum wait_kind kind = 0; kind < WAIT_KIND_COUNT; kind++) {
		AUTO_FREE char *tag = must_format("[%s]", wait_kind_names[kind]);

		if (!strcmp(text, tag))
			return true;
	}
	return !strcmp(text, CUT_FRAME_NAME) || !strcmp(text, "[kernel]");
}

int check_name_pattern(const struct catalog *catalog, const char *pattern, struct error *err)
{
	AUTO_FREE bool *literal = pattern ? mark_functions(catalog, is_in_name, pattern) : NULL;
	AUTO_FREE char *shown = text_printable(pattern ? pattern : "");
	char reason[128];
	regex_t regex;
	int code;

	if (!pattern || literal)
		return 0;
	if (is_tag(pattern))
		return error_set(err, EINVAL,
				 "%s is not a function\n"
				 "  name one of those stacks' functions, or search for it in "
				 "bpfprof view",
				 shown);
	code = regcomp(&regex, pattern, REG_EXTENDED | REG_NOSUB);
	if (!code) {
		regfree(&regex);
		return 0;
	}
	regerror(code, &regex, reason, sizeof(reason));
	/* As for any name that is absent, so that the rest of the capture is searched too. */
	return error_set(err, ENOENT,
			 "\"%s\" is in no function's name, and is not a regular expression: %s\n"
			 "  put \\ before any of .[]()*+?{}|^$ that stands for itself",
			 shown, reason);
}
