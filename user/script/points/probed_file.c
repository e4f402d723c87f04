#include "script/points/probed_file.h"

#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <glob.h>
#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "base/version.h"
#include "binary/debug_file.h"
#include "binary/rooted_open.h"
#include "code/mapped_file.h"
#include "debuginfo/debug_files.h"
#include "script/uprobes/file_code.h"
#include "unwind/image.h"

#define DEFAULT_PATH "/bin:/usr/bin"
#define MULTIARCH BPFPROF_ARCH "-linux-gnu"
#define SYSTEM_LIBRARY_PATH                                                           \
	"/usr/local/lib:/lib/" MULTIARCH ":/usr/lib/" MULTIARCH ":/lib64:/usr/lib64:" \
	"/lib:/usr/lib"

enum {
	MAX_DYNAMIC_BYTES = 64 << 10,
	MAX_DEPENDENCIES = 1024,
};

/* Takes ownership of fd. NULL if that is negative. */
static const struct probed_file *keep_file(struct points *points, int fd, const char *path,
					   pid_t pid)
{
	struct probed_file *file;
	struct stat status;

	if (fd < 0 || fstat(fd, &status)) {
		file_close(&fd);
		return NULL;
	}
	vector_for_each(known, &points->files) {
		if ((*known)->device == status.st_dev && (*known)->inode == status.st_ino) {
			file_close(&fd);
			return *known;
		}
	}
	file = arena_allocate(&points->arena, sizeof(*file));
	*file = (struct probed_file){ .path = arena_copy_text(&points->arena, path),
				      .fd = fd,
				      .device = status.st_dev,
				      .inode = status.st_ino,
				      .pid = pid };
	if (!elf_file_open(&file->elf, fd))
		elf_file_close(&file->elf);
	else
		file->is_go = elf_file_section(&file->elf, ".go.buildinfo", &(GElf_Shdr){ 0 });
	vector_push(&points->files, file);
	return file;
}

/* NULL, with errno set, on failure. */
static const struct probed_file *open_path(struct points *points, const char *path)
{
	AUTO_FREE char *real = realpath(path, NULL);

	return real ? keep_file(points, open_regular_in_root(-1, real), real, 0) : NULL;
}

const struct probed_file *probed_file_of_program(struct points *points, const char *name,
						 struct error *err)
{
	AUTO_FREE char *directories = must_strdup(getenv("PATH") ? getenv("PATH") : DEFAULT_PATH);
	const struct probed_file *file = NULL;

	if (strchr(name, '/')) {
		file = open_path(points, name);
		if (!file)
			error_set(err, errno == ENOENT ? ENOENT : EINVAL, "cannot open \"%s\": %s",
				  name, strerror(errno));
		return file;
	}
	for (char *rest = directories; rest && !file;) {
		const char *directory = strsep(&rest, ":");
		AUTO_FREE char *path = must_format("%s/%s", *directory ? directory : ".", name);

		if (!access(path, X_OK))
			file = open_path(points, path);
	}
	if (!file)
		error_set(err, ENOENT, "there is no program \"%s\" in PATH\n  give its path%s",
			  name, access(name, F_OK) ? "" : ", starting with ./");
	return file;
}

const struct probed_file *probed_file_of_process(struct points *points, pid_t pid,
						 struct error *err)
{
	AUTO_CLOSE int directory = proc_open_live(pid);
	char path[PATH_MAX] = "";
	const struct probed_file *file = NULL;

	if (readlinkat(directory, "exe", path, sizeof(path) - 1) > 0)
		file = keep_file(points, openat(directory, "exe", O_RDONLY | O_CLOEXEC), path, pid);
	if (!file)
		error_set(err, ENOENT, "cannot open the executable of process %d: %s", pid,
			  strerror(errno));
	return file;
}

static void add_matching(struct points *points, const char *pattern, struct probed_file_list *found)
{
	glob_t paths = { 0 };

	glob(pattern, 0, NULL, &paths);
	for (size_t index = 0; index < paths.gl_pathc; index++)
		probed_file_list_add(found, open_path(points, paths.gl_pathv[index]));
	globfree(&paths);
}

int probed_file_matching(struct points *points, const char *pattern, struct probed_file_list *found,
			 struct error *err)
{
	const char *name = text_base_name(pattern);
	AUTO_FREE char *on_debian =
		must_format("%.*s" MULTIARCH "/%s", (int)(name - pattern), pattern, name);

