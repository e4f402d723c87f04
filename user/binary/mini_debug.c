#include "binary/mini_debug.h"

#include <lzma.h>
#include <sys/mman.h>

#include "base/file.h"

enum {
	MAX_UNPACKED_BYTES = 64 << 20,
	/* xz -9 needs 65 MiB, and touches only what it unpacks. */
	MAX_DECODER_BYTES = 128 << 20,
	PIECE_BYTES = 64 << 10,
};

static bool unpack(lzma_stream *stream, int fd)
{
	uint8_t piece[PIECE_BYTES];
	lzma_ret result = lzma_stream_decoder(stream, MAX_DECODER_BYTES, 0);

	while (result == LZMA_OK && stream->total_out < MAX_UNPACKED_BYTES) {
		stream->next_out = piece;
		stream->avail_out = sizeof(piece);
		result = lzma_code(stream, LZMA_FINISH);
		if (file_write_all(fd, piece, sizeof(piece) - stream->avail_out))
			return false;
	}
	return result == LZMA_STREAM_END;
}

int mini_debug_open(const struct elf_file *binary)
{
	struct slice packed =
		elf_file_section_bytes(binary, MINI_DEBUG_SECTION, MAX_UNPACKED_BYTES);
	AUTO_CLOSE int fd = packed.left ? memfd_create("mini-debug", MFD_CLOEXEC) : -1;
	lzma_stream stream = { .next_in = packed.next, .avail_in = packed.left };
	bool unpacked = fd >= 0 && unpack(&stream, fd);

	lzma_end(&stream);
	return unpacked ? file_release(&fd) : -1;
}
