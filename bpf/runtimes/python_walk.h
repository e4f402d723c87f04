/* Finds a thread's CPython frames, and copies what names them. The same code runs in the kernel and
 * on the host. Nothing that it reads is trusted.
 *
 * The including file defines python_read() and python_identify(), and runs the loops. */
#pragma once

#include "bpf/runtimes/python.h"

#ifdef __bpf__
#define PYTHON_STAGE __noinline
#else
#define PYTHON_STAGE static inline
#endif

enum {
	PYTHON_MAX_STATES = 8192,
	/* Each frame may have an entry frame. */
	PYTHON_MAX_STEPS = 2 * SIDE_MAX_FRAMES + 2,
	PYTHON_WINDOW_BYTES = 2048,
	/* From 3.11 a caller's frame mostly lies just below, so one read serves many. */
	PYTHON_LOOK_BEHIND_BYTES = PYTHON_WINDOW_BYTES - PYTHON_OBJECT_BYTES,
	/* On arm64 a pthread_t lies this close below the thread pointer; on x86-64 they are equal.
	 */
	PYTHON_THREAD_ID_SLACK = 4096,
	/* This owner and those above it mark entry frames. */
	PYTHON_OWNED_BY_C_STACK = 3,
	/* From 3.14, references on the stack have flags in these bits. */
	PYTHON_TAG_BITS = 7,
	PYTHON_LONGEST_TEXT = 1 << 20,
};

union python_window {
	__u64 words[PYTHON_WINDOW_BYTES / 8];
	__u32 halves[PYTHON_WINDOW_BYTES / 4];
	__u8 bytes[PYTHON_WINDOW_BYTES];
};

/* The end of a string's header. */
struct python_string {
	__u64 type;
	__u64 length;
	__u64 hash;
	__u32 state;
};

struct python_walk {
	struct python_process process;
	__u64 thread_pointer;
	/* Keeps the ids of different address spaces apart. */
	__u64 seed;
	/* The next one to search, and then the thread's own. */
	__u64 interpreter;
	/* The innermost _PyCFrame, or 0. */
	__u64 cframe;
	/* The next to be read. */
	__u64 frame;
	/* These three are of the frame that is being identified. */
	__u64 code;
	__u64 instruction;
	__u64 copy;
	/* A caller is often in the same file. */
	__u64 last_file;
	__u64 last_file_hash;
	__u64 word;
	struct python_string string;
	__u64 tail[4];
	__u64 window_start;
	__u64 window_length;
	union python_window window;
	/* A thread state, or a code object. */
	union python_window object;
	struct side_stack_record record;
};

/* Returns whether it read all the bytes. */
SHARED_INLINE bool python_read(struct python_walk *walk, void *to, __u64 size, __u64 address);

/* The frame, without its entry bit, for the walk's `code` and `instruction`. */
SHARED_INLINE __u64 python_identify(struct python_walk *walk);

/* Any offset is safe in these three. */
SHARED_INLINE __u64 python_word(const union python_window *window, __u64 offset)
{
	barrier_var(offset);
	return window->words[offset % PYTHON_WINDOW_BYTES / 8];
}

SHARED_INLINE __u32 python_half(const union python_window *window, __u64 offset)
{
	barrier_var(offset);
	return window->halves[offset % PYTHON_WINDOW_BYTES / 4];
}

SHARED_INLINE __u8 python_byte(const union python_window *window, __u64 offset)
{
	barrier_var(offset);
	return window->bytes[offset % PYTHON_WINDOW_BYTES];
}

SHARED_INLINE bool python_load(struct python_walk *walk, union python_window *window, __u64 size,
			       __u64 address)
{
	barrier_var(size);
	return size <= PYTHON_WINDOW_BYTES && python_read(walk, window, size, address);
}

/* 0 if it cannot be read. */
SHARED_INLINE __u64 python_pointer_at(struct python_walk *walk, __u64 address)
{
	return python_read(walk, &walk->word, sizeof(walk->word), address) ? walk->word : 0;
}

