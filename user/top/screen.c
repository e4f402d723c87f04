#include "top/screen.h"

#include <curses.h>

#include "base/clock.h"
#include "report/names.h"

enum {
	ROW_TITLE,
	ROW_TABS,
	ROW_TRAIL,
	ROW_HEADINGS,
	FIRST_TABLE_ROW,
	FOOTER_ROWS = 2,

	GAP = 2,
	MAX_REMARK_WIDTH = 24,
	KEY_ESCAPE = 27,
	KEY_DELETE = 127,
	KEY_REDRAW = 'L' - '@',
};

static const char *const tab_titles[TOP_TAB_COUNT] = { "Functions", "Waits", "Threads" };

static struct top_page *page_of(const struct top_screen *screen)
{
	return vector_last(&screen->pages);
}

static size_t table_height(void)
{
	return MAX(LINES - FIRST_TABLE_ROW - FOOTER_ROWS, 1);
}

static void set_cursor(struct top_screen *screen, size_t cursor)
{
	struct top_page *page = page_of(screen);
	size_t count = screen->table.rows.count;

	page->cursor = count ? MIN(cursor, count - 1) : 0;
	if (count)
		page->cursor_key = screen->table.rows.items[page->cursor].key;
}

static void rebuild(struct top_screen *screen)
{
	const struct top_page *page = page_of(screen);
	size_t cursor = page->cursor;

	top_table_build(&screen->table, &screen->window, &page->query);
	vector_for_each(row, &screen->table.rows) {
		if (page->follows_row && row->key == page->cursor_key)
			cursor = row - screen->table.rows.items;
	}
	set_cursor(screen, cursor);
}

/* Keys. */

static void move_cursor(struct top_screen *screen, long distance)
{
	long cursor = (long)page_of(screen)->cursor + distance;

	set_cursor(screen, MAX(cursor, 0));
	page_of(screen)->follows_row = page_of(screen)->cursor;
}

static void drop_page(struct top_screen *screen)
{
	free(page_of(screen)->trail);
	screen->pages.count--;
}

static void go_back(struct top_screen *screen)
{
	if (screen->pages.count > 1)
		drop_page(screen);
	rebuild(screen);
}

/* A thread that was chosen stays so among functions and waits. */
static void show_tab(struct top_screen *screen, enum top_tab tab)
{
	struct top_page *page;

	while (screen->pages.count > 1 &&
	       (tab == TOP_THREADS || page_of(screen)->query.chain_length))
		drop_page(screen);
	page = page_of(screen);
	*page = (struct top_page){ .query = { .tab = tab, .thread_id = page->query.thread_id },
				   .trail = page->trail };
	rebuild(screen);
}

static void enter_row(struct top_screen *screen)
{
	struct top_page *page = page_of(screen);
	struct top_page inner = { .query = page->query };
	const struct top_row *row;

	if (!screen->table.rows.count)
		return;
	row = &screen->table.rows.items[page->cursor];
	if (!top_query_enter(&inner.query, row))
		return;
	if (row->thread_id)
		inner.trail = must_format("thread %s", row->name);
	else if (page->query.chain_length)
		inner.trail = must_format("%s ← %s", page->trail, row->name);
	else
		inner.trail = must_format("%s%scallers of %s", page->trail,
					  *page->trail ? ", " : "", row->name);
	page->follows_row = true;
	vector_push(&screen->pages, inner);
	rebuild(screen);
}

static void sort_by(struct top_screen *screen, int columns_on, bool reversed)
{
	struct top_page *page = page_of(screen);
	int count = (int)screen->table.columns->number_count + 1;

	page->query.sort_column = ((int)page->query.sort_column + count + columns_on) % count;
	page->query.reversed = reversed;
	page->cursor = 0;
	page->follows_row = false;
	rebuild(screen);
}

static long distance_of(const struct top_screen *screen, int key)
{
	switch (key) {
	case KEY_UP:
	case 'k':
		return -1;
	case KEY_DOWN:
	case 'j':
		return 1;
	case KEY_PPAGE:
		return -(long)table_height();
	case KEY_NPAGE:
		return (long)table_height();
	case KEY_HOME:
		return -(long)screen->table.rows.count;
	case KEY_END:
		return (long)screen->table.rows.count;
	default:
		return 0;
	}
}

