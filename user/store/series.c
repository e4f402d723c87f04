#include "store/series.h"

#include <dirent.h>
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/path_lock.h"
#include "base/text.h"
#include "capture/block.h"
#include "store/capture_output.h"

enum {
	MAX_DIGITS = 18,
};

/* What read_length() gives for a file that is not of the series. */
#define NOT_A_MEMBER UINT64_MAX

struct number_list {
	uint64_t *items;
	size_t count;
	size_t capacity;
};

/* 0 unless the name is FILE.N. */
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

static char *path_of(const struct series *series, uint64_t number)
{
	return must_format("%s.%" PRIu64, series->path, number);
}

static int highest_first(const void *left, const void *right)
{
	uint64_t one = *(const uint64_t *)left;
	uint64_t other = *(const uint64_t *)right;

	return (one < other) - (one > other);
}

/* Highest first. Returns 0 or a negative errno. */
static int list_numbers(const struct series *series, struct number_list *numbers)
{
	AUTO_FREE char *directory_path = file_directory_of(series->path);
	DIR *directory = opendir(directory_path);

	if (!directory)
		return -errno;
	for (struct dirent *entry; (entry = readdir(directory));) {
		uint64_t number = number_of(series->path, entry->d_name);

		if (number)
			vector_push(numbers, number);
	}
	closedir(directory);
	vector_sort(numbers, highest_first);
	return 0;
}

/* So a rotation never removes a flight recorder's dump, and nothing removes what top saved. */
static uint64_t series_id(const char *kind, const char *path)
{
	AUTO_FREE char *text = must_format("%s %s", kind, text_base_name(path));

	return crc32_z(0, (const void *)text, strlen(text));
}

int series_open(struct series *series, const struct store_options *options, struct error *err)
{
	const struct store_request *request = options->request;
	const char *path = request->path;
	const char *dumper = request->on_request_only ? "top" : "flight";
	AUTO_FREE char *shown = text_printable(path);
	struct stat status;

	*series = (struct series){ .options = options,
				   .path = must_strdup(path),
				   .period_ns = request->rotate_ns,
				   .id = series_id(request->rotate_ns ? "rotate" : dumper, path),
				   .name_lock = -1 };
	if (!strcmp(path, "-") || !*text_base_name(path) ||
	    (!stat(path, &status) && !S_ISREG(status.st_mode)))
		return error_set(err, EINVAL,
				 "cannot write a series of captures to %s\n"
				 "  name a file with -o FILE; they become FILE.1, FILE.2 and so on",
				 shown);
	/* top only ever adds a file, so it can run beside any other. */
	if (!request->on_request_only && !path_lock_name(path, &series->name_lock))
		return output_file_refuse_busy(path, err);
	return 0;
}

void series_next(struct series *series, struct series_file *file)
{
	struct number_list numbers = { 0 };

	list_numbers(series, &numbers);
	series->number = MAX(series->number, numbers.count ? numbers.items[0] : 0) + 1;
	vector_free(&numbers);
	*file = (struct series_file){ .number = series->number,
				      .path = path_of(series, series->number) };
}

void series_label(const struct series *series, const struct series_file *file,
		  struct recording *recording)
{
	recording->series = series->id;
	recording->series_number = file->number;
}

static int refuse_any_file(const char *path, struct error *err)
{
	AUTO_FREE char *shown = text_printable(path);
	struct stat status;

	if (lstat(path, &status))
		return 0;
	return error_set(err, EEXIST, "another file has taken the name %s", shown);
}

int series_file_open(const struct series *series, struct series_file *file, struct error *err)
{
	const struct store_options *options = series->options;
	int result = capture_output_open(&file->output, file->path, options->invoker,
					 options->warner, err);

	file->output.guard = refuse_any_file;
	return result;
}

/* The number that a capture of the series was written under, and its start; 0 for any other file.
 */
static uint64_t read_label(const struct series *series, int fd, uint64_t *start_ns)
{
	AUTO_BUFFER struct buffer fields = { 0 };
	struct recording recording = recording_blank();
	struct arena arena = { 0 };
	struct block block;

	if (block_file_version(fd, 0) && block_read_header(fd, CAPTURE_HEADER_BYTES, &block) &&
	    block.type == BLOCK_SEGMENT &&
	    MAX(block.stored_bytes, block.payload_bytes) <= BLOCK_MAX_BYTES &&
	    block_read_payload(fd, &block, &fields))
		recording_decode(&recording, slice_of(fields.items, fields.count), &arena);
	arena_free(&arena);
	*start_ns = recording.start_ns;
	return recording.series == series->id ? recording.series_number : 0;
}

