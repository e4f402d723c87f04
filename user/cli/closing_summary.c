#include "cli/closing_summary.h"

#include <sys/stat.h>

#include "base/clock.h"
#include "cli/selection_options.h"
#include "report/report.h"
#include "report/summary_text.h"

/* A shorter recording has few lines, and reading it back would be a good part of its cost. */
#define LEAST_NS_READ_BACK (100 * NS_PER_MS)

enum {
	/* Either takes some 30 ms and 8 MB to read back. Each caller is a stack too. */
	MOST_EVENTS_READ_BACK = 200000,
	MOST_STACKS_READ_BACK = 150000,
};

static bool is_worth_reading(const char *path, const struct totals *totals)
{
	uint64_t stacks = totals->forgotten_stacks + totals->catalog->stacks.count;
	uint64_t events = 0;
	struct stat file;

	for (int type = 0; type < EVENT_STORED_TYPES; type++)
		events += totals->events[type];
	return path && strcmp(path, "-") != 0 && events <= MOST_EVENTS_READ_BACK &&
	       stacks <= MOST_STACKS_READ_BACK && totals->wall_ns >= LEAST_NS_READ_BACK &&
	       !stat(path, &file) && S_ISREG(file.st_mode);
}

static void ignore_warning(void *context, const char *text)
{
	(void)context;
	(void)text;
}

/* Returns false if the file is no longer this recording's. */
static bool print_from_capture(const char *path, const struct totals *expected)
{
	static const struct warner silence = { ignore_warning, NULL };
	struct selected_capture capture = { 0 };
	struct error err;
	bool is_ours =
		!selected_capture_load(&capture, &path, 1, &(struct selection_settings){ 0 },
				       &silence, &err) &&
		capture.timeline->totals.recording.start_ns == expected->recording.start_ns &&
		capture.timeline->totals.wall_ns == expected->wall_ns;

	if (is_ours)
		write_closing_report(stderr, &capture.selection);
	selected_capture_free(&capture);
	return is_ours;
}

void print_closing_summary(struct summary *live, const char *path)
{
	struct terminal terminal = terminal_for(stderr);

	if (is_worth_reading(path, live->totals) && print_from_capture(path, live->totals))
		return;
	summary_finish(live);
	print_whole_summary(&terminal, live);
}
