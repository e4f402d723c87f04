#include "runtime/goroutines.h"

#include <inttypes.h>

static char *take_text(struct slice *texts)
{
	struct slice text = slice_take(texts, slice_byte(texts));

	return must_format("%.*s", (int)text.left, text.left ? (const char *)text.next : "");
}

void goroutine_labels_add(struct goroutine_labels *labels, const struct goroutine_record *record,
			  size_t size)
{
	struct slice texts = slice_of(record->labels, size - offsetof(typeof(*record), labels));
	struct buffer *set = hash_map_get_pointer(&labels->sets, record->header.producer);
	AUTO_FREE char *id = must_format("%" PRIu64, (uint64_t)record->id);

	if (!set) {
		set = must_calloc(1, sizeof(*set));
		hash_map_set_pointer(&labels->sets, record->header.producer, set);
	}
	set->count = 0;
	label_set_append(set, "goroutine", id);
	while (texts.left) {
		AUTO_FREE char *key = take_text(&texts);
		AUTO_FREE char *value = take_text(&texts);

		if (*key)
			label_set_append(set, key, value);
	}
}

uint32_t goroutine_labels_of(const struct goroutine_labels *labels, struct catalog *catalog,
			     const struct stack_record *sample)
{
	const struct buffer *set =
		sample->other ? hash_map_get_pointer(&labels->sets, sample->header.producer) : NULL;

	return set ? catalog_add_labels(catalog, slice_of(set->items, set->count)) : 0;
}

void goroutine_labels_free(struct goroutine_labels *labels)
{
	hash_map_for_each(entry, &labels->sets)
		buffer_free(entry->pointer);
	hash_map_free_with_pointers(&labels->sets);
}
