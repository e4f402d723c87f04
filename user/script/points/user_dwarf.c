#include "script/points/user_dwarf.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/socket.h>

#include "base/file.h"
#include "base/text.h"
#include "debuginfo/debug_reader.h"
#include "script/points/family.h"
#include "script/points/user_locations.h"

enum {
	SIGNAL_CHECK_MS = 100,
	MAX_USER_TYPES = 1 << 24,
	MAX_NAME_BYTES = 4096,
};

struct user_dwarf {
	const struct probed_file *file;
	struct points *points;
	struct debug_files files;
	struct debug_reader child;
	/* Why there are no answers, or NULL. */
	const char *fault;
	struct buffer answer;
	/* From the child's number for a type to ours. */
	struct hash_map types;
};

struct user_type {
	struct user_dwarf *dwarf;
	uint64_t number;
	/* It has no name until it is asked for. */
	struct c_type described;
};

static __attribute__((format(printf, 2, 3))) const char *keep(struct points *points,
							      const char *format, ...)
{
	AUTO_FREE char *text = NULL;
	va_list arguments;

	va_start(arguments, format);
	text = must_vformat(format, arguments);
	va_end(arguments);
	return arena_copy_text(&points->arena, text);
}

static char *take_text(struct user_dwarf *dwarf, struct slice *answer)
{
	struct slice bytes = slice_take_sized(answer);
	AUTO_FREE char *raw = must_format("%.*s", (int)MIN(bytes.left, MAX_NAME_BYTES),
					  bytes.left ? (const char *)bytes.next : "");
	AUTO_FREE char *text = text_printable(raw);

	return arena_copy_text(&dwarf->points->arena, text);
}

/* The compiler puts these in formats. */
static const char *take_identifier(struct user_dwarf *dwarf, struct slice *answer)
{
	char *name = take_text(dwarf, answer);

	for (char *percent = name; (percent = strchr(percent, '%'));)
		*percent = '?';
	return name;
}

/* The session has blocked these, to read them later. */
static bool is_interrupted(void)
{
	sigset_t pending;

	sigpending(&pending);
	return sigismember(&pending, SIGINT) || sigismember(&pending, SIGTERM);
}

static bool receive_bytes(struct user_dwarf *dwarf, size_t length)
{
	struct pollfd channel = { .fd = dwarf->child.channel, .events = POLLIN };
	struct buffer *answer = &dwarf->answer;

	vector_reserve(answer, length);
	for (answer->count = 0; answer->count < length;) {
		ssize_t received;

		if (poll(&channel, 1, SIGNAL_CHECK_MS) <= 0) {
			if (is_interrupted())
				return false;
			continue;
		}
		received =
			recv(channel.fd, answer->items + answer->count, length - answer->count, 0);
		if (received <= 0)
			return false;
		answer->count += received;
	}
	return true;
}

/* Empty, with the fault set, once the child has failed. */
static struct slice receive(struct user_dwarf *dwarf)
{
	while (receive_bytes(dwarf, sizeof(uint32_t))) {
		struct slice message = slice_of(dwarf->answer.items, sizeof(uint32_t));
		size_t length = slice_fixed(&message, sizeof(uint32_t));
		AUTO_FREE char *warning = NULL;

		if (!length || length > DWARF_MAX_MESSAGE_BYTES || !receive_bytes(dwarf, length))
			break;
		message = slice_of(dwarf->answer.items, length);
		if (slice_byte(&message) == DEBUG_REPLY_ANSWER)
			return message;
		warning = text_printable(buffer_text(&dwarf->answer) + 1);
		warnf(dwarf->points->warner, "%s", warning);
	}
	dwarf->fault =
		keep(dwarf->points, "the reading of the DWARF of %s %s", dwarf->file->path,
		     is_interrupted() ? "was interrupted"
				      : "failed: it is broken, or needs too much memory or time");
	warnf(dwarf->points->warner, "%s", dwarf->fault);
	debug_reader_stop(&dwarf->child);
	return slice_of(NULL, 0);
}

static struct user_dwarf *dwarf_of(struct points *points, const struct probed_file *file)
{
	struct user_dwarf *dwarf;

	vector_for_each(known, &points->dwarf_files) {
		if ((*known)->file == file)
			return *known;
	}
	dwarf = arena_allocate(&points->arena, sizeof(*dwarf));
	*dwarf = (struct user_dwarf){ file, points, .files = { .fd = -1, .shared_fd = -1 } };
	vector_push(&points->dwarf_files, dwarf);
	if (!points->reads_dwarf || !probed_file_find_dwarf(file, &dwarf->files))
		dwarf->fault = keep(
			points,
			"%s has no DWARF\n"
			"  build it with -g, install its debug package, or set DEBUGINFOD_URLS",
			file->path);
	dwarf->files.wants_variables = true;
	return dwarf;
}

