#include "cli/progress_line.h"

#include <errno.h>
#include <stdio.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/text.h"
#include "base/thread.h"
#include "cli/status_line.h"

#define REDRAW_NS (100 * NS_PER_MS)

static bool has_finished_by(struct progress_line *line, uint64_t deadline)
{
	struct timespec until = clock_to_timespec(deadline);
	int result;

	while ((result = sem_clockwait(&line->finished, CLOCK_MONOTONIC, &until)) && errno == EINTR)
		continue;
	return !result;
}

/* The cursor is left at the start, for whatever is printed next. */
static void draw(const struct progress_line *line, uint64_t elapsed_ns)
{
	AUTO_BUFFER struct buffer text = { 0 };

	buffer_printf(&text, "%s · %.1f s", line->job, (double)elapsed_ns / NS_PER_SECOND);
	if (line->percent_done)
		buffer_printf(&text, " · %u%%", line->percent_done);
	if (line->bytes)
		buffer_printf(&text, " · %s", text_size(line->bytes).text);
	fprintf(stderr, "%s" CLEAR_TO_LINE_END "\r", buffer_text(&text));
}

static void *keep_drawing(void *context)
{
	struct progress_line *line = context;
	uint64_t start = clock_now();
	bool is_shown = false;

	while (!has_finished_by(line, clock_now() + REDRAW_NS)) {
		is_shown = !status_line_is_in_background();
		if (is_shown)
			draw(line, clock_now() - start);
	}
	if (is_shown)
		fputs(CLEAR_TO_LINE_END, stderr);
	return NULL;
}

void progress_line_start(struct progress_line *line, const char *job)
{
	struct error ignored;

	*line = (struct progress_line){ .job = job };
	sem_init(&line->finished, 0, 0);
	line->is_running = status_line_possible() && !thread_start(&line->thread, "progress", 0,
								   keep_drawing, line, &ignored);
}

void progress_line_stop(struct progress_line *line)
{
	if (!line->is_running)
		return;
	sem_post(&line->finished);
	pthread_join(line->thread, NULL);
	line->is_running = false;
}
