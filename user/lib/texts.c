#include "lib/texts.h"

#include <string.h>

enum {
	MAX_PROBES = 64,
	TEXT_ALIGNMENT = 8,
};

_Static_assert(RING_TEXTS_BYTES <= 1 << TEXT_NUMBER_BITS, "a number fits in a slot");

static const char overflow_text[] = "bpfprof\0(too many names)";

void texts_init(struct tracer *tracer)
{
	memcpy(tracer->ring.texts + texts_reserve(tracer, sizeof(overflow_text)), overflow_text,
	       sizeof(overflow_text));
}

static uint64_t mix(uint64_t hash, uint64_t word)
{
	unsigned __int128 product = (unsigned __int128)(hash ^ word) * HASH_MULTIPLIER;

	return (uint64_t)product ^ (uint64_t)(product >> 64);
}

uint64_t texts_hash(const void *bytes, size_t length, uint64_t seed)
{
	const unsigned char *next = bytes;
	uint64_t hash = mix(seed, ~length);
	uint64_t word;

	for (; length >= sizeof(word); length -= sizeof(word), next += sizeof(word)) {
		memcpy(&word, next, sizeof(word));
		hash = mix(hash, word);
	}
	for (word = 0; length; length--)
		word = word << 8 | *next++;
	return mix(hash, word);
}

uint32_t texts_find(struct tracer *tracer, uint64_t hash)
{
	for (size_t probe = 0; probe < MAX_PROBES; probe++) {
		uint64_t slot = atomic_load_explicit(
			&tracer->text_slots[(hash + probe) % TEXT_SLOTS], memory_order_acquire);

		if (!slot || slot >> TEXT_NUMBER_BITS == hash >> TEXT_NUMBER_BITS)
			return slot & ((1 << TEXT_NUMBER_BITS) - 1);
	}
	return TEXT_OVERFLOW;
}

uint32_t texts_reserve(struct tracer *tracer, size_t bytes)
{
	size_t padded = (bytes + TEXT_ALIGNMENT - 1) / TEXT_ALIGNMENT * TEXT_ALIGNMENT;
	size_t offset = atomic_fetch_add(&tracer->texts_used, padded);

	return offset + padded <= RING_TEXTS_BYTES ? offset : TEXT_OVERFLOW;
}

void texts_publish(struct tracer *tracer, uint64_t hash, uint32_t number)
{
	uint64_t filled = hash >> TEXT_NUMBER_BITS << TEXT_NUMBER_BITS | number;

	for (size_t probe = 0; probe < MAX_PROBES; probe++) {
		_Atomic uint64_t *slot = &tracer->text_slots[(hash + probe) % TEXT_SLOTS];
		uint64_t found = 0;

		if (atomic_compare_exchange_strong(slot, &found, filled) ||
		    found >> TEXT_NUMBER_BITS == hash >> TEXT_NUMBER_BITS)
			return;
	}
}

/* Only threads' names have an empty category. */
static uint32_t intern(struct tracer *tracer, const char *category, const char *name)
{
	size_t category_length = strnlen(category, RING_TEXT_MAX_LENGTH);
	size_t name_length = strnlen(name, RING_TEXT_MAX_LENGTH);
	uint64_t hash = texts_hash(name, name_length, texts_hash(category, category_length, 0));
	uint32_t number = texts_find(tracer, hash);

	if (number != TEXT_OVERFLOW)
		return number;
	if (*category && !tracer_wants_category(tracer, category)) {
		texts_publish(tracer, hash, TEXT_UNWANTED);
		return TEXT_UNWANTED;
	}
	number = texts_reserve(tracer, category_length + name_length + 2);
	if (number == TEXT_OVERFLOW)
		return number;
	memcpy(tracer->ring.texts + number, category, category_length);
	memcpy(tracer->ring.texts + number + category_length + 1, name, name_length);
	texts_publish(tracer, hash, number);
	return number;
}

uint32_t texts_of_event(struct tracer *tracer, const char *category, const char *name)
{
	return intern(tracer, texts_category_or_default(category),
		      name && *name ? name : "(unnamed)");
}

uint32_t texts_of_thread_name(struct tracer *tracer, const char *name)
{
	return intern(tracer, "", name);
}
