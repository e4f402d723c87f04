/* Answers a catalog's source_find() from debug information that is read in the background.
 *
 * A thread hands the offsets to a few child processes, one for each module. Any thread may call,
 * and only the last three functions wait. Those that take no files accept a NULL service. */
#pragma once

#include "base/error.h"
#include "capture/source.h"
#include "debuginfo/debug_files.h"

struct line_service;

/* The catalog owns the service. The warner is called on any thread, until it is stopped. Returns
 * NULL, with a warning, on failure. */
struct line_service *line_service_new(struct catalog *catalog, const struct warner *warner);

/* Takes over the files. They stay open until the module is released as often as it was added. */
void line_service_add(struct line_service *service, const struct module_id *id, const char *path,
		      struct debug_files *files);
void line_service_release(struct line_service *service, const struct module_id *module);

/* Has the answer ready for a later source_find(). */
void line_service_ask(struct line_service *service, const struct module_id *module,
		      uint64_t offset);

/* Call when the catalog is cleared: drops answers where there are many, to keep memory flat. */
void line_service_forget(struct line_service *service);

/* Waits for every answer, without pauses between readers from now on. Returns the paths of the
 * modules that are still being read after the timeout, which the caller frees, or else NULL. */
char *line_service_wait(struct line_service *service, uint64_t timeout_ns);

/* Waits a few seconds at most, warns of what is missing then, and stops. After a very short
 * recording, costly files are left unread. */
void line_service_finish(struct line_service *service, uint64_t recorded_ns);

/* Ends the thread and the children. The answers so far can still be found. */
void line_service_stop(struct line_service *service);
