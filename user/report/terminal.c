#include "report/terminal.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include "base/text.h"

enum {
	WIDTH_OF_A_FILE = 120,
	LEAST_WIDTH = 60,
	LEAST_REST = 20,
};

struct terminal terminal_for(FILE *out)
{
	struct terminal terminal = { .out = out, .width = WIDTH_OF_A_FILE };
	const char *no_color = getenv("NO_COLOR");
	const char *type = getenv("TERM");
	const char *columns = getenv("COLUMNS");
	struct winsize size;

	if (!ioctl(fileno(out), TIOCGWINSZ, &size) && size.ws_col)
		terminal.width = MAX(size.ws_col, LEAST_WIDTH);
	else if (columns && strtoul(columns, NULL, 10))
		terminal.width = MAX(strtoul(columns, NULL, 10), LEAST_WIDTH);
	terminal.styled = isatty(fileno(out)) && !(no_color && *no_color) && type &&
			  strcmp(type, "dumb") != 0;
	return terminal;
}

void terminal_cell(const struct terminal *terminal, const char *name, size_t width)
{
	AUTO_BUFFER struct buffer text = { 0 };

	text_append_printable(&text, name);
	text_shorten(&text, width);
	fprintf(terminal->out, "%s%*s", buffer_text(&text),
		(int)(width - text_width(buffer_text(&text))), "");
}

void terminal_rest_of_line(const struct terminal *terminal, struct buffer *text, size_t used)
{
	text_shorten(text, MAX(terminal->width, used + LEAST_REST) - used);
	fprintf(terminal->out, "%s\n", buffer_text(text));
}

const char *terminal_style(const struct terminal *terminal, enum style style)
{
	static const char *const codes[] = {
		[STYLE_PLAIN] = "",         [STYLE_BOLD] = "\033[1m",    [STYLE_DIM] = "\033[2m",
		[STYLE_WORSE] = "\033[31m", [STYLE_BETTER] = "\033[34m",
	};

	return terminal->styled ? codes[style] : "";
}

const char *terminal_plain(const struct terminal *terminal)
{
	return terminal->styled ? "\033[0m" : "";
}
