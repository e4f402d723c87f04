#include <linux/magic.h>
#include <stdlib.h>
#include <sys/vfs.h>

#include "analysis/timeline.h"
#include "base/scratch_file.h"
#include "unit.h"

enum {
	/* Some chunks are then in the scratch file, and some in memory. */
	SMALL_STORE_BYTES = 20000,
};

/* Of any length from 0 to 32 bits. */
static uint32_t any_number(uint64_t *seed)
{
	return (uint64_t)(uint32_t)next_random(seed) >> next_random(seed) % 33;
}

static struct span any_span(uint64_t *seed, uint64_t after)
{
	struct span span = { .start = after + (next_random(seed) % 4 ? 0 : any_number(seed)) };

	span.end = span.start + 1 + ((uint64_t)any_number(seed) << next_random(seed) % 16);
	span.stack = any_number(seed);
	span.waker = any_number(seed);
	span.waker_stack = any_number(seed);
	span.cpu = any_number(seed);
	span.state = next_random(seed) % INTERVAL_KIND_COUNT;
	span.wake_source = next_random(seed) % (WAKE_UNKNOWN + 1);
	span.uninterruptible = next_random(seed) % 2;
	span.is_contention = next_random(seed) % 2;
	span.wait = next_random(seed) % WAIT_KIND_COUNT;
	return span;
}

static void check_spans(struct chunk_store *store)
{
	VECTOR(struct span) expected = { 0 };
	struct chunk_list list = { 0 };
	uint64_t seed = 3;
	size_t place = 0;

	while (expected.count < 20 * CHUNK_ITEMS + 7) {
		struct span span =
			any_span(&seed, expected.count ? vector_last(&expected)->end : 0);

		vector_push(&expected, span);
		*(struct span *)chunk_list_add(&list, store, &span_codec) = span;
		if (next_random(&seed) % 100 == 0)
			chunk_list_shrink(&list, store, &span_codec);
		if (next_random(&seed) % 3 == 0) {
			expected.count--;
			chunk_list_remove_last(&list, &span_codec);
		}
	}
	chunk_list_shrink(&list, store, &span_codec);
	chunk_list_for_each(struct span, span, &list) {
		size_t other = next_random(&seed) % expected.count;
		uint64_t end = expected.items[other].end;

		assert_int_equal(chunk_list_count_up_to(&list, &span_codec, end), other + 1);
		assert_int_equal(chunk_list_count_up_to(&list, &span_codec, end - 1), other);
		assert_memory_equal(span, &expected.items[place++], sizeof(*span));
	}
	assert_int_equal(place, expected.count);
	assert_int_equal(chunk_list_count_up_to(&list, &span_codec, UINT64_MAX), place);
	chunk_list_free(&list);
	vector_free(&expected);
}

TEST(spans_come_back_from_the_scratch_file_as_they_were)
{
	struct statfs file_system;
	struct chunk_store *store;

	/* A guest has no disk. */
	if (statfs(scratch_directory(), &file_system) || file_system.f_type == TMPFS_MAGIC)
		skip();
	store = chunk_store_new(SMALL_STORE_BYTES);
	check_spans(store);
	assert_true(store->written > 0);
	chunk_store_free(store);
}

TEST(without_a_scratch_file_chunks_stay_in_memory)
{
	struct chunk_store *store = chunk_store_new(SMALL_STORE_BYTES);
	AUTO_FREE char *usual = must_strdup(getenv("TMPDIR") ? getenv("TMPDIR") : "");

	setenv("TMPDIR", "/dev/null", 1);
	check_spans(store);
	assert_true(chunk_store_is_large(store) && !store->written);
	chunk_store_free(store);
	if (*usual)
		setenv("TMPDIR", usual, 1);
	else
		unsetenv("TMPDIR");
}

TEST(a_zone_can_be_ended_wherever_it_is_by_then)
{
	struct chunk_store *store = chunk_store_new(SMALL_STORE_BYTES);
	struct chunk_list list = { 0 };

	for (uint64_t time = 0; time < 5 * CHUNK_ITEMS + 9; time++)
		*(struct zone *)chunk_list_add(&list, store, &zone_codec) =
			(struct zone){ .start = time };
	for (size_t place = 0; place < list.count; place++) {
		struct zone zone = chunk_list_get(struct zone, &list, place);

		zone.end = 2 * zone.start;
		chunk_list_replace(&list, &zone_codec, place, &zone);
		assert_int_equal(chunk_list_get(struct zone, &list, place).end, 2 * place);
	}
	chunk_list_free(&list);
	chunk_store_free(store);
}

TEST(thousands_of_lists_can_be_read_in_turn)
{
	enum {
		LISTS = 5000,
		ITEMS = 20
	};
	AUTO_FREE struct chunk_list *lists = must_calloc(LISTS, sizeof(*lists));
	struct chunk_store *store = chunk_store_new(SMALL_STORE_BYTES);

	for (uint32_t list = 0; list < LISTS; list++) {
		for (uint32_t place = 0; place < ITEMS; place++)
			*(struct sample *)chunk_list_add(&lists[list], store, &sample_codec) =
				(struct sample){ place, list, list % 7, list % 3 };
		chunk_list_shrink(&lists[list], store, &sample_codec);
	}
	for (uint32_t place = 0; place < ITEMS; place++) {
		for (uint32_t list = 0; list < LISTS; list++) {
			struct sample found = chunk_list_get(struct sample, &lists[list], place);
			struct sample expected = { place, list, list % 7, list % 3 };

			assert_memory_equal(&found, &expected,
					    offsetof(struct sample, labels) + sizeof(found.labels));
		}
	}
	for (uint32_t list = 0; list < LISTS; list++)
		chunk_list_free(&lists[list]);
	chunk_store_free(store);
}
