#include <errno.h>

#include "cli/messages.h"
#include "cli/reading.h"
#include "cli/tracy_options.h"

static int check_settings(void *settings, struct error *err)
{
	struct tracy_request *request = &((struct recording_settings *)settings)->tracy;

	if (!request->enabled)
		return error_set(err, EINVAL,
				 "nothing to replay to\n  write: bpfprof replay [FILE] --tracy");
	request->patience_ns = UINT64_MAX;
	return check_tracy_options(request, err);
}

static int replay(const struct reading *reading, const void *settings)
{
	struct tracy_options options = {
		.request = &((const struct recording_settings *)settings)->tracy,
		.catalog = capture_reader_catalog(reading->reader),
		.is_replay = true,
		.warner = &stderr_warner,
		.announcer = &stderr_announcer,
	};
	struct error err;
	struct tracy_server *server = tracy_server_open(&options, &err);
	bool failed = !server || tracy_server_start(server, &err);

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
	.groups = (const struct option_group[]){ { "Options", tracy_options }, { 0 } },
	.run = run,
};
