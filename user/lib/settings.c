#include "lib/settings.h"

#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/library_protocol.h"
#include "base/memory.h"
#include "lib/host.h"

#define DEFAULT_RING_KB ((size_t)80 * 1024)
#define MAX_DURATION_NS (1e9 * NS_PER_SECOND)

struct variable {
	const char *name;
	const char *expected;
	bool warned;
};

static const struct {
	const char *suffix;
	uint64_t ns;
} units[] = {
	{ "ns", 1 },
	{ "us", NS_PER_US },
	{ "ms", NS_PER_MS },
	{ "s", NS_PER_SECOND },
	{ "m", 60 * NS_PER_SECOND },
};

const char *settings_text(const char *variable)
{
	const char *text = secure_getenv(variable);

	return text && *text ? text : NULL;
}

static uint64_t reject(struct variable *variable, const char *text)
{
	if (!variable->warned)
		host_warn("ignoring %s=%.100s: it must be %s", variable->name, text,
			  variable->expected);
	variable->warned = true;
	return 0;
}

static bool is_digit(char character)
{
	return character >= '0' && character <= '9';
}

/* strtod() would follow the host's locale. Gives what follows the number, or NULL. */
static const char *parse_decimal(const char *text, double *number)
{
	double scale = 1;

	if (!is_digit(text[*text == '.']))
		return NULL;
	for (*number = 0; is_digit(*text); text++)
		*number = *number * 10 + (*text - '0');
	if (*text != '.')
		return text;
	for (text++; is_digit(*text); text++) {
		scale /= 10;
		*number += scale * (*text - '0');
	}
	return text;
}

static uint64_t read_count(struct variable *variable, double max)
{
	const char *text = settings_text(variable->name);
	const char *rest;
	double number;

	if (!text)
		return 0;
	rest = parse_decimal(text, &number);
	if (!rest || *rest || strchr(text, '.') || number > max)
		return reject(variable, text);
	return (uint64_t)number;
}

/* `unit_ns` is for a bare number, and 0 if that is not allowed. */
static uint64_t read_duration(struct variable *variable, uint64_t unit_ns)
{
	const char *text = settings_text(variable->name);
	const char *suffix;
	double number;

	if (!text)
		return 0;
	suffix = parse_decimal(text, &number);
	if (!suffix)
		return reject(variable, text);
	if (*suffix)
		unit_ns = 0;
	for (size_t index = 0; index < ARRAY_LENGTH(units); index++) {
		if (!strcmp(suffix, units[index].suffix))
			unit_ns = units[index].ns;
	}
	if ((!unit_ns && number > 0) || number * (double)unit_ns > MAX_DURATION_NS)
		return reject(variable, text);
	return (uint64_t)(number * (double)unit_ns);
}

enum trace_switch settings_trace_switch(void)
{
	static struct variable trace = { .name = "BPFPROF_TRACE", .expected = "1 or 0" };
	const char *text = settings_text(trace.name);

	if (text && !strcmp(text, "1"))
		return TRACE_ON;
	if (text && !strcmp(text, "0"))
		return TRACE_OFF;
	if (text)
		reject(&trace, text);
	return TRACE_UNSET;
}

uint64_t settings_flush_after_ns(void)
{
	static struct variable seconds = { .name = "BPFPROF_TRACE_SECONDS",
					   .expected = "a number of seconds, such as 10 or 0.5" };

	return read_duration(&seconds, NS_PER_SECOND);
}

void settings_add_defaults(struct bpfprof_options *options)
{
	static struct variable ring = { .name = "BPFPROF_TRACE_RING_KB",
					.expected = "a whole number up to 16777216" };
	static struct variable depth = { .name = "BPFPROF_TRACE_DEPTH",
					 .expected = "a whole number, such as 20" };
	static struct variable duration = { .name = "BPFPROF_TRACE_MIN_DURATION",
					    .expected =
						    "a time with its unit, such as 5us or 1ms" };

	if (!options->categories || !*options->categories)
		options->categories = settings_text("BPFPROF_TRACE_CATEGORIES");
	if (!options->path || !*options->path)
		options->path = settings_text("BPFPROF_TRACE_PATH");
	if (!options->ring_kb)
		options->ring_kb = read_count(&ring, RING_MAX_CHUNKS * (RING_CHUNK_BYTES / 1024.0));
	if (!options->ring_kb)
		options->ring_kb = DEFAULT_RING_KB;
	if (!options->max_depth)
		options->max_depth = read_count(&depth, UINT32_MAX);
	if (!options->min_duration_ns)
		options->min_duration_ns = read_duration(&duration, 0);
}
