#include "cli/recording_options.h"

#include <errno.h>
#include <malloc.h>

#include "cli/messages.h"
#include "cli/target_options.h"
#include "cli/values.h"

enum {
	/* Above what one round takes from a CPU's queue, which would fault in anew each time. */
	OWN_MAPPING_BYTES = 384 << 10,
	KEPT_HEAP_BYTES = 1 << 20,
	MAX_MEBIBYTES = 1 << 16,
};

static int set_rate(void *settings, const char *value, struct error *err)
{
	return parse_rate(value, &((struct recording_settings *)settings)->rate_hz, err);
}

static int set_duration(void *settings, const char *value, struct error *err)
{
	return parse_duration(value, &((struct recording_settings *)settings)->duration_ns, err);
}

static int set_kill_after(void *settings, const char *value, struct error *err)
{
	return parse_duration(value, &((struct recording_settings *)settings)->kill_after_ns, err);
}

int set_output(void *settings, const char *value, struct error *err)
{
	return parse_path(value, &((struct recording_settings *)settings)->store.path, err);
}

int parse_mebibytes(const char *text, uint64_t *bytes, struct error *err)
{
	if (parse_number(text, 1, MAX_MEBIBYTES, "256", bytes, err))
		return -err->code;
	*bytes <<= 20;
	return 0;
}

const struct option sampling_options[] = {
	OPTION('F', "frequency", "HZ", "samples a second on each CPU (default 999)", set_rate),
	OPTION('d', "duration", "TIME", "stop after 500ms, 10s, 2m...; a command gets SIGTERM",
	       set_duration),
	OPTION(0, "kill-after", "TIME", "SIGKILL that long after the SIGTERM (default: wait)",
	       set_kill_after),
	FLAG_OPTION(0, "cpu-only", "no scheduler events: no waits or wakers, less overhead",
		    struct recording_settings, cpu_only),
	FLAG_OPTION(0, "memory", "also record page faults, for --view faults",
		    struct recording_settings, memory),
	FLAG_OPTION(0, "no-lines",
		    "read no DWARF now; symbolize can add lines and inlined calls later",
		    struct recording_settings, no_lines),
	FLAG_OPTION(0, "full-commands", "keep command lines as they are, secrets included",
		    struct recording_settings, target.full_commands),
	{ 0 },
};

static int check_target(struct recording_settings *settings, const struct operands *operands,
			struct error *err)
{
	struct target_request *target = &settings->target;

	if (target_options_finish(target, operands, err))
		return -err->code;
	if (target->kind == TARGET_NONE)
		return error_set(
			err, EINVAL,
			"nothing to record\n"
			"  launch a command with -c 'CMD' or -- CMD, attach with -p PID or -n NAME,\n"
			"  or take the whole machine with -a");
	if (settings->kill_after_ns && target->kind != TARGET_COMMAND)
		return error_set(err, EINVAL,
				 "--kill-after needs a launched command\n"
				 "  a process that bpfprof attaches to is never signalled");
	return 0;
}

int run_recording_command(const struct command *command, char **words,
			  int (*check)(struct recording_settings *settings, struct error *err),
			  int (*use)(const struct recording_settings *settings))
{
	struct recording_settings settings = { .store.path = DEFAULT_CAPTURE_PATH,
					       .rate_hz = DEFAULT_RATE_HZ };
	struct operands operands;
	struct error err;
	int status;

	if (command_parse(command, words, &settings, &operands, &status))
		status = check_target(&settings, &operands, &err) || check(&settings, &err)
				 ? command_usage_error(command, &err)
				 : use(&settings);
	operands_free(&operands);
	target_request_free(&settings.target);
	vector_free(&settings.store.triggers);
	return status;
}

bool run_session(const struct recording_settings *settings, struct session_options *options,
		 struct session_result *result)
{
	struct error err;

	options->target = &settings->target;
	options->store = &settings->store;
	options->rate_hz = settings->rate_hz;
	options->duration_ns = settings->duration_ns;
	options->kill_after_ns = settings->kill_after_ns;
	options->no_lines = settings->no_lines;
	options->scheduler_events = !settings->cpu_only;
	options->memory = settings->memory;
	/* Tables and batches are large and short-lived. Left to itself, malloc would soon keep them
	 * on its heap, copy them as they grow, and never give the memory back. */
	mallopt(M_MMAP_THRESHOLD, OWN_MAPPING_BYTES);
	mallopt(M_TRIM_THRESHOLD, KEPT_HEAP_BYTES);
	if (!session_run(options, result, &err))
		return true;
	show_error(&err);
	if (!result->exit_status)
		result->exit_status = failure_status(settings);
	return false;
}
