#include "code/images.h"

#include <errno.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/text.h"

#define DELETED_SUFFIX " (deleted)"

enum {
	MAX_IDLE_BYTES = 16 << 20,
	/* About two minutes. An idle image also holds its debug file open. */
	MAX_IDLE_SWEEPS = 136,
	/* Stands for an image's fixed costs, so that many tiny ones are not kept either. */
	IMAGE_OVERHEAD_BYTES = 32 << 10,
	MAX_WARNINGS = 5,
};

static struct image *remember(struct image_cache *cache, struct image *image)
{
	hash_map_set_pointer(&cache->images, image->digest, image);
	cache->open_files += image->fd >= 0;
	return image;
}

static struct image *get_vdso(struct image_cache *cache)
{
	/* Its reference is ours, so it is never swept. */
	if (!cache->vdso) {
		cache->vdso = remember(
			cache, image_new("[vdso]", elf_open_vdso(), hash_bytes("[vdso]", 6, 0)));
		cache->vdso->references++;
	}
	return cache->vdso;
}

static int open_mapped(struct image_cache *cache, const struct file_origin *origin,
		       const struct code_mapping *mapping, uint64_t age_ns)
{
	int fd = recent_files_open(&cache->recent, mapping);

	if (fd >= 0 && !mapped_file_is_newer(fd, age_ns))
		return fd;
	file_close(&fd);
	fd = mapped_file_open(origin, mapping, age_ns);
	if (fd >= 0)
		recent_files_add(&cache->recent, mapping, fd);
	return fd;
}

struct image *image_cache_get(struct image_cache *cache, const struct file_origin *origin,
			      const struct code_mapping *mapping, uint64_t age_ns)
{
	AUTO_FREE char *path = must_strdup(mapping->path);
	AUTO_CLOSE int fd = -1;
	struct image *image;
	uint64_t digest;
	int open_error = 0;

	/* A 32-bit process has another vdso, and no address above 4 GB. */
	if (!strcmp(path, "[vdso]") && mapping->start > UINT32_MAX)
		return get_vdso(cache);
	if (mapping->inode) {
		fd = open_mapped(cache, origin, mapping, age_ns);
		open_error = fd < 0 ? errno : 0;
	}
	if (text_ends_with(path, DELETED_SUFFIX))
		path[strlen(path) - strlen(DELETED_SUFFIX)] = 0;
	digest = image_digest_of(fd, path, mapping->inode);
	image = hash_map_get_pointer(&cache->images, digest);
	if (!image)
		image = remember(cache, image_new(path, file_release(&fd), digest));
	image->open_error = open_error;
	image->last_seen = cache->sweeps;
	if (image->fd >= 0 && file_count_is_high(cache->open_files))
		image_cache_load(cache, image, origin);
	return image;
}

struct image *image_cache_get_anonymous(struct image_cache *cache, uint64_t digest)
{
	struct image *image = hash_map_get_pointer(&cache->images, digest);

	return image ? image : remember(cache, image_new_anonymous(digest));
}

static void warn_about(struct image_cache *cache, const struct image *image)
{
	AUTO_FREE char *path = text_printable(image->path);
	bool is_gone = image->open_error == ENOENT || image->open_error == ESTALE;

	if (++cache->warnings_given > MAX_WARNINGS) {
		if (cache->warnings_given == MAX_WARNINGS + 1)
			warnf(cache->warner,
			      "more files could not be read in full; they are not listed");
	} else if (image->symbols.mini_debug_is_broken) {
		warnf(cache->warner, "%s has broken MiniDebugInfo, so some frames have no names",
		      path);
	} else if (image->symbols.is_past_limits || image->table.is_past_limits) {
		warnf(cache->warner,
		      "%s is past the limits on ELF files, so frames may lack names and stacks be cut",
		      path);
	} else if (!image->open_error) {
		warnf(cache->warner,
		      "%s has malformed unwind data in %zu places; stacks there may be cut", path,
		      image->table.malformed_entries);
	} else if (is_gone) {
		warnf(cache->warner,
		      "%s was deleted or replaced, so its frames have no names; "
		      "while its process runs, root or CAP_CHECKPOINT_RESTORE can read it",
		      path);
	} else {
		warnf(cache->warner, "cannot read %s (%s), so its frames have no names; %s", path,
		      strerror(image->open_error),
		      image->open_error == EMFILE ? "raise ulimit -n"
						  : "root or CAP_DAC_READ_SEARCH may help");
	}
}

