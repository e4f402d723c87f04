#include "capture/block.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <zlib.h>
#include <zstd.h>
#include <zstd_errors.h>

#include "base/file.h"
#include "base/text.h"

#define FILE_MAGIC "BPFPROF\0"
#define BLOCK_MAGIC \
	"\xb9"      \
	"BLK"

enum {
	FILE_MAGIC_BYTES = 8,
	BLOCK_MAGIC_BYTES = 4,
	CHECKSUM_BYTES = 4,
	SEARCH_BYTES = 4 << 10,
	SKIPPABLE_HEADER_BYTES = 8,
	/* Times the file's size. */
	MAX_CHECKSUMS_IN_VAIN = 4,
};

void block_append_file_header(struct buffer *out)
{
	buffer_append(out, FILE_MAGIC, FILE_MAGIC_BYTES);
	buffer_append_fixed(out, CAPTURE_VERSION, 4);
}

static void compress_part(struct buffer *out, ZSTD_CCtx *compressor, const struct buffer *part,
			  ZSTD_EndDirective directive)
{
	ZSTD_inBuffer input = { part->items, part->count, 0 };
	size_t unflushed;

	do {
		ZSTD_outBuffer output;

		vector_reserve(out, out->count + ZSTD_compressBound(part->count));
		output = (ZSTD_outBuffer){ out->items, out->capacity, out->count };
		unflushed = ZSTD_compressStream2(compressor, &output, &input, directive);
		/* The output buffer is large enough, so only an allocation can have failed. */
		if (ZSTD_isError(unflushed))
			fail_for_memory();
		out->count = output.pos;
	} while (unflushed);
}

static void pad_to_expansion_limit(struct buffer *stored, size_t payload_bytes)
{
	size_t min_bytes = (payload_bytes + BLOCK_MAX_EXPANSION - 1) / BLOCK_MAX_EXPANSION;
	size_t end = MAX(min_bytes, stored->count + SKIPPABLE_HEADER_BYTES);

	if (stored->count >= min_bytes)
		return;
	buffer_append_fixed(stored, ZSTD_MAGIC_SKIPPABLE_START, 4);
	buffer_append_fixed(stored, end - stored->count - 4, 4);
	vector_extend_to(stored, end);
}

void block_append(struct buffer *out, ZSTD_CCtx *compressor, const struct block *block,
		  const struct buffer *parts, size_t part_count)
{
	AUTO_BUFFER struct buffer stored = { 0 };
	size_t header_start = out->count;
	size_t payload_bytes = 0;

	for (size_t index = 0; index < part_count; index++)
		payload_bytes += parts[index].count;
	ZSTD_CCtx_setPledgedSrcSize(compressor, payload_bytes);
	for (size_t index = 0; index < part_count; index++)
		compress_part(&stored, compressor, &parts[index],
			      index + 1 < part_count ? ZSTD_e_flush : ZSTD_e_end);
	pad_to_expansion_limit(&stored, payload_bytes);

	buffer_append(out, BLOCK_MAGIC, BLOCK_MAGIC_BYTES);
	buffer_append_fixed(out, block->type, 4);
	buffer_append_fixed(out, block->segment, 4);
	buffer_append_fixed(out, stored.count, 4);
	buffer_append_fixed(out, payload_bytes, 4);
	buffer_append_fixed(out, block->first_time, 8);
	buffer_append_fixed(out, block->last_time, 8);
	buffer_append_fixed(out, crc32_z(0, stored.items, stored.count), CHECKSUM_BYTES);
	buffer_append_fixed(out, crc32_z(0, out->items + header_start, out->count - header_start),
			    CHECKSUM_BYTES);
	buffer_append(out, stored.items, stored.count);
}

static bool read_stored(int fd, const struct block *block, struct buffer *stored)
{
	vector_reserve(stored, block->stored_bytes);
	stored->count = block->stored_bytes;
	return !file_read_at(fd, stored->items, stored->count,
			     block->file_offset + BLOCK_HEADER_BYTES);
}

