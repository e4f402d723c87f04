#include "top/full_screen.h"

#include <curses.h>
#include <errno.h>
#include <locale.h>
#include <signal.h>
#include <term.h>
#include <termios.h>
#include <unistd.h>

#include "base/fatal_signals.h"
#include "base/text.h"

enum {
	ESCAPE_DELAY_MS = 50,
};

/* Those that a session does not take as a request to stop. */
static const int fatal_signals[] = { SIGSEGV, SIGBUS,  SIGABRT,   SIGFPE, SIGILL,  SIGTRAP, SIGSYS,
				     SIGALRM, SIGXCPU, SIGVTALRM, SIGIO,  SIGPROF, SIGPWR };

/* A signal handler can have no other context. */
static struct {
	SCREEN *screen;
	pid_t owner;
	int fd;
	struct termios modes;
	char farewell[256];
} taken;

static void give_back(void)
{
	if (taken.screen && getpid() == taken.owner &&
	    write(taken.fd, taken.farewell, strlen(taken.farewell)) >= 0)
		tcsetattr(taken.fd, TCSANOW, &taken.modes);
}

static void give_back_and_die(int number)
{
	give_back();
	raise(number);
}

static const char *capability(const char *name)
{
	const char *text = tigetstr(name);

	return text ? text : "";
}

static void watch_fatal_signals(void)
{
	snprintf(taken.farewell, sizeof(taken.farewell), "%s%s%s%s", capability("sgr0"),
		 capability("cnorm"), capability("rmkx"), capability("rmcup"));
	fatal_signals_watch(fatal_signals, ARRAY_LENGTH(fatal_signals), give_back_and_die);
	/* For a process that runs out of memory. */
	at_quick_exit(give_back);
}

int full_screen_check(int fd, struct error *err)
{
	AUTO_FREE char *type = text_printable(getenv("TERM") ? getenv("TERM") : "");
	bool usable = false;
	int status;

	if (setupterm(NULL, fd, &status) == OK) {
		usable = *capability("cup");
		del_curterm(cur_term);
	}
	if (usable)
		return 0;
	return error_set(err, ENOTSUP,
			 "cannot draw on a terminal of the type \"%s\"\n"
			 "  set TERM to one that this machine knows, such as xterm",
			 type);
}

int full_screen_enter(FILE *in, FILE *out, struct error *err)
{
	/* All of bpfprof's text is UTF-8, also where sudo has dropped the locale. */
	setlocale(LC_CTYPE, "C.UTF-8");
	taken.owner = getpid();
	taken.fd = fileno(out);
	if (tcgetattr(taken.fd, &taken.modes) || !(taken.screen = newterm(NULL, out, in)))
		return error_set(err, EIO, "cannot take over the terminal");
	watch_fatal_signals();
	cbreak();
	noecho();
	nodelay(stdscr, true);
	keypad(stdscr, true);
	set_escdelay(ESCAPE_DELAY_MS);
	curs_set(0);
	return 0;
}

void full_screen_leave(void)
{
	SCREEN *screen = taken.screen;

	if (!screen)
		return;
	endwin();
	taken.screen = NULL;
	delscreen(screen);
}
