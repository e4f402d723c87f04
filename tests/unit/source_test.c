/* Lines in captures, and JIT maps. */
#include <inttypes.h>

#include "base/file.h"
#include "binary/jit_map.h"
#include "capture/lines.h"
#include "capture/reader.h"
#include "capture/writer.h"
#include "unit.h"

enum {
	OFFSET_COUNT = 500,
};

static const struct module_id module_ids[] = { { 1, { 'a' } }, { 2, { 'b', 'c' } } };

/* Neighbouring offsets share their outer levels, as in real code. */
static void make_source(uint64_t offset, struct source *source)
{
	static const char *const texts[] = { "", "f", "a::b", "/x/y.c", "z.h" };
	uint64_t seed = offset;

	source->levels.count = 0;
	for (size_t depth = 0, count = 1 + next_random(&seed) % 5; depth < count; depth++) {
		struct source_level level;

		seed = offset >> (8 - 2 * depth);
		level.function = depth ? texts[1 + next_random(&seed) % 2] : "";
		level.file = texts[next_random(&seed) % ARRAY_LENGTH(texts)];
		level.line = next_random(&seed);
		vector_push(&source->levels, level);
	}
}

static void encode_sample_lines(struct buffer columns[LINES_COLUMN_COUNT])
{
	AUTO_SOURCE struct source source = { 0 };
	struct line_table table = { 0 };

	for (uint64_t index = 0; index < OFFSET_COUNT; index++) {
		make_source(3 * index, &source);
		line_table_add(&table, &module_ids[index % 2], 3 * index, &source);
	}
	line_table_encode(&table, columns);
	line_table_free(&table);
}

static bool decode_lines(struct line_table *table, const struct buffer columns[LINES_COLUMN_COUNT])
{
	struct slice slices[LINES_COLUMN_COUNT];

	for (int column = 0; column < LINES_COLUMN_COUNT; column++)
		slices[column] = slice_of(columns[column].items, columns[column].count);
	return line_table_add_block(table, slices);
}

TEST(lines_survive_their_encoding)
{
	struct buffer columns[LINES_COLUMN_COUNT] = { 0 };
	AUTO_SOURCE struct source expected = { 0 };
	AUTO_SOURCE struct source found = { 0 };
	struct line_table table = { 0 };

	encode_sample_lines(columns);
	assert_true(decode_lines(&table, columns));
	for (uint64_t index = 0; index < OFFSET_COUNT; index++) {
		make_source(3 * index, &expected);
		assert_false(line_table_find(&table, &module_ids[!(index % 2)], 3 * index, &found));
		assert_true(line_table_find(&table, &module_ids[index % 2], 3 * index, &found));
		assert_int_equal(found.levels.count, expected.levels.count);
		vector_for_each(level, &found.levels) {
			struct source_level right =
				expected.levels.items[level - found.levels.items];

			assert_string_equal(level->function, right.function);
			assert_string_equal(level->file, right.file);
			assert_int_equal(level->line, right.line);
		}
	}
	line_table_free(&table);
	for (int column = 0; column < LINES_COLUMN_COUNT; column++)
		buffer_free(&columns[column]);
}

TEST(a_lines_block_that_is_cut_is_malformed_and_one_that_is_garbled_does_no_harm)
{
	struct buffer columns[LINES_COLUMN_COUNT] = { 0 };
	AUTO_SOURCE struct source found = { 0 };
	struct line_table table = { 0 };
	uint64_t seed = 1;

	encode_sample_lines(columns);
	for (int column = 0; column < LINES_COLUMN_COUNT; column++) {
		columns[column].count--;
		assert_false(decode_lines(&table, columns));
		columns[column].count++;
	}
	for (int round = 0; round < 200; round++) {
		struct buffer *column = &columns[round % LINES_COLUMN_COUNT];
		uint8_t *byte = &column->items[next_random(&seed) % column->count];
		uint8_t original = *byte;

		*byte = next_random(&seed);
		decode_lines(&table, columns);
		line_table_find(&table, &module_ids[0], 6 * (next_random(&seed) % 100), &found);
		assert_in_range(found.levels.count, 1, SOURCE_MAX_LEVELS);
		*byte = original;
	}
	line_table_free(&table);
	for (int column = 0; column < LINES_COLUMN_COUNT; column++)
		buffer_free(&columns[column]);
}

struct slow_finder {
	struct source_finder finder;
	bool is_ready;
};

static enum source_answer find_slowly(struct source_finder *finder, const struct module_id *module,
				      uint64_t offset, struct source *source)
{
	(void)module;
	if (!CONTAINER_OF(finder, struct slow_finder, finder)->is_ready)
		return SOURCE_PENDING;
	source->symbol = (struct symbol){ offset, 1, "outer" };
	vector_push(&source->levels, (struct source_level){ "", "outer.c", 10 });
	vector_push(&source->levels, (struct source_level){ "inner", "inner.h", 20 });
	return SOURCE_FOUND;
}

struct last_segment {
	struct block_keeper keeper;
	struct buffer bytes;
};

static void keep_last_segment(struct block_keeper *keeper, const struct block *block,
			      struct slice bytes)
{
	struct buffer *kept = &CONTAINER_OF(keeper, struct last_segment, keeper)->bytes;

