#include <errno.h>
#include <inttypes.h>
#include <math.h>

#include "export/file_stream.h"
#include "format/trace.h"
#include "unit.h"

static int drain_into_full_disk(void *calls, const void *bytes, size_t length)
{
	(void)bytes;
	(void)length;
	++*(int *)calls;
	return -ENOSPC;
}

/* The contents of the next field, which must be a sized one with this number. */
static struct slice take_sized(struct slice *message, uint32_t field)
{
	struct slice contents;

	assert_int_equal(slice_varint(message), field << 3 | 2);
	contents = slice_take_sized(message);
	assert_false(message->failed);
	return contents;
}

TEST(protobuf_lengths_are_right_wherever_the_buffer_drains)
{
	AUTO_BUFFER struct buffer file = { 0 };
	uint8_t bytes[400];
	struct stream stream = stream_into_buffer(&file, bytes, sizeof(bytes));
	struct protobuf out = { .stream = &stream };
	struct slice rest;

	for (size_t length = 0; length < 300; length++) {
		protobuf_open(&out, 1);
		protobuf_open(&out, 200);
		for (size_t index = 0; index < length; index++)
			protobuf_packed(&out, index % 128);
		protobuf_close(&out);
		protobuf_close(&out);
	}
	assert_int_equal(stream_flush(&stream), 0);
	rest = slice_of(file.items, file.count);
	for (size_t length = 0; length < 300; length++) {
		struct slice outer = take_sized(&rest, 1);
		struct slice inner = take_sized(&outer, 200);

		assert_int_equal(outer.left, 0);
		assert_int_equal(inner.left, length);
		for (size_t index = 0; index < length; index++)
			assert_int_equal(slice_varint(&inner), index % 128);
	}
	assert_int_equal(rest.left, 0);
}

TEST(protobuf_message_larger_than_the_buffer_fails)
{
	AUTO_BUFFER struct buffer file = { 0 };
	uint8_t bytes[64];
	struct stream stream = stream_into_buffer(&file, bytes, sizeof(bytes));
	struct protobuf out = { .stream = &stream };

	protobuf_open(&out, 1);
	for (int index = 0; index < 100; index++)
		protobuf_text(&out, 2, "text");
	protobuf_close(&out);
	assert_int_equal(stream_flush(&stream), -EMSGSIZE);
}

TEST(protobuf_text_is_valid_and_bounded)
{
	static uint8_t bytes[TRACE_BUFFER_BYTES];
	static const char shown[] = "é\\x0a\\x1b\\xc3\"";
	AUTO_BUFFER struct buffer file = { 0 };
	AUTO_FREE char *long_text = must_format("%*s", 2 * PROTOBUF_MAX_TEXT_BYTES, "");
	struct stream stream = stream_into_buffer(&file, bytes, sizeof(bytes));
	struct protobuf out = { .stream = &stream };
	struct slice rest;
	struct slice text;

	protobuf_text(&out, 1, "é\n\033\xc3\"");
	protobuf_text(&out, 1, long_text);
	assert_int_equal(stream_flush(&stream), 0);
	rest = slice_of(file.items, file.count);
	text = take_sized(&rest, 1);
	assert_int_equal(text.left, strlen(shown));
	assert_memory_equal(text.next, shown, text.left);
	text = take_sized(&rest, 1);
	assert_int_equal(text.left, PROTOBUF_MAX_TEXT_BYTES + strlen("…"));
	assert_memory_equal(text.next + PROTOBUF_MAX_TEXT_BYTES, "…", strlen("…"));
}