static void start(struct user_dwarf *dwarf)
{
	struct slice greeting;
	struct error err;
	const char *fault;

	if (debug_reader_start(&dwarf->child, &dwarf->files, &err)) {
		dwarf->fault = keep(dwarf->points, "%s: %s", dwarf->file->path, err.message);
		return;
	}
	greeting = receive(dwarf);
	fault = take_text(dwarf, &greeting);
	if (*fault)
		dwarf->fault = keep(dwarf->points, "cannot read the DWARF of %s: %s",
				    dwarf->file->path, fault);
}

/* `fields` has a letter for each argument: 'n' for a uint64_t, 's' for a text. The answer lasts
 * until the next question. */
static struct slice ask(struct user_dwarf *dwarf, int question, const char *fields, ...)
{
	AUTO_BUFFER struct buffer message = { 0 };
	uint32_t length;
	va_list arguments;

	if (!dwarf->fault && !dwarf->child.pid)
		start(dwarf);
	if (dwarf->fault)
		return slice_of(NULL, 0);
	buffer_append_fixed(&message, 0, sizeof(length));
	buffer_append_fixed(&message, question, 1);
	va_start(arguments, fields);
	for (; *fields; fields++) {
		if (*fields == 's')
			buffer_append_sized_text(&message, va_arg(arguments, const char *));
		else
			buffer_append_varint(&message, va_arg(arguments, uint64_t));
	}
	va_end(arguments);
	length = message.count - sizeof(length);
	memcpy(message.items, &length, sizeof(length));
	send(dwarf->child.channel, message.items, message.count, MSG_NOSIGNAL);
	return receive(dwarf);
}

bool user_dwarf_is_at_hand(struct points *points, const struct probed_file *file)
{
	const struct user_dwarf *dwarf = dwarf_of(points, file);

	return !dwarf->fault && !dwarf->files.is_costly;
}

int user_dwarf_find_places(struct points *points, const struct probed_file *file,
			   const struct source_pattern *pattern, bool wants_lines,
			   struct source_place_list *found, struct error *err)
{
	struct user_dwarf *dwarf = dwarf_of(points, file);
	struct slice answer = ask(dwarf, wants_lines ? ASK_LINES : ASK_FUNCTIONS, "ssnnn",
				  pattern->name, pattern->file, pattern->first_line,
				  pattern->last_line, (uint64_t)pattern->is_relative);

	while (answer.left) {
		struct source_place place = { .address = slice_varint(&answer) };

		place.instance = slice_varint(&answer);
		place.is_inlined = slice_varint(&answer);
		place.function = take_text(dwarf, &answer);
		place.file = take_text(dwarf, &answer);
		place.line = slice_varint(&answer);
		if (!answer.failed && probed_file_offset(file, place.address, PF_X))
			vector_push(&found->places, place);
	}
	return dwarf->fault ? error_set(err, ENOENT, "%s", dwarf->fault) : 0;
}

bool is_user_type(uint32_t type)
{
	return type - USER_TYPE_BIT < MAX_USER_TYPES;
}

static uint32_t take_type(struct user_dwarf *dwarf, struct slice *answer)
{
	struct points *points = dwarf->points;
	uint64_t number = slice_varint(answer);

	if (!hash_map_get(&dwarf->types, number)) {
		if (points->user_types.count == MAX_USER_TYPES)
			return integer_type(0, false);
		hash_map_set(&dwarf->types, number, USER_TYPE_BIT + points->user_types.count);
		vector_push(&points->user_types, (struct user_type){ dwarf, .number = number });
	}
	return hash_map_get(&dwarf->types, number);
}

struct c_type user_dwarf_describe(struct points *points, uint32_t type)
{
	struct user_type known = points->user_types.items[type - USER_TYPE_BIT];
	struct c_type described = known.described;
	struct slice answer;
	uint64_t kind;

	if (described.name)
		return described;
	answer = ask(known.dwarf, ASK_DESCRIPTION, "n", known.number);
	kind = slice_varint(&answer);
	described.kind = MIN(kind, C_UNREADABLE);
	described.bytes = slice_varint(&answer);
	described.is_signed = slice_varint(&answer);
	described.target = take_type(known.dwarf, &answer);
	described.name = take_text(known.dwarf, &answer);
	if (answer.failed || (kind == C_INTEGER && !is_load_size(described.bytes)))
		described.kind = C_UNREADABLE;
	return points->user_types.items[type - USER_TYPE_BIT].described = described;
}

void user_dwarf_list_members(struct points *points, uint32_t type, struct c_member_list *found)
{
	struct user_type known = points->user_types.items[type - USER_TYPE_BIT];

	for (struct slice answer = ask(known.dwarf, ASK_MEMBERS, "n", known.number); answer.left;) {
		struct c_member member = { .name = take_identifier(known.dwarf, &answer) };
		uint64_t offset;

		member.type = take_type(known.dwarf, &answer);
		member.bit_offset = offset = slice_varint(&answer);
		member.bit_count = slice_varint(&answer);
		if (!answer.failed && offset <= INT32_MAX &&
		    member.bit_count + offset % 8 <= 8 * sizeof(uint64_t))
			vector_push(&found->members, member);
	}
}

