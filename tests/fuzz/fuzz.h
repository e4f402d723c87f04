/* What the fuzz targets share. A target is NAME.c, which defines fuzz_one(), and NAME.py, which
 * makes its seeds. See docs/testing.md. */
#pragma once

#include <assert.h>

#include "base/bytes.h"
#include "base/error.h"

/* Takes one input. A crash, a leak, a failed assert or 10 s of CPU time is a finding. */
void fuzz_one(struct slice input);

/* Drops every warning. */
extern const struct warner fuzz_warner;

/* A file in memory with these contents. The caller closes it. */
int fuzz_file(struct slice contents);

/* The contents, up to any zero byte among them. The caller frees the text. */
char *fuzz_text(struct slice contents);

/* A path that opens the descriptor's file again. The caller frees it. */
char *fuzz_path(int fd);
