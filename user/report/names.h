/* Functions, sites and wakers in words that fit a line. */
#pragma once

#include "analysis/summary.h"
#include "base/bytes.h"

/* Shortens printable text in place. A C++ or Rust name gives up its template arguments first, from
 * the inside out, and then its leading scopes; a path gives up its leading directories, and code
 * without a symbol the end of its module's name. */
void shorten_name(struct buffer *name, size_t width);

/* A command without its program's directory, and if it is long, without the options around the file
 * that it is about: "cc1 … gun.c …". The caller frees it. */
char *brief_command(const char *command);

/* Appends "leaf ← caller ← its caller", printable and within `width`. */
void append_site(struct buffer *line, const struct sites *sites, const struct site *site,
		 size_t width);

/* "file.c:8", printable, or empty. The caller frees it. */
char *site_position(const struct sites *sites, const struct site *site);

/* Appends "NAME (pid 7)" for a main thread, or else "NAME (pid 7, tid 9)". */
void append_thread(struct buffer *line, const struct sites *sites, const struct wait_thread *thread,
		   bool has_others);

/* Appends "held by THREAD, ..." if the row has a holder, or else "woken by THREAD: SITE", "19%
 * woken by a timer" or the like. Returns the party; NULL, with nothing appended, if there is none.
 */
const struct wait_party *append_party(struct buffer *line, const struct sites *sites,
				      const struct wait_row *row, size_t width);

/* Whether its chief resource says more than its site and its waker do. */
bool resource_is_telling(const struct sites *sites, const struct wait_row *row);

/* Appends "on NAME", "60% on NAME", or for a wait for a CPU "behind NAME". */
void append_resource(struct buffer *line, const struct sites *sites, const struct wait_row *row,
		     size_t width);

/* Appends the site of a wait, or what it means to wait for a CPU in this way. */
void append_wait_place(struct buffer *line, const struct sites *sites, const struct wait_site *wait,
		       size_t width);

/* "a timer", "an interrupt" or the thread's name, which may hold any bytes. */
const char *waker_name(const struct sites *sites, const struct wait_party *waker);
