/* GNU build ids. libbpfprof uses this too, so it needs neither libelf nor the heap. */
#pragma once

#include "base/bytes.h"

enum {
	BUILD_ID_MAX_BYTES = 32,
};

/* Its length is 0 if there is none. The unused bytes are zero. */
struct build_id {
	uint8_t length;
	uint8_t bytes[BUILD_ID_MAX_BYTES];
};

/* `alignment` is that of the segment or section that holds the notes. */
struct build_id build_id_from_notes(struct slice notes, size_t alignment);

/* Longer ones are cut to fit. */
struct build_id build_id_from_bytes(const void *bytes, size_t length);

static inline bool build_id_is_same(struct build_id left, struct build_id right)
{
	return !memcmp(&left, &right, sizeof(left));
}
