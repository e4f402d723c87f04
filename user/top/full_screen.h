/* Takes over a terminal for ncurses, and gives it back however the program ends, short of SIGKILL.
 * There can be one at a time. */
#pragma once

#include <stdio.h>

#include "base/error.h"

/* Fails unless the terminal's type is known, and can move its cursor. It writes nothing. */
int full_screen_check(int fd, struct error *err);

/* The caller keeps the streams. */
int full_screen_enter(FILE *in, FILE *out, struct error *err);

/* Does nothing unless it was entered. */
void full_screen_leave(void);
