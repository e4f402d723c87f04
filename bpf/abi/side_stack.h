/* Side stacks: the calls that an interpreter keeps in its own memory, beside the machine's stack.
 *
 * Their walkers are programs of their own, loaded when a process first needs one. A walker sends a
 * side stack just before the record that it belongs to, and each function's definition before that.
 */
#pragma once

#include "bpf/abi/records.h"

enum side_walker {
	SIDE_WALKER_PYTHON,
	SIDE_WALKER_COUNT,
};

enum {
	SIDE_MAX_FRAMES = 2048,
	SIDE_MAX_PROCESSES = 16384,
	/* The walker and user space both keep a function under its id modulo this. */
	SIDE_FUNCTION_SLOTS = 65536,
	/* An interpreter's lock, with its mutexes and condition variables, for any C library. */
	SIDE_LOCK_BYTES = 240,

	/* A frame is one word: a function's id, a position in its code, and the entry bit. */
	SIDE_ID_SHIFT = 20,
	SIDE_POSITION_SHIFT = 1,
	SIDE_POSITION_UNKNOWN = (1 << (SIDE_ID_SHIFT - SIDE_POSITION_SHIFT)) - 1,
	/* The outermost frame of one native call of the interpreter. */
	SIDE_ENTRY = 1,

	SIDE_ID_UNKNOWN = 0,
	/* The interpreter's own bookkeeping, which is no call. */
	SIDE_ID_HIDDEN = 1,
};

SHARED_INLINE __u64 side_frame(__u64 id, __u64 position)
{
	if (position > SIDE_POSITION_UNKNOWN)
		position = SIDE_POSITION_UNKNOWN;
	return id << SIDE_ID_SHIFT | position << SIDE_POSITION_SHIFT;
}

/* Never one of the two special ids. */
SHARED_INLINE __u64 side_id_of_hash(__u64 hash)
{
	return (hash | 1ULL << 63) >> SIDE_ID_SHIFT;
}

/* What a walker knows of a process. */
struct side_process {
	/* Added to the addresses in the interpreter's file. */
	__u64 bias;
	/* A struct of the runtime's. */
	__u64 layout[12];
};

/* A walker's arguments and result. */
struct side_request {
	__u64 thread_pointer;
	/* The futex that the thread is going to sleep on, or 0. */
	__u64 futex;
	__u32 thread;
	__u32 space;
	/* Stands in for a forked space that user space has not yet heard of. */
	__u32 ancestor_space;
	__u8 record_type;
	bool was_sent;
};

/* For an interpreter that runs one thread at a time. */
enum side_lock {
	SIDE_LOCK_UNUSED,
	SIDE_LOCK_HELD,
	SIDE_LOCK_AWAITED,
};

/* Sent only up to its last frame. */
struct side_stack_record {
	struct record_header header;
	/* The interpreter's names for this thread, and for the one that last took its lock. */
	__u64 state;
	__u64 holder_state;
	/* 0 if the walker did not look at the lock. */
	__u64 lock_address;
	__u16 count;
	/* An enum unwind_status. */
	__u16 status;
	/* An enum side_lock. */
	__u32 lock;
	/* Leaf first. */
	__u64 frames[SIDE_MAX_FRAMES];
};

/* Starts a struct of the runtime's, with what is needed to name the function's frames. */
struct side_definition {
	struct record_header header;
	__u64 id;
};
