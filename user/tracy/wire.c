#include "tracy/wire.h"

#include <lz4.h>

#include "base/clock.h"
#include "base/text.h"

enum {
	/* With the longest item on top, a frame stays within the protocol's 256 KiB. */
	FRAME_TARGET_BYTES = 128 << 10,
	/* Each has at most four bytes. */
	MAX_TEXT_CHARACTERS = 8000,
	HANDSHAKE_WELCOME = 1,
	CPU_X86_64 = 2,
	CPU_ARM64 = 4,
	CPU_IDENTITY_BYTES = 16,

	/* Protocol 82 has shorter forms of some items, whose numbers follow the long one's. */
	FORM_64_BITS = 0,
	FORM_32_BITS = 1,
	FORM_16_BITS = 2,
	FORM_SHORT_STRING = 2,
	SHORT_STRING_LIMIT = 256,
	SEVERITY_INFO = 2 << 4,
	SEVERITY_WARNING = 3 << 4,
};

#define LIMIT_16_BITS (1ULL << 16)
#define LIMIT_32_BITS ((1ULL << 32) + LIMIT_16_BITS)

/* In protocols 76 and 82. */
static const uint8_t item_numbers[TRACY_ITEM_COUNT][2] = {
	[TRACY_THREAD_CONTEXT] = { 62, 75 }, [TRACY_ZONE_BEGIN] = { 7, 7 },
	[TRACY_ZONE_END] = { 17, 25 },       [TRACY_ZONE_TEXT] = { 0, 0 },
	[TRACY_MESSAGE] = { 2, 2 },          [TRACY_APP_INFO] = { 6, 6 },
	[TRACY_PLOT] = { 47, 57 },           [TRACY_FRAME_MARK] = { 70, 83 },
	[TRACY_SAMPLE] = { 12, 12 },         [TRACY_WAIT_STACK] = { 13, 15 },
	[TRACY_SWITCH] = { 48, 58 },         [TRACY_WAKE_UP] = { 49, 59 },
	[TRACY_TID_TO_PID] = { 86, 99 },     [TRACY_TERMINATE] = { 60, 73 },
	[TRACY_FIRST_STRING] = { 99, 112 },  [TRACY_SECOND_STRING] = { 100, 113 },
	[TRACY_STACK] = { 108, 123 },        [TRACY_LOCATION] = { 107, 122 },
	[TRACY_STRING] = { 104, 119 },       [TRACY_THREAD_NAME] = { 105, 120 },
	[TRACY_PLOT_NAME] = { 106, 121 },    [TRACY_FRAME_NAME] = { 110, 125 },
	[TRACY_PROCESS_NAME] = { 112, 127 }, [TRACY_SWITCHED_THREAD_NAME] = { 113, 128 },
	[TRACY_FRAME_COUNT] = { 53, 63 },    [TRACY_FRAME] = { 83, 96 },
	[TRACY_SYMBOL] = { 54, 64 },         [TRACY_ACKNOWLEDGE] = { 95, 108 },
	[TRACY_NO_SOURCE] = { 96, 109 },     [TRACY_NO_CODE] = { 97, 110 },
};

static bool is_packed(const struct wire *wire)
{
	return wire->protocol == TRACY_PROTOCOL_0_14;
}

void wire_append_text(struct buffer *out, const char *text)
{
	size_t start = out->count;
	AUTO_BUFFER struct buffer whole = { 0 };

	text_append_printable(out, text);
	if (out->count - start <= MAX_TEXT_CHARACTERS)
		return;
	buffer_append(&whole, out->items + start, out->count - start);
	text_limit_characters(&whole, MAX_TEXT_CHARACTERS);
	out->count = start;
	buffer_append(out, whole.items, whole.count);
}

static void append_padded(struct buffer *out, const char *text, size_t width)
{
	size_t end = out->count + width;

	buffer_append(out, text, strnlen(text, width - 1));
	vector_extend_to(out, end);
}

