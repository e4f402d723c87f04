#include "cli/selection_options.h"

#include <errno.h>

#include "base/scratch_file.h"
#include "base/text.h"
#include "cli/messages.h"
#include "cli/progress_line.h"
#include "cli/values.h"
#include "report/report.h"

static struct filter *filter_of(void *settings)
{
	return &((struct selection_settings *)settings)->filter;
}

static int set_view(void *settings, const char *value, struct error *err)
{
	AUTO_FREE char *shown = text_printable(value);

	error_set(err, EINVAL, "there is no view \"%s\"\n  choose one of:", shown);
	for (enum view view = 0; view < VIEW_COUNT; view++) {
		error_append(err, "%s %s", view ? "," : "", views[view].name);
		if (!strcmp(value, views[view].name)) {
			filter_of(settings)->view = view;
			return 0;
		}
	}
	for (size_t index = 0; index < report_section_count; index++) {
		if (!strcmp(value, report_sections[index].name))
			error_append(err, "\n  a report has a section of that name: --show %s",
				     value);
	}
	return -err->code;
}

static int add_ids(struct id_list *list, const char *value, struct error *err)
{
	struct pid_list ids = { 0 };
	int result = parse_ids(value, &ids, err);

	vector_for_each(id, &ids)
		vector_push(list, *id);
	vector_free(&ids);
	return result;
}

static int add_pids(void *settings, const char *value, struct error *err)
{
	return add_ids(&filter_of(settings)->pids, value, err);
}

static int add_tids(void *settings, const char *value, struct error *err)
{
	return add_ids(&filter_of(settings)->tids, value, err);
}

static int add_thread_glob(void *settings, const char *value, struct error *err)
{
	(void)err;
	vector_push(&filter_of(settings)->thread_globs, value);
	return 0;
}

static int check_range(const struct filter *filter, struct error *err)
{
	if (!filter->to || filter->from < filter->to)
		return 0;
	return error_set(err, EINVAL,
			 "the range from %s to %s is empty\n"
			 "  both times count from the capture's start",
			 text_duration(filter->from).text, text_duration(filter->to).text);
}

static int set_from(void *settings, const char *value, struct error *err)
{
	struct filter *filter = filter_of(settings);

	return parse_time(value, &filter->from, err) ? -err->code : check_range(filter, err);
}

static int set_to(void *settings, const char *value, struct error *err)
{
	struct filter *filter = filter_of(settings);

	return parse_duration(value, &filter->to, err) ? -err->code : check_range(filter, err);
}

static int set_pattern(const char **pattern, const char *value, struct error *err)
{
	if (*pattern)
		return error_set(err, EINVAL,
				 "it was given twice\n  join the patterns as 'ONE|OTHER'");
	*pattern = value;
	return 0;
}

static int set_focus(void *settings, const char *value, struct error *err)
{
	return set_pattern(&filter_of(settings)->focus, value, err);
}

static int set_ignore(void *settings, const char *value, struct error *err)
{
	return set_pattern(&filter_of(settings)->ignore, value, err);
}

static int add_where(void *settings, const char *value, struct error *err)
{
	if (!strchr(value, '='))
		return error_set(err, EINVAL, "it takes KEY=VALUE, such as goroutine=1");
	vector_push(&filter_of(settings)->where, value);
	return 0;
}

int set_full_commands(void *settings, const char *value, struct error *err)
{
	(void)value;
	(void)err;
	((struct selection_settings *)settings)->outline_commands = false;
	return 0;
}

#define LISTED_VIEW(number, word, ...) " " #word

const struct option selection_options[] = {
	OPTION(0, "view", "VIEW", "one of" FOR_EACH_VIEW(LISTED_VIEW) " (default cpu)", set_view),
	OPTION(0, "pid", "PID[,PID...]", "only these processes", add_pids),
	OPTION(0, "tid", "TID[,TID...]", "only these threads", add_tids),
	OPTION(0, "thread", "GLOB", "only threads with such a name", add_thread_glob),
	OPTION(0, "from", "TIME", "only from this time after the start, such as 1.5s", set_from),
	OPTION(0, "to", "TIME", "only up to this time after the start", set_to),
	OPTION(0, "focus", "REGEX", "only stacks that hold such a function", set_focus),
	OPTION(0, "ignore", "REGEX", "no stacks that hold such a function", set_ignore),
	OPTION(0, "where", "KEY=VALUE", "only what has this label", add_where),
	FLAG_OPTION(0, "no-inlines", "count inlined code as the function that holds it",
		    struct selection_settings, no_inlines),
	FLAG_OPTION(0, "native", "also show an interpreter's own frames", struct selection_settings,
		    native),
	{ 0 },
};