static struct context_variable take_variable(struct user_dwarf *dwarf, const struct point *point,
					     struct slice *answer)
{
	struct context_variable variable = { .name = take_identifier(dwarf, answer),
					     .is_user = true };
	const char *problem;

	variable.type = take_type(dwarf, answer);
	variable.is_parameter = slice_varint(answer);
	variable.is_local = !variable.is_parameter;
	problem = take_text(dwarf, answer);
	take_location(dwarf->points, point, answer, &variable);
	if (*problem)
		variable.problem = problem;
	return variable;
}

static void add_result(struct points *points, const struct point *point, uint32_t type,
		       struct context_variable_list *found)
{
	struct c_type described = user_dwarf_describe(points, type);
	struct context_variable *result;

	add_event_variable(found, "return", type, VALUE_RESULT);
	result = vector_last(&found->variables);
	result->is_user = true;
	if (described.kind != C_INTEGER && described.kind != C_POINTER)
		result->problem =
			keep(points,
			     "%s() returns a %s, and only integers and pointers can be read\n"
			     "  returnval() gives the first register of a result",
			     point->symbol, described.name);
}

bool user_dwarf_list_variables(struct points *points, const struct point *point,
			       struct context_variable_list *found)
{
	struct user_dwarf *dwarf = dwarf_of(points, point->file);
	struct slice answer = ask(
		dwarf, ASK_VARIABLES, "nnnn", point->user.address, (uint64_t)point->user.instance,
		(uint64_t)(point->user.is_function || point->is_return || point->is_for_return),
		(uint64_t)point->user.is_clone);
	uint64_t result = slice_varint(&answer);
	uint32_t type = take_type(dwarf, &answer);

	if (answer.failed) {
		found->gap = dwarf->fault ? dwarf->fault : "no DWARF describes this code";
		return false;
	}
	if (point->is_return && result >= RESULT_TYPED && is_user_type(type)) {
		add_result(points, point, type, found);
		if (result == RESULT_ALTERED)
			vector_last(&found->variables)->problem = MAY_DROP_RESULT;
	}
	if (point->is_return)
		return result != RESULT_UNKNOWN;
	while (answer.left) {
		struct context_variable variable = take_variable(dwarf, point, &answer);

		if (!answer.failed)
			vector_push(&found->variables, variable);
	}
	return true;
}

int user_dwarf_find_type(void *points, const struct probe_point *base, const char *name,
			 const char *path, uint32_t *type, struct error *err)
{
	const struct point *point = base && base->is_in_user_code ? point_of(base) : NULL;
	const struct probed_file *file = point ? point->file : NULL;
	struct user_dwarf *dwarf;
	struct slice answer;

	if (path && !(file = probed_file_of_program(points, path, err)))
		return -err->code;
	if (!file || !probed_file_is_native(file))
		return error_set(err, ENOENT, "%s is no ELF file of this architecture", path);
	dwarf = dwarf_of(points, file);
	answer = ask(dwarf, ASK_TYPE, "ns", point && point->file == file ? point->user.address : 0,
		     name);
	if (dwarf->fault)
		return error_set(err, ENOENT, "no type \"%s\" is known: %s", name, dwarf->fault);
	if (!answer.left)
		return error_set(err, ENOENT, "%s has no type \"%s\"", file->path, name);
	*type = take_type(dwarf, &answer);
	return 0;
}

int user_dwarf_find_variable(void *points, const struct probe_point *base, const char *name,
			     const char *path, struct context_variable *found, struct error *err)
{
	const struct point *point = point_of(base);
	struct user_dwarf *dwarf = dwarf_of(points, point->file);
	AUTO_FREE char *bare = must_strdup(name);
	char *file = bare;
	struct slice answer;

	if (path && probed_file_of_program(points, path, err) != point->file)
		return error_set(err, ENOENT,
				 "@var can read only the variables of the probed file, %s",
				 point->file->path);
	strsep(&file, "@");
	answer = ask(dwarf, ASK_GLOBAL, "nss", point->user.address, bare, file ? file : "");
	if (dwarf->fault)
		return error_set(err, ENOENT, "no variable \"%s\" is known: %s", name,
				 dwarf->fault);
	*found = take_variable(dwarf, point, &answer);
	if (answer.failed)
		return error_set(err, ENOENT, "%s has no variable \"%s\"", point->file->path, name);
	return 0;
}

void user_dwarf_close(struct points *points)
{
	vector_for_each(dwarf, &points->dwarf_files) {
		debug_reader_stop(&(*dwarf)->child);
		debug_files_close(&(*dwarf)->files);
		buffer_free(&(*dwarf)->answer);
		hash_map_free(&(*dwarf)->types);
	}
	vector_free(&points->dwarf_files);
	vector_free(&points->user_types);
}
