#include "store/plain_output.h"

#include <unistd.h>

#include "base/file.h"
#include "base/file_access.h"
#include "store/capture_output.h"

/* A private file of root's would be no use to the user who called sudo. Some file systems have no
 * owners to change. */
static void give_to_invoker(int fd)
{
	struct invoker invoker;

	invoker_find(&invoker);
	if (invoker.known)
		(void)!fchown(fd, invoker.uid, invoker.gid);
	invoker_free(&invoker);
}

int plain_output_open(struct output_file *output, const char *path, const char *const *captures,
		      size_t capture_count, struct error *err)
{
	VECTOR(const char *) limits = { 0 };
	struct stat status;

	if (output_file_open(output, path, S_IRUSR | S_IWUSR, err))
		return -err->code;
	output->guard = capture_output_protect;
	for (size_t index = 0; index < capture_count; index++)
		vector_push(&limits, captures[index]);
	if (output->temporary_path) {
		give_to_invoker(output->fd);
		if (!access(path, F_OK))
			vector_push(&limits, path);
		file_limit_access(output->fd, file_default_mode(), limits.items, limits.count);
	} else if (limits.count && !fstat(output->fd, &status) && S_ISREG(status.st_mode) &&
		   !status.st_size) {
		/* An empty file was made by the shell's redirection. Any other keeps its mode. */
		file_limit_access(output->fd, status.st_mode & ACCESSPERMS, limits.items,
				  limits.count);
	}
	vector_free(&limits);
	return output_file_reserve(output, err);
}
