/* What a wait was on. A switch or a wake-up carries one word; a file's description is sent once. */
#pragma once

#include "bpf/abi/records.h"

enum {
	/* The word has a class in its top byte, and below that what the class says. */
	RESOURCE_CLASS_SHIFT = 56,
	/* Each producer remembers this many descriptions, and so does user space for it. */
	DESCRIPTION_SLOTS = 1024,
	DESCRIPTION_TEXT_BYTES = 1024,
	MAX_PATH_STEPS = 64,
};

#define RESOURCE_VALUE_MASK ((1ULL << RESOURCE_CLASS_SHIFT) - 1)

enum resource_class {
	ON_NOTHING,
	/* Its address. */
	ON_FUTEX,
	/* A hash, which a description has explained. */
	ON_FILE,
	/* The waker, if that is a child. */
	ON_CHILD,
};

enum file_type {
	/* The text has the path's names, from the last to the first, each with a zero byte. */
	FILE_AT_PATH,
	/* The same, but its first names did not fit. */
	FILE_AT_LONG_PATH,
	/* The text is a name such as "[eventfd]". */
	FILE_ANONYMOUS,
	FILE_PIPE,
	/* The text is sun_path, its own or else its peer's. It is empty for a pair. */
	FILE_UNIX_SOCKET,
	FILE_OTHER_SOCKET,
};

/* Sent only up to the end of its text. */
struct description_record {
	struct record_header header;
	__u64 resource;
	__u64 inode;
	__u16 type;
	__u16 text_bytes;
	/* The rest is for a socket. */
	__u16 family;
	__u16 protocol;
	__u16 local_port;
	/* In network order. */
	__u16 remote_port;
	/* It listens, or was accepted. */
	__u32 is_server;
	__u8 local_address[16];
	__u8 remote_address[16];
	char text[DESCRIPTION_TEXT_BYTES];
};

/* `previous` had the CPU; it is empty if none did. If that is unknown, the header comes alone. */
struct switch_in_record {
	struct record_header header;
	char previous[TASK_NAME_BYTES];
};

SHARED_INLINE __u64 resource_word(enum resource_class class, __u64 value)
{
	return (__u64) class << RESOURCE_CLASS_SHIFT | (value & RESOURCE_VALUE_MASK);
}
