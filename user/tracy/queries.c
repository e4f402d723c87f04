#include "tracy/queries.h"

#include "base/clock.h"

/* A viewer asks for a thread's name once, and a new thread is soon given its own. */
#define NAME_DELAY_NS (300 * NS_PER_MS)
#define SOURCE_TIMEOUT_NS (8 * NS_PER_SECOND)

enum {
	/* Twice what a viewer may have open. */
	MAX_WAITING = 16384,
	MAX_LEVELS = UINT8_MAX,
};

enum query_kind {
	ASK_TO_END = 0,
	ASK_STRING = 1,
	ASK_THREAD_NAME = 2,
	ASK_PLOT_NAME = 4,
	ASK_FRAME_NAME = 5,
	ASK_SWITCHED_NAMES = 8,
	ASK_TO_DISCONNECT = 9,
	ASK_FRAMES = 10,
	ASK_SYMBOL = 11,
	ASK_CODE = 12,
	ASK_SOURCE_FILE = 13,
	ASK_PATH_START = 14,
	ASK_PATH_PART = 15,
};

struct query {
	enum query_kind kind;
	uint64_t argument;
	uint64_t asked_at;
};

/* Tracy tells functions apart by address, and folds an inlined one into the function whose range
 * holds it. */
static uint64_t inlined_address(struct queries *queries, const struct code_location *location,
				const char *name)
{
	uint64_t outer = location->function_address;
	uint64_t key = hash_bytes(name, strlen(name), outer);
	uint64_t count = hash_map_get(&queries->inlined_counts, outer) + 1;

	if (!hash_map_get(&queries->inlined_addresses, key)) {
		hash_map_set(&queries->inlined_counts, outer, count);
		hash_map_set(&queries->inlined_addresses, key,
			     count < location->function_bytes ? outer + count : outer);
	}
	return hash_map_get(&queries->inlined_addresses, key);
}

static void send_frame(struct queries *queries, const struct source_level *level, uint64_t address,
		       uint32_t bytes)
{
	const char *file = *level->file ? level->file : "[unknown]";
	struct wire *wire = queries->stream->wire;

	wire_string(wire, TRACY_FIRST_STRING, level->function);
	wire_string(wire, TRACY_SECOND_STRING, file);
	wire_item(wire, TRACY_FRAME);
	wire_put(wire, level->line, 4);
	wire_put(wire, address, 8);
	wire_put(wire, bytes, 4);
	if (!hash_map_get(&queries->symbols, address))
		hash_map_set(&queries->symbols, address,
			     pair_key(interner_add_text(&queries->files, file), level->line));
}

/* Returns false, having sent nothing, if its lines are on their way and `may_wait`. */
static bool answer_frames(struct queries *queries, uint64_t address, bool may_wait)
{
	struct code_location location = { .image = "", .function = "[unknown]" };
	struct source *source = &queries->source;
	struct wire *wire = queries->stream->wire;
	struct source_level outer = { .file = "" };
	size_t count;

	source->symbol.size = 0;
	address_table_find(queries->table, address, &location, source);
	if (location.is_in_elf_file && queries->sources &&
	    source_find(queries->sources, &location.module, location.offset, source) ==
		    SOURCE_PENDING &&
	    may_wait)
		return false;
	count = MAX(MIN(source->levels.count, MAX_LEVELS), 1);
	wire_string(wire, TRACY_FIRST_STRING, location.image);
	wire_item(wire, TRACY_FRAME_COUNT);
	wire_put(wire, address, 8);
	wire_put(wire, count, 1);
	while (--count) {
		const struct source_level *level = &source->levels.items[count];

		send_frame(queries, level, inlined_address(queries, &location, level->function), 0);
	}
	if (source->levels.count)
		outer = source->levels.items[0];
	outer.function = source->symbol.size && *source->symbol.name ? source->symbol.name
								     : location.function;
	send_frame(queries, &outer, location.function_address, location.function_bytes);
	return true;
}

static void answer_symbol(struct queries *queries, uint64_t address)
{
	uint64_t known = hash_map_get(&queries->symbols, address);
	struct wire *wire = queries->stream->wire;

	wire_string(wire, TRACY_FIRST_STRING,
		    known ? interner_bytes(&queries->files, known >> 32) : "[unknown]");
	wire_item(wire, TRACY_SYMBOL);
	wire_put(wire, (uint32_t)known, 4);
	wire_put(wire, address, 8);
}

static void answer_names(const struct tracy_stream *stream, const struct query *query)
{
	uint64_t tid = query->argument;

	if (query->kind == ASK_THREAD_NAME) {
		wire_keyed_text(stream->wire, TRACY_THREAD_NAME, tid,
				stream_thread_name(stream, tid));
		return;
	}
	wire_keyed_text(stream->wire, TRACY_SWITCHED_THREAD_NAME, tid,
			stream_thread_name(stream, tid));
	wire_keyed_text(stream->wire, TRACY_PROCESS_NAME, tid, stream_process_name(stream, tid));
}

enum query_result queries_take(struct queries *queries, struct slice bytes)
{
	struct query query = { .kind = slice_byte(&bytes), .asked_at = clock_now() };
	const struct tracy_stream *stream = queries->stream;
	uint64_t argument = query.argument = slice_fixed(&bytes, 8);

	switch (query.kind) {
	case ASK_TO_END:
	case ASK_TO_DISCONNECT:
		return QUERY_DISCONNECT;
	case ASK_THREAD_NAME:
	case ASK_SWITCHED_NAMES:
	case ASK_FRAMES:
		vector_push(&queries->waiting, query);
		return queries->waiting.count > MAX_WAITING ? QUERY_MALFORMED : QUERY_TAKEN;
	case ASK_STRING:
		wire_keyed_text(stream->wire, TRACY_STRING, argument, "?");
		break;
	case ASK_PLOT_NAME:
	case ASK_FRAME_NAME:
		wire_keyed_text(stream->wire,
				query.kind == ASK_PLOT_NAME ? TRACY_PLOT_NAME : TRACY_FRAME_NAME,
				argument, stream_name(stream, argument));
		break;
	case ASK_SYMBOL:
		answer_symbol(queries, argument);
		break;
	case ASK_CODE:
		wire_item(stream->wire, TRACY_NO_CODE);
		break;
	case ASK_SOURCE_FILE:
		wire_item(stream->wire, TRACY_NO_SOURCE);
		wire_put(stream->wire, argument, 4);
		break;
	case ASK_PATH_START:
	case ASK_PATH_PART:
		wire_item(stream->wire, TRACY_ACKNOWLEDGE);
		break;
	default:
		return QUERY_MALFORMED;
	}
	return QUERY_TAKEN;
}

void queries_answer(struct queries *queries, bool stream_is_complete)
{
	uint64_t now = clock_now();
	size_t kept = 0;

	vector_for_each(query, &queries->waiting) {
		uint64_t age = now - query->asked_at;

		if (query->kind == ASK_FRAMES) {
			if (answer_frames(queries, query->argument, age < SOURCE_TIMEOUT_NS))
				continue;
		} else if (stream_is_complete || age >= NAME_DELAY_NS) {
			answer_names(queries->stream, query);
			continue;
		}
		queries->waiting.items[kept++] = *query;
	}
	queries->waiting.count = kept;
}

void queries_free(struct queries *queries)
{
	vector_free(&queries->waiting);
	source_free(&queries->source);
	hash_map_free(&queries->symbols);
	interner_free(&queries->files);
	hash_map_free(&queries->inlined_addresses);
	hash_map_free(&queries->inlined_counts);
}
