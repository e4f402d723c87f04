#include "code/jit_code.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "binary/jit_dump.h"
#include "code/jit_file.h"
#include "code/process_code.h"

/* A long map is read in turns, with the events' work between them. */
#define TURN_NS (5 * NS_PER_MS)
#define PAUSE_NS (10 * NS_PER_MS)
#define END_TIMEOUT_NS NS_PER_SECOND

enum {
	/* No address that a process gets unasked has bits above these. */
	GENERATION_SHIFT = 48,
	MAX_UNNAMED_ADDRESSES = 200000,
	MAX_WARNINGS = 5,
	MAX_WORDS_BYTES = 8 << 20,
	DUMP_RECORDS_PER_TURN = 4096,
};

struct jit_process {
	uint64_t digest;
	pid_t pid;
	const struct runtime *runtime;
	struct jit_file file;
	/* A jitdump has the time of each function, so it is preferred. -1 if there is none. */
	int dump_fd;
	struct jit_dump dump;
	struct jit_map map;
	/* Its frame pointers are left over from other frames. */
	bool has_frameless_code;
	/* The addresses of frames that await a name. */
	struct hash_map unnamed;

	/* In the events' time. */
	uint64_t looked_at;
	uint64_t written_at;
	/* The last look found more than has been read. */
	bool has_news;
	/* Not 0 between the turns of a long read; a later line may then replace any function. */
	uint64_t next_turn;
	bool names_changed;
	bool has_ended;
};

static uint64_t events_now(const struct code_tracker *tracker)
{
	return clock_now() - tracker->clock_offset;
}

static const struct runtime *runtime_of(const struct process_code *code)
{
	vector_for_each(mapping, &code->space.mappings) {
		if (image_runtime(mapping->image) && !mapping->image->runtime->side)
			return mapping->image->runtime;
	}
	return NULL;
}

static struct jit_process *find_process(const struct code_tracker *tracker, uint64_t digest)
{
	return hash_map_get_pointer(&tracker->jit.processes, digest);
}

/* A process announces its dump by mapping it as code. */
static int open_dump(const struct process_code *code)
{
	vector_for_each(mapping, &code->space.mappings) {
		const struct image *image = mapping->image;

		if (image->kind == IMAGE_UNREAD && image->fd >= 0 &&
		    !fnmatch("jit-*.dump", text_base_name(image->path), 0))
			return fcntl(image->fd, F_DUPFD_CLOEXEC, 0);
	}
	return -1;
}

/* `pattern` is for one word of the process's cmdline or environ. */
static bool has_word(int process, const char *list, const char *pattern)
{
	AUTO_CLOSE int fd = openat(process, list, O_RDONLY | O_CLOEXEC);
	AUTO_BUFFER struct buffer words = { 0 };
	char piece[4096];

	for (ssize_t length;
	     words.count < MAX_WORDS_BYTES && (length = read(fd, piece, sizeof(piece))) > 0;)
		buffer_append(&words, piece, length);
	for (const char *word = buffer_text(&words); word < (char *)words.items + words.count;
	     word += strlen(word) + 1) {
		if (!fnmatch(pattern, word, FNM_EXTMATCH))
			return true;
	}
	return false;
}

/* Only these variables reach the JVM itself; a wrapper's, such as JAVA_OPTS, may be ignored. */
static bool has_option(pid_t pid, const char *option)
{
	AUTO_CLOSE int process = proc_open_live(pid);
	AUTO_FREE char *setting = must_format("@(JAVA_TOOL|JDK_JAVA|_JAVA)_OPTIONS=*%s*", option);

	return has_word(process, "cmdline", option) || has_word(process, "environ", setting);
}

static struct jit_process *add_process(struct code_tracker *tracker,
				       const struct process_code *code)
{
	struct jit_process *process = must_calloc(1, sizeof(*process));

	process->digest = code->anonymous_digest;
	process->pid = code->origin.pids[0];
	process->runtime = runtime_of(code);
	process->has_frameless_code =
		process->runtime && process->runtime->frame_pointer_option &&
		!has_option(process->pid, process->runtime->frame_pointer_option);
	process->dump_fd = open_dump(code);
	jit_file_init(&process->file, &code->origin,
		      clock_unix_now() - (events_now(tracker) - code->first_seen));
	hash_map_set_pointer(&tracker->jit.processes, process->digest, process);
	return process;
}

