#include "record/series.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "capture/block.h"
#include "record/capture_output.h"

enum {
	MAX_DIGITS = 18,
};

static DIR *open_directory(const char *path)
{
	AUTO_FREE char *directory = must_format("%.*s.", (int)(text_base_name(path) - path), path);

	return opendir(directory);
}

/* 0 unless the name is one of the series. */
static uint64_t number_of(const char *path, const char *name)
{
	const char *base = text_base_name(path);
	const char *digits;

	if (!text_starts_with(name, base) || name[strlen(base)] != '.')
		return 0;
	digits = name + strlen(base) + 1;
	if (*digits == '0' || strlen(digits) > MAX_DIGITS || digits[strspn(digits, "0123456789")])
		return 0;
	return strtoull(digits, NULL, 10);
}

static uint64_t highest_number(const char *path)
{
	DIR *directory = open_directory(path);
	uint64_t highest = 0;

	if (!directory)
		return 0;
	for (struct dirent *entry; (entry = readdir(directory));)
		highest = GREATER(highest, number_of(path, entry->d_name));
	closedir(directory);
	return highest;
}

int series_open(struct series *series, const struct store_options *options, struct error *err)
{
	const char *path = options->request->path;
	AUTO_FREE char *shown = text_printable(path);
	struct stat status;

	*series = (struct series){ .options = options };
	if (!strcmp(path, "-") || !*text_base_name(path) ||
	    (!stat(path, &status) && !S_ISREG(status.st_mode)))
		return error_set(err, EINVAL,
				 "cannot write a series of captures to %s\n"
				 "  name a file with -o FILE; they become FILE.1, FILE.2 and so on",
				 shown);
	return 0;
}

int series_open_next(struct series *series, struct series_file *file, struct error *err)
{
	const struct store_options *options = series->options;
	uint64_t highest = highest_number(options->request->path);

	file->number = GREATER(series->number, highest) + 1;
	file->path = must_format("%s.%" PRIu64, options->request->path, file->number);
	if (capture_output_open(&file->output, file->path, options->invoker, options->warner, err))
		return -err->code;
	series->number = file->number;
	return 0;
}

static bool is_capture(int directory_fd, const char *name)
{
	AUTO_CLOSE int fd =
		openat(directory_fd, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);

	return fd >= 0 && block_file_version(fd, 0);
}

static void remove_up_to(const struct series *series, uint64_t last)
{
	const char *path = series->options->request->path;
	DIR *directory = open_directory(path);

	if (!directory) {
		warnf(series->options->warner, "cannot look for old captures to remove: %s",
		      strerror(errno));
		return;
	}
	for (struct dirent *entry; (entry = readdir(directory));) {
		uint64_t number = number_of(path, entry->d_name);

		if (number && number <= last && is_capture(dirfd(directory), entry->d_name) &&
		    unlinkat(dirfd(directory), entry->d_name, 0))
			warnf(series->options->warner, "cannot remove an old capture: %s",
			      strerror(errno));
	}
	closedir(directory);
}

int series_commit(const struct series *series, struct series_file *file, struct error *err)
{
	uint64_t keep = series->options->request->keep;

	if (output_file_commit(&file->output, true, err))
		return -err->code;
	if (keep && file->number > keep)
		remove_up_to(series, file->number - keep);
	return 0;
}

void series_file_close(struct series_file *file)
{
	if (file->output.path)
		output_file_close(&file->output);
	free(file->path);
	*file = (struct series_file){ 0 };
}
