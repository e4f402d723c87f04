/* Facts about a recording as a whole. One table of fields drives the file and the JSON output. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "base/arena.h"
#include "base/bytes.h"

/* Stored in captures: add, and never renumber. */
enum recording_ending {
	/* No end block: the recorder was killed or is still running, or the file was cut. */
	ENDING_UNFINISHED = 0,
	/* A launched command ended; `wait_status` says how. */
	ENDING_COMMAND = 1,
	ENDING_TARGET_GONE = 2,
	ENDING_DURATION = 3,
	ENDING_SIGNAL = 4,
	/* A piece of a rotation, or a flight recorder's dump: the recording went on. */
	ENDING_CONTINUED = 5,
	ENDING_COUNT,
};

extern const char *const recording_ending_names[ENDING_COUNT];

/* Texts are never NULL; numbers that do not apply are 0. */
struct recording {
	/* Known at EVENT_START. */
	const char *recorder_version;
	const char *host;
	const char *kernel;
	const char *arch;
	const char *target;
	uint64_t cpus;
	uint64_t period_ns;
	uint64_t start_ns;
	uint64_t start_unix_ns;
	uint64_t has_scheduler_events;
	uint64_t has_kernel_stacks;
	/* Otherwise only time in user space is sampled. */
	uint64_t has_kernel_time;
	/* Of a rotated file or a flight dump: a digest of its series' name and kind, and the number
	 * that it was written under. */
	uint64_t series;
	uint64_t series_number;

	/* Known at EVENT_STOP. */
	uint64_t end_ns;
	uint64_t ending;
	uint64_t wait_status;
	/* The kernel's own account of a launched command and the children that it waited for. */
	uint64_t rusage_user_ns;
	uint64_t rusage_system_ns;
	uint64_t rusage_voluntary_switches;
	uint64_t rusage_involuntary_switches;
	/* How many user stacks the kernel walked alone, and how many user space had to finish. */
	uint64_t stacks_walked_in_kernel;
	uint64_t stacks_finished_in_user_space;
	/* Kernel and user stacks that the kernel's cache spared a walk. */
	uint64_t stacks_from_cache;
};

enum field_type {
	FIELD_TEXT,
	FIELD_NUMBER,
	/* A number that is known only after ENDING_COMMAND. */
	FIELD_COMMAND_NUMBER,
	FIELD_FLAG,
	FIELD_ENDING,
};

struct recording_field {
	/* Its key in the file and in JSON. */
	const char *name;
	size_t offset;
	enum field_type type;
	bool known_at_start;
};

extern const struct recording_field recording_fields[];
extern const size_t recording_field_count;

const char *recording_text(const struct recording *recording, const struct recording_field *field);
uint64_t recording_number(const struct recording *recording, const struct recording_field *field);

/* A recording of which nothing is known. */
struct recording recording_blank(void);

/* Appends either the fields that are known at the start, or the others. */
void recording_encode(const struct recording *recording, bool known_at_start, struct buffer *out);

/* Sets the fields that `encoded` holds, with texts in the arena. Returns false if it is malformed.
 */
bool recording_decode(struct recording *recording, struct slice encoded, struct arena *arena);

/* A copy whose texts live in the arena. */
struct recording recording_copy(const struct recording *recording, struct arena *arena);

/* How the recording ended, such as "exited 0". The caller frees it. */
char *describe_ending(const struct recording *recording);
