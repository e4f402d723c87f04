#include "base/hash_map.h"
#include "base/interner.h"
#include "base/text.h"
#include "base/time_heap.h"
#include "unit.h"

TEST(a_hash_map_agrees_with_an_array_through_random_sets_and_removals)
{
	enum {
		KEYS = 500
	};
	uint64_t expected[KEYS] = { 0 };
	struct hash_map map = { 0 };
	uint64_t seed = 1;
	size_t present = 0;

	for (int step = 0; step < 50000; step++) {
		uint64_t key = next_random(&seed) % KEYS;

		expected[key] = next_random(&seed) % 3 ? 0 : step + 1;
		if (expected[key] || step % 2)
			hash_map_set(&map, key << 40, expected[key]);
		else
			hash_map_remove(&map, key << 40);
		key = next_random(&seed) % KEYS;
		assert_int_equal(hash_map_get(&map, key << 40), expected[key]);
	}
	for (size_t key = 0; key < KEYS; key++)
		present += expected[key] != 0;
	assert_int_equal(map.count, present);
	hash_map_free(&map);
}

TEST(equal_strings_get_equal_numbers)
{
	struct interner interner = { 0 };

	assert_int_equal(interner_add(&interner, "a\0b", 3), 1);
	assert_int_equal(interner_add_text(&interner, "a"), 2);
	assert_int_equal(interner_add_text(&interner, ""), 3);
	assert_int_equal(interner_add(&interner, "a\0b", 3), 1);
	assert_string_equal(interner_bytes(&interner, 2), "a");
	interner_free(&interner);
}

TEST(a_lasting_text_has_the_number_of_its_bytes)
{
	static const char first[] = "same";
	static const char second[] = "same";
	struct interner interner = { 0 };

	assert_int_equal(interner_add_text(&interner, "other"), 1);
	assert_int_equal(interner_add_lasting_text(&interner, first), 2);
	assert_int_equal(interner_add_lasting_text(&interner, second), 2);
	assert_int_equal(interner_add_lasting_text(&interner, first), 2);
	interner_free(&interner);
}

TEST(a_time_heap_merges_streams_in_order)
{
	enum {
		STREAMS = 37,
		TIMES = 1000,
	};
	struct time_heap heap = { 0 };

	/* Each stream has every 37th time. */
	for (uint64_t stream = 0; stream < STREAMS; stream++)
		time_heap_add(&heap, stream * 10 % STREAMS, NULL);
	for (uint64_t time = 0; time < TIMES; time++) {
		assert_int_equal(time_heap_first_time(&heap), time);
		time_heap_retime_first(&heap, time + STREAMS < TIMES ? time + STREAMS : UINT64_MAX);
	}
	assert_int_equal(time_heap_first_time(&heap), UINT64_MAX);
	vector_free(&heap);
}

TEST(varints_are_the_leb128_of_the_dwarf_standard)
{
	AUTO_BUFFER struct buffer out = { 0 };
	struct slice negative = slice_of("\x7e\x80\x7f\xff\x7e", 5);

	buffer_append_varint(&out, 127);
	buffer_append_varint(&out, 12857);
	assert_memory_equal(out.items, "\x7f\xb9\x64", 3);
	assert_int_equal(slice_signed_varint(&negative), -2);
	assert_int_equal(slice_signed_varint(&negative), -128);
	assert_int_equal(slice_signed_varint(&negative), -129);
	assert_false(negative.failed);
}

TEST(reading_past_the_end_fails_and_stays_failed)
{
	struct slice unfinished = slice_of("\x80\x80", 2);
	struct slice short_text = slice_of("\x05xyz", 4);

	assert_int_equal(slice_varint(&unfinished), 0);
	assert_true(unfinished.failed);
	assert_true(slice_take_sized(&short_text).failed);
	assert_true(slice_take(&short_text, 0).failed);
}

TEST(control_characters_and_broken_utf8_are_escaped)
{
	static const char *const cases[][2] = {
		{ "plain é 漢 🔥", "plain é 漢 🔥" },
		{ "\x1b[m\n\x7f", "\\x1b[m\\x0a\\x7f" },
		{ "cut \xe6\xbc", "cut \\xe6\\xbc" },
		{ "overlong \xc0\xaf", "overlong \\xc0\\xaf" },
		{ "surrogate \xed\xa0\x80", "surrogate \\xed\\xa0\\x80" },
		{ "8-bit CSI \xc2\x9b", "8-bit CSI \\xc2\\x9b" },
	};

	for (size_t index = 0; index < ARRAY_LENGTH(cases); index++) {
		AUTO_FREE char *printable = text_printable(cases[index][0]);

		assert_string_equal(printable, cases[index][1]);
	}
}

TEST(shortening_counts_characters_not_bytes)
{
	AUTO_BUFFER struct buffer text = { 0 };

	buffer_printf(&text, "ééééé");
	text_shorten(&text, 5);
	assert_string_equal(buffer_text(&text), "ééééé");
	text_shorten(&text, 3);
	assert_string_equal(buffer_text(&text), "éé…");
}

static void assert_shortens(void (*shorten)(struct buffer *, size_t), const char *whole,
			    size_t limit, const char *expected)
{
	AUTO_BUFFER struct buffer text = { 0 };

	buffer_printf(&text, "%s", whole);
	shorten(&text, limit);
	assert_string_equal(buffer_text(&text), expected);
}

TEST(a_width_is_in_terminal_columns)
{
	assert_int_equal(text_width("a日本語"), 7);
	assert_int_equal(text_width("e\u0301 µs ← …"), 8);
	assert_shortens(text_shorten, "日本語", 6, "日本語");
	assert_shortens(text_shorten, "日本語", 5, "日本…");
	assert_shortens(text_shorten, "日本語", 4, "日…");
	assert_shortens(text_shorten, "日本語", 1, "…");
	assert_shortens(text_shorten, "e\u0301e\u0301", 2, "e\u0301e\u0301");
	assert_shortens(text_shorten, "e\u0301e\u0301e", 2, "e\u0301…");
	assert_shortens(text_limit_characters, "e\u0301\u0301\u0301", 3, "e\u0301…");
}

TEST(numbers_for_people)
{
	assert_string_equal(text_count(1234567).text, "1,234,567");
	assert_string_equal(text_count(999).text, "999");
	assert_string_equal(text_duration(1620000000).text, "1.62 s");
	assert_string_equal(text_duration(999700).text, "1.00 ms");
	assert_string_equal(text_size(46000).text, "46.0 KB");
	assert_string_equal(text_percent(99999, 100000).text, "99.9%");
	assert_string_equal(text_percent(7, 7).text, "100%");
}
