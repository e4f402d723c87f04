#include "export/file_stream.h"

#include <errno.h>
#include <semaphore.h>
#include <zlib.h>

#include "base/thread.h"

enum {
	/* The largest protobuf message must fit: a stack, at a few bytes for each frame. */
	BUFFER_BYTES = 1 << 20,
	/* Added to the window's bits, it asks zlib for gzip's header and trailer. */
	WITH_GZIP_WRAPPER = 16,
	ZLIB_MEMORY_LEVEL = 8,
};

struct file_writer {
	FILE *out;
	enum compression compression;
	z_stream deflater;
	/* The thread's from a post of `filled` to the next of `emptied`. */
	struct buffer pending;
	sem_t filled;
	sem_t emptied;
	bool is_closing;
	bool has_thread;
	pthread_t thread;
};

static void *allocate_for_zlib(void *context, unsigned int count, unsigned int size)
{
	(void)context;
	return must_calloc(count, size);
}

static void deflate_pending(struct file_writer *writer, int flush)
{
	unsigned char compressed[64 * 1024];

	writer->deflater.next_in = writer->pending.items;
	writer->deflater.avail_in = writer->pending.count;
	do {
		writer->deflater.next_out = compressed;
		writer->deflater.avail_out = sizeof(compressed);
		deflate(&writer->deflater, flush);
		fwrite(compressed, 1, sizeof(compressed) - writer->deflater.avail_out, writer->out);
	} while (!writer->deflater.avail_out);
}

static void write_pending(struct file_writer *writer)
{
	if (writer->compression == GZIP)
		deflate_pending(writer, Z_NO_FLUSH);
	else
		fwrite(writer->pending.items, 1, writer->pending.count, writer->out);
	writer->pending.count = 0;
}

static void take(sem_t *semaphore)
{
	while (sem_wait(semaphore))
		continue;
}

static void *run_writer(void *context)
{
	struct file_writer *writer = context;

	for (take(&writer->filled); !writer->is_closing; take(&writer->filled)) {
		write_pending(writer);
		sem_post(&writer->emptied);
	}
	return NULL;
}

static int hand_over(void *context, const void *bytes, size_t length)
{
	struct file_writer *writer = context;

	take(&writer->emptied);
	if (ferror(writer->out)) {
		sem_post(&writer->emptied);
		return -EIO;
	}
	buffer_append(&writer->pending, bytes, length);
	if (!writer->has_thread)
		write_pending(writer);
	sem_post(writer->has_thread ? &writer->filled : &writer->emptied);
	return 0;
}

struct stream file_stream_open(FILE *out, enum compression compression)
{
	struct file_writer *writer = must_calloc(1, sizeof(*writer));
	struct error ignored;

	writer->out = out;
	writer->compression = compression;
	writer->deflater.zalloc = allocate_for_zlib;
	if (compression == GZIP)
		deflateInit2(&writer->deflater, Z_BEST_SPEED, Z_DEFLATED,
			     MAX_WBITS + WITH_GZIP_WRAPPER, ZLIB_MEMORY_LEVEL, Z_DEFAULT_STRATEGY);
	sem_init(&writer->filled, 0, 0);
	sem_init(&writer->emptied, 0, 1);
	writer->has_thread =
		!thread_start(&writer->thread, "export", 0, run_writer, writer, &ignored);
	return (struct stream){ must_calloc(BUFFER_BYTES, 1), BUFFER_BYTES, hand_over,
				.context = writer };
}

int file_stream_close(struct stream *stream)
{
	struct file_writer *writer = stream->context;
	int error = stream_flush(stream);

	take(&writer->emptied);
	writer->is_closing = true;
	sem_post(&writer->filled);
	if (writer->has_thread)
		pthread_join(writer->thread, NULL);
	if (writer->compression == GZIP) {
		deflate_pending(writer, Z_FINISH);
		deflateEnd(&writer->deflater);
	}
	buffer_free(&writer->pending);
	free(writer);
	free(stream->bytes);
	return error;
}

static int append_to_buffer(void *buffer, const void *bytes, size_t length)
{
	buffer_append(buffer, bytes, length);
	return 0;
}

struct stream stream_into_buffer(struct buffer *buffer, uint8_t *spare, size_t spare_bytes)
{
	return (struct stream){ spare, spare_bytes, append_to_buffer, .context = buffer };
}
