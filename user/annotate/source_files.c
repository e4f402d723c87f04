#include "annotate/source_files.h"

#include <fnmatch.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "binary/rooted_open.h"
#include "debuginfo/debug_search.h"

enum {
	MAX_SOURCE_BYTES = 64 << 20,
	MAX_TOTAL_BYTES = 256 << 20,
	MAX_LINE_CHARACTERS = 400,
	TAB_COLUMNS = 8,
	CONTEXT_LINES = 3,
	MAX_GAP_LINES = 24,
};

#define SOURCE_PATTERN \
	"*.@([chsSdmf]|[chit]@(c|h|pp|xx|cc|++)|inc|inl|asm|f90|rs|zig|go|py|pyx|java|kt|scala|?([cm])[jt]s)"
#define HIDDEN_PATTERN "?(*/).[!./]*"
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

int open_recorded_build(const struct module *module, const char *path)
{
	struct module there = *module;

	there.path = path;
	if (module->kind != MODULE_ELF ||
	    debug_search_find_other_build(&(struct debug_search){ 0 }, &there))
		return -1;
	return open_regular_in_root(-1, path);
}

/* Without the binary, the recording's start is the latest that it can have been built. */
static time_t build_time(const struct timeline *timeline, const struct frame *frame)
{
	const struct module *module = &timeline->catalog->modules.items[frame->module];
	AUTO_CLOSE int fd =
		frame->type.kind == FRAME_COMPILED ? open_recorded_build(module, module->path) : -1;
	time_t recorded = (time_t)(timeline->totals.recording.start_unix_ns / NS_PER_SECOND);
	struct stat status;

	return fd >= 0 && !fstat(fd, &status) ? MIN(status.st_mtime, recorded) : recorded;
}

static void split_lines(struct source_file *file)
{
	char *text = buffer_text(&file->contents);
	char *line = text + (text_starts_with(text, BYTE_ORDER_MARK) ? strlen(BYTE_ORDER_MARK) : 0);

	while (*line) {
		char *end = line + strcspn(line, "\r\n");

		vector_push(&file->starts, line - text);
		line = end + (text_starts_with(end, "\r\n") ? 2 : *end != 0);
		*end = 0;
	}
}

/* A capture may name any file, such as a private key. So one that is not named like source must be
 * readable by everyone, and in no hidden directory. */
static bool may_show(const char *path, const struct stat *status)
{
	return !fnmatch(SOURCE_PATTERN, path, FNM_EXTMATCH) ||
	       (status->st_mode & S_IROTH && fnmatch(HIDDEN_PATTERN, path, FNM_EXTMATCH));
}

/* It goes by the file's size, so that nothing in /proc is read. */
static bool read_source(struct source_files *files, struct source_file *file, const char *path,
			time_t built)
{
	AUTO_CLOSE int fd = open_regular_in_root(-1, path);
	struct stat status;

	if (fd < 0 || fstat(fd, &status) || !status.st_size || status.st_size > MAX_SOURCE_BYTES ||
	    files->bytes_read + status.st_size > MAX_TOTAL_BYTES || !may_show(path, &status))
		return false;
	files->bytes_read += status.st_size;
	vector_extend_to(&file->contents, (size_t)status.st_size);
	if (file_read_at(fd, file->contents.items, file->contents.count, 0) ||
	    memchr(file->contents.items, 0, file->contents.count)) {
		buffer_free(&file->contents);
		return false;
	}
	file->path = must_strdup(path);
	file->is_newer = status.st_mtime > built;
	split_lines(file);
	return true;
}

const struct source_file *source_files_find(struct source_files *files, const struct frame *frame)
{
	struct source_file *file = hash_map_get_pointer(&files->by_path, (uintptr_t)frame->file);
	time_t built;

	if (file)
		return file;
	file = must_calloc(1, sizeof(*file));
	hash_map_set_pointer(&files->by_path, (uintptr_t)frame->file, file);
	built = build_time(files->timeline, frame);
	for (const char *tail = frame->file; files->directory && tail; tail = strchr(tail, '/')) {
		AUTO_FREE char *path = NULL;

		tail += strspn(tail, "/");
		path = must_format("%s/%s", files->directory, tail);
		if (read_source(files, file, path, built))
			return file;
	}
	read_source(files, file, frame->file, built);
	return file;
}

void source_files_free(struct source_files *files)
{
	hash_map_for_each(entry, &files->by_path) {
		struct source_file *file = entry->pointer;

		free(file->path);
		buffer_free(&file->contents);
		vector_free(&file->starts);
	}
	hash_map_free_with_pointers(&files->by_path);
}

char *source_file_line(const struct source_file *file, uint32_t line)
{
	AUTO_BUFFER struct buffer expanded = { 0 };
	AUTO_BUFFER struct buffer shown = { 0 };
	size_t column = 0;

	if (!line || line > file->starts.count)
		return NULL;
	for (const uint8_t *next = file->contents.items + file->starts.items[line - 1];
	     *next && column <= MAX_LINE_CHARACTERS; next++) {
		do {
			vector_push(&expanded, *next == '\t' ? ' ' : *next);
			column += !text_is_continuation(*next);
		} while (*next == '\t' && column % TAB_COLUMNS);
	}
	text_append_printable(&shown, buffer_text(&expanded));
	text_limit_characters(&shown, MAX_LINE_CHARACTERS);
	return must_strdup(buffer_text(&shown));
}

struct line_range source_lines_around(uint32_t line, uint32_t next)
{
	return (struct line_range){
		line > CONTEXT_LINES ? line - CONTEXT_LINES : 1,
		next > line && next - line <= MAX_GAP_LINES
			? next - 1
			: MIN(line, UINT32_MAX - CONTEXT_LINES - 1) + CONTEXT_LINES,
	};
}