void wire_welcome(struct wire *wire, const struct welcome *welcome)
{
	const double ns_per_tick = 1;
	struct buffer *out = &wire->out;

	buffer_append_fixed(out, HANDSHAKE_WELCOME, 1);
	buffer_append(out, &ns_per_tick, sizeof(ns_per_tick));
	/* Time zero, the end of start-up, and the timer's resolution. */
	buffer_append_fixed(out, welcome->start_ns, 8);
	buffer_append_fixed(out, welcome->start_ns, 8);
	buffer_append_fixed(out, 1, 8);
	buffer_append_fixed(out, welcome->start_unix_ns / NS_PER_SECOND, 8);
	/* Without the executable's date, a viewer asks for no source files. */
	buffer_append_fixed(out, 0, 8);
	buffer_append_fixed(out, welcome->pid, 8);
	buffer_append_fixed(out, welcome->period_ns, 8);
	/* No flags: without them it asks for no machine code. */
	buffer_append_fixed(out, 0, 1);
	buffer_append_fixed(out, welcome->is_arm ? CPU_ARM64 : CPU_X86_64, 1);
	append_padded(out, "", CPU_IDENTITY_BYTES);
	append_padded(out, welcome->program, sizeof(welcome->program));
	append_padded(out, welcome->host, sizeof(welcome->host));
}

static void start_item(struct wire *wire, enum tracy_item item, unsigned form)
{
	if (wire->items.count >= FRAME_TARGET_BYTES)
		wire_flush(wire);
	wire_put(wire, item_numbers[item][is_packed(wire)] + form, 1);
}

void wire_item(struct wire *wire, enum tracy_item item)
{
	start_item(wire, item, 0);
}

void wire_string(struct wire *wire, enum tracy_item item, const char *text)
{
	AUTO_BUFFER struct buffer shown = { 0 };
	size_t length;

	wire_append_text(&shown, text);
	length = shown.count;
	if (is_packed(wire) && length < SHORT_STRING_LIMIT) {
		start_item(wire, item, FORM_SHORT_STRING);
		wire_put(wire, length, 1);
	} else {
		wire_item(wire, item);
		wire_put(wire, is_packed(wire) ? length - SHORT_STRING_LIMIT : length, 2);
	}
	buffer_append(&wire->items, shown.items, length);
}

void wire_keyed(struct wire *wire, enum tracy_item item, uint64_t key, const void *bytes,
		size_t length)
{
	wire_item(wire, item);
	wire_put(wire, key, 8);
	wire_put(wire, length, 2);
	buffer_append(&wire->items, bytes, length);
}

void wire_keyed_text(struct wire *wire, enum tracy_item item, uint64_t key, const char *text)
{
	AUTO_BUFFER struct buffer shown = { 0 };

	wire_append_text(&shown, text);
	wire_keyed(wire, item, key, shown.items, shown.count);
}

struct packed_delta {
	unsigned form;
	uint64_t value;
	size_t width;
};

static struct packed_delta pack(const struct wire *wire, uint64_t delta)
{
	if (!is_packed(wire))
		return (struct packed_delta){ FORM_64_BITS, delta, 8 };
	if (delta < LIMIT_16_BITS)
		return (struct packed_delta){ FORM_16_BITS, delta, 2 };
	if (delta < LIMIT_32_BITS)
		return (struct packed_delta){ FORM_32_BITS, delta - LIMIT_16_BITS, 4 };
	return (struct packed_delta){ FORM_64_BITS, delta - LIMIT_32_BITS, 8 };
}

void wire_zone_end(struct wire *wire, uint64_t delta)
{
	struct packed_delta packed = pack(wire, delta);

	start_item(wire, TRACY_ZONE_END, packed.form);
	wire_put(wire, packed.value, packed.width);
}

void wire_sample(struct wire *wire, enum tracy_item item, uint64_t delta, uint32_t tid)
{
	struct packed_delta packed = pack(wire, delta);

	start_item(wire, item, packed.form);
	if (is_packed(wire))
		wire_put(wire, tid, 4);
	wire_put(wire, packed.value, packed.width);
	if (!is_packed(wire))
		wire_put(wire, tid, 4);
}

void wire_message(struct wire *wire, uint64_t time, const char *text, bool is_warning)
{
	wire_string(wire, TRACY_FIRST_STRING, text);
	wire_item(wire, TRACY_MESSAGE);
	wire_put(wire, time, 8);
	if (is_packed(wire))
		wire_put(wire, is_warning ? SEVERITY_WARNING : SEVERITY_INFO, 1);
}

void wire_flush(struct wire *wire)
{
	int length = (int)wire->items.count;
	int max_bytes = LZ4_compressBound(length);
	struct buffer *out = &wire->out;
	int stored;

	if (!length)
		return;
	vector_reserve(out, out->count + 4 + max_bytes);
	stored = LZ4_compress_default((const char *)wire->items.items,
				      (char *)out->items + out->count + 4, length, max_bytes);
	buffer_append_fixed(out, stored, 4);
	out->count += stored;
	wire->items.count = 0;
}

void wire_free(struct wire *wire)
{
	buffer_free(&wire->items);
	buffer_free(&wire->out);
}
