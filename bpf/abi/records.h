/* What the BPF programs send through the ring. These structs never reach a file.
 *
 * Threads, processes and address spaces are known by serial numbers that are never reused. */
#pragma once

#include "bpf/abi/unwind.h"

enum {
	TASK_NAME_BYTES = 16,
	KERNEL_MAX_FRAMES = 127,
	COMMAND_MAX_BYTES = 2048,
	STACK_PAGE_BYTES = 4096,
	/* The most stack that is copied for a deferred walk, and the most when its top is unknown.
	 */
	STACK_COPY_MAX_BYTES = 2 << 20,
	STACK_COPY_BLIND_BYTES = 64 << 10,
	NO_SYSCALL = -1,
	/* The producer of the task iterator, which a CPU's own programs may interrupt. */
	PRODUCER_ITERATOR = 0xffff,
	/* From here on, the producers are the slots of stack/claimed_scratch.bpf.h. */
	FIRST_SLOT_PRODUCER = 0x8000,
	/* For each CPU, this many kernel stacks and as many user stacks. */
	STACK_CACHE_ENTRIES = 128,
	/* Of a goroutine's pprof labels, and of each key and value. */
	GO_MAX_LABELS = 16,
	GO_LABEL_MAX_BYTES = 127,
};

enum record_type {
	RECORD_TASK,       /* task_record, or exec_record for TASK_EXECUTED */
	RECORD_SAMPLE,     /* stack_record */
	RECORD_SWITCH_OUT, /* stack_record; `other` is the next thread, if it is watched */
	RECORD_SWITCH_IN,  /* switch_in_record */
	RECORD_WAKE,       /* stack_record; `other` and the stack are the waker's */
	RECORD_ASLEEP,     /* stack_record of a thread that was asleep before the recording */
	RECORD_VALUE,  /* stack_record; `other` is the kind, and the amount follows the frames */
	RECORD_CURSOR, /* cursor_record */
	RECORD_STACK_PAGE,      /* stack_page_record */
	RECORD_GOROUTINE,       /* goroutine_record */
	RECORD_DESCRIPTION,     /* description_record */
	RECORD_SIDE_STACK,      /* side_stack_record */
	RECORD_SIDE_DEFINITION, /* side_definition */
};

enum record_flags {
	/* A scheduler record of this thread was lost since its last one. */
	RECORD_AFTER_LOSS = 1 << 0,
	/* The same for the `other` thread of a switch. */
	RECORD_OTHER_AFTER_LOSS = 1 << 1,
	/* The waker is not followed; a struct outsider comes after the frames. */
	RECORD_OUTSIDER = 1 << 2,
	/* The waker was not on its own stack inside a system call: perhaps an interrupt. */
	RECORD_MAYBE_INTERRUPT = 1 << 3,
	/* Its producer's latest side stack belongs to it. */
	RECORD_HAS_SIDE_STACK = 1 << 7,
};

enum run_state {
	RUN_STATE_RUNNING,
	RUN_STATE_RUNNABLE,
	RUN_STATE_SLEEPING,
	RUN_STATE_UNINTERRUPTIBLE,
	RUN_STATE_STOPPED,
	RUN_STATE_DEAD,
	RUN_STATE_THROTTLED,
};

struct record_header {
	/* CLOCK_MONOTONIC, read just before the record enters the ring. */
	__u64 time;
	__u8 type;
	__u8 flags;
	/* The CPU, or PRODUCER_ITERATOR. A producer's records arrive in the order they were made.
	 */
	__u16 producer;
	__u32 thread;
};

enum task_change {
	TASK_FOUND,
	TASK_CREATED,
	TASK_EXECUTED,
	TASK_RENAMED,
	TASK_UPDATED,
	TASK_EXITED,
};

/* Describes a thread in full, so that any one record makes up for earlier ones that were lost. */
struct task_record {
	struct record_header header;
	__u32 process;
	__u32 parent_process;
	__u32 creator;
	__u32 space;
	/* As the recorder's PID namespace sees them. */
	__u32 pid;
	__u32 tid;
	/* As the thread itself does; 0 if that is not known. */
	__u32 inner_tid;
	__s32 exit_code;
	__u8 change;
	__u8 watched;
	__u16 run_state;
	char name[TASK_NAME_BYTES];
};

struct exec_record {
	struct task_record task;
	/* The whole command line's length, which may be more than `command` holds. */
	__u32 command_length;
	char command[COMMAND_MAX_BYTES];
};

struct outsider {
	__u64 start_time;
	__u32 pid;
	__u32 tid;
	char name[TASK_NAME_BYTES];
};

/* Sent only up to its last frame. */
struct walked_stack {
	/* 0 if the thread has no user stack. */
	__u32 space;
	/* Of the mapping table that the walk used; 0 if there was none. */
	__u32 generation;
	__u16 kernel_count;
	__u16 user_count;
	__u16 status;
	/* An entry of the producer's stack cache, counted from 1; or 0. If the record has frames of
	 * that kind, they fill the entry. If not, the entry's frames are the stack. */
	__u8 kernel_entry;
	__u8 user_entry;
	/* Kernel frames, then user frames, each leaf first. */
	__u64 frames[KERNEL_MAX_FRAMES + UNWIND_MAX_FRAMES];
};

struct stack_record {
	struct record_header header;
	__u32 other;
	__s16 syscall;
	__u16 run_state;
	/* Of the wait that it begins or ends. See abi/resources.h. */
	__u64 resource;
	struct walked_stack stack;
};

/* Lets user space find a sleeping thread's side stack, and tell that it has not run since. */
struct thread_position {
	__u64 thread_pointer;
	__u64 switches;
};

/* Opens a deferred walk on its producer: stack pages follow, then the stack_record they belong to.
 */
struct cursor_record {
	struct record_header header;
	struct unwind_cursor cursor;
	struct thread_position position;
};

/* Sent only up to its last byte. */
struct stack_page_record {
	struct record_header header;
	__u64 address;
	__u8 bytes[STACK_PAGE_BYTES];
};

/* Describes its producer's next sample, whose `other` is then 1. Sent only up to its last byte. */
struct goroutine_record {
	struct record_header header;
	__u64 id;
	__u64 used_bytes;
	/* Keys and values in turn, each after a byte with its length. */
	__u8 labels[GO_MAX_LABELS * 2 * (1 + GO_LABEL_MAX_BYTES)];
};