bool block_read_header(int fd, uint64_t offset, struct block *block)
{
	uint8_t bytes[BLOCK_HEADER_BYTES] = { 0 };
	struct slice header = slice_of(bytes, sizeof(bytes));

	if (file_read_at(fd, bytes, sizeof(bytes), offset) ||
	    memcmp(bytes, BLOCK_MAGIC, BLOCK_MAGIC_BYTES) != 0)
		return false;
	slice_take(&header, BLOCK_MAGIC_BYTES);
	block->file_offset = offset;
	block->type = slice_fixed(&header, 4);
	block->segment = slice_fixed(&header, 4);
	block->stored_bytes = slice_fixed(&header, 4);
	block->payload_bytes = slice_fixed(&header, 4);
	block->first_time = slice_fixed(&header, 8);
	block->last_time = slice_fixed(&header, 8);
	block->checksum = slice_fixed(&header, CHECKSUM_BYTES);
	return slice_fixed(&header, CHECKSUM_BYTES) ==
	       crc32_z(0, bytes, sizeof(bytes) - CHECKSUM_BYTES);
}

bool block_is_intact(int fd, const struct block *block, struct buffer *stored)
{
	return read_stored(fd, block, stored) &&
	       crc32_z(0, stored->items, stored->count) == block->checksum;
}

static bool is_past_limits(const struct block *block)
{
	return MAX(block->stored_bytes, block->payload_bytes) > BLOCK_MAX_BYTES ||
	       block->payload_bytes > (uint64_t)block->stored_bytes * BLOCK_MAX_EXPANSION;
}

static int refuse_block(const struct block *block, const char *name, struct error *err)
{
	return error_set(
		err, EFBIG,
		"%s has a block at byte %" PRIu64 " that is past the limits: it stores %s "
		"bytes, and claims %s unpacked\n"
		"  bpfprof writes at most %d MiB, and %d times what is stored; record again",
		name, block->file_offset, text_count(block->stored_bytes).text,
		text_count(block->payload_bytes).text, BLOCK_MAX_BYTES >> 20, BLOCK_MAX_EXPANSION);
}

/* Where the next block magic is, from `offset` on, or the end of the file. */
static uint64_t find_magic(int fd, uint64_t offset, uint64_t file_bytes)
{
	uint8_t window[SEARCH_BYTES];

	while (offset + BLOCK_HEADER_BYTES <= file_bytes) {
		size_t length = MIN(sizeof(window), file_bytes - offset);
		const uint8_t *found = NULL;

		if (!file_read_at(fd, window, length, offset))
			found = memmem(window, length, BLOCK_MAGIC, BLOCK_MAGIC_BYTES);
		if (found)
			return offset + (found - window);
		offset += length - (BLOCK_MAGIC_BYTES - 1);
	}
	return file_bytes;
}

static void note_damage(struct block_index *index, uint64_t start, uint64_t end)
{
	if (index->damage.count && vector_last(&index->damage)->end == start)
		vector_last(&index->damage)->end = end;
	else
		vector_push(&index->damage, (struct byte_range){ start, end });
}

uint32_t block_file_version(int fd, uint64_t offset)
{
	uint8_t bytes[CAPTURE_HEADER_BYTES] = { 0 };
	struct slice version = slice_of(bytes + FILE_MAGIC_BYTES, 4);

	if (file_read_at(fd, bytes, sizeof(bytes), offset) ||
	    memcmp(bytes, FILE_MAGIC, FILE_MAGIC_BYTES) != 0)
		return 0;
	return slice_fixed(&version, 4);
}

static bool is_known_version(uint32_t version)
{
	return version >= 1 && version <= CAPTURE_VERSION;
}

/* After a bad checksum the search goes on inside the block, which may have been cut and had another
 * capture joined to it. Headers that overlap could make that take quadratic time. */
