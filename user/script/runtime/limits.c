#include <errno.h>

#include "base/text.h"
#include "script/runtime/runtime.h"

/* These tune SystemTap's kernel module, or bound what has no bound here. */
#define WITHOUT_EFFECT                                                                            \
	"MAXBACKTRACE MAXTRYLOCK TRYLOCKDELAY MAXUPROBES MINSTACKSPACE KRETACTIVE INTERRUPTIBLE " \
	"MAXACTION_INTERRUPTIBLE MAPHASHBIAS STP_NO_OVERLOAD STP_OVERLOAD_* STP_BUFFER_SIZE "     \
	"STP_NO_BUILDID_CHECK STP_NO_VERREL_CHECK STP_RELAY_TIMER_INTERVAL STP_CTL_TIMER_INTERVAL"

static const struct limit {
	const char *name;
	size_t offset;
	uint32_t usual;
	uint32_t min;
	uint32_t max;
} known_limits[] = {
	{ "MAXACTION", offsetof(struct script_limits, max_action), 1000, 1, 1000000000 },
	{ "MAXMAPENTRIES", offsetof(struct script_limits, max_map_entries), 2048, 1, 1 << 24 },
	{ "MAXSTRINGLEN", offsetof(struct script_limits, max_string_bytes), 512, 16,
	  SCRIPT_TEXT_BYTES },
	{ "MAXNESTING", offsetof(struct script_limits, max_nesting), 20, 1, 1000 },
	{ "MAXERRORS", offsetof(struct script_limits, max_errors), 0, 0, 1000000000 },
	{ "MAXSKIPPED", offsetof(struct script_limits, max_skipped), 100, 0, 1000000000 },
	{ "MAXACTIVE", offsetof(struct script_limits, max_active), 8192, 1, 1 << 24 },
	{ "MAXARRAYMB", offsetof(struct script_limits, array_mib), 1024, 1, 1 << 20 },
	{ "MAXOUTPUTKB", offsetof(struct script_limits, output_kib), 4096, 64, 1 << 20 },
};

static uint32_t *field_of(struct script_limits *limits, const struct limit *limit)
{
	return (uint32_t *)((char *)limits + limit->offset);
}

const char *script_limit_name(size_t index)
{
	return index < ARRAY_LENGTH(known_limits) ? known_limits[index].name : NULL;
}

struct script_limits script_limits_default(void)
{
	struct script_limits limits = { 0 };

	for (size_t i = 0; i < ARRAY_LENGTH(known_limits); i++)
		*field_of(&limits, &known_limits[i]) = known_limits[i].usual;
	return limits;
}

static int set_limit(struct script_limits *limits, const struct limit *limit, const char *text,
		     struct error *err)
{
	char *end;
	long long value = strtoll(text, &end, 0);

	if (end == text || *end || value < limit->min || value > limit->max)
		return error_set(err, EINVAL, "%s must be a number from %u to %u, as in -D %s=%u",
				 limit->name, limit->min, limit->max, limit->name, limit->usual);
	*field_of(limits, limit) = value;
	return 0;
}

int script_limits_set(struct script_limits *limits, const char *assignment, struct error *err)
{
	size_t length = strcspn(assignment, "=");
	const char *value = assignment + length + (assignment[length] == '=');
	AUTO_FREE char *given = must_format("%.*s", (int)length, assignment);

	if (text_is_among(given, WITHOUT_EFFECT))
		return 0;
	for (size_t i = 0; i < ARRAY_LENGTH(known_limits); i++) {
		if (!strcmp(known_limits[i].name, given))
			return set_limit(limits, &known_limits[i], value, err);
	}
	error_set(err, EINVAL, "there is no limit named \"%s\"\n  the limits are", given);
	for (size_t i = 0; i < ARRAY_LENGTH(known_limits); i++)
		error_append(err, "%s %s", i ? "," : "", known_limits[i].name);
	return -err->code;
}
