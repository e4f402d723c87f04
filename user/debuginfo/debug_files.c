#include "debuginfo/debug_files.h"

#include <fcntl.h>

#include "base/file.h"
#include "binary/debug_file.h"
#include "binary/debuginfod.h"
#include "binary/go_table.h"

static bool has_dwarf(int fd)
{
	AUTO_ELF struct elf_file file = { 0 };

	return elf_file_open(&file, fd) && debug_file_has_dwarf(&file);
}

bool debug_files_adopt(struct debug_files *files, const struct build_id *id, int fd, int root)
{
	AUTO_ELF struct elf_file file = { 0 };
	bool is_whole = elf_file_open(&file, fd) && debug_file_has_dwarf(&file);

	*files = (struct debug_files){ .id = *id, .fd = fd, .shared_fd = -1 };
	files->is_costly = is_whole && debug_file_is_compressed(&file);
	if (is_whole && debug_file_shared_id(&file).length) {
		files->shared_fd = debug_file_open_shared(&file, root);
		is_whole = files->shared_fd >= 0;
	}
	is_whole |= go_is_in(&file);
	files->wants_download = !is_whole && id->length && debuginfod_is_wanted();
	files->is_costly |= files->wants_download;
	return fd >= 0 || files->wants_download;
}

bool debug_files_find(struct debug_files *files, const struct elf_file *binary, const char *path,
		      int root)
{
	struct build_id id = elf_file_build_id(binary);
	bool is_go = go_is_in(binary);
	bool is_own = is_go || debug_file_has_dwarf(binary);
	int fd = is_own ? fcntl(binary->fd, F_DUPFD_CLOEXEC, 0)
			: debug_file_open(binary, path, root);
	bool found;

	if (!is_go && !has_dwarf(fd))
		file_close(&fd);
	found = debug_files_adopt(files, &id, fd, root);
	files->is_costly &= !is_own;
	return found;
}

void debug_files_close(struct debug_files *files)
{
	file_close(&files->fd);
	file_close(&files->shared_fd);
}
