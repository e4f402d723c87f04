#include "cli/always_on_options.h"

#include <errno.h>

#include "base/clock.h"
#include "base/text.h"
#include "cli/values.h"

/* The recorder looks at the clock about this often. */
#define SHORTEST_STRETCH_NS (100 * NS_PER_MS)

enum {
	DEFAULT_FLIGHT_BYTES = 64 << 20,
};

static struct store_request *store_of(void *settings)
{
	return &((struct recording_settings *)settings)->store;
}

static int parse_stretch(const char *value, uint64_t *ns, struct error *err)
{
	if (parse_duration(value, ns, err))
		return -err->code;
	if (*ns < SHORTEST_STRETCH_NS)
		return error_set(err, ERANGE, "%s is too short\n  give at least 100ms", value);
	return 0;
}

int set_flight(void *settings, const char *value, struct error *err)
{
	return parse_stretch(value, &store_of(settings)->flight_ns, err);
}

static int set_rotate(void *settings, const char *value, struct error *err)
{
	return parse_stretch(value, &store_of(settings)->rotate_ns, err);
}

static int set_keep(void *settings, const char *value, struct error *err)
{
	return parse_number(value, 1, INT32_MAX, "60", &store_of(settings)->keep, err);
}

int set_flight_memory(void *settings, const char *value, struct error *err)
{
	return parse_mebibytes(value, &store_of(settings)->flight_bytes, err);
}

static int set_trigger_gap(void *settings, const char *value, struct error *err)
{
	return parse_stretch(value, &store_of(settings)->trigger_gap_ns, err);
}

static char *spelling_of(enum wait_kind kind)
{
	char *word = must_strdup(wait_kind_names[kind]);

	for (char *space = word; (space = strchr(space, ' '));)
		*space = '-';
	return word;
}

static int parse_subject(const char *word, struct trigger *trigger, struct error *err)
{
	AUTO_FREE char *shown = text_printable(word);

	if (!strcmp(word, "wait") || !strcmp(word, "zone")) {
		trigger->subject = !strcmp(word, "wait") ? TRIGGER_ANY_WAIT : TRIGGER_ZONE;
		return 0;
	}
	trigger->subject = TRIGGER_WAIT_OF_KIND;
	error_set(err, EINVAL, "\"%s\" is nothing to trigger on\n  choose from: wait, zone", shown);
	for (enum wait_kind kind = 0; kind < WAIT_KIND_COUNT; kind++) {
		AUTO_FREE char *spelling = spelling_of(kind);

		trigger->wait_kind = kind;
		if (!strcmp(word, spelling))
			return 0;
		error_append(err, ", %s", spelling);
	}
	return -err->code;
}

static int add_trigger(void *settings, const char *value, struct error *err)
{
	AUTO_FREE char *copy = must_strdup(value);
	char *rest = copy;
	const char *subject = strsep(&rest, ":");
	const char *threshold = strsep(&rest, ":");
	struct trigger trigger = { .glob = rest ? value + (rest - copy) : NULL };

	if (!threshold || (rest && !*rest))
		return error_set(
			err, EINVAL,
			"a trigger is WHAT:TIME or WHAT:TIME:GLOB\n"
			"  such as wait:200ms, lock:50ms:handle_request or zone:20ms:frame");
	if (parse_subject(subject, &trigger, err) ||
	    parse_duration(threshold, &trigger.threshold_ns, err))
		return -err->code;
	vector_push(&store_of(settings)->triggers, trigger);
	return 0;
}

const struct option always_on_options[] = {
	OPTION(0, "flight", "TIME",
	       "keep only that much, in memory; SIGUSR2 writes FILE.1, FILE.2...", set_flight),
	OPTION(0, "trigger", "WHAT:TIME",
	       "also write after a long wait, lock, disk, zone...; add :GLOB", add_trigger),
	OPTION(0, "trigger-gap", "TIME",
	       "the least time between such dumps (default half of --flight)", set_trigger_gap),
	FLIGHT_MEMORY_OPTION,
	OPTION(0, "rotate", "TIME", "write FILE.1, FILE.2..., each that long", set_rotate),
	OPTION(0, "keep", "N", "keep the newest N dumps, or N periods of --rotate", set_keep),
	{ 0 },
};

int check_always_on_options(struct recording_settings *settings, struct error *err)
{
	struct store_request *store = &settings->store;

	if (store->flight_ns && store->rotate_ns)
		return error_set(
			err, EINVAL,
			"--flight and --rotate exclude each other\n"
			"  --rotate keeps everything on disk; --flight only what is asked for");
	if (store->keep && !store->flight_ns && !store->rotate_ns)
		return error_set(err, EINVAL, "--keep needs --rotate TIME or --flight TIME");
	if (!store->flight_ns && (store->triggers.count || store->flight_bytes))
		return error_set(err, EINVAL, "%s needs --flight TIME, such as --flight 30s",
				 store->flight_bytes ? "--flight-memory" : "--trigger");
	if (!store->flight_ns && store->trigger_gap_ns)
		return error_set(err, EINVAL, "--trigger-gap needs --flight TIME");
	vector_for_each(trigger, &store->triggers) {
		if (settings->cpu_only && trigger->subject != TRIGGER_ZONE)
			return error_set(
				err, EINVAL,
				"--cpu-only records no waits, so none could trigger a dump\n"
				"  leave it out");
	}
	if (!store->flight_bytes)
		store->flight_bytes = DEFAULT_FLIGHT_BYTES;
	if (!store->trigger_gap_ns)
		store->trigger_gap_ns = store->flight_ns / 2;
	return 0;
}
