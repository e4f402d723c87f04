/* What the `process` component of a point selects. */
#include <errno.h>
#include <inttypes.h>
#include <unistd.h>

#include "script/points/family.h"

static bool is_same(const struct selector *selector, const struct probed_file *executable,
		    pid_t pid)
{
	if (executable || selector->executable)
		return selector->executable == executable;
	return selector->request.pids.items[0] == pid;
}

/* For an executable, or else for a process id. */
static int add_selector(struct points *points, const struct probed_file *executable, pid_t pid,
			uint32_t *selectors, struct error *err)
{
	struct selector *selector;

	for (size_t index = 0; index < points->selectors.count; index++) {
		if (is_same(points->selectors.items[index], executable, pid)) {
			*selectors |= selector_bit(index);
			return 0;
		}
	}
	if (points->selectors.count == SELECTOR_COUNT - FIRST_NAMED_SELECTOR)
		return error_set(err, E2BIG,
				 "a script can name at most %d processes and programs\n"
				 "  give the ids to -x, and use plain process.* probes",
				 SELECTOR_COUNT - FIRST_NAMED_SELECTOR);
	selector = arena_allocate(&points->arena, sizeof(*selector));
	selector->executable = executable;
	if (!executable) {
		selector->request.kind = TARGET_PROCESSES;
		vector_push(&selector->request.pids, pid);
		if (target_attach(&selector->process, &selector->request, points->warner, err)) {
			target_close(&selector->process);
			target_request_free(&selector->request);
			err->code = err->code == ESRCH ? ENOENT : err->code;
			return -err->code;
		}
	}
	*selectors |= selector_bit(points->selectors.count);
	vector_push(&points->selectors, selector);
	return 0;
}

static uint32_t target_selectors(const struct points *points)
{
	const struct target_request *request = points->target->request;

	return SELECT_TARGET | (request && request->tids.count ? SELECT_THREAD : 0);
}

int select_process(const struct match *match, uint32_t *selectors, struct error *err)
{
	const struct ir_constant *argument = match_argument(match, "process");
	const struct probed_file *executable;

	*selectors = target_selectors(match->points);
	if (!argument)
		return 0;
	if (argument->string) {
		executable = probed_file_of_program(match->points, argument->string, err);
		return executable ? add_selector(match->points, executable, 0, selectors, err)
				  : -err->code;
	}
	if (argument->number < 1 || argument->number > INT32_MAX)
		return error_set(err, ENOENT, "there is no process %" PRId64, argument->number);
	*selectors &= ~SELECT_TARGET;
	return add_selector(match->points, NULL, (pid_t)argument->number, selectors, err);
}

/* The running processes that a match selects. */
static void list_running(const struct match *match, struct pid_list *pids)
{
	const struct ir_constant *argument = match_argument(match, "process");
	const struct target *target = match->points->target;

	if (argument && !argument->string)
		vector_push(pids, (pid_t)argument->number);
	else if (target->request && !target_is_launched(target))
		vector_for_each(process, &target->processes)
			vector_push(pids, process->pid);
}

pid_t selected_pid(const struct match *match)
{
	AUTO_PIDS struct pid_list pids = { 0 };

	list_running(match, &pids);
	return pids.count ? pids.items[0] : 0;
}

static const struct probed_file *find_program(const struct match *match, pid_t pid,
					      struct error *err)
{
	const struct ir_constant *argument = match_argument(match, "process");
	const struct target_request *request = match->points->target->request;

	if (argument && argument->string)
		return probed_file_of_program(match->points, argument->string, err);
	if (pid)
		return probed_file_of_process(match->points, pid, err);
	if (request && !request->command.through_shell)
		return probed_file_of_program(match->points, request->command.words.items[0], err);
	error_set(err, ENOENT, "%s\n  name the program: process(\"PATH\")%s",
		  request ? "the command runs through a shell, so it is no one program"
			  : "this probe needs to know which program it is about",
		  request ? "" : "; or give a target with -c or -x");
	return NULL;
}

const struct probed_file *selected_program(const struct match *match)
{
	const struct target_request *request = match->points->target->request;
	struct error ignored;

	if (match_has(match, "library"))
		return find_program(match, selected_pid(match), &ignored);
	/* The point's own path may be that of a library. */
	if (selected_pid(match))
		return probed_file_of_process(match->points, selected_pid(match), &ignored);
	if (!request || request->command.through_shell)
		return NULL;
	return probed_file_of_program(match->points, request->command.words.items[0], &ignored);
}

static int add_files_of(const struct match *match, pid_t pid, struct probed_file_list *found,
			struct error *err)
{
	const struct ir_constant *library = match_argument(match, "library");
	const struct probed_file *program = find_program(match, pid, err);

	if (!program && (!library || match_argument(match, "process")))
		return -err->code;
	if (library)
		return probed_file_libraries(match->points, program, pid, library->string, found,
					     err);
	if (!probed_file_is_native(program))
		return error_set(err, ENOENT,
				 "%s is no ELF file of this architecture\n"
				 "  for a script, name its interpreter: process(\"PATH\")",
				 program->path);
	probed_file_list_add(found, program);
	return 0;
}

int select_files(const struct match *match, struct probed_file_list *found, uint32_t *selectors,
		 struct error *err)
{
	const struct ir_constant *argument = match_argument(match, "process");
	AUTO_PIDS struct pid_list pids = { 0 };

	/* A path with no library is the probed file itself, which may well be a library. */
	if (argument && argument->string && !match_has(match, "library")) {
		*selectors = target_selectors(match->points);
		if (has_wildcard(argument->string) && access(argument->string, F_OK))
			return probed_file_matching(match->points, argument->string, found, err);
	} else if (select_process(match, selectors, err)) {
		return -err->code;
	}
	list_running(match, &pids);
	if (!pids.count)
		vector_push(&pids, 0);
	vector_for_each(pid, &pids)
		add_files_of(match, *pid, found, err);
	return found->files.count ? 0 : -err->code;
}
