#include "script/runtime/table.h"

struct ir_constant value_copy(struct ir_constant value)
{
	if (value.string)
		value.string = must_strdup(value.string);
	return value;
}

void value_free(struct ir_constant *value)
{
	free((char *)value->string);
	*value = (struct ir_constant){ 0 };
}

struct ir_constant value_decode(enum ir_type type, const uint8_t *bytes, size_t length)
{
	struct ir_constant value = { 0 };

	if (type == TYPE_STRING)
		value.string = must_format("%.*s", (int)length, (const char *)bytes);
	else
		value.number = __atomic_load_n((const int64_t *)bytes, __ATOMIC_RELAXED);
	return value;
}

void value_encode(struct ir_constant value, uint8_t *bytes, size_t length)
{
	if (value.string)
		memcpy(bytes, value.string, strnlen(value.string, length - 1));
	else if (value.number)
		memcpy(bytes, &value.number, sizeof(value.number));
}

void keys_free(struct keys *keys)
{
	while (keys->count)
		value_free(&keys->parts[--keys->count]);
}

static void append_identity(struct buffer *out, const struct keys *keys,
			    const struct tokens *tokens)
{
	for (uint32_t i = 0; i < keys->count; i++) {
		if (keys->parts[i].string) {
			token_expand(tokens, out, keys->parts[i].string);
			vector_push(out, 0);
		} else {
			buffer_append(out, &keys->parts[i].number, sizeof(int64_t));
		}
	}
}

static uint64_t hash_of(const struct buffer *identity)
{
	return hash_bytes(identity->items, identity->count, 0);
}

struct element *table_find(const struct table *table, const struct keys *keys,
			   const struct tokens *tokens)
{
	AUTO_BUFFER struct buffer identity = { 0 };
	struct element *element;

	if (!keys->count)
		return table->oldest;
	append_identity(&identity, keys, tokens);
	element = hash_map_get_pointer(&table->by_hash, hash_of(&identity));
	while (element && (element->identity.count != identity.count ||
			   memcmp(element->identity.items, identity.items, identity.count) != 0))
		element = element->next_with_hash;
	return element;
}

struct element *table_add(struct table *table, const struct ir_variable *variable,
			  const struct keys *keys, const struct tokens *tokens)
{
	struct element *element =
		must_calloc(1, sizeof(*element) + keys->count * sizeof(element->keys[0]));
	uint64_t hash;

	element->key_count = keys->count;
	for (uint32_t i = 0; i < keys->count; i++)
		element->keys[i] = value_copy(keys->parts[i]);
	if (variable->type == TYPE_STRING)
		element->value.string = must_strdup("");
	if (variable->type == TYPE_STATISTIC)
		element->statistic =
			must_calloc(1, sizeof(struct script_statistic) +
					       variable->histogram.bucket_count * sizeof(uint64_t));

	append_identity(&element->identity, keys, tokens);
	hash = hash_of(&element->identity);
	element->next_with_hash = hash_map_get_pointer(&table->by_hash, hash);
	hash_map_set_pointer(&table->by_hash, hash, element);

	element->older = table->newest;
	*(table->newest ? &table->newest->newer : &table->oldest) = element;
	table->newest = element;
	table->count++;
	return element;
}

static void element_free(struct element *element)
{
	for (uint32_t i = 0; i < element->key_count; i++)
		value_free(&element->keys[i]);
	value_free(&element->value);
	buffer_free(&element->identity);
	buffer_free(&element->kernel_rows);
	free(element->statistic);
	free(element);
}

void table_remove(struct table *table, struct element *element)
{
	uint64_t hash = hash_of(&element->identity);
	struct element *first = hash_map_get_pointer(&table->by_hash, hash);
	struct element **link = &first;

	while (*link != element)
		link = &(*link)->next_with_hash;
	*link = element->next_with_hash;
	if (first)
		hash_map_set_pointer(&table->by_hash, hash, first);
	else
		hash_map_remove(&table->by_hash, hash);

	*(element->older ? &element->older->newer : &table->oldest) = element->newer;
	*(element->newer ? &element->newer->older : &table->newest) = element->older;
	table->count--;
	element_free(element);
}

void table_clear(struct table *table)
{
	while (table->oldest) {
		struct element *element = table->oldest;

		table->oldest = element->newer;
		element_free(element);
	}
	hash_map_free(&table->by_hash);
	*table = (struct table){ 0 };
}