static int scan_blocks(struct block_index *index, int fd, const char *name, enum block_check check,
		       struct error *err)
{
	AUTO_BUFFER struct buffer stored = { 0 };
	uint64_t read_in_vain = 0;

	for (uint64_t offset = 0, next; offset < index->file_bytes; offset = next) {
		struct block block = { 0 };
		bool has_header = block_read_header(fd, offset, &block);

		if (has_header && is_past_limits(&block))
			return refuse_block(&block, name, err);
		next = offset + BLOCK_HEADER_BYTES + block.stored_bytes;
		has_header &= next <= index->file_bytes;
		if (has_header &&
		    (check == CHECK_HEADERS || block_is_intact(fd, &block, &stored))) {
			vector_push(&index->blocks, block);
		} else if (is_known_version(block_file_version(fd, offset))) {
			/* Also further in, where captures were joined with cat. */
			next = offset + CAPTURE_HEADER_BYTES;
		} else {
			read_in_vain += has_header ? block.stored_bytes : 0;
			if (!has_header ||
			    read_in_vain <= MAX_CHECKSUMS_IN_VAIN * index->file_bytes)
				next = find_magic(fd, offset + 1, index->file_bytes);
			note_damage(index, offset, next);
		}
	}
	return 0;
}

static int refuse_other_file(int fd, const char *name, uint64_t file_bytes, struct error *err)
{
	static const char perf_magic[] = "PERFILE2";
	char start[sizeof(perf_magic)] = "";

	file_read_at(fd, start, strlen(perf_magic), 0);
	if (!file_bytes)
		error_set(err, EINVAL, "%s is empty, not a bpfprof capture", name);
	else if (!strcmp(start, perf_magic))
		error_set(err, EINVAL, "%s was written by perf, and is not a bpfprof capture",
			  name);
	else
		error_set(err, EINVAL, "%s is not a bpfprof capture", name);
	return error_append(err, "\n  record one with: bpfprof -o FILE -- COMMAND");
}

int block_index_build(struct block_index *index, int fd, const char *name, enum block_check check,
		      struct error *err)
{
	struct stat status;

	*index = (struct block_index){ .version = block_file_version(fd, 0) };
	if (fstat(fd, &status))
		return error_set(err, errno, "cannot read %s: %s", name, strerror(errno));
	if (index->version > CAPTURE_VERSION)
		return error_set(err, ENOTSUP,
				 "%s has capture format %u, and this bpfprof reads up to %d\n"
				 "  open it with a newer bpfprof",
				 name, index->version, CAPTURE_VERSION);
	index->file_bytes = status.st_size;
	if (scan_blocks(index, fd, name, check, err))
		return -err->code;
	/* Only the contents tell where the damage begins. */
	if (check == CHECK_HEADERS && index->damage.count) {
		block_index_free(index);
		if (scan_blocks(index, fd, name, CHECK_CONTENTS, err))
			return -err->code;
	}
	if (index->blocks.count) {
		index->version = index->version ? index->version : CAPTURE_VERSION;
		return 0;
	}
	if (!index->version)
		return refuse_other_file(fd, name, index->file_bytes, err);
	return error_set(err, EINVAL,
			 "%s is cut short or damaged, and has no intact block\n"
			 "  copy it again, or record again",
			 name);
}

void block_index_free(struct block_index *index)
{
	vector_free(&index->blocks);
	vector_free(&index->damage);
}

bool block_read_payload(int fd, const struct block *block, struct buffer *payload)
{
	AUTO_BUFFER struct buffer stored = { 0 };
	size_t result;

	if (!read_stored(fd, block, &stored))
		return false;
	vector_reserve(payload, block->payload_bytes);
	payload->count = block->payload_bytes;
	result = ZSTD_decompress(payload->items, payload->count, stored.items, stored.count);
	if (ZSTD_getErrorCode(result) == ZSTD_error_memory_allocation)
		fail_for_memory();
	return result == payload->count;
}
