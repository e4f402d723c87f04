/* The numbered captures FILE.1, FILE.2... of a rotation or a flight recorder. One thread at a time.
 *
 * Each capture says which series and number it was written for, so that a copy, or any other file
 * with such a name, is never taken for one of the series. */
#pragma once

#include "base/hash_map.h"
#include "base/output_file.h"
#include "store/store.h"

struct series {
	const struct store_options *options;
	/* The names, without their numbers. */
	char *path;
	/* A file shorter than this counts for less than one of --keep's N. May be 0. */
	uint64_t period_ns;
	/* As in struct recording. */
	uint64_t id;
	/* The newest that this recording has taken; 0 before the first. */
	uint64_t number;
	/* Keeps other recorders off FILE. */
	int name_lock;
	/* What was last read from each numbered file, by a digest of its number and status. */
	struct hash_map lengths;
};

struct series_file {
	struct output_file output;
	char *path;
	uint64_t number;
};

/* Fails unless the path can be a regular file's, and is free. The options are borrowed. Close the
 * series even if this fails. */
int series_open(struct series *series, const struct store_options *options, struct error *err);

/* A flight recorder's last captures. Each is FILE, then FILE.old, and then FILE.old.N. */
void series_open_endings(struct series *series, const struct store_options *options);

/* Call before FILE becomes FILE.old: moves an ending that is there to its numbered name. */
void series_retire_ending(struct series *series);

/* Takes the next number for the file. */
void series_next(struct series *series, struct series_file *file);

/* Makes the recording say that it is this file. */
void series_label(const struct series *series, const struct series_file *file,
		  struct recording *recording);

/* The output's commit will replace nothing. Close the file even if this fails. */
int series_file_open(const struct series *series, struct series_file *file, struct error *err);

/* Removes the oldest captures of the series that --keep no longer asks for, given that one more is
 * about to be written. */
void series_prune(struct series *series);

void series_file_close(struct series_file *file);
void series_close(struct series *series);
