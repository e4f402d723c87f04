/* How a timer changes one value in the kernel while events use it: a small program does it in one
 * step, behind the gate if the global has one. */
#pragma once

#include "script/runtime/service.h"

struct edit {
	enum edit_kind {
		/* Adds a number, or merges a statistic. */
		EDIT_MERGE,
		EDIT_REPLACE,
		EDIT_REMOVE,
		/* For a string: copies it to the editor's buffer, as the row's value. */
		EDIT_READ,
	} kind;
	/* The key and stamp, then the value as the timer knows it. */
	const uint8_t *row;
	/* NULL for a removal or a reading. */
	const void *operand;
	/* Replace or remove it even if its value has changed since. */
	bool is_forced;
};

/* An editor serves one copy of one global. Fails with -ENOENT if the key is absent, and with
 * -ESTALE if the value has changed. Where events only add, a removal has then subtracted the value
 * that the timer read. */
int editor_run(struct service *editor, struct shared *shared, const struct global_plan *plan,
	       int side, int map_fd, struct edit edit);
