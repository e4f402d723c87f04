#include "debuginfo/symbolize.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "capture/reader.h"
#include "capture/writer.h"
#include "debuginfo/debug_search.h"
#include "debuginfo/line_service.h"
#include "debuginfo/symbolize_jit.h"
#include "store/capture_output.h"

#define FIRST_WORD_NS (2 * NS_PER_SECOND)
#define NEXT_WORD_NS (20 * NS_PER_SECOND)

enum {
	/* Each holds descriptors while it is read. */
	MODULES_AT_ONCE = 16,
};

/* A module's frames that lack a name or a line. */
struct gaps {
	VECTOR(const struct frame *) frames;
	size_t frame_count;
	size_t unnamed_count;
	bool has_files;
};

struct symbolizer {
	const struct symbolize_options *options;
	struct symbolize_result *result;
	struct debug_search search;
	struct capture_reader *reader;
	struct catalog *catalog;
	struct line_service *service;
	struct jit_owners jit_owners;
	/* By module number. */
	VECTOR(struct gaps) gaps;

	struct capture_writer *writer;
	struct block_keeper keeper;
	struct buffer new_blocks;
};

static void keep_block(struct block_keeper *keeper, const struct block *block, struct slice bytes)
{
	(void)block;
	buffer_append(&CONTAINER_OF(keeper, struct symbolizer, keeper)->new_blocks, bytes.next,
		      bytes.left);
}

static bool has_name(const struct catalog *catalog, const struct frame *frame)
{
	return *catalog->symbols.items[frame->symbol].name;
}

static void find_gaps(struct symbolizer *symbolizer)
{
	const struct catalog *catalog = symbolizer->catalog;

	vector_extend_to(&symbolizer->gaps, catalog->modules.count);
	vector_for_each(frame, &catalog->frames) {
		struct gaps *gaps = &symbolizer->gaps.items[frame->module];
		bool can_have_line = catalog->modules.items[frame->module].kind == MODULE_ELF;

		gaps->frame_count++;
		gaps->unnamed_count += !has_name(catalog, frame);
		if (frame->module && ((can_have_line && !frame->file) || !has_name(catalog, frame)))
			vector_push(&gaps->frames, frame);
	}
}

static void ask_about(struct symbolizer *symbolizer, uint32_t number)
{
	const struct module *module = &symbolizer->catalog->modules.items[number];
	struct gaps *gaps = &symbolizer->gaps.items[number];
	struct debug_files files;

	gaps->has_files = gaps->frames.count && module->kind == MODULE_ELF &&
			  debug_search_find(&symbolizer->search, module, &files);
	if (!gaps->has_files)
		return;
	line_service_add(symbolizer->service, &module->id, module->path, &files);
	vector_for_each(frame, &gaps->frames)
		line_service_ask(symbolizer->service, &module->id, (*frame)->offset);
}

static void wait_for_answers(const struct symbolizer *symbolizer)
{
	for (uint64_t timeout_ns = FIRST_WORD_NS;; timeout_ns = NEXT_WORD_NS) {
		AUTO_FREE char *busy = line_service_wait(symbolizer->service, timeout_ns);

		if (!busy)
			return;
		warnf(symbolizer->options->warner,
		      "still reading the debug information of %s; "
		      "an interrupt leaves the capture as it is",
		      busy);
	}
}

static const char *keep_text(struct symbolize_result *result, const char *text)
{
	return text ? arena_copy_text(&result->arena, text) : NULL;
}

static void take_answers(struct symbolizer *symbolizer, uint32_t number)
{
	const struct catalog *catalog = symbolizer->catalog;
	const struct module *module = &catalog->modules.items[number];
	const struct gaps *gaps = &symbolizer->gaps.items[number];
	struct symbolized_module outcome = { .addresses = gaps->frame_count };
	AUTO_SOURCE struct source source = { 0 };

	if (!gaps->frames.count)
		return;
	vector_for_each(entry, &gaps->frames) {
		const struct frame *frame = *entry;
		bool gains_name;
		bool gains_line;

		source_find(catalog->sources, &module->id, frame->offset, &source);
		gains_name = !has_name(catalog, frame) && source.symbol.size;
		gains_line = !frame->file && source.levels.count && *source.levels.items->file;
		outcome.lines_added += gains_line;
		outcome.left_unnamed += !has_name(catalog, frame) && !gains_name;
		if (gains_name || gains_line)
			capture_writer_want_lines(symbolizer->writer, &module->id, frame->offset);
	}
	outcome.names_added = gaps->unnamed_count - outcome.left_unnamed;
	outcome.path = keep_text(symbolizer->result, module->path);
	if (gaps->frames.count == gaps->frame_count && !outcome.names_added &&
	    !outcome.lines_added && module->kind == MODULE_ELF)
		outcome.other_build =
			keep_text(symbolizer->result,
				  debug_search_find_other_build(&symbolizer->search, module));
	vector_push(&symbolizer->result->modules, outcome);
	if (gaps->has_files)
		line_service_release(symbolizer->service, &module->id);
}

static void fill_gaps(struct symbolizer *symbolizer)
{
	size_t count = symbolizer->gaps.count;

	for (size_t first = 0; first < count; first += MODULES_AT_ONCE) {
		size_t end = MIN(first + MODULES_AT_ONCE, count);

		for (size_t number = first; number < end; number++)
			ask_about(symbolizer, number);
		wait_for_answers(symbolizer);
		for (size_t number = first; number < end; number++)
			take_answers(symbolizer, number);
		capture_writer_flush(symbolizer->writer);
	}
}

