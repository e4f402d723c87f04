/* Debug files from the servers in DEBUGINFOD_URLS. The client library is loaded only when used. */
#pragma once

#include "base/error.h"
#include "binary/elf_file.h"

bool debuginfod_is_wanted(void);

/* Waits for the download, unless the library has the file in its cache. Returns a descriptor that
 * the caller closes, -ENOENT if no server has the file, or another negative errno with err filled.
 * A file from another build is never returned. */
int debuginfod_open(const struct build_id *id, struct error *err);