TEST(json_numbers_are_exact)
{
	AUTO_BUFFER struct buffer file = { 0 };
	uint8_t bytes[8];
	struct stream stream = stream_into_buffer(&file, bytes, sizeof(bytes));
	struct json json = { .stream = &stream };

	json_unsigned(&json, NULL, UINT64_MAX);
	json_signed(&json, NULL, INT64_MIN);
	json_decimal(&json, NULL, 1050, 3);
	json_decimal(&json, NULL, 7, 6);
	json_decimal(&json, NULL, 20000, 3);
	json_double(&json, NULL, -3);
	json_double(&json, NULL, 0.1);
	json_double(&json, NULL, 0.1 + 0.2);
	json_double(&json, NULL, 1e300);
	json_double(&json, NULL, NAN);
	assert_int_equal(stream_flush(&stream), 0);
	assert_string_equal(buffer_text(&file),
			    "18446744073709551615,-9223372036854775808,1.05,0.000007,20,"
			    "-3,0.1,0.30000000000000004,1e+300,null");
}

TEST(trace_reports_its_first_write_error_and_writes_no_more)
{
	static struct trace_writer writer;
	const struct trace_format *formats[] = { &trace_format_perfetto, &trace_format_chrome };

	for (size_t index = 0; index < ARRAY_LENGTH(formats); index++) {
		int calls = 0;
		uint8_t bytes[256];
		struct stream stream = { bytes, sizeof(bytes), drain_into_full_disk,
					 .context = &calls };

		trace_open(&writer, formats[index], &stream);
		for (int count = 0; count < 1000; count++)
			trace_add(&writer, &(struct trace_event){ .name = "zone" });
		assert_int_equal(trace_close(&writer), -ENOSPC);
		assert_int_equal(calls, 1);
	}
}

static size_t occurrences(const struct buffer *file, const char *text)
{
	const uint8_t *end = file->items + file->count;
	size_t count = 0;

	for (const uint8_t *at = file->items; (at = memmem(at, end - at, text, strlen(text))); at++)
		count++;
	return count;
}

TEST(perfetto_names_are_interned_until_the_table_is_full_and_then_spelled_out)
{
	static uint8_t bytes[TRACE_BUFFER_BYTES];
	static char names[2 * TRACE_NAME_SLOTS][16];
	static struct trace_writer writer;
	AUTO_BUFFER struct buffer file = { 0 };
	struct stream stream = stream_into_buffer(&file, bytes, sizeof(bytes));

	for (size_t index = 0; index < ARRAY_LENGTH(names); index++)
		snprintf(names[index], sizeof(names[index]), "<zone %d>", (int)index);
	trace_open(&writer, &trace_format_perfetto, &stream);
	for (size_t index = 0; index < 3 * ARRAY_LENGTH(names); index++)
		trace_add(&writer,
			  &(struct trace_event){ .name = names[index % ARRAY_LENGTH(names)] });
	assert_int_equal(trace_close(&writer), 0);
	assert_int_equal(occurrences(&file, names[0]), 1);
	assert_int_equal(occurrences(&file, names[ARRAY_LENGTH(names) - 1]), 3);
}

/* The buffer is small, so that its end falls inside numbers and strings of every length. */
TEST(json_numbers_and_strings_are_those_of_printf_wherever_the_buffer_drains)
{
	AUTO_BUFFER struct buffer expected = { 0 };
	AUTO_BUFFER struct buffer file = { 0 };
	uint8_t bytes[101];
	struct stream stream = stream_into_buffer(&file, bytes, sizeof(bytes));
	struct json json = { .stream = &stream, .needs_comma = true };
	uint64_t seed = 1;

	for (int round = 0; round < 2000; round++) {
		uint64_t value = (next_random(&seed) << 32 ^ next_random(&seed)) >> round % 64;
		AUTO_FREE char *text = must_format("%*s", round % 90, round % 7 ? "" : "é");

		json_unsigned(&json, text, value);
		buffer_printf(&expected, ",\"%s\":%" PRIu64, text, value);
		json_decimal(&json, NULL, value, 3);
		buffer_printf(&expected, ",%" PRIu64 ".%03" PRIu64, value / 1000, value % 1000);
		while (*vector_last(&expected) == '0')
			expected.count--;
		expected.count -= *vector_last(&expected) == '.';
	}
	assert_int_equal(stream_flush(&stream), 0);
	assert_string_equal(buffer_text(&file), buffer_text(&expected));
}
