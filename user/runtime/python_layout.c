/* Where each version of CPython keeps what the walker reads. x86-64 and arm64 agree on all of it.
 */
#include <errno.h>

#include "runtime/python.h"

enum {
	OLDEST_MINOR = 9,
	/* From this one on, _PyRuntime starts with _Py_DebugOffsets. */
	FIRST_SELF_DESCRIBING = 13,
	NEWEST_MINOR = 15,
	/* A version's layout is settled from this release level on. */
	RELEASE_CANDIDATE = 0xc,
};

#define BEFORE_3_11                                                                                \
	.first_interpreter = 32, .gil = 352, .entries = PYTHON_ENTRY_ALWAYS,                       \
	.interpreter_threads = 8, .state_thread_id = 176, .state_frame = 24, .frame_previous = 24, \
	.frame_code = 32, .code_file = 104, .code_name = 112, .code_table = 120, .code_flags = 36, \
	.code_first_line = 40, .ascii_text = 48, .wide_text = 72

#define WITH_CFRAMES                                                                              \
	.first_interpreter = 40, .has_cframes = true, .state_frame = 56, .frame_instruction = 56, \
	.code_file = 112, .code_name = 128, .code_table = 136, .code_flags = 48

/* From offsetof() on their headers, with the first two within _PyRuntime. */
static const struct python_layout tabled[FIRST_SELF_DESCRIBING - OLDEST_MINOR] = {
	{ BEFORE_3_11, .frame_instruction = 104 },
	{ BEFORE_3_11, .frame_instruction = 96 },
	{ WITH_CFRAMES, .gil = 360, .entries = PYTHON_ENTRY_FLAG, .interpreter_threads = 16,
	  .state_thread_id = 152, .cframe_frame = 8, .frame_previous = 48, .frame_code = 32,
	  .frame_entry = 68, .code_first_line = 72, .code_instructions = 184, .ascii_text = 48,
	  .wide_text = 72 },
	{ WITH_CFRAMES, .entries = PYTHON_ENTRY_FRAME, .interpreter_threads = 72,
	  .interpreter_gil = 384, .state_thread_id = 136, .frame_previous = 8, .frame_entry = 70,
	  .code_first_line = 68, .code_instructions = 192, .ascii_text = 40, .wide_text = 56 },
};

/* Words of _Py_DebugOffsets that are the same in every version. */
enum {
	WORD_VERSION = 1,
	WORD_FREE_THREADED = 2,
	WORD_FIRST_INTERPRETER = 5,
};

#define FIELD(name) offsetof(struct python_layout, name)

/* The word of _Py_DebugOffsets that gives each field in 3.13, 3.14 and 3.15; 0 for none. */
static const struct {
	uint8_t field;
	uint8_t words[NEWEST_MINOR + 1 - FIRST_SELF_DESCRIBING];
} described[] = {
	{ FIELD(interpreter_next), { 8, 8, 8 } },
	{ FIELD(interpreter_threads), { 9, 9, 9 } },
	{ FIELD(interpreter_gil), { 14, 15, 15 } },
	{ FIELD(state_next), { 21, 24, 24 } },
	{ FIELD(state_interpreter), { 22, 25, 25 } },
	{ FIELD(state_frame), { 23, 26, 26 } },
	{ FIELD(state_thread_id), { 24, 27, 30 } },
	{ FIELD(frame_previous), { 29, 32, 40 } },
	{ FIELD(frame_code), { 30, 33, 41 } },
	{ FIELD(frame_instruction), { 31, 34, 42 } },
	{ FIELD(frame_entry), { 33, 36, 44 } },
	{ FIELD(frame_copy), { 0, 38, 46 } },
	{ FIELD(code_file), { 35, 40, 48 } },
	{ FIELD(code_name), { 37, 42, 50 } },
	{ FIELD(code_table), { 38, 43, 51 } },
	{ FIELD(code_first_line), { 39, 44, 52 } },
	/* The count of arguments, which follows the flags. */
	{ FIELD(code_flags), { 40, 45, 53 } },
	{ FIELD(code_instructions), { 43, 48, 56 } },
	{ FIELD(code_copies), { 0, 49, 57 } },
	{ FIELD(header_bytes), { 44, 50, 58 } },
	{ FIELD(ascii_text), { 70, 80, 92 } },
};

