#include "ingest/shared_ring.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include "base/file.h"

struct queued_chunk {
	uint64_t sequence;
	uint32_t index;
};

/* One thread's records. */
struct ring_stream {
	VECTOR(struct queued_chunk) chunks;
	/* The current chunk's index in `chunks`, and the offset in it. */
	size_t first;
	uint32_t position;
	bool is_past_gap;
	struct shared_event next;
	/* The bytes that `next` takes. */
	uint32_t next_length;
};

/* Anything but sealed shared memory could raise SIGBUS, or block, when it is read. */
static bool is_safe_to_map(int fd, size_t *bytes)
{
	int seals = fcntl(fd, F_GET_SEALS);
	struct statfs file_system;
	struct stat status;

	if (seals < 0 || !(seals & F_SEAL_SHRINK) || fstatfs(fd, &file_system) ||
	    file_system.f_type != TMPFS_MAGIC || fstat(fd, &status))
		return false;
	*bytes = status.st_size;
	return true;
}

int shared_ring_open(struct shared_ring *ring, int fd)
{
	struct ring_header header;
	size_t bytes;
	void *memory;

	if (!is_safe_to_map(fd, &bytes) || file_read_at(fd, &header, sizeof(header), 0))
		return -EINVAL;
	if (header.version != RING_VERSION)
		return -EPROTONOSUPPORT;
	if (!header.chunk_count || header.chunk_count > RING_MAX_CHUNKS ||
	    bytes != ring_bytes(header.chunk_count))
		return -EINVAL;
	memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	if (memory == MAP_FAILED)
		return errno == ENOMEM ? -ENOMEM : -EINVAL;
	*ring = (struct shared_ring){
		.ring = ring_at(memory, header.chunk_count),
		.opened_at = header.opened_at - header.clock_offset,
		.clock_offset = header.clock_offset,
		.is_queued = must_calloc(header.chunk_count, sizeof(bool)),
	};
	return 0;
}

void shared_ring_close(struct shared_ring *ring)
{
	hash_map_for_each(entry, &ring->streams) {
		struct ring_stream *stream = entry->pointer;

		vector_free(&stream->chunks);
	}
	hash_map_free_with_pointers(&ring->streams);
	vector_free(&ring->ready);
	free(ring->is_queued);
	munmap(ring->ring.header, ring_bytes(ring->ring.chunk_count));
}

static void free_first_chunk(struct shared_ring *ring, struct ring_stream *stream)
{
	uint32_t index = stream->chunks.items[stream->first++].index;

	stream->position = 0;
	stream->is_past_gap = false;
	ring->is_queued[index] = false;
	ring->ring.states[index] = CHUNK_FREE;
	ring->ring.header->available++;
}

/* Fills in `stream->next`, and returns false if the chunk has nothing more for now. */
static bool read_in_chunk(struct shared_ring *ring, struct ring_stream *stream,
			  const struct ring_chunk *chunk)
{
	struct ring_record *record = &stream->next.record;
	uint32_t used = chunk->fill & FILL_BYTES_MASK;
	uint32_t gap_level = stream->is_past_gap ? RING_NO_GAP : chunk->gap_level;

	stream->next.tid = chunk->tid;
	/* What ended in the gap did so some time after the last record. */
	if (gap_level < RING_NO_GAP) {
		uint64_t time = record->time ? record->time : chunk->base - ring->clock_offset;

		*record =
			(struct ring_record){ .kind = RING_END, .level = gap_level, .time = time };
		return true;
	}
	stream->is_past_gap = true;
	if (stream->position >= used)
		return false;
	stream->next_length = ring_record_read(chunk, stream->position, used, record);
	record->time -= ring->clock_offset;
	/* A newer record may have overwritten a shorter one since the fill was read. */
	ring->is_damaged |= !stream->next_length && record->time <= ring->horizon;
	return !ring->is_damaged;
}

/* The time of the stream's next event, or UINT64_MAX if none is available. */
static uint64_t look_ahead(struct shared_ring *ring, struct ring_stream *stream)
{
	while (stream->first < stream->chunks.count && !ring->is_damaged) {
		uint32_t index = stream->chunks.items[stream->first].index;
		bool is_sealed = chunk_status_of(ring->ring.states[index]) == CHUNK_SEALED;

		if (read_in_chunk(ring, stream, &ring->ring.chunks[index]))
			return stream->next.record.time <= ring->horizon ? stream->next.record.time
									 : UINT64_MAX;
		if (!is_sealed)
			break;
		free_first_chunk(ring, stream);
	}
	return UINT64_MAX;
}

