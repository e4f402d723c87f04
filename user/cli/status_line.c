#include "cli/status_line.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/text.h"
#include "cli/messages.h"

#define SAVE_CURSOR "\0337"
#define RESTORE_CURSOR "\0338"
/* Scrolls if the cursor is on the last row, and leaves it in its column. */
#define SCROLL_IF_AT_BOTTOM "\033D\033[A"
#define SCROLL_ROWS_UP_TO "\033[1;%ur"
#define SCROLL_ALL_ROWS "\033[r"
#define GO_TO_ROW "\033[%u;1H"
#define RELEASE_LAST_ROW SAVE_CURSOR SCROLL_ALL_ROWS "\033[999;1H" CLEAR_TO_LINE_END RESTORE_CURSOR

#define FIRST_SHOWN_NS (250 * NS_PER_MS)

enum {
	DEFAULT_ROWS = 24,
	DEFAULT_COLUMNS = 80,
};

bool status_line_possible(void)
{
	const char *type = getenv("TERM");

	return isatty(STDERR_FILENO) && !(type && !strcmp(type, "dumb"));
}

bool status_line_is_in_background(void)
{
	pid_t foreground = tcgetpgrp(STDERR_FILENO);

	return foreground > 0 && foreground != getpgrp();
}

static volatile sig_atomic_t was_suspended;

/* The shell is about to get the terminal back, and must get all its rows. */
static void give_rows_back(int signal_number)
{
	int saved_errno = errno;

	was_suspended = write(STDERR_FILENO, RELEASE_LAST_ROW, strlen(RELEASE_LAST_ROW)) > 0;
	raise(signal_number);
	errno = saved_errno;
}

/* The handler lasts for one signal, so that raising it again stops the process as usual. */
static void watch_for_suspension(bool watching)
{
	struct sigaction action = { .sa_handler = watching ? give_rows_back : SIG_DFL,
				    .sa_flags = SA_RESETHAND | SA_RESTART };
	struct sigaction current;

	if (!sigaction(SIGTSTP, NULL, &current) && current.sa_handler != SIG_IGN)
		sigaction(SIGTSTP, &action, NULL);
}

static void hide(struct status_line *line)
{
	watch_for_suspension(false);
	if (line->shown_at_rows && !was_suspended)
		fputs(line->shares_terminal ? RELEASE_LAST_ROW : "\r" CLEAR_TO_LINE_END, stderr);
	was_suspended = false;
	line->shown_at_rows = 0;
}

/* Not from the background, nor over an editor or a prompt that has taken the terminal. */
static bool may_draw(const struct status_line *line)
{
	struct termios modes;

	if (status_line_is_in_background())
		return false;
	return !line->shares_terminal ||
	       (!tcgetattr(STDERR_FILENO, &modes) && modes.c_lflag & ICANON);
}

static void draw(struct status_line *line, struct buffer *text)
{
	struct winsize size = { 0 };
	unsigned rows;

	ioctl(STDERR_FILENO, TIOCGWINSZ, &size);
	rows = size.ws_row > 1 ? size.ws_row : DEFAULT_ROWS;
	text_shorten(text, (size.ws_col > 1 ? size.ws_col : DEFAULT_COLUMNS) - 1);
	if (line->shown_at_rows != rows || was_suspended)
		hide(line);
	watch_for_suspension(line->shares_terminal);
	if (line->shares_terminal)
		fprintf(stderr,
			"%s" SAVE_CURSOR SCROLL_ROWS_UP_TO GO_TO_ROW
			"%s" CLEAR_TO_LINE_END RESTORE_CURSOR,
			line->shown_at_rows ? "" : SCROLL_IF_AT_BOTTOM, rows - 1, rows,
			buffer_text(text));
	else
		fprintf(stderr, "\r%s" CLEAR_TO_LINE_END, buffer_text(text));
	line->shown_at_rows = rows;
}

void status_line_show(struct status_line *line, const struct recorder_progress *progress,
		      uint64_t elapsed_ns)
{
	struct pollfd writable = { .fd = STDERR_FILENO, .events = POLLOUT };
	AUTO_BUFFER struct buffer text = { 0 };

	/* A command that ends at once should not make the terminal flicker. */
	if (progress && elapsed_ns < FIRST_SHOWN_NS)
		return;
	/* After Ctrl-S a write would block, and with it the time limit and the signals. */
	if (progress && poll(&writable, 1, 0) <= 0)
		return;
	if (progress)
		buffer_printf(&text, "recording %.1f s · %s samples · %s switches · %s lost · %s%s",
			      (double)elapsed_ns / NS_PER_SECOND,
			      text_count(progress->samples).text,
			      text_count(progress->switches).text, text_count(progress->lost).text,
			      text_size(progress->bytes).text,
			      line->shares_terminal ? "" : " · Ctrl-C stops");
	pthread_mutex_lock(&line->lock);
	if (progress && may_draw(line))
		draw(line, &text);
	else
		hide(line);
	pthread_mutex_unlock(&line->lock);
}

static void say(struct status_line *line, const struct warner *printer, const char *text)
{
	pthread_mutex_lock(&line->lock);
	hide(line);
	warnf(printer, "%s", text);
	pthread_mutex_unlock(&line->lock);
}

void status_line_warn(void *line, const char *text)
{
	say(line, &stderr_warner, text);
}

void status_line_announce(void *line, const char *text)
{
	say(line, &stderr_announcer, text);
}
