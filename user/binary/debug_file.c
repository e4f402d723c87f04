#include "binary/debug_file.h"

#include <zlib.h>

#include "base/file.h"
#include "base/text.h"
#include "binary/rooted_open.h"

#define DEBUG_DIRECTORY "/usr/lib/debug"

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

	if (file->size > 4 * ELF_MAX_READ_BYTES)
		return false;
	for (uint64_t offset = 0; offset < file->size; offset += sizeof(bytes)) {
		size_t length = LESSER(sizeof(bytes), file->size - offset);

		if (file_read_at(file->fd, bytes, length, offset))
			return false;
		checksum = crc32_z(checksum, bytes, length);
	}
	return checksum == expected;
}

/* Frees `path`. */
static int open_if_matching(int root, char *path, const struct wanted *wanted)
{
	AUTO_CLOSE int fd = open_regular_in_root(root, path);
	AUTO_ELF struct elf_file file = { 0 };
	struct build_id id;

	free(path);
	if (!elf_file_open(&file, fd))
		return -1;
	if (!wanted->id.length)
		return has_checksum(&file, wanted->checksum) ? file_release(&fd) : -1;
	id = elf_file_build_id(&file);
	return memcmp(&id, &wanted->id, sizeof(id)) ? -1 : file_release(&fd);
}

static char *build_id_path(const struct build_id *id)
{
	struct buffer path = { 0 };

	buffer_printf(&path, DEBUG_DIRECTORY "/.build-id/%02x/", id->bytes[0]);
	for (size_t index = 1; index < id->length; index++)
		buffer_printf(&path, "%02x", id->bytes[index]);
	buffer_printf(&path, ".debug");
	return buffer_text(&path);
}

static int search_root(int root, const char *path, const struct wanted *wanted)
{
	static const struct {
		const char *before;
		const char *after;
	} places[] = { { "", "" }, { "", ".debug/" }, { DEBUG_DIRECTORY, "" } };
	int directory_length = (int)(text_base_name(path) - path);
	int fd =
		wanted->id.length ? open_if_matching(root, build_id_path(&wanted->id), wanted) : -1;

	for (size_t index = 0; fd < 0 && wanted->link && index < ARRAY_LENGTH(places); index++) {
		char *candidate = must_format("%s%.*s%s%s", places[index].before, directory_length,
					      path, places[index].after, wanted->link);

		/* The link often bears the binary's own name. */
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
	GElf_Shdr header;
	struct slice link = elf_section_bytes(elf_file_section(binary, ".gnu_debuglink", &header));
	const char *name = (const char *)link.next;

	if (!link.left)
		return;
	slice_take(&link, (strnlen(name, link.left) + 4) & ~(size_t)3);
	wanted->checksum = slice_fixed(&link, 4);
	if (!link.failed && !strchr(name, '/'))
		wanted->link = name;
}

int debug_file_open(const struct elf_file *binary, const char *path, int root)
{
	struct wanted wanted = { .id = elf_file_build_id(binary) };
	int fd;

	read_link(binary, &wanted);
	fd = root >= 0 ? search_root(root, path, &wanted) : -1;
	return fd >= 0 ? fd : search_root(-1, path, &wanted);
}