struct module_id image_module_id(const struct image *image)
{
	if (image->build_id.length)
		return module_id_from_bytes(image->build_id.bytes, image->build_id.length);
	return module_id_from_digest(image->digest);
}

/* The file and its process's root directory are open only at this point. */
static void offer_debug_files(struct image_cache *cache, const struct image *image, int root)
{
	struct module_id id = image_module_id(image);
	AUTO_ELF struct elf_file binary = { 0 };
	struct debug_files files;

	if (!elf_file_open(&binary, image->fd) ||
	    !debug_files_find(&files, &binary, image->path, root))
		return;
	line_service_add(cache->lines, &id, image->path, &files);
	hash_map_set(&cache->with_lines, image->digest, true);
}

const struct runtime *image_runtime(struct image *image)
{
	if (!image->is_runtime_known && image->kind == IMAGE_ELF)
		image->runtime = runtime_detect(image->fd);
	image->is_runtime_known = true;
	return image->runtime;
}

void image_cache_load(struct image_cache *cache, struct image *image,
		      const struct file_origin *origin)
{
	AUTO_CLOSE int root = image->kind == IMAGE_ELF ? file_origin_open_root(origin) : -1;

	cache->open_files -= image->fd >= 0;
	/* An open file can still be overwritten in place, and would then name another program's
	 * code. */
	if (image->fd >= 0 && image != cache->vdso &&
	    image_digest_of(image->fd, image->path, 0) != image->digest) {
		file_close(&image->fd);
		image->open_error = ESTALE;
	}
	if (cache->lines)
		offer_debug_files(cache, image, root);
	/* Loading closes the file. */
	image_runtime(image);
	image_load(image, &cache->rules, root);
	if (image->open_error || image->table.malformed_entries ||
	    image->symbols.mini_debug_is_broken || image->symbols.is_past_limits ||
	    image->table.is_past_limits)
		warn_about(cache, image);
}

static void forget(struct image_cache *cache, struct image *image)
{
	struct module_id id = image_module_id(image);

	if (hash_map_get(&cache->with_lines, image->digest))
		line_service_release(cache->lines, &id);
	hash_map_remove(&cache->with_lines, image->digest);
	if (cache->tables)
		table_store_remove_table(cache->tables, image);
	cache->open_files -= image->fd >= 0;
	hash_map_remove(&cache->images, image->digest);
	image_free(image);
}

static size_t bytes_of(const struct image *image)
{
	return IMAGE_OVERHEAD_BYTES + image->symbols.names.count +
	       image->symbols.ranges.count * sizeof(struct symbol_range) +
	       image->table.rows.count * sizeof(struct unwind_row);
}

static int compare_most_recent_first(const void *left, const void *right)
{
	return COMPARE((*(struct image *const *)right)->last_seen,
		       (*(struct image *const *)left)->last_seen);
}

void image_cache_sweep(struct image_cache *cache)
{
	VECTOR(struct image *) idle = { 0 };
	size_t kept_bytes = 0;

	cache->sweeps++;
	recent_files_sweep(&cache->recent);
	hash_map_for_each(entry, &cache->images) {
		struct image *image = entry->pointer;

		if (image->references)
			image->last_seen = cache->sweeps;
		else
			vector_push(&idle, image);
	}
	vector_sort(&idle, compare_most_recent_first);
	vector_for_each(image, &idle) {
		/* One that was never loaded is cheap to make again, and its open file holds disk
		 * space. */
		bool worth_keeping = (*image)->loaded && (*image)->kind != IMAGE_ANONYMOUS &&
				     (*image)->last_seen + MAX_IDLE_SWEEPS >= cache->sweeps;
		bool just_used = (*image)->last_seen + 2 >= cache->sweeps;

		if (worth_keeping && (just_used || kept_bytes + bytes_of(*image) <= MAX_IDLE_BYTES))
			kept_bytes += bytes_of(*image);
		else
			forget(cache, *image);
	}
	vector_free(&idle);
}

void image_cache_free(struct image_cache *cache)
{
	hash_map_for_each(entry, &cache->images)
		image_free(entry->pointer);
	hash_map_free(&cache->images);
	hash_map_free(&cache->with_lines);
	recent_files_free(&cache->recent);
	rule_set_free(&cache->rules);
}
