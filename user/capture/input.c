#include "capture/input.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/file.h"
#include "base/scratch_file.h"
#include "base/text.h"

enum {
	/* With less free disk space than this, a pipe's capture is copied to memory instead. */
	MIN_SPOOL_FREE_BYTES = 1 << 30,
};

int capture_explain_open_failure(const char *name, int code, struct error *err)
{
	error_set(err, code, "cannot read %s: %s", name, strerror(code));
	if (code == ENOENT || code == EISDIR)
		error_append(err,
			     "\n  name a capture file, or record one with: bpfprof -- COMMAND");
	if (code == EACCES)
		error_append(err, "\n  a capture is private to its owner: use sudo, or chown it");
	return -code;
}

/* Copies a pipe to a file, which can be read twice: a scratch file, or failing that one in memory.
 */
static int spool(struct capture_input *input, int fd, struct error *err)
{
	uint64_t free_bytes;
	int result;

	input->fd = scratch_file_open(&free_bytes);
	if (free_bytes < MIN_SPOOL_FREE_BYTES) {
		file_close(&input->fd);
		input->fd = memfd_create("capture", MFD_CLOEXEC);
	}
	result = input->fd < 0 ? -errno : file_copy(fd, input->fd);
	if (file_is_out_of_space(result))
		return error_set(
			err, -result,
			"cannot copy %s to a scratch file: %s\n"
			"  name the capture's file, or set TMPDIR to a directory with more room",
			input->name, strerror(-result));
	return result ? capture_explain_open_failure(input->name, -result, err) : 0;
}

int capture_input_open(struct capture_input *input, const char *path, struct error *err)
{
	bool is_stdin = !strcmp(path, "-");
	AUTO_CLOSE int fd = is_stdin ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC);
	struct stat status = { 0 };
	int code = fd < 0 || fstat(fd, &status) ? errno : 0;

	*input = (struct capture_input){
		.name = is_stdin ? must_strdup("standard input") : text_printable(path),
		.fd = -1,
	};
	if (code)
		return capture_explain_open_failure(input->name, code, err);
	if (S_ISCHR(status.st_mode))
		return error_set(err, EINVAL,
				 "%s is a device, not a bpfprof capture\n"
				 "  name a capture file, or pipe one in",
				 input->name);
	if (!S_ISREG(status.st_mode) || is_stdin)
		return spool(input, fd, err);
	input->path = must_strdup(path);
	input->status = status;
	input->fd = file_release(&fd);
	return 0;
}

void capture_input_put_aside(struct capture_input *input, size_t open_count)
{
	if (input->path && file_count_is_high(open_count))
		file_close(&input->fd);
}

/* A file system may give a deleted file's inode to the next new one, so the times must match too.
 */
static bool is_same_file(const struct capture_input *input)
{
	const struct block *indexed = input->index.blocks.items;
	struct block found = { 0 };
	struct stat status;

	return !fstat(input->fd, &status) && file_status_is_same(&status, &input->status) &&
	       block_read_header(input->fd, indexed->file_offset, &found) &&
	       found.first_time == indexed->first_time && found.checksum == indexed->checksum;
}

int capture_input_resume(struct capture_input *input, struct error *err)
{
	if (input->fd >= 0)
		return 0;
	input->fd = open(input->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	if (input->fd < 0 && errno != ENOENT)
		return capture_explain_open_failure(input->name, errno, err);
	if (input->fd >= 0 && is_same_file(input))
		return 0;
	file_close(&input->fd);
	return error_set(
		err, ENOENT,
		"%s was removed or replaced before its turn, so its events are missing\n"
		"  to read a rotation that is going on, link or copy its files elsewhere first",
		input->name);
}

void capture_input_free(struct capture_input *input)
{
	free(input->name);
	free(input->path);
	file_close(&input->fd);
	block_index_free(&input->index);
}