/* Threads. */

SHARED_INLINE bool python_is_own_state(const struct python_walk *walk)
{
	const struct python_layout *layout = &walk->process.layout;

	/* arm64 saves a new program's thread pointer only at its first switch. The main thread's
	 * state is the last. */
	if (!walk->thread_pointer)
		return !python_word(&walk->object, layout->state_next);
	return walk->thread_pointer - python_word(&walk->object, layout->state_thread_id) <
	       PYTHON_THREAD_ID_SLACK;
}

/* Returns whether record.state is this thread's and has frames, and then the walk can start. If
 * not, it becomes the next state. An unstarted state has its creator's id, but no frames. */
PYTHON_STAGE int python_try_state(struct python_walk *walk)
{
	const struct python_layout *layout;

	if (!walk)
		return false;
	layout = &walk->process.layout;
	walk->frame = 0;
	walk->cframe = 0;
	if (!python_load(walk, &walk->object, layout->state_bytes, walk->record.state)) {
		walk->record.state = 0;
		return false;
	}
	if (python_is_own_state(walk))
		walk->frame = python_word(&walk->object, layout->state_frame);
	if (walk->frame && layout->has_cframes) {
		walk->cframe = walk->frame;
		walk->frame = python_pointer_at(walk, walk->cframe + layout->cframe_frame);
	}
	if (!walk->frame) {
		walk->record.state = python_word(&walk->object, layout->state_next);
		return false;
	}
	walk->interpreter = python_word(&walk->object, layout->state_interpreter);
	walk->window_length = 0;
	walk->last_file = 0;
	walk->record.count = 0;
	walk->record.status = UNWIND_TOO_DEEP;
	walk->record.lock = SIDE_LOCK_UNUSED;
	walk->record.lock_address = 0;
	return true;
}

SHARED_INLINE void python_start_search(struct python_walk *walk)
{
	walk->interpreter = python_pointer_at(walk, walk->process.bias +
							    walk->process.layout.first_interpreter);
	walk->record.state = 0;
	walk->frame = 0;
}

/* Returns whether the search is over. It has succeeded if the walk has a frame. */
SHARED_INLINE bool python_search_step(struct python_walk *walk)
{
	const struct python_layout *layout = &walk->process.layout;

	if (walk->record.state)
		return python_try_state(walk);
	if (!walk->interpreter)
		return true;
	walk->record.state =
		python_pointer_at(walk, walk->interpreter + layout->interpreter_threads);
	walk->interpreter = python_pointer_at(walk, walk->interpreter + layout->interpreter_next);
	return false;
}

/* Notes whether the thread holds the GIL, or waits for it by sleeping on `futex`. */
SHARED_INLINE void python_check_gil(struct python_walk *walk, __u64 futex)
{
	const struct python_layout *layout = &walk->process.layout;
	struct side_stack_record *record = &walk->record;
	__u64 gil = layout->gil
			    ? walk->process.bias + layout->gil
			    : python_pointer_at(walk, walk->interpreter + layout->interpreter_gil);

	if (!python_load(walk, &walk->object, layout->gil_locked + sizeof(__u32), gil))
		return;
	record->lock_address = gil;
	record->holder_state = python_word(&walk->object, layout->gil_holder);
	if (futex - gil < SIDE_LOCK_BYTES)
		record->lock = SIDE_LOCK_AWAITED;
	else if (record->holder_state == record->state &&
		 python_half(&walk->object, layout->gil_locked) == 1)
		record->lock = SIDE_LOCK_HELD;
}

/* Functions. */

/* Reads the header into walk->string. Returns the width of a character, or 0 for no plain string.
 */
SHARED_INLINE __u64 python_open_string(struct python_walk *walk, __u64 address)
{
	const struct python_layout *layout = &walk->process.layout;
	__u32 state;

	if (!python_read(walk, &walk->string, sizeof(walk->string),
			 address + layout->header_bytes - sizeof(walk->string.type)) ||
	    walk->string.length > PYTHON_LONGEST_TEXT)
		return 0;
	/* Three bits of width, and one that says that the text follows the header. */
	state = walk->string.state >> layout->kind_shift % 32 & 15;
	return state == 9 || state == 10 || state == 12 ? state - 8 : 0;
}

