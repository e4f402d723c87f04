#include "export/html_page.h"

#include <errno.h>
#define ZLIB_CONST
#include <zlib.h>

#include "base/embed.h"
#include "base/text.h"
#include "export/file_stream.h"

EMBED_FILE(viewer_page, "viewer.html");

enum {
	/* A multiple of 3, so that only the last chunk of base64 is padded. */
	CHUNK_BYTES = 3 * 16384,
	LENGTH_BYTES = 4,
	DEFLATE_LEVEL = 4,
	PROBE_BYTES = 32768,
};

struct html_page {
	FILE *out;
	z_stream deflater;
	int error;
	uint8_t deflated[CHUNK_BYTES];

	struct json json;
	struct stream json_stream;
	uint8_t json_bytes[BUFSIZ];
	struct buffer object;
};

static void write_base64(struct html_page *page)
{
	static const char digits[] =
		"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
	size_t length = CHUNK_BYTES - page->deflater.avail_out;
	char text[CHUNK_BYTES / 3 * 4];
	size_t count = 0;

	memset(page->deflated + length, 0, CHUNK_BYTES - length);
	for (size_t at = 0; at < length; at += 3) {
		const uint8_t *bytes = page->deflated + at;
		uint32_t bits = bytes[0] << 16 | bytes[1] << 8 | bytes[2];

		for (int shift = 18; shift >= 0; shift -= 6)
			text[count++] = digits[bits >> shift & 63];
	}
	if (length % 3)
		memset(text + count - (3 - length % 3), '=', 3 - length % 3);
	fwrite(text, 1, count, page->out);
	page->deflater.next_out = page->deflated;
	page->deflater.avail_out = CHUNK_BYTES;
}

static void deflate_bytes(struct html_page *page, const void *bytes, size_t length, int flush)
{
	page->deflater.next_in = bytes;
	page->deflater.avail_in = length;
	while (!page->error) {
		deflate(&page->deflater, flush);
		if (page->deflater.avail_out)
			return;
		write_base64(page);
	}
}

static void write_sized(struct html_page *page, const void *bytes, size_t length)
{
	AUTO_BUFFER struct buffer header = { 0 };

	if (length > UINT32_MAX)
		page->error = -EFBIG;
	buffer_append_fixed(&header, length, LENGTH_BYTES);
	deflate_bytes(page, header.items, header.count, Z_NO_FLUSH);
	deflate_bytes(page, bytes, length, Z_NO_FLUSH);
}

/* In bytes that hardly repeat, looking for matches takes twice as long and gains nothing. */
static int choose_strategy(const struct buffer *contents)
{
	uint8_t packed[PROBE_BYTES / 2];
	uLongf length = sizeof(packed);

	if (contents->count < PROBE_BYTES ||
	    compress2(packed, &length, contents->items + (contents->count - PROBE_BYTES) / 2,
		      PROBE_BYTES, Z_BEST_SPEED) == Z_OK)
		return Z_FILTERED;
	return Z_HUFFMAN_ONLY;
}

static void add_section(struct html_page *page, const char *name, struct buffer *contents)
{
	deflate_bytes(page, NULL, 0, Z_BLOCK);
	deflateParams(&page->deflater, DEFLATE_LEVEL, choose_strategy(contents));
	write_sized(page, name, strlen(name));
	write_sized(page, contents->items, contents->count);
	buffer_free(contents);
}

struct html_page *html_page_open(FILE *out)
{
	struct html_page *page = must_calloc(1, sizeof(*page));

	page->out = out;
	page->json_stream =
		stream_into_buffer(&page->object, page->json_bytes, sizeof(page->json_bytes));
	if (deflateInit2(&page->deflater, DEFLATE_LEVEL, Z_DEFLATED, MAX_WBITS, MAX_MEM_LEVEL,
			 Z_FILTERED) != Z_OK)
		page->error = -ENOMEM;
	page->deflater.next_out = page->deflated;
	page->deflater.avail_out = CHUNK_BYTES;
	fputs(viewer_page, out);
	fputs("<script id=\"payload\" type=\"text/plain\">", out);
	return page;
}

void html_page_add_column(struct html_page *page, const char *name, struct html_column *column)
{
	AUTO_FREE char *tails_name = must_format("%s, tails", name);

	add_section(page, name, &column->heads);
	add_section(page, tails_name, &column->tails);
}

struct json *html_page_open_object(struct html_page *page)
{
	page->json = (struct json){ .stream = &page->json_stream };
	json_open_object(&page->json, NULL);
	return &page->json;
}

void html_page_close_object(struct html_page *page, const char *name)
{
	json_close_object(&page->json);
	stream_flush(&page->json_stream);
	add_section(page, name, &page->object);
}

void html_write_text(struct json *json, const char *key, const char *text)
{
	AUTO_FREE char *printable = text_printable(text);

	json_string(json, key, printable);
}

void html_write_unit(struct json *json, const struct unit *unit)
{
	json_open_object(json, "unit");
	json_string(json, "name", unit->name);
	json_string(json, "singular", unit->singular);
	json_bool(json, "is_time", unit->is_time);
	json_close_object(json);
}

int html_page_close(struct html_page *page)
{
	int error = page->error;

	deflate_bytes(page, NULL, 0, Z_FINISH);
	write_base64(page);
	fputs("</script>\n", page->out);
	deflateEnd(&page->deflater);
	free(page);
	return error;
}
