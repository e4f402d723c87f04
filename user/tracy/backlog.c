#include "tracy/backlog.h"

#include <lz4.h>
#include <sys/eventfd.h>

struct backlog_chunk {
	struct backlog_chunk *next;
	struct event_count count;
	uint64_t first_time;
	int plain_bytes;
	int stored_bytes;
	char stored[];
};

static size_t size_of(const struct backlog_chunk *chunk)
{
	return sizeof(*chunk) + chunk->stored_bytes;
}

static struct backlog_chunk *compress(const struct buffer *records)
{
	int max_bytes = LZ4_compressBound((int)records->count);
	AUTO_FREE char *stored = must_realloc(NULL, max_bytes, 1);
	int length = LZ4_compress_default((const char *)records->items, stored, (int)records->count,
					  max_bytes);
	struct backlog_chunk *chunk = must_calloc(1, sizeof(*chunk) + length);

	chunk->plain_bytes = (int)records->count;
	chunk->stored_bytes = length;
	memcpy(chunk->stored, stored, length);
	return chunk;
}

static struct backlog_chunk *remove_oldest(struct backlog *backlog)
{
	struct backlog_chunk *chunk = backlog->oldest;

	backlog->oldest = chunk->next;
	backlog->bytes -= size_of(chunk);
	pthread_cond_signal(&backlog->has_space);
	return chunk;
}

static void drop_oldest(struct backlog *backlog)
{
	AUTO_FREE struct backlog_chunk *chunk = remove_oldest(backlog);

	backlog->dropped.events += chunk->count.events;
	backlog->dropped.samples += chunk->count.samples;
}

void backlog_put(struct backlog *backlog, const struct buffer *records, struct event_count count,
		 uint64_t first_time, uint64_t last_time)
{
	struct backlog_chunk *chunk = compress(records);

	chunk->count = count;
	chunk->first_time = first_time;
	pthread_mutex_lock(&backlog->lock);
	while (backlog->oldest && backlog->bytes + size_of(chunk) > backlog->max_bytes) {
		if (backlog->lossless)
			pthread_cond_wait(&backlog->has_space, &backlog->lock);
		else
			drop_oldest(backlog);
	}
	if (backlog->oldest)
		backlog->newest->next = chunk;
	else
		backlog->oldest = chunk;
	backlog->newest = chunk;
	backlog->bytes += size_of(chunk);
	backlog->last_time = last_time;
	if (backlog->abandoned)
		drop_oldest(backlog);
	pthread_mutex_unlock(&backlog->lock);
	eventfd_write(backlog->wake_fd, 1);
}

bool backlog_take(struct backlog *backlog, struct buffer *records, struct event_count *dropped)
{
	AUTO_FREE struct backlog_chunk *chunk = NULL;

	pthread_mutex_lock(&backlog->lock);
	if (backlog->oldest) {
		chunk = remove_oldest(backlog);
		*dropped = backlog->dropped;
		backlog->dropped = (struct event_count){ 0 };
	}
	pthread_mutex_unlock(&backlog->lock);
	if (!chunk)
		return false;
	vector_reserve(records, (size_t)chunk->plain_bytes);
	records->count = LZ4_decompress_safe(chunk->stored, (char *)records->items,
					     chunk->stored_bytes, chunk->plain_bytes);
	return true;
}

uint64_t backlog_start(struct backlog *backlog)
{
	uint64_t start;

	pthread_mutex_lock(&backlog->lock);
	start = backlog->oldest ? backlog->oldest->first_time : backlog->last_time;
	pthread_mutex_unlock(&backlog->lock);
	return start;
}

void backlog_abandon(struct backlog *backlog)
{
	pthread_mutex_lock(&backlog->lock);
	backlog->abandoned = true;
	while (backlog->oldest)
		drop_oldest(backlog);
	pthread_mutex_unlock(&backlog->lock);
}