static uint64_t number_in(const struct series *series, const char *path)
{
	AUTO_CLOSE int fd = file_open_regular(path);
	uint64_t start;

	return read_label(series, fd, &start);
}

void series_open_endings(struct series *series, const struct store_options *options)
{
	const char *path = options->request->path;

	*series = (struct series){ .options = options,
				   .path = must_format("%s.old", path),
				   .period_ns = options->request->flight_ns,
				   .id = series_id("ending", path),
				   .name_lock = -1 };
	series->number = number_in(series, path);
	series->number = MAX(series->number, number_in(series, series->path));
}

void series_retire_ending(struct series *series)
{
	uint64_t number = number_in(series, series->path);
	AUTO_FREE char *path = path_of(series, number);
	struct stat status;

	if (!number)
		return;
	while (!lstat(path, &status)) {
		free(path);
		path = path_of(series, ++number);
	}
	if (rename(series->path, path))
		warnf(series->options->warner, "cannot keep an old capture: %s", strerror(errno));
}

/* The recorded time in the file, from its first block and the headers of the others. */
static uint64_t read_length(const struct series *series, const char *path, uint64_t number)
{
	AUTO_CLOSE int fd = file_open_regular(path);
	struct block block;
	uint64_t start;
	uint64_t end = 0;

	if (read_label(series, fd, &start) != number)
		return NOT_A_MEMBER;
	for (uint64_t offset = CAPTURE_HEADER_BYTES; block_read_header(fd, offset, &block);
	     offset += BLOCK_HEADER_BYTES + (uint64_t)block.stored_bytes) {
		if (block.type == BLOCK_EVENTS || block.type == BLOCK_END)
			end = MAX(end, block.last_time);
	}
	/* Never 0, which the cache cannot hold. */
	return end > start ? end - start : 1;
}

/* Reads a file only if it has changed since the last look, and notes it in `seen`. */
static uint64_t length_of(const struct series *series, const char *path, uint64_t number,
			  struct hash_map *seen)
{
	const struct store_request *request = series->options->request;
	struct stat status;
	uint64_t length;
	uint64_t key;

	if (lstat(path, &status))
		return NOT_A_MEMBER;
	key = hash_bytes(
		(uint64_t[]){ status.st_ino, status.st_size, clock_from_timespec(status.st_ctim) },
		sizeof(uint64_t[3]), number);
	length = hash_map_get(&series->lengths, key);
	if (!length)
		length = read_length(series, path, number);
	hash_map_set(seen, key, length);
	/* The memory limit cut this dump short. It counts in full, or many such would fill the
	 * disk. */
	if (request->flight_ns && (uint64_t)status.st_size >= request->flight_bytes / 2)
		return MAX(length, series->period_ns);
	return length;
}

/* How many of --keep's N a file stands for. A short piece counts for its share of a period, so
 * restarts push no history out. The piece that is just ending has no end block yet. */
static double weight_of(const struct series *series, uint64_t number, uint64_t length_ns)
{
	if (length_ns >= series->period_ns || number == series->number)
		return 1;
	return (double)length_ns / (double)series->period_ns;
}

void series_prune(struct series *series)
{
	const struct store_request *request = series->options->request;
	const struct warner *warner = series->options->warner;
	struct number_list numbers = { 0 };
	struct number_list surplus = { 0 };
	struct hash_map seen = { 0 };
	/* A new dump counts at once, but a new piece starts empty. */
	double kept = series->period_ns ? 0 : 1;
	int result;

	if (!request->keep)
		return;
	result = list_numbers(series, &numbers);
	if (result)
		warnf(warner, "cannot look for old captures to remove: %s", strerror(-result));
	vector_for_each(number, &numbers) {
		AUTO_FREE char *path = path_of(series, *number);
		uint64_t length = length_of(series, path, *number, &seen);

		if (length != NOT_A_MEMBER && kept >= (double)request->keep)
			vector_push(&surplus, *number);
		else if (length != NOT_A_MEMBER)
			kept += weight_of(series, *number, length);
	}
	while (surplus.count) {
		AUTO_FREE char *path = path_of(series, surplus.items[--surplus.count]);

		if (unlink(path) && errno != ENOENT)
			warnf(warner, "cannot remove an old capture: %s", strerror(errno));
	}
	hash_map_free(&series->lengths);
	series->lengths = seen;
	vector_free(&numbers);
	vector_free(&surplus);
}

void series_file_close(struct series_file *file)
{
	output_file_close(&file->output);
	free(file->path);
	*file = (struct series_file){ 0 };
}

void series_close(struct series *series)
{
	file_close(&series->name_lock);
	free(series->path);
	hash_map_free(&series->lengths);
}
