#include "cli/values.h"

#include <errno.h>
#include <inttypes.h>

#include "base/clock.h"
#include "base/text.h"

#define DIGITS "0123456789"
#define ID_SEPARATORS ", \t\n"
#define MAX_DURATION_NS (100ULL * 365 * 24 * 3600 * NS_PER_SECOND)

int parse_number(const char *text, uint64_t least, uint64_t most, const char *example,
		 uint64_t *number, struct error *err)
{
	AUTO_FREE char *shown = text_printable(text);

	if (!*text || text[strspn(text, DIGITS)])
		return error_set(err, EINVAL, "\"%s\" is not a whole number\n  give one such as %s",
				 shown, example);
	*number = strtoull(text, NULL, 10);
	if (*number < least || *number > most)
		return error_set(err, ERANGE,
				 "%s is out of range\n  give a number from %" PRIu64 " to %" PRIu64
				 ", such as %s",
				 shown, least, most, example);
	return 0;
}

/* What follows the digits and the point; NULL if the text does not start with a number. */
static const char *take_decimal(const char *text, double *number)
{
	char *rest;

	*number = strtod(text, &rest);
	return rest > text && (size_t)(rest - text) <= strspn(text, DIGITS ".") ? rest : NULL;
}

static int parse_at_least(const char *text, double least_ns, uint64_t *ns, struct error *err)
{
	static const struct {
		const char *name;
		uint64_t ns;
	} units[] = {
		{ "", NS_PER_SECOND },  { "us", NS_PER_US },         { "ms", NS_PER_MS },
		{ "s", NS_PER_SECOND }, { "m", 60 * NS_PER_SECOND }, { "h", 3600 * NS_PER_SECOND },
	};
	AUTO_FREE char *shown = text_printable(text);
	double amount;
	const char *unit = take_decimal(text, &amount);

	for (size_t index = 0; unit && index < ARRAY_LENGTH(units); index++) {
		double scaled = amount * (double)units[index].ns;

		if (strcmp(unit, units[index].name) != 0)
			continue;
		if (scaled < least_ns || scaled > (double)MAX_DURATION_NS)
			return error_set(err, ERANGE,
					 "%s is out of range\n"
					 "  give a time above zero, such as 500ms, 10s or 2m",
					 shown);
		*ns = (uint64_t)(scaled + 0.5);
		return 0;
	}
	return error_set(err, EINVAL,
			 "\"%s\" is not a duration\n"
			 "  give one such as 500ms, 10s or 2m",
			 shown);
}

int parse_duration(const char *text, uint64_t *ns, struct error *err)
{
	return parse_at_least(text, 1, ns, err);
}

int parse_time(const char *text, uint64_t *ns, struct error *err)
{
	return parse_at_least(text, 0, ns, err);
}

int parse_percent(const char *text, double *percent, struct error *err)
{
	AUTO_FREE char *shown = text_printable(text);
	const char *rest = take_decimal(text, percent);

	if (rest && (!*rest || !strcmp(rest, "%")))
		return 0;
	return error_set(err, EINVAL, "\"%s\" is not a percentage\n  give one such as 5 or 2.5",
			 shown);
}

int parse_ids(const char *text, struct pid_list *ids, struct error *err)
{
	AUTO_FREE char *copy = must_strdup(text);
	size_t before = ids->count;
	char *rest = NULL;

	for (const char *word = strtok_r(copy, ID_SEPARATORS, &rest); word;
	     word = strtok_r(NULL, ID_SEPARATORS, &rest)) {
		uint64_t id = 0;

		if (parse_number(word, 1, INT32_MAX, "1234, or several as 1234,5678", &id, err))
			return -err->code;
		vector_push(ids, (pid_t)id);
	}
	if (ids->count == before)
		return error_set(err, EINVAL,
				 "no id was given\n"
				 "  if it came from pgrep or pidof, nothing matched");
	return 0;
}

int parse_row_limit(const char *text, size_t *limit, struct error *err)
{
	uint64_t number = 0;

	if (parse_number(text, 0, UINT32_MAX, "40, or 0 for all", &number, err))
		return -err->code;
	*limit = number ? number : SIZE_MAX;
	return 0;
}

int parse_rate(const char *text, uint64_t *rate_hz, struct error *err)
{
	return parse_number(text, 1, INT32_MAX, "999", rate_hz, err);
}

int parse_path(const char *text, const char **path, struct error *err)
{
	*path = text;
	return *text ? 0 : error_set(err, EINVAL, "the path is empty");
}
