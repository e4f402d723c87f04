/* Answers what one viewer asks: the names behind addresses, threads and keys. It reads no file and
 * no memory on the viewer's behalf. */
#pragma once

#include "tracy/addresses.h"
#include "tracy/stream.h"

enum {
	QUERY_BYTES = 13,
};

enum query_result {
	QUERY_TAKEN,
	QUERY_DISCONNECT,
	QUERY_MALFORMED,
};

/* Zero it, then set the first three members. */
struct queries {
	const struct tracy_stream *stream;
	struct address_table *table;
	/* May be NULL. */
	struct source_finder *sources;

	/* Those whose answer may still improve. */
	VECTOR(struct query) waiting;
	struct source source;
	/* By a function's address: its file, as a number in `files`, and its line. */
	struct hash_map symbols;
	struct interner files;
	/* The addresses given to inlined functions, and how many each outer one has given. */
	struct hash_map inlined_addresses;
	struct hash_map inlined_counts;
};

enum query_result queries_take(struct queries *queries, struct slice bytes);

/* Answers those that are ready. Once the stream is complete, no thread's name can change. */
void queries_answer(struct queries *queries, bool stream_is_complete);

void queries_free(struct queries *queries);
