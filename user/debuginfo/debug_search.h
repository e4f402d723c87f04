/* Finds, some time after a recording, the files of a capture's modules: among those that the user
 * names, at their recorded paths, and in the usual debug directories. A zeroed search is empty. */
#pragma once

#include "base/error.h"
#include "capture/catalog.h"
#include "debuginfo/debug_files.h"

struct candidate_file {
	char *path;
	struct build_id id;
	/* Of the file that it shares DWARF with, if any. */
	struct build_id shared_id;
	/* The user named the file itself, rather than its directory. */
	bool is_named;
};

struct debug_search {
	VECTOR(struct candidate_file) candidates;
};

/* Adds an ELF file with a build id, or all such files in a directory. */
int debug_search_add(struct debug_search *search, const char *path, struct error *err);

/* Fails if a file that was named is from no build that the capture holds. */
int debug_search_check(const struct debug_search *search, const struct catalog *catalog,
		       struct error *err);

/* Picks the file that has the most debug information. Returns whether there is anything to read. */
bool debug_search_find(const struct debug_search *search, const struct module *module,
		       struct debug_files *files);

/* The path of a file that has the module's name but is from another build, or NULL. */
const char *debug_search_find_other_build(const struct debug_search *search,
					  const struct module *module);

void debug_search_free(struct debug_search *search);