SHARED_INLINE __u64 python_text_offset(const struct python_walk *walk)
{
	const struct python_layout *layout = &walk->process.layout;
	bool is_ascii = walk->string.state >> layout->kind_shift % 32 & 16;

	return is_ascii ? layout->ascii_text : layout->wide_text;
}

/* By Python's own hash if the string has one yet, and otherwise by its end. 0 for no string. */
PYTHON_STAGE __u64 python_hash_string(struct python_walk *walk, __u64 address)
{
	__u64 width = walk ? python_open_string(walk, address) : 0;
	__u64 bytes;
	__u64 size;
	__u64 hash;

	if (!width)
		return 0;
	bytes = walk->string.length * width;
	hash = hash_mix(hash_start(bytes), walk->string.hash);
	if (walk->string.hash != ~0ULL)
		return hash;
	size = bytes;
	barrier_var(size);
	if (size > sizeof(walk->tail))
		size = sizeof(walk->tail);
	__builtin_memset(walk->tail, 0, sizeof(walk->tail));
	if (!python_read(walk, walk->tail, size, address + python_text_offset(walk) + bytes - size))
		return 0;
	for (__u32 index = 0; index < sizeof(walk->tail) / sizeof(*walk->tail); index++)
		hash = hash_mix(hash, walk->tail[index]);
	return hash;
}

/* Reads the frame's code object into walk->object, and returns its id. Freed code's addresses are
 * soon used again, even all of them together, so the id covers the texts too. */
PYTHON_STAGE __u64 python_fingerprint(struct python_walk *walk)
{
	const struct python_layout *layout;
	__u64 first_line;
	__u64 name;
	__u64 file;
	__u64 hash;

	if (!walk)
		return SIDE_ID_UNKNOWN;
	layout = &walk->process.layout;
	if (!python_load(walk, &walk->object, layout->code_bytes, walk->code))
		return SIDE_ID_UNKNOWN;
	name = python_word(&walk->object, layout->code_name);
	file = python_word(&walk->object, layout->code_file);
	first_line = python_half(&walk->object, layout->code_first_line);
	/* The shim that checks what __init__ returned. */
	if (name && name == file && !first_line)
		return SIDE_ID_HIDDEN;
	hash = python_hash_string(walk, name);
	if (!hash)
		return SIDE_ID_UNKNOWN;
	if (file != walk->last_file)
		walk->last_file_hash = python_hash_string(walk, file);
	walk->last_file = file;
	hash = hash_mix(hash_mix(hash, walk->last_file_hash), walk->seed);
	hash = hash_mix(hash_mix(hash, walk->code), first_line);
	hash = hash_mix(hash, python_word(&walk->object, layout->code_table));
	/* From 3.11, the count of instructions. */
	return side_id_of_hash(hash_mix(hash, python_word(&walk->object, layout->header_bytes)));
}

/* Call after python_fingerprint(). Counts instructions from 1, and is 0 before the first. */
SHARED_INLINE __u64 python_position(struct python_walk *walk)
{
	const struct python_layout *layout = &walk->process.layout;
	__u64 start = walk->code + layout->code_instructions;

	if (layout->entries == PYTHON_ENTRY_ALWAYS) {
		__u32 last = walk->instruction;

		return layout->minor_version == 9 ? (last + 2) / 2 : last + 1;
	}
	/* The copies follow their count. */
	if (walk->copy)
		start = python_pointer_at(walk, python_word(&walk->object, layout->code_copies) +
							(1 + walk->copy) * sizeof(__u64));
	return (walk->instruction + 2 - start) / 2;
}

