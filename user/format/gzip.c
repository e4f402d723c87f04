#include "format/gzip.h"

#include <errno.h>
#define ZLIB_CONST
#include <zlib.h>

#include "base/memory.h"

enum {
	/* Added to the window's bits, it asks zlib for gzip's header and trailer. */
	WITH_GZIP_WRAPPER = 16,
	MEMORY_LEVEL = 8,
};

struct gzip {
	z_stream deflater;
	FILE *out;
	unsigned char compressed[64 * 1024];
};

static void *allocate(void *context, unsigned int count, unsigned int size)
{
	(void)context;
	return must_calloc(count, size);
}

struct gzip *gzip_open(FILE *out)
{
	struct gzip *gzip = must_calloc(1, sizeof(*gzip));

	gzip->out = out;
	gzip->deflater.zalloc = allocate;
	deflateInit2(&gzip->deflater, Z_BEST_SPEED, Z_DEFLATED, MAX_WBITS + WITH_GZIP_WRAPPER,
		     MEMORY_LEVEL, Z_DEFAULT_STRATEGY);
	return gzip;
}

static void compress_input(struct gzip *gzip, int flush)
{
	do {
		gzip->deflater.next_out = gzip->compressed;
		gzip->deflater.avail_out = sizeof(gzip->compressed);
		deflate(&gzip->deflater, flush);
		fwrite(gzip->compressed, 1, sizeof(gzip->compressed) - gzip->deflater.avail_out,
		       gzip->out);
	} while (!gzip->deflater.avail_out);
}

int gzip_write(void *context, const void *bytes, size_t length)
{
	struct gzip *gzip = context;

	gzip->deflater.next_in = bytes;
	gzip->deflater.avail_in = length;
	compress_input(gzip, Z_NO_FLUSH);
	return ferror(gzip->out) ? -EIO : 0;
}

void gzip_close(struct gzip *gzip)
{
	compress_input(gzip, Z_FINISH);
	deflateEnd(&gzip->deflater);
	free(gzip);
}
