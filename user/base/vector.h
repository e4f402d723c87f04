/* Growable arrays of any type. A zeroed vector is empty; growing one moves its items. */
#pragma once

#include <string.h>

#include "base/memory.h"

#define VECTOR(type)             \
	struct {                 \
		type *items;     \
		size_t count;    \
		size_t capacity; \
	}

/* NOLINTBEGIN(bugprone-sizeof-expression): items may well be pointers. */
#define vector_reserve(vector, wanted)                                                  \
	((vector)->items = vector_grown((vector)->items, &(vector)->capacity, (wanted), \
					sizeof(*(vector)->items)))

#define vector_push(vector, ...)                      \
	(vector_reserve(vector, (vector)->count + 1), \
	 (vector)->items[(vector)->count] = (__VA_ARGS__), (void)(vector)->count++)

/* Grows to at least `wanted` items; the new ones are zero. */
#define vector_extend_to(vector, wanted) \
	(vector_reserve(vector, wanted), \
	 vector_zero_to((vector)->items, &(vector)->count, (wanted), sizeof(*(vector)->items)))

/* Replaces `removed` items at `index` with `added` uninitialized ones. */
#define vector_splice(vector, index, removed, added)                                             \
	(vector_reserve(vector, (vector)->count + (added)),                                      \
	 vector_shift((vector)->items, &(vector)->count, (index) + (removed), (index) + (added), \
		      sizeof(*(vector)->items)))

#define vector_sort(vector, compare)                                                          \
	((vector)->count                                                                      \
		 ? qsort((vector)->items, (vector)->count, sizeof(*(vector)->items), compare) \
		 : (void)0)

/* `compare` takes `context` as its third argument. */
#define vector_sort_with(vector, compare, context)                                             \
	((vector)->count ? qsort_r((vector)->items, (vector)->count, sizeof(*(vector)->items), \
				   compare, context)                                           \
			 : (void)0)

/* In a vector sorted by an unsigned integer field: how many items have it at or below `key`. */
#define vector_count_up_to(vector, field, key)                                         \
	sorted_count_up_to((vector)->items, (vector)->count, sizeof(*(vector)->items), \
			   offsetof(typeof(*(vector)->items), field),                  \
			   sizeof((vector)->items->field), key)
/* NOLINTEND(bugprone-sizeof-expression) */

#define vector_last(vector) (&(vector)->items[(vector)->count - 1])

#define vector_free(vector) (free((vector)->items), (void)memset(vector, 0, sizeof(*(vector))))

/* NOLINTBEGIN(bugprone-macro-parentheses): it declares its argument. */
#define vector_for_each(item, vector)            \
	for (__auto_type item = (vector)->items; \
	     (item) && (item) < (vector)->items + (vector)->count; (item)++)
/* NOLINTEND(bugprone-macro-parentheses) */

static inline void *vector_grown(void *items, size_t *capacity, size_t wanted, size_t item_size)
{
	if (items && wanted <= *capacity)
		return items;
	*capacity = MAX(wanted, *capacity + *capacity / 2 + 8);
	return must_realloc(items, *capacity, item_size);
}

static inline void vector_zero_to(void *items, size_t *count, size_t wanted, size_t item_size)
{
	if (wanted <= *count)
		return;
	memset((char *)items + *count * item_size, 0, (wanted - *count) * item_size);
	*count = wanted;
}

static inline void vector_shift(void *items, size_t *count, size_t from, size_t to,
				size_t item_size)
{
	memmove((char *)items + to * item_size, (char *)items + from * item_size,
		(*count - from) * item_size);
	*count = *count - from + to;
}

static inline void vector_reverse_items(void *items, size_t count, size_t item_size)
{
	for (size_t low = 0; low < count / 2; low++) {
		char *left = (char *)items + low * item_size;
		char *right = (char *)items + (count - 1 - low) * item_size;
		char spare[item_size];

		memcpy(spare, left, item_size);
		memcpy(left, right, item_size);
		memcpy(right, spare, item_size);
	}
}

static inline size_t sorted_count_up_to(const void *items, size_t count, size_t item_size,
					size_t field_offset, size_t field_size,
					unsigned long long key)
{
	size_t low = 0;

	while (low < count) {
		size_t middle = low + (count - low) / 2;
		unsigned long long field = 0;

		/* Both supported architectures are little-endian. */
		memcpy(&field, (const char *)items + middle * item_size + field_offset, field_size);
		if (field <= key)
			low = middle + 1;
		else
			count = middle;
	}
	return low;
}