	if (block->type == BLOCK_SEGMENT) {
		kept->count = 0;
		block_append_file_header(kept);
	}
	buffer_append(kept, bytes.next, bytes.left);
}

static void pass_over(struct sink *sink, const struct event *event)
{
	(void)sink;
	(void)event;
}

static void assert_has_outer_and_inner(const struct buffer *capture)
{
	AUTO_CLOSE int fd = file_holding(capture->items, capture->count);
	AUTO_FREE char *path = must_format("/proc/self/fd/%d", fd);
	AUTO_BUFFER struct buffer warnings = { 0 };
	struct warner warner = warner_into(&warnings);
	struct error err;
	struct capture_reader *reader =
		capture_reader_open((const char *[]){ path }, 1, &warner, &err);
	const struct catalog *catalog = capture_reader_catalog(reader);
	const struct frame *inner;
	const struct frame *outer;

	capture_reader_replay(reader, &(struct sink){ pass_over });
	assert_string_equal(buffer_text(&warnings), "");
	assert_int_equal(catalog->stacks.count, STACK_ROOT_COUNT + 2);
	inner = stack_leaf(catalog, STACK_ROOT_COUNT + 1);
	outer = stack_leaf(catalog, stack_caller(catalog, STACK_ROOT_COUNT + 1));
	assert_string_equal(frame_name(catalog, inner), "inner");
	assert_string_equal(frame_name(catalog, outer), "outer");
	assert_string_equal(inner->file, "inner.h");
	assert_true(inner->inlined && inner->line == 20 && inner->offset == outer->offset);
	assert_true(!outer->inlined && outer->line == 10);
	capture_reader_free(reader);
}

/* The lines come before the second segment starts, or only after the end block. */
static void write_two_segments(bool lines_come_early)
{
	struct slow_finder slow = { { .find = find_slowly }, lines_come_early };
	struct last_segment kept = { .keeper.keep = keep_last_segment };
	struct catalog *catalog = catalog_new();
	struct capture_writer *writer = capture_writer_new(-1, catalog);
	struct sink *sink = capture_writer_sink(writer);
	struct recording recording = recording_blank();
	struct process process = { .id = 1, .command = "" };
	struct thread thread = { .id = 1, .process = &process };
	struct event sample = { .type = EVENT_SAMPLE, .thread = &thread };
	uint32_t module =
		catalog_add_module(catalog, &(struct module){ .id = module_ids[0], .path = "m" });

	catalog->sources = &slow.finder;
	recording.ending = ENDING_DURATION;
	sample.stack = catalog_add_stack(catalog, 0, catalog_add_frame(catalog, module, 7, NULL));
	capture_writer_divert(writer, &kept.keeper);
	sink_add(sink, &(struct event){ .type = EVENT_START, .recording = &recording });
	sink_add(sink, &sample);
	sink_add(sink, &(struct event){ .type = EVENT_FORGET_STACKS });
	sink_add(sink, &sample);
	sink_add(sink, &(struct event){ .type = EVENT_STOP, .recording = &recording });
	assert_true(capture_writer_awaits_lines(writer) != lines_come_early);
	slow.is_ready = true;
	capture_writer_flush(writer);
	assert_false(capture_writer_awaits_lines(writer));
	assert_has_outer_and_inner(&kept.bytes);

	catalog->sources = NULL;
	capture_writer_free(writer);
	catalog_free(catalog);
	buffer_free(&kept.bytes);
}

TEST(each_segment_has_its_own_lines)
{
	write_two_segments(true);
}

TEST(lines_may_follow_the_end_block)
{
	write_two_segments(false);
}

/* A capture stores a function's whole range under its generation, so no two may collide. */
TEST(jit_functions_that_overlap_never_share_a_generation)
{
	struct jit_function added[1000];
	struct jit_map map = { 0 };
	uint64_t seed = 1;

	for (size_t count = 0; count < ARRAY_LENGTH(added); count++) {
		uint64_t start = next_random(&seed) % 200000;
		uint64_t size = 1 + next_random(&seed) % (count % 10 ? 300 : 9000);
		AUTO_FREE char *line =
			must_format("0x%" PRIx64 " %" PRIx64 " f %zu\n", start, size, count);
		size_t cut = next_random(&seed) % strlen(line);
		const struct jit_function *found;

		jit_map_add_text(&map, line, cut);
		jit_map_add_text(&map, line + cut, strlen(line + cut));
		found = jit_map_find(&map, start + next_random(&seed) % size);
		assert_non_null(found);
		assert_int_equal(strtoul(found->name + strlen("f "), NULL, 10), count);
		added[count] = *found;
		for (const struct jit_function *old = added; old < added + count; old++) {
			if (old->start < start + size && start < old->start + old->size)
				assert_int_not_equal(old->generation, found->generation);
		}
	}
	assert_int_equal(map.garbled_lines, 0);
	jit_map_free(&map);
}

TEST(a_jit_map_has_a_bound_on_its_memory)
{
	struct jit_map map = { 0 };

	for (uint64_t start = 0; start < 16ULL << 24; start += 1 << 24) {
		AUTO_FREE char *line = must_format("%" PRIx64 " 1000000 %04000d\n", start, 0);

		jit_map_add_text(&map, line, strlen(line));
	}
	assert_true(map.is_full && map.bytes < 65 << 20);
	assert_non_null(jit_map_find(&map, 1));
	jit_map_free(&map);
}
