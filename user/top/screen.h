/* The pages and keys of `top`. All but freeing needs full_screen_enter(). */
#pragma once

#include "top/table.h"

enum top_request {
	TOP_GO_ON,
	TOP_SAVE,
	TOP_QUIT,
};

struct top_page {
	struct top_query query;
	/* How the user came here. */
	char *trail;
	size_t cursor;
	size_t first_shown;
	/* Once the user has moved it, the cursor stays with its row. */
	bool follows_row;
	uint64_t cursor_key;
};

/* What is shown around the table. The texts may hold any bytes. */
struct top_status {
	const char *target;
	uint64_t elapsed_ns;
	uint64_t lost;
	const char *message;
};

/* Set `slicer` and the window's length in a zeroed one. */
struct top_screen {
	struct top_slicer *slicer;
	struct top_window window;

	/* The last is shown, and the others are the way back. */
	VECTOR(struct top_page) pages;
	struct top_table table;
	bool paused;
	uint64_t shown_elapsed_ns;
};

/* Takes the keys that have come and the slices that are new, and draws. It never waits for a key.
 */
enum top_request top_screen_update(struct top_screen *screen, const struct top_status *status);

void top_screen_free(struct top_screen *screen);