static int explain_no_scratch(uint64_t from, uint64_t full_at, struct error *err)
{
	AUTO_FREE char *directory = text_printable(scratch_directory());

	error_set(err, ENOSPC,
		  "the capture's events fit neither in memory nor in a scratch file in %s\n"
		  "  set TMPDIR to a directory on a disk, writable and with more free space",
		  directory);
	/* The analysis needs memory too. */
	return full_at > from ? selection_suggest_range(from, from + (full_at - from) / 2, err)
			      : -err->code;
}

static int load(struct selected_capture *capture, const struct selection_settings *settings,
		struct error *err)
{
	struct capture_reader *reader = capture->reader;
	const struct filter *filter = &settings->filter;
	struct timeline_options options = { filter->from, filter->to,
					    .without_marks = !settings->has_time_axis };
	struct progress_line line;

	if (settings->no_inlines)
		capture_reader_keep_inlines_folded(reader);
	capture_reader_catalog(reader)->shows_interpreters = settings->native;
	if (settings->outline_commands)
		capture_reader_outline_commands(reader);
	progress_line_start(&line, "reading");
	capture->timeline = timeline_load(reader, &options);
	progress_line_stop(&line);
	if (capture->timeline->full_at)
		return explain_no_scratch(filter->from, capture->timeline->full_at, err);
	return selection_init(&capture->selection, capture->timeline, filter, err);
}

int selected_capture_load(struct selected_capture *capture, const char *const *paths, size_t count,
			  const struct selection_settings *settings, const struct warner *warner,
			  struct error *err)
{
	struct capture_range range = { settings->filter.from, settings->filter.to };
	int result;

	if (settings->needs_whole_capture)
		range = (struct capture_range){ 0 };
	capture->reader = capture_reader_open_range(paths, count, range, warner, err);
	if (!capture->reader)
		return -err->code;
	result = load(capture, settings, err);
	/* Only the rest tells a thread or function that is absent here from a mistyped one. */
	if (result == -ENOENT && capture->timeline->facts->is_partial) {
		selected_capture_free(capture);
		capture->reader = capture_reader_open(paths, count, warner, err);
		if (!capture->reader)
			return -err->code;
		result = load(capture, settings, err);
	}
	if (result)
		return result;
	if (views[settings->filter.view].follows_path && capture->timeline->totals.threads > 1 &&
	    !capture->timeline->totals.recording.has_kernel_time)
		warnf(warner, "the capture has no wakers, so the critical path cannot leave "
			      "its first thread; record with sudo");
	if (capture->selection.ignores_nothing)
		warnf(warner, "--ignore matches no function of the capture; "
			      "bpfprof report --top 0 lists them");
	return 0;
}

void selected_capture_free(struct selected_capture *capture)
{
	selection_free(&capture->selection);
	timeline_free(capture->timeline);
	capture_reader_free(capture->reader);
	*capture = (struct selected_capture){ 0 };
}

int run_on_selection(const struct command *command, char **words, void *settings,
		     int (*check)(void *settings, struct error *err),
		     int (*use)(const struct reading *reading, const struct selection *selection,
				const void *settings))
{
	struct selected_capture capture = { 0 };
	struct reading reading;
	struct error err;
	int status;

	if (reading_parse(&reading, command, words, settings, check, &status)) {
		if (selected_capture_load(&capture, reading.files.words.items,
					  reading.files.words.count, settings, &stderr_warner,
					  &err)) {
			show_error(&err);
			status = EXIT_FAILURE;
		} else {
			status = use(&reading, &capture.selection, settings);
		}
	}
	selected_capture_free(&capture);
	reading_close(&reading);
	filter_free(filter_of(settings));
	return status;
}