static void take_key(struct top_screen *screen, int key)
{
	const struct top_query *query = &page_of(screen)->query;

	if (distance_of(screen, key))
		move_cursor(screen, distance_of(screen, key));
	else if (key >= '1' && key < '1' + TOP_TAB_COUNT)
		show_tab(screen, key - '1');
	else if (key == '\t')
		show_tab(screen, (query->tab + 1) % TOP_TAB_COUNT);
	else if (key == '\n' || key == KEY_ENTER || key == KEY_RIGHT)
		enter_row(screen);
	else if (key == KEY_LEFT || key == KEY_ESCAPE || key == KEY_BACKSPACE || key == KEY_DELETE)
		go_back(screen);
	else if (key == '<' || key == '>')
		sort_by(screen, key == '<' ? -1 : 1, false);
	else if (key == 'r')
		sort_by(screen, 0, !query->reversed);
	else if (key == 'p' || key == ' ')
		screen->paused = !screen->paused;
	else if (key == KEY_REDRAW)
		clearok(stdscr, true);
}

/* Drawing. */

static void put_shortened(int row, int column, int width, const char *text,
			  void (*shorten)(struct buffer *text, size_t width))
{
	AUTO_BUFFER struct buffer shown = { 0 };

	width = MIN(width, COLS - column);
	if (width <= 0)
		return;
	text_append_printable(&shown, text);
	shorten(&shown, width);
	mvaddstr(row, column, buffer_text(&shown));
}

static void put(int row, int column, int width, const char *text)
{
	put_shortened(row, column, width, text, text_shorten);
}

static void start_row(int row, attr_t attributes)
{
	attrset(attributes);
	mvhline(row, 0, ' ' | attributes, COLS);
}

/* Where the first `count` columns end. Each is wide enough for its title, an arrow and a space. */
static int numbers_width(const struct top_columns *columns, size_t count)
{
	static const size_t cell_widths[] = { [UNIT_SHARE_OF_ALL] = 5,
					      [UNIT_SHARE_OF_TIME] = 5,
					      [UNIT_DURATION] = 8,
					      [UNIT_COUNT] = 9,
					      [UNIT_ID] = 7 };
	size_t width = 0;

	for (size_t column = 0; column < count; column++)
		width += 1 + MAX(strlen(columns->numbers[column].title) + 1,
				 cell_widths[columns->numbers[column].unit]);
	return (int)width;
}

static void put_number(int row, const struct top_columns *columns, size_t column, const char *text)
{
	int width = (int)text_width(text);

	put(row, MAX(numbers_width(columns, column + 1) - width, 0), width, text);
}

static void put_texts(int row, const struct top_columns *columns, const char *name,
		      const char *remark)
{
	int start = numbers_width(columns, columns->number_count) + GAP;
	int remark_width = columns->remark_title ? MIN((COLS - start) / 4, MAX_REMARK_WIDTH) : 0;

	put_shortened(row, start, COLS - start - remark_width - GAP, name,
		      columns->names_functions ? shorten_name : text_shorten);
	put(row, COLS - remark_width, remark_width - 1, remark ? remark : "");
}

static void draw_headings(const struct top_columns *columns, const struct top_query *query)
{
	start_row(ROW_HEADINGS, A_BOLD);
	for (size_t column = 0; column <= columns->number_count; column++) {
		bool is_name = column == columns->number_count;
		const char *arrow = query->reversed != is_name ? "▲" : "▼";
		AUTO_FREE char *title = must_format(
			"%s%s", is_name ? columns->name_title : columns->numbers[column].title,
			column == query->sort_column ? arrow : "");

		if (is_name)
			put_texts(ROW_HEADINGS, columns, title, columns->remark_title);
		else
			put_number(ROW_HEADINGS, columns, column, title);
	}
}