	add_matching(points, pattern, found);
	/* A glob for /lib and /lib64 misses the folder in which Debian has its libraries. */
	if (!found->files.count)
		add_matching(points, on_debian, found);
	if (found->files.count)
		return 0;
	return error_set(err, ENOENT, "no program or library matches \"%s\"", pattern);
}

struct library_search {
	struct points *points;
	const char *pattern;
	pid_t pid;
	struct probed_file_list *found;
};

/* "libc" and "libc.so" both stand for libc.so.6. */
static bool is_wanted(const char *pattern, const char *path)
{
	AUTO_FREE char *versioned =
		must_format("%s%s", pattern, text_ends_with(pattern, ".so") ? ".*" : ".so*");
	const char *name = strchr(pattern, '/') ? path : text_base_name(path);

	return !fnmatch(pattern, name, 0) || !fnmatch(versioned, name, 0);
}

bool probed_file_is_native(const struct probed_file *file)
{
	return file && file->elf.elf && elf_file_is_native(&file->elf);
}

bool probed_file_list_add(struct probed_file_list *list, const struct probed_file *file)
{
	vector_for_each(known, &list->files) {
		if (*known == file)
			return false;
	}
	if (!probed_file_is_native(file))
		return false;
	vector_push(&list->files, file);
	return true;
}

static const struct probed_file *open_mapped(struct points *points, pid_t pid,
					     const struct code_mapping *mapping)
{
	struct file_origin origin = { .pids = { pid }, .count = 1 };

	if (!mapping->inode)
		return NULL;
	return keep_file(points, mapped_file_open(&origin, mapping, 0), mapping->path, pid);
}

static void add_if_wanted(void *context, const struct code_mapping *mapping)
{
	struct library_search *search = context;

	if (is_wanted(search->pattern, mapping->path))
		probed_file_list_add(search->found,
				     open_mapped(search->points, search->pid, mapping));
}

/* Appends the strings of the dynamic section's entries with this tag, each with a colon. */
static void append_dynamic_strings(const struct probed_file *file, int64_t tag, struct buffer *out)
{
	const GElf_Phdr *segment = elf_file_segment(&file->elf, PT_DYNAMIC);
	uint64_t strings = elf_file_dynamic(&file->elf, DT_STRTAB);
	AUTO_BUFFER struct buffer entries = { 0 };
	AUTO_BUFFER struct buffer text = { 0 };

	if (segment)
		elf_file_read(&file->elf, segment->p_vaddr,
			      MIN(segment->p_filesz, MAX_DYNAMIC_BYTES), &entries);
	for (struct slice rest = slice_of(entries.items, entries.count); rest.left;) {
		uint64_t found_tag = slice_fixed(&rest, sizeof(uint64_t));
		uint64_t offset = slice_fixed(&rest, sizeof(uint64_t));

		if (found_tag != (uint64_t)tag)
			continue;
		elf_file_read(&file->elf, strings + offset, PATH_MAX, &text);
		buffer_printf(out, "%s:", buffer_text(&text));
	}
}

/* The loader's search path for the dependencies of `user`, which may be NULL. The caller frees
 * it. */
static char *library_path_of(const struct probed_file *user)
{
	struct buffer path = { 0 };

	if (user)
		append_dynamic_strings(user, DT_RPATH, &path);
	buffer_printf(&path, "%s:", getenv("LD_LIBRARY_PATH") ? getenv("LD_LIBRARY_PATH") : "");
	if (user)
		append_dynamic_strings(user, DT_RUNPATH, &path);
	buffer_printf(&path, SYSTEM_LIBRARY_PATH);
	return buffer_text(&path);
}

static const struct probed_file *open_needed(struct points *points, const struct probed_file *user,
					     const char *name)
{
	AUTO_FREE char *directories = library_path_of(user);

	if (strchr(name, '/'))
		return open_path(points, name);
	for (char *rest = directories; rest;) {
		const char *directory = strsep(&rest, ":");
		bool from_origin = user && (text_starts_with(directory, "$ORIGIN") ||
					    text_starts_with(directory, "${ORIGIN}"));
		int origin_length =
			from_origin ? (int)(text_base_name(user->path) - user->path) : 0;
		AUTO_FREE char *path =
			must_format("%.*s%s/%s", origin_length, from_origin ? user->path : "",
				    directory + (from_origin ? strcspn(directory, "/") : 0), name);
		const struct probed_file *file = *directory ? open_path(points, path) : NULL;

		if (probed_file_is_native(file))
			return file;
	}
	return NULL;
}

