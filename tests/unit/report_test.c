#include "analysis/diff_names.h"
#include "analysis/distribution.h"
#include "report/names.h"
#include "unit.h"

static int compare_values(const void *left, const void *right)
{
	return COMPARE(*(const uint64_t *)left, *(const uint64_t *)right);
}

TEST(percentiles_are_those_of_the_sorted_values)
{
	uint64_t seed = 5;

	for (size_t count = 1; count < 3000; count += count / 2 + 1) {
		struct distribution distribution = { .store = chunk_store_new(1000) };
		VECTOR(uint64_t) values = { 0 };
		struct percentiles found;

		while (values.count < count)
			vector_push(&values, next_random(&seed) >> next_random(&seed) % 64);
		vector_for_each(value, &values)
			distribution_add(&distribution, *value);
		found = distribution_percentiles(&distribution);
		distribution_free(&distribution);
		chunk_store_free(distribution.store);
		vector_sort(&values, compare_values);
		assert_int_equal(found.p50, values.items[(count - 1) / 2]);
		assert_int_equal(found.p90, values.items[count - 1 - count / 10]);
		assert_int_equal(found.p99, values.items[count - 1 - count / 100]);
		assert_int_equal(found.max, values.items[count - 1]);
		vector_free(&values);
	}
}

static void assert_shortened(const char *name, size_t width, const char *expected)
{
	AUTO_BUFFER struct buffer text = { 0 };

	buffer_printf(&text, "%s", name);
	shorten_name(&text, width);
	assert_string_equal(buffer_text(&text), expected);
}

TEST(a_long_name_keeps_its_last_part)
{
	static const char name[] =
		"std::vector<std::pair<int, long>, std::allocator<std::pair<int, long> > >::push_back";

	assert_shortened(name, 100, name);
	assert_shortened(name, 60, "std::vector<std::pair<…>, std::allocator<…> >::push_back");
	assert_shortened(name, 30, "std::vector<…>::push_back");
	assert_shortened(name, 15, "…::push_back");
	assert_shortened(name, 8, "…::push…");
	assert_shortened("std::operator<< <std::char_traits<char> >", 20, "std::operator<< <…>");
	assert_shortened("<alloc::vec::Vec<T, A> as core::ops::Drop>::drop", 46,
			 "<alloc::vec::Vec<…> as core::ops::Drop>::drop");
	assert_shortened("/home/me/project/src/server.c:8", 20, "…/src/server.c:8");
	assert_shortened("cc1 -quiet /src/a.c -o /tmp/a.s", 12, "cc1 -quiet …");
}

TEST(a_compilers_copies_of_a_function_match_it)
{
	static const char *const copies[] = { "parse.isra.0", "parse.part.3.constprop.1",
					      "parse.cold", "parse.llvm.123",
					      "parse [clone .isra.0]" };
	struct interner names = { 0 };
	uint32_t plain = diff_name_of_text(&names, "parse");

	for (size_t index = 0; index < ARRAY_LENGTH(copies); index++)
		assert_int_equal(diff_name_of_text(&names, copies[index]), plain);
	assert_int_not_equal(diff_name_of_text(&names, "parse.colder"), plain);
	interner_free(&names);
}