static void look(const struct code_tracker *tracker, struct jit_process *process)
{
	uint64_t age;

	if (process->dump_fd >= 0)
		return;
	process->looked_at = events_now(tracker);
	if (!jit_file_look(&process->file))
		return;
	age = clock_unix_now();
	age -= MIN(age, clock_from_timespec(process->file.status.st_mtim));
	process->written_at = process->looked_at - MIN(age, process->looked_at);
	process->has_news = true;
}

static void take_turn(struct jit_process *process, uint64_t deadline)
{
	process->has_news = !jit_file_read(&process->file, &process->map, deadline);
	process->next_turn = process->has_news ? clock_now() + PAUSE_NS : 0;
	process->names_changed = true;
}

/* Without `at_once`, lines that are newer than the current event are left for later. */
static void read_news(const struct code_tracker *tracker, struct jit_process *process, bool at_once)
{
	if (process->has_news && (at_once || tracker->time >= process->written_at) &&
	    clock_now() >= process->next_turn)
		take_turn(process, clock_now() + TURN_NS);
}

/* The file is left alone while no record can be due. */
static void read_dump(const struct code_tracker *tracker, struct jit_process *process)
{
	size_t taken;

	if (tracker->time < process->looked_at)
		return;
	process->looked_at = events_now(tracker);
	taken = jit_dump_read(&process->dump, process->dump_fd,
			      tracker->time + tracker->clock_offset, DUMP_RECORDS_PER_TURN,
			      &process->map);
	process->names_changed |= taken != 0;
	if (taken == DUMP_RECORDS_PER_TURN)
		process->looked_at = 0;
	else if (process->dump.next_time)
		process->looked_at = process->dump.next_time - tracker->clock_offset;
}

static void update(const struct code_tracker *tracker, struct jit_process *process, bool at_once)
{
	if (process->dump_fd >= 0) {
		read_dump(tracker, process);
		return;
	}
	read_news(tracker, process, at_once);
	if (process->has_news || tracker->time < process->looked_at)
		return;
	look(tracker, process);
	read_news(tracker, process, at_once);
}

bool jit_catch_up(struct code_tracker *tracker, const struct process_code *code)
{
	struct jit_process *process = find_process(tracker, code->anonymous_digest);
	bool names_changed;

	if (!process)
		return false;
	update(tracker, process, false);
	names_changed = process->names_changed;
	process->names_changed = false;
	return names_changed;
}

static uint32_t module_of(struct catalog *catalog, const struct jit_process *process)
{
	struct module module = { .kind = MODULE_ANONYMOUS,
				 .id = module_id_from_digest(process->digest),
				 .path = "[anon]" };

	return catalog_add_module(catalog, &module);
}

static uint32_t add_frame(struct catalog *catalog, const struct jit_process *process,
			  uint64_t offset, const struct symbol *symbol)
{
	struct frame_type type = { FRAME_JIT, process->runtime ? process->runtime->language
							       : LANGUAGE_NATIVE };

	return catalog_add_typed_frame(catalog, module_of(catalog, process), offset, symbol, type);
}

static const struct jit_function *function_at(const struct jit_process *process, uint64_t address)
{
	return process && !process->next_turn ? jit_map_find(&process->map, address) : NULL;
}

/* The name is for this address alone: the rest of the function may have held other code then. */
static void name_late(struct catalog *catalog, struct jit_process *process, uint64_t address,
		      const struct jit_function *function)
{
	catalog_add_late_name(catalog, module_of(catalog, process),
			      &(struct symbol){ address, 1, function->name });
	hash_map_remove(&process->unnamed, address);
}

static uint32_t named_frame(struct catalog *catalog, struct jit_process *process, uint64_t address,
			    const struct jit_function *function)
{
	uint64_t shift = (uint64_t)function->generation << GENERATION_SHIFT;
	struct symbol symbol = { function->start + shift, function->size, function->name };

	if (hash_map_get(&process->unnamed, address))
		name_late(catalog, process, address, function);
	return add_frame(catalog, process, address + shift, &symbol);
}

bool jit_may_skip_callers(struct code_tracker *tracker, const struct process_code *code)
{
	const struct jit_process *process = find_process(tracker, code->anonymous_digest);

	return (process ? process : add_process(tracker, code))->has_frameless_code;
}

