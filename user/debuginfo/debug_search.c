#include "debuginfo/debug_search.h"

#include <errno.h>
#include <fts.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/text.h"
#include "binary/debug_file.h"
#include "binary/mini_debug.h"
#include "binary/rooted_open.h"
#include "unwind/image.h"

static int add_file(struct debug_search *search, const char *path, bool is_named, struct error *err)
{
	AUTO_CLOSE int fd = open_regular_in_root(-1, path);
	int code = errno;
	AUTO_FREE char *shown = text_printable(path);
	AUTO_ELF struct elf_file file = { 0 };
	struct candidate_file candidate = { .is_named = is_named };

	if (fd < 0 && code != EINVAL)
		return error_set(err, code, "cannot read %s: %s", shown, strerror(code));
	if (!elf_file_open(&file, fd))
		return error_set(err, EINVAL,
				 "%s is not an ELF file\n"
				 "  after the capture, name binaries, debug files or directories",
				 shown);
	candidate.id = elf_file_build_id(&file);
	if (!candidate.id.length)
		return error_set(
			err, EINVAL,
			"%s has no build id, so nothing shows that it is the recorded build\n"
			"  link with -Wl,--build-id, and record again",
			shown);
	candidate.shared_id = debug_file_shared_id(&file);
	candidate.path = must_strdup(path);
	vector_push(&search->candidates, candidate);
	return 0;
}

int debug_search_add(struct debug_search *search, const char *path, struct error *err)
{
	char *roots[] = { (char *)path, NULL };
	struct stat status;
	FTSENT *entry;
	FTS *walk;

	if (stat(path, &status) || !S_ISDIR(status.st_mode))
		return add_file(search, path, true, err);
	walk = fts_open(roots, FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR, NULL);
	while (walk && (entry = fts_read(walk))) {
		if (entry->fts_info == FTS_F || entry->fts_info == FTS_SL)
			add_file(search, entry->fts_path, false, err);
		if (entry->fts_info == FTS_DNR && entry->fts_level == FTS_ROOTLEVEL) {
			AUTO_FREE char *shown = text_printable(path);
			int code = entry->fts_errno;

			fts_close(walk);
			return error_set(err, code, "cannot read %s: %s", shown, strerror(code));
		}
	}
	if (walk)
		fts_close(walk);
	return 0;
}

/* Its length is 0 if the module has none. */
static struct build_id build_id_of(const struct module *module)
{
	return build_id_from_bytes(module->id.bytes, module->has_build_id ? module->id.length : 0);
}

/* Debug files are mostly called after their binaries, as in server.debug. */
static bool has_name_of(const char *path, const struct module *module)
{
	const char *name = text_base_name(module->path);
	const char *own_name = text_base_name(path);

	return text_starts_with(own_name, name) &&
	       (!own_name[strlen(name)] || own_name[strlen(name)] == '.');
}

static bool is_wanted(const struct debug_search *search, const struct catalog *catalog,
		      const struct candidate_file *file)
{
	vector_for_each(module, &catalog->modules) {
		if (module->kind == MODULE_ELF && build_id_is_same(file->id, build_id_of(module)))
			return true;
	}
	vector_for_each(other, &search->candidates) {
		if (build_id_is_same(file->id, other->shared_id))
			return true;
	}
	return false;
}

static int refuse(const struct candidate_file *file, const struct catalog *catalog,
		  struct error *err)
{
	AUTO_FREE char *shown = text_printable(file->path);
	AUTO_FREE char *id = build_id_text(&file->id);

	error_set(err, EINVAL, "%s has build id %s, which is that of no program in the capture",
		  shown, id);
	vector_for_each(module, &catalog->modules) {
		struct build_id recorded = build_id_of(module);
		AUTO_FREE char *recorded_id = build_id_text(&recorded);
		AUTO_FREE char *path = text_printable(module->path);

		if (recorded.length && has_name_of(file->path, module))
			error_append(err, "\n  %s had %s", path, recorded_id);
	}
	return error_append(err, "\n  name a file of the very build that was recorded; "
				 "bpfprof info --json lists the ids");
}

int debug_search_check(const struct debug_search *search, const struct catalog *catalog,
		       struct error *err)
{
	vector_for_each(file, &search->candidates) {
		if (file->is_named && !is_wanted(search, catalog, file))
			return refuse(file, catalog, err);
	}
	return 0;
}

/* A score for the file's debug information; 0 if it adds nothing. */
static int score_of(int fd)
{
	AUTO_ELF struct elf_file file = { 0 };
	GElf_Shdr header;

	if (!elf_file_open(&file, fd))
		return 0;
	return 2 * debug_file_has_dwarf(&file) +
	       (elf_file_section(&file, ".symtab", &header) ||
		elf_file_section(&file, MINI_DEBUG_SECTION, &header));
}

/* Closes the worse of the two. */
static void keep_better(int *best, int fd)
{
	if (score_of(fd) > score_of(*best)) {
		file_close(best);
		*best = file_release(&fd);
	}
	file_close(&fd);
}

static bool is_recorded_build(int fd, const struct module *module)
{
	struct build_id id = build_id_of(module);
	struct module_id digest = module_id_from_digest(image_digest_of(fd, module->path, 0));

	return id.length ? elf_has_build_id(fd, &id)
			 : !memcmp(&digest, &module->id, sizeof(digest));
}

static void consider(int *best, const char *path, const struct module *module)
{
	AUTO_CLOSE int fd = open_regular_in_root(-1, path);
	AUTO_ELF struct elf_file file = { 0 };

	if (!elf_file_open(&file, fd) || !is_recorded_build(fd, module))
		return;
	keep_better(best, debug_file_open(&file, path, -1));
	keep_better(best, file_release(&fd));
}

static void find_shared(const struct debug_search *search, struct debug_files *files)
{
	AUTO_ELF struct elf_file file = { 0 };
	struct build_id id;

	if (!elf_file_open(&file, files->fd))
		return;
	id = debug_file_shared_id(&file);
	vector_for_each(candidate, &search->candidates) {
		if (files->shared_fd < 0 && build_id_is_same(candidate->id, id))
			files->shared_fd = open_regular_in_root(-1, candidate->path);
	}
}

bool debug_search_find(const struct debug_search *search, const struct module *module,
		       struct debug_files *files)
{
	struct build_id id = build_id_of(module);
	int best = -1;

	vector_for_each(candidate, &search->candidates) {
		if (build_id_is_same(candidate->id, id))
			consider(&best, candidate->path, module);
	}
	consider(&best, module->path, module);
	keep_better(&best, debug_file_open_by_id(&id, -1));
	if (!debug_files_adopt(files, &id, best, -1))
		return false;
	files->wants_symbols = true;
	find_shared(search, files);
	return true;
}

const char *debug_search_find_other_build(const struct debug_search *search,
					  const struct module *module)
{
	AUTO_CLOSE int fd = open_regular_in_root(-1, module->path);

	vector_for_each(candidate, &search->candidates) {
		if (has_name_of(candidate->path, module) &&
		    !build_id_is_same(candidate->id, build_id_of(module)))
			return candidate->path;
	}
	return fd >= 0 && !is_recorded_build(fd, module) ? module->path : NULL;
}

void debug_search_free(struct debug_search *search)
{
	vector_for_each(candidate, &search->candidates)
		free(candidate->path);
	vector_free(&search->candidates);
}
