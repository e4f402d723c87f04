#include "probe/name_matcher.h"

#include <errno.h>
#include <stdint.h>
#include <string.h>

enum {
	BYTE_VALUES = 256,
	MAX_STATES = 64,
};

/* The ] that closes a set whose contents start at `contents`, or NULL. */
static const char *set_end(const char *contents)
{
	contents += *contents == '!' || *contents == '^';
	return *contents ? strchr(contents + 1, ']') : NULL;
}

static bool set_has(const char *contents, const char *end, uint8_t byte)
{
	bool negated = *contents == '!' || *contents == '^';
	bool found = false;

	for (contents += negated; contents < end; contents++) {
		uint8_t low = *contents;

		if (contents + 2 < end && contents[1] == '-')
			contents += 2;
		found |= low <= byte && byte <= (uint8_t)*contents;
	}
	return found != negated;
}

/* Makes the bytes that the glob's next step accepts lead into `state`. Returns what follows it. */
static const char *add_step(struct name_matcher *matcher, const char *glob, uint64_t state)
{
	const char *end = *glob == '[' ? set_end(glob + 1) : NULL;
	bool any = *glob == '?';

	if (*glob == '\\' && glob[1])
		glob++;
	for (int byte = 1; byte < BYTE_VALUES; byte++) {
		if (end ? set_has(glob + 1, end, byte) : any || byte == (uint8_t)*glob)
			matcher->advance[byte] |= state;
	}
	return (end ? end : glob) + 1;
}

/* Returns the next free state, or more than MAX_STATES. */
static int add_glob(struct name_matcher *matcher, const char *glob, int first_state)
{
	int state = first_state;
	bool anchored = true;

	if (state >= MAX_STATES)
		return MAX_STATES + 1;
	matcher->start |= 1ULL << state;
	while (*glob && !(anchored && state - first_state == TASK_NAME_BYTES - 1)) {
		if (*glob == '*') {
			matcher->stay |= 1ULL << state;
			anchored = false;
			glob++;
		} else if (++state < MAX_STATES) {
			glob = add_step(matcher, glob, 1ULL << state);
		} else {
			return MAX_STATES + 1;
		}
	}
	matcher->accept |= 1ULL << state;
	return state + 1;
}

int name_matcher_compile(struct name_matcher *matcher, const char *const *globs, size_t count,
			 struct error *err)
{
	int state = 0;

	memset(matcher, 0, sizeof(*matcher));
	for (size_t index = 0; index < count; index++)
		state = add_glob(matcher, globs[index], state);
	if (state > MAX_STATES)
		return error_set(err, EINVAL,
				 "the --thread globs are too long: "
				 "together they may have about 60 characters\n"
				 "  use fewer, or shorten them with *");
	return 0;
}
