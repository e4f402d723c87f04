/* The child's loop: a question, then its answer. */
#include <sys/socket.h>

#include "base/file.h"
#include "base/text.h"
#include "binary/dwarf_file.h"
#include "debuginfo/debug_reader.h"
#include "script/dwarf/reader.h"

static const char *take_text(struct reader *reader, struct slice *question)
{
	struct slice text = slice_take_sized(question);

	return text.left ? arena_copy(&reader->arena, text.next, text.left) : "";
}

static void answer_places(struct reader *reader, struct slice *question, bool wants_lines,
			  struct buffer *out)
{
	struct place_query query = { .wants_lines = wants_lines };

	query.name = take_text(reader, question);
	query.file = take_text(reader, question);
	query.first_line = slice_varint(question);
	query.last_line = slice_varint(question);
	query.is_relative = slice_varint(question);
	put_places(reader, &query, out);
}

static void answer_variables(struct reader *reader, struct slice *question, struct buffer *out)
{
	uint64_t address = slice_varint(question);
	uint64_t number = slice_varint(question);
	bool wants_function = slice_varint(question);
	struct instance *instance = number && number <= reader->instances.count
					    ? reader->instances.items[number - 1]
					    : instance_at(reader, address);

	while (instance && instance->caller && wants_function)
		instance = instance->caller;
	if (instance)
		put_variables(reader, instance, address, slice_varint(question), out);
}

static void answer_definition(struct reader *reader, struct slice *question, bool is_type,
			      struct buffer *out)
{
	static const char *const keywords[] = { "struct ", "union ", "class ", "enum " };
	struct source_unit *unit = unit_at(reader, slice_varint(question));
	struct wanted_definition wanted = { .name = take_text(reader, question) };
	Dwarf_Die found;

	wanted.file = is_type ? NULL : take_text(reader, question);
	for (size_t index = 0; is_type && index < ARRAY_LENGTH(keywords); index++) {
		if (!text_starts_with(wanted.name, keywords[index]))
			continue;
		wanted.name += strlen(keywords[index]);
		wanted.is_tagged = true;
	}
	if (!find_definition(reader, unit, wanted, &found))
		return;
	if (is_type)
		buffer_append_varint(out, type_number(reader, &found));
	else
		put_global(reader, &found, out);
}

static void answer(struct reader *reader, struct slice question, struct buffer *out)
{
	enum dwarf_question kind = slice_byte(&question);

	if (kind == ASK_FUNCTIONS || kind == ASK_LINES)
		answer_places(reader, &question, kind == ASK_LINES, out);
	else if (kind == ASK_VARIABLES)
		answer_variables(reader, &question, out);
	else if (kind == ASK_GLOBAL || kind == ASK_TYPE)
		answer_definition(reader, &question, kind == ASK_TYPE, out);
	else if (kind == ASK_DESCRIPTION)
		put_description(reader, slice_varint(&question), out);
	else
		put_members(reader, slice_varint(&question), out);
}

static bool send_answer(int channel, struct buffer *answer)
{
	AUTO_BUFFER struct buffer message = { 0 };

	buffer_append_fixed(&message, answer->count + 1, sizeof(uint32_t));
	buffer_append_fixed(&message, DEBUG_REPLY_ANSWER, 1);
	buffer_append(&message, answer->items, answer->count);
	answer->count = 0;
	return !file_write_all(channel, message.items, message.count);
}

static const char *open_reader(struct reader *reader, const struct debug_files *files)
{
	const char *fault = "";
	Dwarf *shared = files->shared_fd >= 0 ? dwarf_file_open(files->shared_fd, &fault) : NULL;
	Dwarf *dwarf = files->fd >= 0 ? dwarf_file_open_with_locations(files->fd, &fault) : NULL;

	if (!dwarf)
		return files->fd >= 0 ? fault : "no debuginfod server has it";
	if (shared)
		dwarf_setalt(dwarf, shared);
	index_units(reader, dwarf);
	if (shared)
		index_units(reader, shared);
	return "";
}

/* Nothing is freed: the process ends with this function. */
void dwarf_serve(const struct debug_files *files, int channel)
{
	AUTO_BUFFER struct buffer question = { 0 };
	AUTO_BUFFER struct buffer out = { 0 };
	struct reader reader = { 0 };
	uint32_t length;

	buffer_append_sized_text(&out, open_reader(&reader, files));
	while (send_answer(channel, &out) &&
	       recv(channel, &length, sizeof(length), MSG_WAITALL) == sizeof(length)) {
		vector_reserve(&question, length);
		if (recv(channel, question.items, length, MSG_WAITALL) != (ssize_t)length)
			return;
		answer(&reader, slice_of(question.items, length), &out);
	}
}
