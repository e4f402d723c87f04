/* A capture, and one of the things that can be made of it.
 *
 * Checksums, zstd and lengths would stop nearly every changed input at the door, so an input holds
 * plain blocks and columns with marks between them, and the framing is added here:
 *
 *	input = USE VIEW OPTIONS, then a file as it is, or blocks
 *	block = BLOCK_MARK TYPE SEGMENT START DURATION, then sized values, between COLUMN_MARKs
 *
 * START counts from the block before. */
#include <zstd.h>

#include "analysis/diff.h"
#include "base/file.h"
#include "capture/block.h"
#include "export/exporter.h"
#include "export/html_diff.h"
#include "report/diff_text.h"
#include "report/dump_text.h"
#include "report/info_text.h"
#include "report/report.h"
#include "tests/fuzz/fuzz.h"
#include "tracy/feed.h"
#include "tracy/stream.h"

#define BLOCK_MARK "\xfe\xfd\x42"
#define COLUMN_MARK "\xfe\xfd\x43"

enum use {
	USE_DUMP,
	USE_TRACY,
	USE_INFO,
	USE_REPORT,
	USE_DIFF,
	/* One for each exporter. */
	USE_FIRST_EXPORT,
};

enum option {
	OPTION_UNFRAMED = 1 << 0,
	/* JSON rather than text, or wakers in an export. */
	OPTION_OTHER_FORM = 1 << 1,
	OPTION_NARROWED = 1 << 2,
	OPTION_NO_INLINES = 1 << 3,
	OPTION_ALL_SECTIONS = 1 << 4,
};

struct job {
	unsigned use;
	enum view view;
	unsigned options;
	FILE *out;
};

/* Takes what comes before the mark, and the mark; or all that is left. */
static struct slice take_until(struct slice *input, const char *mark)
{
	const uint8_t *found =
		input->left ? memmem(input->next, input->left, mark, strlen(mark)) : NULL;
	struct slice taken = slice_take(input, found ? (size_t)(found - input->next) : input->left);

	slice_take(input, strlen(mark));
	return taken;
}

static void frame_blocks(struct slice input, struct buffer *file)
{
	static ZSTD_CCtx *compressor;
	struct block block = { 0 };

	if (!compressor) {
		compressor = ZSTD_createCCtx();
		ZSTD_CCtx_setParameter(compressor, ZSTD_c_compressionLevel, ZSTD_minCLevel());
	}
	block_append_file_header(file);
	take_until(&input, BLOCK_MARK);
	while (input.left) {
		struct slice rest = take_until(&input, BLOCK_MARK);
		AUTO_BUFFER struct buffer payload = { 0 };

		block.type = slice_byte(&rest);
		block.segment = slice_byte(&rest);
		block.first_time = block.last_time + slice_signed_varint(&rest);
		block.last_time = block.first_time + slice_varint(&rest);
		while (!rest.failed) {
			struct slice column = take_until(&rest, COLUMN_MARK);

			buffer_append_sized(&payload, column.next, column.left);
		}
		block_append(file, compressor, &block, &payload, 1);
	}
}

static void stream_to_tracy(struct capture_reader *reader, const struct job *job)
{
	struct address_table table = { .lock = PTHREAD_MUTEX_INITIALIZER };
	struct backlog backlog = { .max_bytes = SIZE_MAX,
				   .wake_fd = -1,
				   .lock = PTHREAD_MUTEX_INITIALIZER,
				   .has_space = PTHREAD_COND_INITIALIZER };
	struct wire wire = { .protocol = job->options & OPTION_OTHER_FORM ? TRACY_PROTOCOL_0_13
									  : TRACY_PROTOCOL_0_14 };
	struct tracy_stream stream = { .wire = &wire };
	AUTO_BUFFER struct buffer records = { 0 };
	struct event_count dropped;
	struct feed feed;

	feed_init(&feed, capture_reader_catalog(reader), &backlog, &table);
	capture_reader_replay(reader, &feed.live.sink);
	while (backlog_take(&backlog, &records, &dropped))
		stream_add(&stream, slice_of(records.items, records.count), dropped);
	stream_end(&stream);
	stream_free(&stream);
	wire_free(&wire);
	feed_free(&feed);
	address_table_free(&table);
}

