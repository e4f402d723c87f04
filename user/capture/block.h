/* The capture file's framing: a file header, then checksummed blocks. See docs/capture-format.md.
 */
#pragma once

#include "base/bytes.h"
#include "base/error.h"

enum {
	CAPTURE_VERSION = 2,
	CAPTURE_HEADER_BYTES = 12,
	BLOCK_HEADER_BYTES = 44,
	/* Bounds what a reader allocates; writers stay far below it. */
	BLOCK_MAX_BYTES = 64 << 20,
	/* A payload is at most this many times its stored size, so that a small file cannot take
	 * much memory to read. Writers pad the rare block that packs better. */
	BLOCK_MAX_EXPANSION = 64,
};

enum block_type {
	BLOCK_SEGMENT = 1,
	BLOCK_NAMES = 2,
	BLOCK_EVENTS = 3,
	BLOCK_END = 4,
	BLOCK_LINES = 5,
	/* Events that restate the live threads, for a reader that starts here. Others pass it over.
	 */
	BLOCK_CHECKPOINT = 6,
};

struct block {
	uint32_t type;
	/* Tells apart the segments of a file even when the block that opens one is damaged. */
	uint32_t segment;
	uint64_t first_time;
	uint64_t last_time;
	/* The rest is filled in by reading. */
	uint32_t stored_bytes;
	uint32_t payload_bytes;
	uint64_t file_offset;
	/* Of the stored bytes. */
	uint32_t checksum;
	/* The reader has no use for it. */
	bool is_skipped;
	/* A checkpoint at which the reader starts. */
	bool is_entry;
};

/* Writing. */

struct ZSTD_CCtx_s;

void block_append_file_header(struct buffer *out);

/* Each part is compressed as its own zstd block, so that it gets its own entropy tables. */
void block_append(struct buffer *out, struct ZSTD_CCtx_s *compressor, const struct block *block,
		  const struct buffer *parts, size_t part_count);

/* Reading. */

struct byte_range {
	uint64_t start;
	uint64_t end;
};

struct block_index {
	uint32_t version;
	uint64_t file_bytes;
	/* Those whose checksum is right, in file order. */
	VECTOR(struct block) blocks;
	/* What lies between them. */
	VECTOR(struct byte_range) damage;
};

/* The version in a file header at the offset, or 0 if there is none. */
uint32_t block_file_version(int fd, uint64_t offset);

/* Returns whether an intact header starts at the offset. */
bool block_read_header(int fd, uint64_t offset, struct block *block);

/* Whether its stored bytes match their checksum. They are left in `stored`. */
bool block_is_intact(int fd, const struct block *block, struct buffer *stored);

enum block_check {
	CHECK_CONTENTS,
	/* Far quicker. The caller checks each block that it reads. */
	CHECK_HEADERS,
};

/* Finds every intact block of a seekable file; `name` is for messages. Refuses a file with a block
 * that is past the limits, since that is no accident. */
int block_index_build(struct block_index *index, int fd, const char *name, enum block_check check,
		      struct error *err);
void block_index_free(struct block_index *index);

/* Replaces the buffer's contents. Returns false if the payload cannot be read or decompressed. */
bool block_read_payload(int fd, const struct block *block, struct buffer *payload);
