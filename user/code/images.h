/* Shares the images of the files that traced processes map. One thread at a time. */
#pragma once

#include "base/error.h"
#include "code/mapped_file.h"
#include "code/recent_files.h"
#include "debuginfo/line_service.h"
#include "probe/table_store.h"
#include "runtime/runtime.h"

/* Set the first three in a zeroed one; `tables` and `lines` may be NULL. */
struct image_cache {
	struct table_store *tables;
	const struct warner *warner;
	struct line_service *lines;

	struct rule_set rules;
	/* By digest. */
	struct hash_map images;
	/* The digests of those that the line service has. */
	struct hash_map with_lines;
	struct recent_files recent;
	struct image *vdso;
	size_t open_files;
	size_t warnings_given;
	uint64_t sweeps;
};

/* Never NULL: a file that cannot be had is an IMAGE_UNREAD. `age_ns` is how long ago it was
 * mapped. The image lasts until the next sweep, or for as long as it has references. */
struct image *image_cache_get(struct image_cache *cache, const struct file_origin *origin,
			      const struct code_mapping *mapping, uint64_t age_ns);

/* `digest` tells one process's anonymous code from another's. */
struct image *image_cache_get_anonymous(struct image_cache *cache, uint64_t digest);

/* Call for an image that is not loaded yet, when a stack first passes through it. */
void image_cache_load(struct image_cache *cache, struct image *image,
		      const struct file_origin *origin);

/* NULL if the image holds none. */
const struct runtime *image_runtime(struct image *image);

/* For a loaded image of a file. */
static inline enum frame_kind image_frame_kind(const struct image *image)
{
	return image->runtime && image->runtime->side ? FRAME_INTERPRETER : FRAME_COMPILED;
}

struct module_id image_module_id(const struct image *image);

/* Frees images that nothing maps, keeping the most recent for processes still to come. */
void image_cache_sweep(struct image_cache *cache);

void image_cache_free(struct image_cache *cache);