/* The kernel grants a lease for reading only on a file that nobody has open for writing. */
static bool is_being_written(int fd)
{
	bool refused;

	signal(SIGIO, SIG_IGN);
	refused = fcntl(fd, F_SETLEASE, F_RDLCK) && errno == EAGAIN;
	fcntl(fd, F_SETLEASE, F_UNLCK);
	return refused;
}

static bool is_same_file(const struct stat *status, const char *path)
{
	struct stat other;

	return !stat(path, &other) && file_status_is_same(&other, status);
}

static int fill_output(struct symbolizer *symbolizer, int capture, const struct stat *status,
		       struct output_file *output, struct error *err)
{
	int result;

	if (isatty(output->fd))
		return error_set(
			err, EINVAL,
			"will not write a capture to a terminal\n  name a file with -o FILE");
	result = file_copy(capture, output->fd);
	if (!result)
		result = file_write_all(output->fd, symbolizer->new_blocks.items,
					symbolizer->new_blocks.count);
	if (!result && output->temporary_path) {
		/* Only root can, and only root needs to. */
		if (!geteuid() && fchown(output->fd, status->st_uid, status->st_gid))
			warnf(symbolizer->options->warner, "the capture is root's now: %s",
			      strerror(errno));
		if (fchmod(output->fd, status->st_mode & ACCESSPERMS) || fsync(output->fd))
			result = -errno;
	}
	return result ? output_file_explain(output, -result, err) : 0;
}

static int write_output(struct symbolizer *symbolizer, int capture, const struct stat *status,
			struct error *err)
{
	const char *path = symbolizer->options->output_path;
	bool is_in_place = is_same_file(status, path);
	struct output_file output;
	bool failed;

	if (is_in_place && !symbolizer->new_blocks.count)
		return 0;
	/* A write past ulimit -f then fails, and the unfinished file is removed. */
	signal(SIGXFSZ, SIG_IGN);
	failed = output_file_open(&output, path, S_IRUSR | S_IWUSR, err);
	output.guard = is_in_place ? NULL : capture_output_guard;
	failed = failed || output_file_reserve(&output, err) ||
		 fill_output(symbolizer, capture, status, &output, err) ||
		 output_file_commit(&output, !is_in_place, err);
	output_file_close(&output);
	symbolizer->result->was_written = !failed;
	return failed ? -err->code : 0;
}

static int open_capture(const struct symbolize_options *options, struct stat *status,
			struct error *err)
{
	AUTO_CLOSE int fd = open(options->capture_path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	AUTO_FREE char *shown = text_printable(options->capture_path);

	if (!strcmp(options->capture_path, "-") ||
	    (fd >= 0 && (fstat(fd, status) || !S_ISREG(status->st_mode))))
		return error_set(err, EINVAL, "%s is not a regular file\n  name a saved capture",
				 shown);
	if (fd < 0)
		return capture_explain_open_failure(shown, errno, err);
	if (is_same_file(status, options->output_path) && is_being_written(fd))
		return error_set(err, EBUSY,
				 "%s is still being written\n"
				 "  wait until the recording ends, or write a copy with -o FILE",
				 shown);
	return file_release(&fd);
}

static int read_capture(struct symbolizer *symbolizer, struct error *err)
{
	const struct symbolize_options *options = symbolizer->options;

	symbolizer->reader = capture_reader_open(&options->capture_path, 1, options->warner, err);
	if (!symbolizer->reader)
		return -err->code;
	symbolizer->catalog = capture_reader_catalog(symbolizer->reader);
	symbolizer->jit_owners = jit_owners_of(symbolizer->catalog);
	capture_reader_keep_inlines_folded(symbolizer->reader);
	capture_reader_replay(symbolizer->reader, &symbolizer->jit_owners.sink);
	find_gaps(symbolizer);

	symbolizer->writer = capture_writer_new(-1, symbolizer->catalog);
	symbolizer->keeper.keep = keep_block;
	capture_writer_divert(symbolizer->writer, &symbolizer->keeper);
	return 0;
}

static int take_paths(struct symbolizer *symbolizer, struct error *err)
{
	const struct symbolize_options *options = symbolizer->options;

	for (size_t index = 0; index < options->path_count; index++) {
		const char *path = options->paths[index];
		int result = is_jit_map_path(path)
				     ? jit_owners_apply_map(&symbolizer->jit_owners, path,
							    options->warner, err)
				     : debug_search_add(&symbolizer->search, path, err);

		if (result)
			return result;
	}
	return debug_search_check(&symbolizer->search, symbolizer->catalog, err);
}

static int run(struct symbolizer *symbolizer, struct error *err)
{
	struct stat status = { 0 };
	AUTO_CLOSE int capture = open_capture(symbolizer->options, &status, err);

	if (capture < 0 || read_capture(symbolizer, err) || take_paths(symbolizer, err))
		return -err->code;
	symbolizer->service = line_service_new(symbolizer->catalog, symbolizer->options->warner);
	if (!symbolizer->service)
		return error_set(err, EAGAIN, "cannot read debug information");
	fill_gaps(symbolizer);
	return write_output(symbolizer, capture, &status, err);
}

int symbolize(const struct symbolize_options *options, struct symbolize_result *result,
	      struct error *err)
{
	struct symbolizer symbolizer = { .options = options, .result = result };
	int outcome = run(&symbolizer, err);

	vector_for_each(gaps, &symbolizer.gaps)
		vector_free(&gaps->frames);
	vector_free(&symbolizer.gaps);
	buffer_free(&symbolizer.new_blocks);
	capture_writer_free(symbolizer.writer);
	capture_reader_free(symbolizer.reader);
	debug_search_free(&symbolizer.search);
	jit_owners_free(&symbolizer.jit_owners);
	return outcome;
}

void symbolize_result_free(struct symbolize_result *result)
{
	vector_free(&result->modules);
	arena_free(&result->arena);
}