/* Copies the string's end if it is too long. Leaves its header in walk->string. */
SHARED_INLINE struct python_text python_copy_string(struct python_walk *walk, __u8 *to, __u64 limit,
						    __u64 address)
{
	__u64 width = python_open_string(walk, address);
	__u64 bytes = walk->string.length * width;
	__u64 size = bytes;

	barrier_var(size);
	if (size > limit)
		size = limit;
	if (!width ||
	    !python_read(walk, to, size, address + python_text_offset(walk) + bytes - size))
		return (struct python_text){ 0 };
	return (struct python_text){ size, width };
}

PYTHON_STAGE int python_copy_file(struct python_walk *walk, struct python_definition *definition)
{
	__u64 used;

	if (!walk || !definition)
		return 0;
	used = definition->name.bytes;
	barrier_var(used);
	if (used <= PYTHON_NAME_BYTES)
		definition->file = python_copy_string(
			walk, definition->bytes + used, PYTHON_FILE_BYTES,
			python_word(&walk->object, walk->process.layout.code_file));
	return 0;
}

/* Returns whether it could be read. */
PYTHON_STAGE int python_copy_table(struct python_walk *walk, struct python_definition *definition)
{
	__u64 length_address;
	__u64 used;
	__u64 size;

	if (!walk || !definition)
		return false;
	definition->table_bytes = 0;
	length_address = python_word(&walk->object, walk->process.layout.code_table) +
			 walk->process.layout.header_bytes;
	if (!python_read(walk, &walk->word, sizeof(walk->word), length_address))
		return false;
	used = (__u64)definition->name.bytes + definition->file.bytes;
	size = walk->word;
	barrier_var(used);
	barrier_var(size);
	if (size > PYTHON_TABLE_BYTES)
		size = PYTHON_TABLE_BYTES;
	/* The bytes follow their length and their hash. */
	if (used > PYTHON_NAME_BYTES + PYTHON_FILE_BYTES ||
	    !python_read(walk, definition->bytes + used, size, length_address + 2 * sizeof(__u64)))
		return false;
	definition->table_bytes = size;
	return true;
}

/* Call after python_fingerprint(), with its id. Returns the definition's id, which is another if a
 * part could not be read, so that the next frame tries again. */
PYTHON_STAGE __u64 python_define(struct python_walk *walk, struct python_definition *definition,
				 __u64 id)
{
	const struct python_layout *layout;
	__u64 string_type;
	bool has_table;

	if (!walk || !definition)
		return SIDE_ID_UNKNOWN;
	layout = &walk->process.layout;
	definition->name = python_copy_string(walk, definition->bytes, PYTHON_NAME_BYTES,
					      python_word(&walk->object, layout->code_name));
	string_type = walk->string.type;
	python_copy_file(walk, definition);
	/* Two strings of one type are the evidence that this is a code object. */
	if (!definition->name.bytes || (definition->file.width && walk->string.type != string_type))
		return SIDE_ID_UNKNOWN;
	has_table = python_copy_table(walk, definition);
	/* If the file's name is paged out, the line table must be there. */
	if (!has_table && !definition->file.width)
		return SIDE_ID_UNKNOWN;
	if (!has_table || !definition->file.width)
		id = side_id_of_hash(hash_start(id));
	definition->head.id = id;
	definition->first_line = python_half(&walk->object, layout->code_first_line);
	definition->flags = python_half(&walk->object, layout->code_flags);
	definition->minor_version = layout->minor_version;
	return id;
}

SHARED_INLINE __u64 python_definition_bytes(const struct python_definition *definition)
{
	__u64 used = (__u64)definition->name.bytes + definition->file.bytes;

	return (__builtin_offsetof(struct python_definition, bytes) + used +
		definition->table_bytes + 7) &
	       ~7ULL;
}

/* Frames. */