/* 0 past the end. */
static uint64_t word_at(struct slice words, size_t index)
{
	slice_take(&words, index * sizeof(uint64_t));
	return slice_fixed(&words, sizeof(uint64_t));
}

static void read_debug_offsets(struct slice words, uint32_t minor, struct python_layout *layout)
{
	bool is_free_threaded = word_at(words, WORD_FREE_THREADED);

	for (size_t row = 0; row < ARRAY_LENGTH(described); row++) {
		uint8_t word = described[row].words[minor - FIRST_SELF_DESCRIBING];
		uint16_t offset = word ? MIN(word_at(words, word), UINT16_MAX) : 0;

		memcpy((char *)layout + described[row].field, &offset, sizeof(offset));
	}
	layout->first_interpreter = word_at(words, WORD_FIRST_INTERPRETER);
	layout->entries = PYTHON_ENTRY_FRAME;
	layout->has_base_frame = minor >= 15;
	layout->code_flags -= sizeof(int);
	layout->wide_text = layout->ascii_text + 2 * sizeof(uint64_t);
	layout->kind_shift = is_free_threaded && minor >= 14 ? 8 : 2;
	/* Free-threaded builds have a GIL too, for old extensions, with a flag in front. */
	layout->gil_holder = is_free_threaded ? 16 : 8;
}

static void read_table(uint32_t minor, struct python_layout *layout)
{
	*layout = tabled[minor - OLDEST_MINOR];
	layout->state_next = 8;
	layout->state_interpreter = 16;
	layout->header_bytes = 16;
	layout->kind_shift = 2;
	layout->gil_holder = 8;
}

/* How much of each struct is read. Returns whether that is plausible. */
static bool measure(struct python_layout *layout)
{
	size_t state = MAX(MAX(layout->state_next, layout->state_interpreter),
			   MAX(layout->state_frame, layout->state_thread_id));
	size_t frame = MAX(MAX(layout->frame_previous, layout->frame_code),
			   MAX(layout->frame_instruction, layout->frame_copy));
	size_t code = MAX(MAX(layout->code_file, layout->code_name),
			  MAX(layout->code_table, layout->code_copies));

	frame = MAX(frame, layout->frame_entry) & ~7;
	code = MAX(code, MAX(layout->code_first_line, layout->code_flags));
	layout->state_bytes = state + sizeof(uint64_t);
	layout->frame_bytes = frame + sizeof(uint64_t);
	layout->code_bytes = code + sizeof(uint64_t);
	return layout->header_bytes && layout->ascii_text > layout->header_bytes &&
	       MAX(MAX(state, frame), MAX(code, layout->ascii_text)) < PYTHON_OBJECT_BYTES;
}

int python_find_layout(uint32_t version, struct slice runtime, uint64_t address,
		       struct python_layout *layout, struct error *err)
{
	uint32_t minor = version >> 16 & 0xff;

	if (version >> 24 != 3 || minor < OLDEST_MINOR || minor > NEWEST_MINOR ||
	    (minor > 10 && (version >> 4 & 15) < RELEASE_CANDIDATE))
		return error_set(err, ENOTSUP, "bpfprof knows the releases of CPython 3.%d to 3.%d",
				 OLDEST_MINOR, NEWEST_MINOR);
	if (minor < FIRST_SELF_DESCRIBING)
		read_table(minor, layout);
	else if (word_at(runtime, WORD_VERSION) == version && !memcmp(runtime.next, "xdebugpy", 8))
		read_debug_offsets(runtime, minor, layout);
	layout->minor_version = minor;
	layout->gil_locked = layout->gil_holder + sizeof(uint64_t);
	layout->first_interpreter += address;
	layout->gil += layout->gil ? address : 0;
	if (!measure(layout))
		return error_set(err, ENOTSUP, "its table of offsets is not that of CPython 3.%u",
				 minor);
	return 0;
}