static void draw_table(struct top_screen *screen)
{
	const struct top_table *table = &screen->table;
	struct top_page *page = page_of(screen);
	size_t height = table_height();

	draw_headings(table->columns, &page->query);
	page->first_shown = MIN(page->first_shown, page->cursor);
	if (page->cursor >= page->first_shown + height)
		page->first_shown = page->cursor - height + 1;
	for (size_t index = page->first_shown;
	     index < MIN(table->rows.count, page->first_shown + height); index++) {
		const struct top_row *row = &table->rows.items[index];
		int line = FIRST_TABLE_ROW + (int)(index - page->first_shown);

		start_row(line, index == page->cursor ? A_REVERSE : A_NORMAL);
		for (size_t column = 0; column < table->columns->number_count; column++)
			put_number(line, table->columns, column,
				   top_table_cell(table, row, column).text);
		put_texts(line, table->columns, row->name, row->remark);
	}
	attrset(A_NORMAL);
	if (!table->rows.count)
		put(FIRST_TABLE_ROW, GAP, COLS,
		    page->query.tab == TOP_FUNCTIONS ? "no samples in this time; 2 shows the waits"
						     : "nothing in this time");
}

static void draw_title(const struct top_screen *screen, const struct top_status *status)
{
	uint64_t window_ns = top_window_ns(&screen->window);
	AUTO_BUFFER struct buffer title = { 0 };
	uint64_t cpu_ns = 0;
	int column = 0;

	vector_for_each(slice, &screen->window.slices) {
		vector_for_each(thread, &(*slice)->threads)
			cpu_ns += thread->cpu_ns;
	}
	buffer_printf(
		&title, "%s%.0f s · %.2f CPUs in the last %.1f s · %s lost · %s",
		screen->paused ? "PAUSED · " : "", (double)screen->shown_elapsed_ns / NS_PER_SECOND,
		window_ns ? (double)cpu_ns / (double)window_ns : 0,
		(double)window_ns / NS_PER_SECOND, text_count(status->lost).text, status->target);
	put(ROW_TITLE, 0, COLS, buffer_text(&title));
	for (enum top_tab tab = 0; tab < TOP_TAB_COUNT; tab++) {
		AUTO_FREE char *label = must_format(" %d %s ", tab + 1, tab_titles[tab]);

		attrset(tab == page_of(screen)->query.tab ? A_REVERSE : A_NORMAL);
		put(ROW_TABS, column, COLS, label);
		column += (int)strlen(label) + 1;
	}
	attrset(A_NORMAL);
	put(ROW_TRAIL, 0, COLS, page_of(screen)->trail);
}

static void draw(struct top_screen *screen, const struct top_status *status)
{
	erase();
	draw_title(screen, status);
	draw_table(screen);
	if (LINES > FIRST_TABLE_ROW + FOOTER_ROWS) {
		start_row(LINES - 2, A_NORMAL);
		put(LINES - 2, 0, COLS, status->message);
		start_row(LINES - 1, A_NORMAL);
		put(LINES - 1, 0, COLS - 1,
		    "Enter look inside · Esc back · < > r sort · p pause · s save · q quit");
	}
	refresh();
}

enum top_request top_screen_update(struct top_screen *screen, const struct top_status *status)
{
	enum top_request command = TOP_GO_ON;

	if (!screen->pages.count) {
		vector_push(&screen->pages, (struct top_page){ .trail = must_strdup("") });
		rebuild(screen);
	}
	/* Keys first: they mean the rows that were on the screen. */
	for (int key; command == TOP_GO_ON && (key = getch()) != ERR;) {
		if (key == 'q' || key == 's')
			command = key == 'q' ? TOP_QUIT : TOP_SAVE;
		else
			take_key(screen, key);
	}
	if (!screen->paused) {
		screen->shown_elapsed_ns = status->elapsed_ns;
		if (top_slicer_take(screen->slicer, &screen->window))
			rebuild(screen);
	}
	draw(screen, status);
	return command;
}

void top_screen_free(struct top_screen *screen)
{
	while (screen->pages.count)
		drop_page(screen);
	vector_free(&screen->pages);
	top_table_free(&screen->table);
	top_window_free(&screen->window);
}
