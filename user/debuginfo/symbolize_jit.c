#include "debuginfo/symbolize_jit.h"

#include <errno.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "binary/jit_map.h"
#include "binary/rooted_open.h"

enum {
	PIECE_BYTES = 64 << 10,
	MAX_PIDS_LISTED = 10,
};

static void add_event(struct sink *sink, const struct event *event)
{
	struct jit_owners *owners = CONTAINER_OF(sink, struct jit_owners, sink);
	const struct catalog *catalog = owners->catalog;
	const struct thread *thread = event->type == EVENT_WAKE ? event->other : event->thread;

	vector_extend_to(&owners->pids, catalog->modules.count);
	vector_extend_to(&owners->stacks_seen, catalog->stacks.count);
	for (uint32_t stack = thread ? event->stack : 0;
	     !stack_is_empty(stack) && !owners->stacks_seen.items[stack];
	     stack = stack_caller(catalog, stack)) {
		uint32_t module = stack_leaf(catalog, stack)->module;

		owners->stacks_seen.items[stack] = true;
		/* Later ones are forks, which run their parent's code. */
		if (catalog->modules.items[module].kind == MODULE_ANONYMOUS &&
		    !owners->pids.items[module])
			owners->pids.items[module] = thread->process->pid;
	}
}

struct jit_owners jit_owners_of(struct catalog *catalog)
{
	return (struct jit_owners){ .sink.add = add_event, .catalog = catalog };
}

/* 0 if the file has another name. */
static unsigned long pid_in_name(const char *path)
{
	const char *name = text_base_name(path);
	char *end = NULL;
	unsigned long pid =
		text_starts_with(name, "perf-") ? strtoul(name + strlen("perf-"), &end, 10) : 0;

	return pid && !strcmp(end, ".map") ? pid : 0;
}

bool is_jit_map_path(const char *path)
{
	return pid_in_name(path);
}

static int check_pid(const struct jit_owners *owners, unsigned long pid, const char *shown,
		     struct error *err)
{
	AUTO_BUFFER struct buffer others = { 0 };
	size_t count = 0;

	vector_for_each(owner, &owners->pids) {
		if (*owner == pid)
			return 0;
		if (*owner && count++ < MAX_PIDS_LISTED)
			buffer_printf(&others, " %u", *owner);
	}
	error_set(err, EINVAL, "%s is for process %lu, which ran no generated code in the capture",
		  shown, pid);
	if (count)
		error_append(err,
			     "\n  these did:%s; rename a container's map after the id outside it",
			     buffer_text(&others));
	return -EINVAL;
}

static int read_map(struct jit_map *map, const char *path, const char *shown, struct error *err)
{
	AUTO_CLOSE int fd = open_regular_in_root(-1, path);
	char piece[PIECE_BYTES];
	ssize_t length = -1;

	while (fd >= 0 && (length = TEMP_FAILURE_RETRY(read(fd, piece, sizeof(piece)))) > 0)
		jit_map_add_text(map, piece, length);
	if (length)
		return error_set(err, errno, "cannot read %s: %s", shown,
				 errno == EINVAL ? "it is not a regular file" : strerror(errno));
	jit_map_add_text(map, "\n", 1);
	return 0;
}

int jit_owners_apply_map(struct jit_owners *owners, const char *path, const struct warner *warner,
			 struct error *err)
{
	AUTO_FREE char *shown = text_printable(path);
	AUTO_FREE char *fault = NULL;
	unsigned long pid = pid_in_name(path);
	struct jit_map map = { 0 };

	if (check_pid(owners, pid, shown, err) || read_map(&map, path, shown, err)) {
		jit_map_free(&map);
		return -err->code;
	}
	vector_for_each(frame, &owners->catalog->frames) {
		const struct jit_function *function = jit_map_find(&map, frame->offset);

		if (function && !frame->symbol && frame->module < owners->pids.count &&
		    owners->pids.items[frame->module] == pid)
			catalog_add_late_name(owners->catalog, frame->module,
					      &(struct symbol){ frame->offset, 1, function->name });
	}
	fault = jit_map_describe_fault(&map);
	if (fault)
		warnf(warner, "%s %s", shown, fault);
	jit_map_free(&map);
	return 0;
}

void jit_owners_free(struct jit_owners *owners)
{
	vector_free(&owners->pids);
	vector_free(&owners->stacks_seen);
}