static void report(const struct selection *selection, const struct job *job)
{
	struct report_options options = { .as_json = job->options & OPTION_OTHER_FORM };

	for (size_t index = 0; job->options & OPTION_ALL_SECTIONS && index < report_section_count;
	     index++)
		vector_push(&options.sections, &report_sections[index]);
	write_report(job->out, selection, &options);
	vector_free(&options.sections);
}

static void diff_with_first_half(const struct selection *selection, const struct job *job)
{
	static const char *const titles[] = { "old", "new" };
	struct filter filter = { .view = job->view, .to = selection->timeline->end / 2 };
	struct selection half;
	const struct selection *const sides[] = { &half, selection };
	struct diff_tree tree;
	struct error err;
	struct diff diff;

	if (!selection_init(&half, selection->timeline, &filter, &err)) {
		diff_build(&diff, sides, 0.05);
		diff_worst_above(&diff, 1);
		diff_build_tree(&diff, sides, &tree);
		if (job->options & OPTION_OTHER_FORM) {
			print_diff_json(job->out, &diff, 0);
			export_diff_html(&tree, titles, job->out);
		} else {
			print_diff(job->out, &diff, 0);
			export_diff_svg(&tree, titles, job->out);
		}
		diff_tree_free(&tree);
		diff_free(&diff);
	}
	selection_free(&half);
}

static void export(const struct selection *selection, const struct job *job)
{
	const struct exporter *exporter = &exporters[job->use - USE_FIRST_EXPORT];
	bool has_waits = job->view != VIEW_CPU && job->view != VIEW_ZONES;
	struct export_options options = {
		.with_wakers = has_waits && job->options & OPTION_OTHER_FORM,
		.warner = &fuzz_warner,
	};

	export_warn_of_gaps(exporter, selection, &fuzz_warner);
	exporter->write(selection, &options, job->out);
}

static void use_timeline(struct capture_reader *reader, const struct job *job)
{
	struct timeline *timeline = timeline_load(reader, &(struct timeline_options){ 0 });
	struct filter filter = { .view = job->view, .path = PATH_STEPS };
	struct selection selection;
	struct error err;

	if (job->options & OPTION_NARROWED) {
		filter.from = timeline->end / 4;
		filter.to = timeline->end - filter.from;
		filter.focus = "a";
		filter.ignore = "q";
		vector_push(&filter.thread_globs, "*e*");
	}
	if (selection_init(&selection, timeline, &filter, &err))
		assert(*err.message);
	else if (job->use == USE_INFO)
		(job->options & OPTION_OTHER_FORM ? print_info_json : print_info)(
			job->out, &timeline->totals, capture_reader_facts(reader), 0);
	else if (job->use == USE_REPORT)
		report(&selection, job);
	else if (job->use == USE_DIFF)
		diff_with_first_half(&selection, job);
	else
		export(&selection, job);
	selection_free(&selection);
	filter_free(&filter);
	timeline_free(timeline);
}

static void read_capture(struct slice contents, struct job *job)
{
	AUTO_CLOSE int fd = fuzz_file(contents);
	AUTO_FREE char *path = fuzz_path(fd);
	struct error err;
	struct capture_reader *reader =
		capture_reader_open(&(const char *){ path }, 1, &fuzz_warner, &err);

	if (!reader)
		return;
	job->out = fopen("/dev/null", "we");
	if (job->options & OPTION_NO_INLINES)
		capture_reader_keep_inlines_folded(reader);
	if (job->use == USE_DUMP)
		print_dump(job->out, reader);
	else if (job->use == USE_TRACY)
		stream_to_tracy(reader, job);
	else
		use_timeline(reader, job);
	fclose(job->out);
	capture_reader_free(reader);
}

void fuzz_one(struct slice input)
{
	AUTO_BUFFER struct buffer file = { 0 };
	struct job job;

	job.use = slice_byte(&input) % (USE_FIRST_EXPORT + exporter_count);
	job.view = slice_byte(&input) % VIEW_COUNT;
	job.options = slice_byte(&input);
	if (!(job.options & OPTION_UNFRAMED)) {
		frame_blocks(input, &file);
		input = slice_of(file.items, file.count);
	}
	read_capture(input, &job);
}
