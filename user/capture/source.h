/* Where in the source an address lies, and how a consumer of a live recording asks for that.
 *
 * A reader's catalog has all this in its frames. A recorder's has not: debug information is read
 * beside the recording, and answers come later than the frames. */
#pragma once

#include "capture/catalog.h"

enum {
	/* Calls that are inlined deeper than this count as part of their caller. */
	SOURCE_MAX_LEVELS = 256,
};

struct source_level {
	/* Empty at level 0, whose function is the frame's own. */
	const char *function;
	/* Empty, and 0, if unknown. In all but the last level, where the next one was called. */
	const char *file;
	uint32_t line;
};

/* A zeroed one is empty, and one can serve many lookups. Its texts last until it is freed. */
struct source {
	/* The function that has the frame, then each call inlined there; the innermost is last. */
	VECTOR(struct source_level) levels;
	/* From a debug file that came after the frame was named; its size is 0 if there is none. */
	struct symbol symbol;
	struct interner texts;
};

#define AUTO_SOURCE __attribute__((cleanup(source_free)))

void source_free(struct source *source);

/* Replaces the texts that it points to with copies of its own. */
void source_keep_texts(struct source *source);

enum source_answer {
	SOURCE_NONE,
	/* Ask again later. No answer is pending from EVENT_STOP on. */
	SOURCE_PENDING,
	/* It has levels, a symbol, or both. */
	SOURCE_FOUND,
};

/* A recorder's catalog has one, as `sources`, from EVENT_START until the catalog is freed. */
struct source_finder {
	enum source_answer (*find)(struct source_finder *finder, const struct module_id *module,
				   uint64_t offset, struct source *source);
	void (*free)(struct source_finder *finder);
};

/* For any thread, and never waits. It takes an id, so it also works for frames from before
 * EVENT_FORGET_STACKS. `finder` may be NULL. */
static inline enum source_answer source_find(struct source_finder *finder,
					     const struct module_id *module, uint64_t offset,
					     struct source *source)
{
	source->levels.count = 0;
	source->symbol = (struct symbol){ .name = "" };
	return finder ? finder->find(finder, module, offset, source) : SOURCE_NONE;
}
