/* Adds names and lines to a capture that was recorded without them. */
#pragma once

#include <stdbool.h>

#include "base/arena.h"
#include "base/error.h"
#include "base/vector.h"

struct symbolize_options {
	const char *capture_path;
	/* May be the capture's own path. */
	const char *output_path;
	/* Binaries, debug files, directories of them, and JIT maps. */
	const char *const *paths;
	size_t path_count;
	/* Also told of what is slow to read. Called on any thread. */
	const struct warner *warner;
};

/* The counts are of distinct addresses. */
struct symbolized_module {
	const char *path;
	size_t addresses;
	size_t names_added;
	size_t lines_added;
	size_t left_unnamed;
	/* A file that was skipped for being from another build, or NULL. */
	const char *other_build;
};

/* A zeroed one is empty. */
struct symbolize_result {
	/* Those that lacked anything. */
	VECTOR(struct symbolized_module) modules;
	bool was_written;
	struct arena arena;
};

/* The output is the capture's bytes and more blocks, and takes its name only once it is whole.
 * Free the result even if this fails. */
int symbolize(const struct symbolize_options *options, struct symbolize_result *result,
	      struct error *err);

void symbolize_result_free(struct symbolize_result *result);
