/* A private file without a name, for data that should not take memory. */
#pragma once

#include <stdint.h>

/* $TMPDIR, or else /var/tmp: /tmp is often in memory. */
const char *scratch_directory(void);

/* Returns -1 if none can be made. `max_bytes` is what the caller may write: half of the free space,
 * so that other programs keep theirs. */
int scratch_file_open(uint64_t *max_bytes);