uint32_t jit_frame_at(struct code_tracker *tracker, struct catalog *catalog,
		      const struct process_code *code, uint64_t mapped_by, uint64_t address)
{
	struct jit_process *process = find_process(tracker, code->anonymous_digest);
	struct jit_process *parent = find_process(tracker, mapped_by);

	tracker->jit.catalog = catalog;
	if (!process)
		process = add_process(tracker, code);
	if (!function_at(process, address))
		update(tracker, process, true);
	if (function_at(process, address))
		return named_frame(catalog, process, address, function_at(process, address));
	if (function_at(parent, address))
		return named_frame(catalog, parent, address, function_at(parent, address));
	if (process->unnamed.count < MAX_UNNAMED_ADDRESSES)
		hash_map_set(&process->unnamed, address, true);
	return add_frame(catalog, process, address, NULL);
}

static void name_the_unnamed(struct code_tracker *tracker, struct jit_process *process,
			     uint64_t deadline)
{
	VECTOR(uint64_t) named = { 0 };

	if (!process->unnamed.count)
		return;
	look(tracker, process);
	if (process->has_news)
		take_turn(process, deadline);
	/* A runtime may buffer its records. */
	while (process->dump_fd >= 0 && clock_now() < deadline &&
	       jit_dump_read(&process->dump, process->dump_fd,
			     tracker->time + tracker->clock_offset, DUMP_RECORDS_PER_TURN,
			     &process->map))
		process->names_changed = true;
	if (process->has_ended && !process->has_news)
		jit_map_add_text(&process->map, "\n", 1);
	hash_map_for_each(entry, &process->unnamed) {
		if (function_at(process, entry->key))
			vector_push(&named, entry->key);
	}
	vector_for_each(address, &named)
		name_late(tracker->jit.catalog, process, *address, function_at(process, *address));
	vector_free(&named);
}

/* The caller frees the text. NULL if all is well. */
static char *describe_fault(const struct jit_process *process)
{
	if (process->file.refusal && process->unnamed.count)
		return must_format("was not read: %s", process->file.refusal);
	if (process->dump.is_broken)
		return must_strdup("is damaged, so some code has no name");
	if (process->next_turn && process->unnamed.count)
		return must_strdup("took too long to read; name it to bpfprof symbolize");
	return jit_map_describe_fault(&process->map);
}

static void warn_about(struct code_tracker *tracker, const struct jit_process *process)
{
	struct jit_tracker *jit = &tracker->jit;
	AUTO_FREE char *fault = describe_fault(process);
	unsigned hint = process->runtime ? 1U << process->runtime->language : 0;

	if (fault && ++jit->warnings_given <= MAX_WARNINGS) {
		warnf(tracker->images.warner, "%s of process %d %s",
		      process->dump_fd < 0 ? process->file.path : "the jitdump", process->pid,
		      fault);
	} else if (fault && jit->warnings_given == MAX_WARNINGS + 1) {
		warnf(tracker->images.warner, "more JIT maps have faults; they are not listed");
	} else if (!fault && process->file.fd < 0 && process->dump_fd < 0 && process->runtime &&
		   !(jit->hints_given & hint)) {
		jit->hints_given |= hint;
		warnf(tracker->images.warner, "%s", process->runtime->hint);
	}
}

static void free_process(struct jit_process *process)
{
	jit_file_close(&process->file);
	file_close(&process->dump_fd);
	jit_map_free(&process->map);
	hash_map_free(&process->unnamed);
	free(process);
}

/* Its map may be deleted before the next tidying. */
void jit_end_process(struct code_tracker *tracker, const struct process_code *code)
{
	struct jit_process *process = find_process(tracker, code->anonymous_digest);

	if (!process)
		return;
	process->has_ended = true;
	look(tracker, process);
}

void jit_tidy(struct code_tracker *tracker, bool is_end)
{
	uint64_t deadline = clock_now() + (is_end ? END_TIMEOUT_NS : 4 * TURN_NS);
	VECTOR(struct jit_process *) done = { 0 };

	hash_map_for_each(entry, &tracker->jit.processes) {
		struct jit_process *process = entry->pointer;

		name_the_unnamed(tracker, process, deadline);
		if (is_end ||
		    (process->has_ended && !(process->next_turn && process->unnamed.count)))
			vector_push(&done, process);
	}
	vector_for_each(process, &done) {
		warn_about(tracker, *process);
		hash_map_remove(&tracker->jit.processes, (*process)->digest);
		free_process(*process);
	}
	vector_free(&done);
}

void jit_tracker_free(struct jit_tracker *jit)
{
	hash_map_for_each(entry, &jit->processes)
		free_process(entry->pointer);
	hash_map_free(&jit->processes);
}
