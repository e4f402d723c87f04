#include <errno.h>

#include "cli/messages.h"
#include "cli/reading.h"
#include "cli/selection_options.h"
#include "cli/tracy_options.h"

static const struct option command_options[] = {
	FLAG_OPTION(0, "full-commands", FULL_COMMANDS_HELP, struct recording_settings,
		    target.full_commands),
	{ 0 },
};

static int check_settings(void *settings, struct error *err)
{
	struct tracy_request *request = &((struct recording_settings *)settings)->tracy;

	if (!request->enabled)
		return error_set(err, EINVAL,
				 "nothing to replay to\n  write: bpfprof replay [FILE] --tracy");
	request->connect_timeout_ns = UINT64_MAX;
	return check_tracy_options(request, err);
}

static int replay(const struct reading *reading, const void *settings_pointer)
{
	const struct recording_settings *settings = settings_pointer;
	struct tracy_options options = {
		.request = &settings->tracy,
		.catalog = capture_reader_catalog(reading->reader),
		.is_replay = true,
		.warner = &stderr_warner,
		.announcer = &stderr_announcer,
	};
	struct error err;
	struct tracy_server *server = tracy_server_open(&options, &err);
	bool failed = !server || tracy_server_start(server, &err);

	if (!settings->target.full_commands)
		capture_reader_outline_commands(reading->reader);
	if (failed) {
		show_error(&err);
	} else {
		capture_reader_replay(reading->reader, &tracy_server_sink(server)->sink);
		tracy_server_finish(server, true, -1);
	}
	tracy_server_free(server);
	return failed ? EXIT_FAILURE : EXIT_SUCCESS;
}

static int run(char **words)
{
	struct recording_settings settings = { 0 };

	return run_on_captures(&replay_command, words, &settings, check_settings, replay);
}

const struct command replay_command = {
	.name = "replay",
	.arguments = "[FILE...] --tracy [OPTION...]",
	.purpose = "Serve a capture to the Tracy profiler",
	.groups = (const struct option_group[]){ { "Options", command_options },
						 { "Tracy", tracy_options },
						 { 0 } },
	.run = run,
};