/* Returns whether the window now holds the next frame. */
SHARED_INLINE bool python_load_frame(struct python_walk *walk)
{
	const struct python_layout *layout = &walk->process.layout;
	__u64 offset = walk->frame - walk->window_start;
	__u64 behind = walk->frame % STACK_PAGE_BYTES;

	if (walk->frame % sizeof(__u64))
		return false;
	if (offset < walk->window_length && offset + layout->frame_bytes <= walk->window_length)
		return true;
	if (behind > PYTHON_LOOK_BEHIND_BYTES)
		behind = PYTHON_LOOK_BEHIND_BYTES;
	if (layout->entries == PYTHON_ENTRY_ALWAYS)
		behind = 0;
	walk->window_start = walk->frame - behind;
	walk->window_length = behind + layout->frame_bytes;
	if (python_load(walk, &walk->window, walk->window_length, walk->window_start))
		return true;
	walk->window_length = 0;
	return false;
}

/* Returns false if the stack is full. */
SHARED_INLINE bool python_push(struct side_stack_record *record, __u64 frame)
{
	__u64 count = record->count;

	barrier_var(count);
	if (count >= SIDE_MAX_FRAMES)
		return false;
	record->frames[count] = frame;
	record->count = count + 1;
	return true;
}

SHARED_INLINE __u64 *python_last_frame(struct side_stack_record *record)
{
	__u64 index = record->count - 1ULL;

	barrier_var(index);
	return &record->frames[index % SIDE_MAX_FRAMES];
}

SHARED_INLINE bool python_ends_in_entry(struct side_stack_record *record)
{
	return !record->count || *python_last_frame(record) & SIDE_ENTRY;
}

SHARED_INLINE bool python_push_entry(struct side_stack_record *record)
{
	if (python_ends_in_entry(record))
		return python_push(record, side_frame(SIDE_ID_HIDDEN, 0) | SIDE_ENTRY);
	*python_last_frame(record) |= SIDE_ENTRY;
	return true;
}

/* A call of the interpreter links its _PyCFrame a few instructions before it fills it in. Returns
 * whether the walk goes on, from the call before. */
SHARED_INLINE bool python_skip_cframe(struct python_walk *walk)
{
	__u64 offset = walk->process.layout.cframe_frame;

	if (!walk->cframe || walk->record.count)
		return false;
	walk->cframe = python_pointer_at(walk, walk->cframe + offset + sizeof(__u64));
	walk->frame = python_pointer_at(walk, walk->cframe + offset);
	walk->cframe = 0;
	return python_push_entry(&walk->record);
}

/* Adds the next frame to the record. Returns whether the walk is over. */
SHARED_INLINE bool python_step(struct python_walk *walk)
{
	const struct python_layout *layout = &walk->process.layout;
	struct side_stack_record *record = &walk->record;
	__u64 offset;
	__u64 frame;
	__u8 entry;

	if (!walk->frame) {
		record->status = python_ends_in_entry(record) ? UNWIND_ROOT : UNWIND_UNREADABLE;
		return true;
	}
	if (!python_load_frame(walk)) {
		if (python_skip_cframe(walk))
			return false;
		record->status = UNWIND_UNREADABLE;
		return true;
	}
	offset = walk->frame - walk->window_start;
	entry = python_byte(&walk->window, offset + layout->frame_entry);
	walk->frame = python_word(&walk->window, offset + layout->frame_previous);
	if (layout->entries == PYTHON_ENTRY_FRAME && entry >= PYTHON_OWNED_BY_C_STACK)
		return (walk->frame || !layout->has_base_frame) && !python_push_entry(record);

	walk->code = python_word(&walk->window, offset + layout->frame_code) & ~PYTHON_TAG_BITS;
	walk->instruction = python_word(&walk->window, offset + layout->frame_instruction);
	walk->copy =
		layout->frame_copy ? python_half(&walk->window, offset + layout->frame_copy) : 0;
	frame = python_identify(walk);
	if (frame >> SIDE_ID_SHIFT == SIDE_ID_UNKNOWN && python_skip_cframe(walk))
		return false;
	if (layout->entries == PYTHON_ENTRY_ALWAYS ||
	    (layout->entries == PYTHON_ENTRY_FLAG && entry))
		frame |= SIDE_ENTRY;
	return !python_push(record, frame);
}