static int compare_sequences(const void *left, const void *right)
{
	return COMPARE(((const struct queued_chunk *)left)->sequence,
		       ((const struct queued_chunk *)right)->sequence);
}

static void queue_chunk(struct shared_ring *ring, struct queued_chunk queued)
{
	uint32_t thread = ring->ring.chunks[queued.index].thread;
	struct ring_stream *stream = hash_map_get_pointer(&ring->streams, thread);

	if (!stream) {
		stream = must_calloc(1, sizeof(*stream));
		hash_map_set_pointer(&ring->streams, thread, stream);
	}
	vector_push(&stream->chunks, queued);
	ring->is_queued[queued.index] = true;
	ring->chunks_seen++;
}

/* A chunk taken during the search waits for the next: the search may have missed the one before. */
static void find_new_chunks(struct shared_ring *ring)
{
	VECTOR(struct queued_chunk) found = { 0 };
	uint64_t cursor = ring->ring.header->cursor;

	for (uint32_t index = 0; index < MIN(cursor, ring->ring.chunk_count); index++) {
		struct queued_chunk queued = { .index = index };

		if (ring->is_queued[index] ||
		    chunk_status_of(ring->ring.states[index]) < CHUNK_OWNED)
			continue;
		/* Reading on through memory that was never written would allocate it. */
		if (!ring->ring.chunks[index].tid) {
			ring->is_damaged = true;
			break;
		}
		queued.sequence = ring->ring.chunks[index].sequence;
		if (queued.sequence < cursor)
			vector_push(&found, queued);
	}
	vector_sort(&found, compare_sequences);
	vector_for_each(queued, &found)
		queue_chunk(ring, *queued);
	vector_free(&found);
}

void shared_ring_poll(struct shared_ring *ring, uint64_t horizon)
{
	VECTOR(uint64_t) finished = { 0 };

	ring->horizon = horizon;
	ring->ring.header->horizon = horizon + ring->clock_offset;
	if (ring->ring.header->taken != ring->chunks_seen)
		find_new_chunks(ring);
	ring->ready.count = 0;
	hash_map_for_each(entry, &ring->streams) {
		struct ring_stream *stream = entry->pointer;

		time_heap_add(&ring->ready, look_ahead(ring, stream), stream);
		vector_splice(&stream->chunks, 0, stream->first, 0);
		stream->first = 0;
		if (!stream->chunks.count)
			vector_push(&finished, entry->key);
	}
	vector_for_each(thread, &finished) {
		struct ring_stream *stream = hash_map_get_pointer(&ring->streams, *thread);

		vector_free(&stream->chunks);
		free(stream);
		hash_map_remove(&ring->streams, *thread);
	}
	vector_free(&finished);
}

uint64_t shared_ring_next_time(const struct shared_ring *ring)
{
	return time_heap_first_time(&ring->ready);
}

struct shared_event shared_ring_take(struct shared_ring *ring)
{
	struct ring_stream *stream = ring->ready.items[0].pointer;
	struct shared_event event = stream->next;

	if (stream->is_past_gap)
		stream->position += stream->next_length;
	stream->is_past_gap = true;
	time_heap_retime_first(&ring->ready, look_ahead(ring, stream));
	return event;
}

bool shared_ring_has_more(const struct shared_ring *ring)
{
	hash_map_for_each(entry, &ring->streams) {
		const struct ring_stream *stream = entry->pointer;

		if (stream->first < stream->chunks.count &&
		    stream->next.record.time > ring->horizon)
			return true;
	}
	return false;
}

/* Returns the offset after the string. */
static uint64_t copy_string(const struct shared_ring *ring, uint64_t offset, char *copy)
{
	size_t length = 0;

	if (offset < RING_TEXTS_BYTES) {
		const char *text = ring->ring.texts + offset;

		length = strnlen(text, MIN(RING_TEXTS_BYTES - offset, RING_TEXT_MAX_LENGTH));
		memcpy(copy, text, length);
	}
	copy[length] = '\0';
	return offset + length + 1;
}

void shared_ring_text(const struct shared_ring *ring, uint64_t number, struct shared_text *text)
{
	copy_string(ring, copy_string(ring, number, text->category), text->name);
}
