#include "capture/recording.h"

#include <sys/wait.h>

#include "base/text.h"

#define FIELD(name, type, known_at_start)                                     \
	{                                                                     \
#name, offsetof(struct recording, name), type, known_at_start \
	}

const struct recording_field recording_fields[] = {
	FIELD(recorder_version, FIELD_TEXT, true),
	FIELD(host, FIELD_TEXT, true),
	FIELD(kernel, FIELD_TEXT, true),
	FIELD(arch, FIELD_TEXT, true),
	FIELD(target, FIELD_TEXT, true),
	FIELD(cpus, FIELD_NUMBER, true),
	FIELD(period_ns, FIELD_NUMBER, true),
	FIELD(start_ns, FIELD_NUMBER, true),
	FIELD(start_unix_ns, FIELD_NUMBER, true),
	FIELD(has_scheduler_events, FIELD_FLAG, true),
	FIELD(has_kernel_stacks, FIELD_FLAG, true),
	FIELD(has_kernel_time, FIELD_FLAG, true),
	FIELD(series, FIELD_NUMBER, true),
	FIELD(series_number, FIELD_NUMBER, true),
	FIELD(end_ns, FIELD_NUMBER, false),
	FIELD(ending, FIELD_ENDING, false),
	FIELD(wait_status, FIELD_COMMAND_NUMBER, false),
	FIELD(rusage_user_ns, FIELD_COMMAND_NUMBER, false),
	FIELD(rusage_system_ns, FIELD_COMMAND_NUMBER, false),
	FIELD(rusage_voluntary_switches, FIELD_COMMAND_NUMBER, false),
	FIELD(rusage_involuntary_switches, FIELD_COMMAND_NUMBER, false),
	FIELD(stacks_walked_in_kernel, FIELD_NUMBER, false),
	FIELD(stacks_finished_in_user_space, FIELD_NUMBER, false),
	FIELD(stacks_from_cache, FIELD_NUMBER, false),
};

const size_t recording_field_count = ARRAY_LENGTH(recording_fields);

const char *const recording_ending_names[ENDING_COUNT] = {
	[ENDING_UNFINISHED] = "unfinished",
	[ENDING_COMMAND] = "command_ended",
	[ENDING_TARGET_GONE] = "target_ended",
	[ENDING_DURATION] = "duration",
	[ENDING_SIGNAL] = "signal",
	[ENDING_CONTINUED] = "continued",
};

static void *field_in(const struct recording *recording, const struct recording_field *field)
{
	return (char *)recording + field->offset;
}

const char *recording_text(const struct recording *recording, const struct recording_field *field)
{
	return *(const char **)field_in(recording, field);
}

uint64_t recording_number(const struct recording *recording, const struct recording_field *field)
{
	return *(uint64_t *)field_in(recording, field);
}

struct recording recording_blank(void)
{
	return (struct recording){
		.recorder_version = "",
		.host = "",
		.kernel = "",
		.arch = "",
		.target = "",
	};
}

void recording_encode(const struct recording *recording, bool known_at_start, struct buffer *out)
{
	AUTO_BUFFER struct buffer number = { 0 };

	for (size_t index = 0; index < recording_field_count; index++) {
		const struct recording_field *field = &recording_fields[index];

		if (field->known_at_start != known_at_start)
			continue;
		buffer_append_sized_text(out, field->name);
		if (field->type == FIELD_TEXT) {
			buffer_append_sized_text(out, recording_text(recording, field));
			continue;
		}
		number.count = 0;
		buffer_append_varint(&number, recording_number(recording, field));
		buffer_append_sized(out, number.items, number.count);
	}
}

static const struct recording_field *find_field(struct slice name)
{
	for (size_t index = 0; index < recording_field_count; index++) {
		const struct recording_field *field = &recording_fields[index];

		if (strlen(field->name) == name.left && !memcmp(field->name, name.next, name.left))
			return field;
	}
	return NULL;
}

bool recording_decode(struct recording *recording, struct slice encoded, struct arena *arena)
{
	while (encoded.left) {
		const struct recording_field *field = find_field(slice_take_sized(&encoded));
		struct slice value = slice_take_sized(&encoded);

		/* A later release may add fields. */
		if (!field || encoded.failed)
			continue;
		if (field->type == FIELD_TEXT)
			*(char **)field_in(recording, field) =
				arena_copy(arena, value.next, value.left);
		else
			*(uint64_t *)field_in(recording, field) = slice_varint(&value);
	}
	if (recording->ending >= ENDING_COUNT)
		recording->ending = ENDING_SIGNAL;
	return !encoded.failed;
}

struct recording recording_copy(const struct recording *recording, struct arena *arena)
{
	struct recording copy = *recording;

	for (size_t index = 0; index < recording_field_count; index++) {
		const struct recording_field *field = &recording_fields[index];
		const char *text;

		if (field->type != FIELD_TEXT)
			continue;
		text = recording_text(recording, field);
		*(char **)field_in(&copy, field) = arena_copy_text(arena, text);
	}
	return copy;
}

char *describe_ending(const struct recording *recording)
{
	int status = (int)recording->wait_status;

	switch (recording->ending) {
	case ENDING_COMMAND:
		if (WIFSIGNALED(status))
			return must_format("killed by %s", text_signal(WTERMSIG(status)).text);
		return must_format("exited %d", WEXITSTATUS(status));
	case ENDING_TARGET_GONE:
		return must_strdup("ended");
	case ENDING_DURATION:
		return must_strdup("recorded until the time limit");
	case ENDING_SIGNAL:
		return must_strdup("recorded until interrupted");
	case ENDING_CONTINUED:
		return must_strdup("ran on");
	default:
		return must_strdup("recorded in part");
	}
}
