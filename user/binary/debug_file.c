#include "binary/debug_file.h"

#include <limits.h>
#include <unistd.h>
#include <zlib.h>

#include "base/file.h"
#include "base/text.h"
#include "binary/rooted_open.h"

#define DEBUG_DIRECTORY "/usr/lib/debug"
#define MAX_CHECKSUMMED_BYTES (4ULL << 30)

enum {
	CHECKSUM_READ_BYTES = 64 << 10,
};

struct wanted {
	struct build_id id;
	/* From .gnu_debuglink; NULL if there is none. */
	const char *link;
	uint32_t checksum;
};

static bool has_checksum(const struct elf_file *file, uint32_t expected)
{
	uint8_t bytes[CHECKSUM_READ_BYTES];
	uint32_t checksum = 0;

	if (file->size > MAX_CHECKSUMMED_BYTES)
		return false;
	for (uint64_t offset = 0; offset < file->size; offset += sizeof(bytes)) {
		size_t length = MIN(sizeof(bytes), file->size - offset);

		if (file_read_at(file->fd, bytes, length, offset))
			return false;
		checksum = crc32_z(checksum, bytes, length);
	}
	return checksum == expected;
}

/* .debug_sup holds a version, whether this is the supplementary file, that file's path, and its
 * id. */
static struct build_id read_supplement(const struct elf_file *file, bool is_shared,
				       const char **path)
{
	struct slice link = elf_file_section_bytes(file, ".debug_sup", ELF_MAX_LINK_BYTES);
	struct slice id;

	slice_take(&link, 2);
	if (slice_byte(&link) != is_shared || link.failed)
		return (struct build_id){ 0 };
	*path = (const char *)link.next;
	slice_take(&link, strnlen(*path, link.left) + 1);
	id = slice_take_sized(&link);
	return build_id_from_bytes(id.next, id.left);
}

/* Frees `path`. */
static int open_if_matching(int root, char *path, const struct wanted *wanted)
{
	AUTO_CLOSE int fd = open_regular_in_root(root, path);
	AUTO_ELF struct elf_file file = { 0 };
	const char *unused;
	struct build_id id;

	free(path);
	if (!elf_file_open(&file, fd))
		return -1;
	if (!wanted->id.length)
		return has_checksum(&file, wanted->checksum) ? file_release(&fd) : -1;
	id = elf_file_build_id(&file);
	if (!id.length)
		id = read_supplement(&file, true, &unused);
	return build_id_is_same(id, wanted->id) ? file_release(&fd) : -1;
}

static char *build_id_path(const struct build_id *id)
{
	AUTO_FREE char *text = build_id_text(id);

	return must_format(DEBUG_DIRECTORY "/.build-id/%.2s/%s.debug", text, text + 2);
}

static int search_root(int root, const char *path, const struct wanted *wanted)
{
	static const struct {
		const char *before;
		const char *after;
	} directories[] = { { "", "" }, { "", ".debug/" }, { DEBUG_DIRECTORY, "" } };
	int directory_length = (int)(text_base_name(path) - path);
	int fd =
		wanted->id.length ? open_if_matching(root, build_id_path(&wanted->id), wanted) : -1;

	for (size_t index = 0; fd < 0 && wanted->link && index < ARRAY_LENGTH(directories);
	     index++) {
		char *candidate =
			must_format("%s%.*s%s%s", directories[index].before, directory_length, path,
				    directories[index].after, wanted->link);

		/* The link often has the binary's own name. */
		if (strcmp(candidate, path) != 0)
			fd = open_if_matching(root, candidate, wanted);
		else
			free(candidate);
	}
	return fd;
}

/* The section holds a file name, padding to four bytes, and that file's CRC-32. */
static void read_link(const struct elf_file *binary, struct wanted *wanted)
{
	struct slice link = elf_file_section_bytes(binary, ".gnu_debuglink", ELF_MAX_LINK_BYTES);
	const char *name = (const char *)link.next;

	if (!link.left)
		return;
	slice_take(&link, (strnlen(name, link.left) + 4) & ~(size_t)3);
	wanted->checksum = slice_fixed(&link, 4);
	if (!link.failed && !strchr(name, '/'))
		wanted->link = name;
}

static int search(int root, const char *path, const struct wanted *wanted)
{
	int fd = root >= 0 ? search_root(root, path, wanted) : -1;

	return fd >= 0 ? fd : search_root(-1, path, wanted);
}

int debug_file_open(const struct elf_file *binary, const char *path, int root)
{
	struct wanted wanted = { .id = elf_file_build_id(binary) };

	read_link(binary, &wanted);
	return search(root, path, &wanted);
}

int debug_file_open_by_id(const struct build_id *id, int root)
{
	return search(root, "", &(struct wanted){ .id = *id });
}

bool debug_file_has_dwarf(const struct elf_file *file)
{
	GElf_Shdr header;

	return elf_file_section(file, ".debug_info", &header) ||
	       elf_file_section(file, ".zdebug_info", &header);
}

bool debug_file_is_compressed(const struct elf_file *file)
{
	GElf_Shdr header;

	return !elf_file_section(file, ".debug_info", &header) || header.sh_flags & SHF_COMPRESSED;
}

/* .gnu_debugaltlink holds the shared file's path and then its build id. */
static struct build_id read_shared_link(const struct elf_file *file, const char **path)
{
	struct slice link = elf_file_section_bytes(file, ".gnu_debugaltlink", ELF_MAX_LINK_BYTES);

	if (!link.left)
		return read_supplement(file, false, path);
	*path = (const char *)link.next;
	slice_take(&link, strnlen(*path, link.left) + 1);
	return build_id_from_bytes(link.next, link.left);
}

struct build_id debug_file_shared_id(const struct elf_file *file)
{
	const char *path;

	return read_shared_link(file, &path);
}

/* A relative link is relative to the file's real path, whatever symlink led to it. */
static char *shared_path(const struct elf_file *file, const char *link)
{
	AUTO_FREE char *own_link = must_format("/proc/self/fd/%d", file->fd);
	char own_path[PATH_MAX] = "";

	if (*link == '/' || readlink(own_link, own_path, sizeof(own_path) - 1) < 0)
		return must_strdup(link);
	return must_format("%.*s%s", (int)(text_base_name(own_path) - own_path), own_path, link);
}

int debug_file_open_shared(const struct elf_file *file, int root)
{
	const char *link = "";
	struct wanted wanted = { .id = read_shared_link(file, &link) };
	int fd = -1;

	if (!wanted.id.length)
		return -1;
	if (root >= 0)
		fd = open_if_matching(root, shared_path(file, link), &wanted);
	if (fd < 0)
		fd = open_if_matching(-1, shared_path(file, link), &wanted);
	return fd >= 0 ? fd : search(root, "", &wanted);
}