/* Parses DT_NEEDED, since ldd would execute the program's loader with our privilege. */
static void add_dependencies(struct library_search *search, const struct probed_file *program)
{
	struct probed_file_list all = { 0 };

	probed_file_list_add(&all, program);
	for (size_t done = 0; done < MIN(all.files.count, MAX_DEPENDENCIES); done++) {
		AUTO_BUFFER struct buffer needed = { 0 };

		append_dynamic_strings(all.files.items[done], DT_NEEDED, &needed);
		for (char *rest = buffer_text(&needed); rest && *rest;) {
			const char *name = strsep(&rest, ":");
			const struct probed_file *file =
				open_needed(search->points, all.files.items[done], name);

			if (probed_file_list_add(&all, file) &&
			    (is_wanted(search->pattern, name) ||
			     is_wanted(search->pattern, file->path)))
				probed_file_list_add(search->found, file);
		}
	}
	vector_free(&all.files);
}

int probed_file_libraries(struct points *points, const struct probed_file *program, pid_t pid,
			  const char *pattern, struct probed_file_list *found, struct error *err)
{
	struct library_search search = { points, pattern, pid, found };

	if (pid)
		proc_read_maps(pid, add_if_wanted, &search);
	if (!found->files.count && program)
		add_dependencies(&search, program);
	/* It may be loaded later, by dlopen. */
	if (!found->files.count)
		probed_file_list_add(found, open_needed(points, program, pattern));
	if (found->files.count)
		return 0;
	return error_set(err, ENOENT,
			 "no library \"%s\" was found%s%s\n"
			 "  for one that is loaded by dlopen, give its path",
			 pattern, program ? " for " : "", program ? program->path : "");
}

struct address_search {
	struct points *points;
	pid_t pid;
	uint64_t address;
	uint64_t offset;
	const struct probed_file *file;
};

static void take_if_holding(void *context, const struct code_mapping *mapping)
{
	struct address_search *search = context;

	if (search->address < mapping->start || search->address >= mapping->end)
		return;
	search->file = open_mapped(search->points, search->pid, mapping);
	search->offset = search->address - mapping->start + mapping->file_offset;
}

const struct probed_file *probed_file_at(struct points *points, pid_t pid, uint64_t address,
					 uint64_t *offset)
{
	struct address_search search = { .points = points, .pid = pid, .address = address };

	proc_read_maps(pid, take_if_holding, &search);
	*offset = search.offset;
	return search.file;
}

uint64_t probed_file_offset(const struct probed_file *file, uint64_t address, uint32_t flags)
{
	const GElf_Phdr *segment = elf_file_segment_at(&file->elf, address);

	return segment && segment->p_flags & flags ? address - segment->p_vaddr + segment->p_offset
						   : 0;
}

uint64_t probed_file_address(const struct probed_file *file, uint64_t offset)
{
	vector_for_each(segment, &file->elf.segments) {
		if (segment->p_type == PT_LOAD && segment->p_flags & PF_X &&
		    offset - segment->p_offset < segment->p_filesz)
			return offset - segment->p_offset + segment->p_vaddr;
	}
	return 0;
}

static int open_root(const struct probed_file *file)
{
	struct file_origin origin = { .pids = { file->pid }, .count = file->pid != 0 };

	return file_origin_open_root(&origin);
}

void probed_file_for_each_function(const struct probed_file *file,
				   void (*visit)(void *context, const struct function_symbol *),
				   void *context)
{
	AUTO_CLOSE int root = open_root(file);
	AUTO_CLOSE int debug_fd = debug_file_open(&file->elf, file->path, root);
	AUTO_ELF struct elf_file debug = { 0 };
	bool has_debug = debug_fd >= 0 && elf_file_open(&debug, debug_fd);

	symbols_for_each_function(&file->elf, has_debug ? &debug : NULL, visit, context);
}

struct image *probed_file_load_image(const struct probed_file *file, struct rule_set *rules)
{
	struct image *image = image_new(file->path, fcntl(file->fd, F_DUPFD_CLOEXEC, 0), 0);
	AUTO_CLOSE int root = open_root(file);

	image_load(image, rules, root);
	return image;
}

bool probed_file_find_dwarf(const struct probed_file *file, struct debug_files *found)
{
	AUTO_CLOSE int root = open_root(file);

	return debug_files_find(found, &file->elf, file->path, root);
}

void probed_file_close(struct probed_file *file)
{
	file_code_free(file->code);
	elf_file_close(&file->elf);
	file_close(&file->fd);
}
