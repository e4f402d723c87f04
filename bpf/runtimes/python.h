/* What CPython's walker shares with user space. */
#pragma once

#include "bpf/abi/side_stack.h"

enum {
	/* No field that is read lies further into its struct. */
	PYTHON_OBJECT_BYTES = 256,
	PYTHON_NAME_BYTES = 512,
	PYTHON_FILE_BYTES = 2048,
	PYTHON_TABLE_BYTES = 24 << 10,
};

/* How the native calls of the interpreter show among its frames. */
enum python_entries {
	/* To 3.10: each frame has its own. */
	PYTHON_ENTRY_ALWAYS,
	/* 3.11: a frame has a flag. */
	PYTHON_ENTRY_FLAG,
	/* From 3.12: each call adds a frame with no code, which its owner tells apart. */
	PYTHON_ENTRY_FRAME,
};

/* Offsets in bytes, unless noted. */
struct python_layout {
	/* Addresses in the file. `gil` is 0 from 3.12, when each interpreter points to one. */
	__u64 first_interpreter;
	__u64 gil;
	__u8 minor_version;
	/* An enum python_entries. */
	__u8 entries;
	/* The thread state points to a _PyCFrame, and that to the frame. */
	bool has_cframes;
	/* The last frame is an entry frame that stands for no call. */
	bool has_base_frame;

	__u16 interpreter_next;
	__u16 interpreter_threads;
	__u16 interpreter_gil;
	__u16 gil_holder;
	__u16 gil_locked;

	__u16 state_bytes;
	__u16 state_next;
	__u16 state_interpreter;
	__u16 state_thread_id;
	__u16 state_frame;
	__u16 cframe_frame;

	__u16 frame_bytes;
	__u16 frame_previous;
	__u16 frame_code;
	__u16 frame_instruction;
	/* Of the flag, or of the owner. */
	__u16 frame_entry;
	/* These two are 0 unless each thread has its own copy of the bytecode. */
	__u16 frame_copy;
	__u16 code_copies;

	__u16 code_bytes;
	__u16 code_name;
	__u16 code_file;
	__u16 code_table;
	__u16 code_first_line;
	__u16 code_flags;
	__u16 code_instructions;

	/* A string's or a bytes object's length follows the type, which ends the header. */
	__u16 header_bytes;
	__u16 ascii_text;
	__u16 wide_text;
	/* The bit at which a string's state has its kind. */
	__u16 kind_shift;
};

struct python_process {
	__u64 bias;
	union {
		struct python_layout layout;
		__u64 words[12];
	};
};

_Static_assert(sizeof(struct python_process) == sizeof(struct side_process), "they are one");

struct python_text {
	__u16 bytes;
	/* Of a character: 1, 2 or 4. */
	__u16 width;
};

/* Sent only up to its last byte, rounded up to a word. */
struct python_definition {
	struct side_definition head;
	__u32 first_line;
	__u32 flags;
	struct python_text name;
	struct python_text file;
	__u32 table_bytes;
	__u32 minor_version;
	/* The name, the file and the line table, with nothing between them. */
	__u8 bytes[PYTHON_NAME_BYTES + PYTHON_FILE_BYTES + PYTHON_TABLE_BYTES];
};
