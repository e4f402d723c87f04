/* The numbered captures FILE.1, FILE.2... of a rotation or a flight recorder. One thread at a time.
 */
#pragma once

#include "base/output_file.h"
#include "record/store.h"

struct series {
	const struct store_options *options;
	/* The newest that is in use, also by an earlier recording. */
	uint64_t number;
};

struct series_file {
	struct output_file output;
	char *path;
	uint64_t number;
};

/* Fails unless the path can be a regular file's. The options are borrowed. */
int series_open(struct series *series, const struct store_options *options, struct error *err);

/* Close the file even if this fails. */
int series_open_next(struct series *series, struct series_file *file, struct error *err);

/* Gives the file its name, and removes the captures that are too old to keep. */
int series_commit(const struct series *series, struct series_file *file, struct error *err);

void series_file_close(struct series_file *file);
