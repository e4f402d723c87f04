#include <unistd.h>

#include "cli/messages.h"
#include "cli/target_options.h"
#include "cli/values.h"
#include "probe/preflight.h"

struct check_settings {
	struct target_request target;
	uint64_t rate_hz;
};

static int set_rate(void *settings, const char *value, struct error *err)
{
	return parse_rate(value, &((struct check_settings *)settings)->rate_hz, err);
}

static const struct option options[] = {
	OPTION('F', "frequency", "HZ", "the sampling rate to check (default 999)", set_rate),
	{ 0 },
};

static void print_finding(enum finding_level level, const char *subject, const char *text)
{
	static const char *const level_names[] = {
		[FINDING_OK] = "ok", [FINDING_INFO] = "info", [FINDING_MISSING] = "MISSING"
	};
	int indent = printf("%-9s%-19s", level_names[level], subject);

	for (const char *end; (end = strchr(text, '\n')); text = end + 1 + strspn(end + 1, " "))
		printf("%.*s\n%*s", (int)(end - text), text, indent, "");
	puts(text);
}

static int check_target(const struct target *target, uint64_t rate_hz)
{
	static const char *const verdicts[] = {
		[VERDICT_FULL] = "bpfprof can record everything here.",
		[VERDICT_LIMITED] = "bpfprof can record here, without what is missing above.",
		[VERDICT_NONE] =
			"bpfprof cannot record here until what is missing above is mended.",
	};
	struct probe_options probe = { .target = target,
				       .rate_hz = rate_hz,
				       .scheduler_events = true };
	enum preflight_verdict verdict = preflight_run(&probe, print_finding);

	printf("\n%s\n", verdicts[verdict]);
	return finish_standard_output() || verdict == VERDICT_NONE ? EXIT_FAILURE : EXIT_SUCCESS;
}

/* The command is never released. Without a target, a held child stands in for a process to attach
 * to, since attaching uses every program. */
static int check(struct check_settings *settings)
{
	struct target_request *request = &settings->target;
	bool has_target = request->kind != TARGET_NONE;
	struct signal_watch unchanged_signals = { .fd = -1 };
	struct launch_options launch = { .command = &request->command,
					 .signals = &unchanged_signals };
	struct launch stand_in = { .pidfd = -1, .channel = -1 };
	struct target target = { 0 };
	struct error err;
	int status = EXIT_FAILURE;
	bool failed = !has_target && launch_fork(&stand_in, &launch, &err);

	if (!has_target) {
		request->kind = TARGET_PROCESSES;
		vector_push(&request->pids, stand_in.pid);
	}
	if (failed || target_open(&target, request, &launch, &stderr_warner, &err))
		show_error(&err);
	else
		status = check_target(&target, settings->rate_hz);
	target_close(&target);
	launch_close(&stand_in);
	return status;
}

static int run(char **words)
{
	struct check_settings settings = { .rate_hz = DEFAULT_RATE_HZ };
	struct operands operands;
	struct error err;
	int status;

	if (command_parse(&check_command, words, &settings, &operands, &status))
		status = target_options_finish(&settings.target, &operands, &err)
				 ? command_usage_error(&check_command, &err)
				 : check(&settings);
	operands_free(&operands);
	target_request_free(&settings.target);
	return status;
}

const struct command check_command = {
	.name = "check",
	.arguments = "[TARGET] [OPTION...]",
	.purpose = "Say what can be recorded here, and how to fix what cannot",
	.groups = (const struct option_group[]){ { "Target", target_options },
						 { "Threads and children", thread_options },
						 { "Options", options },
						 { 0 } },
	.refuse_operand = refuse_stray_word,
	.run = run,
};
