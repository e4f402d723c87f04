#include "capture/labels.h"

void label_set_append(struct buffer *set, const char *key, const char *value)
{
	buffer_append(set, key, strlen(key) + 1);
	buffer_append(set, value, strlen(value) + 1);
}

uint32_t catalog_add_labels(struct catalog *catalog, struct slice set)
{
	size_t texts = 0;

	for (size_t index = 0; index < set.left; index++)
		texts += !set.next[index];
	if (!texts || texts % 2 || set.next[set.left - 1] || set.left > CAPTURE_MAX_TEXT_BYTES)
		return 0;
	return interner_add(&catalog->label_sets, set.next, set.left);
}

struct slice catalog_label_bytes(const struct catalog *catalog, uint32_t labels)
{
	const struct interned *set = labels ? &catalog->label_sets.strings.items[labels - 1] : NULL;

	return set ? slice_of(set->bytes, set->length) : slice_of("", 0);
}

bool catalog_next_label(const struct catalog *catalog, uint32_t labels, struct label *label)
{
	struct slice set = catalog_label_bytes(catalog, labels);
	const char *start = (const char *)set.next;

	label->key = label->key ? label->value + strlen(label->value) + 1 : start;
	if (label->key == start + set.left)
		return false;
	label->value = label->key + strlen(label->key) + 1;
	return true;
}

uint32_t catalog_add_resource(struct catalog *catalog, const char *kind, const char *name)
{
	AUTO_BUFFER struct buffer set = { 0 };

	label_set_append(&set, kind, name);
	return catalog_add_labels(catalog, slice_of(set.items, set.count));
}

struct resource catalog_resource(const struct catalog *catalog, uint32_t number)
{
	struct label label = { 0 };

	if (!catalog_next_label(catalog, number, &label))
		return (struct resource){ "", "" };
	return (struct resource){ label.key, label.value };
}
