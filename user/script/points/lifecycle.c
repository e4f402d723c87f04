/* The programs that follow tasks for process.* probes, and run their begin and end handlers. */
#include <bpf/bpf.h>
#include <bpf/btf.h>
#include <errno.h>

#include "probe/boost.h"
#include "probe/diagnosis.h"
#include "probe/loading.h"
#include "probe/relays.h"
#include "script/points/family.h"
#include "target/descendants.h"

enum {
	TASKS_PER_READ = 256,
};

static int attach_tracepoint(struct programs *programs, struct program *program, struct error *err)
{
	int result = programs_link_traced(programs, program->fd);

	return result ? explain_bpf_failure("attach", -result, err) : 0;
}

static int attach_iterator(struct programs *programs, struct program *program, struct error *err)
{
	int link = bpf_link_create(program->fd, 0, BPF_TRACE_ITER, NULL);

	if (link < 0)
		return explain_bpf_failure("attach", -link, err);
	vector_push(&programs->links, link);
	programs->task_iterator = link;
	return 0;
}

static int load_iterator(struct programs *programs, struct program_request request,
			 struct error *err)
{
	struct program program = { .attach = attach_iterator };

	request.entry = "enter_found_task";
	request.relay_count = 0;
	request.type = BPF_PROG_TYPE_TRACING;
	request.attach_type = BPF_TRACE_ITER;
	request.attach_btf_id = kernel_types_find_kind(&programs->script->points->types,
						       BTF_KIND_FUNC, "bpf_iter_task");
	program.fd = programs_load_one(programs, NULL, request, err);
	if (program.fd < 0)
		return -err->code;
	vector_push(&programs->all, program);
	return 0;
}

/* A launched command has no tasks yet, except the one that is held before its exec. */
static bool has_existing_tasks(const struct script *script)
{
	vector_for_each(selector, &script->points->selectors) {
		if (!(*selector)->executable)
			return true;
	}
	return !script_has_target(script) || !target_is_launched(&script->target);
}

int load_task_programs(struct programs *programs, struct error *err)
{
	static const struct {
		const char *tracepoint;
		const char *entry;
		bool only_runs_handlers;
	} hooks[] = {
		{ "sched_process_exit", "enter_exit", false },
		{ "task_rename", "enter_rename", true },
		{ "sched_process_exec", "enter_exec", false },
		{ "task_newtask", "enter_new_task", false },
	};
	VECTOR(const struct ir_handler *) handlers = { 0 };
	struct program_request request = { .has_subject = true,
					   .relay_count = lifecycle_relay_count(),
					   .never_nests = true };
	int result = 0;

	vector_for_each(handler, &programs->script->program->handlers) {
		if (first_point_of(*handler)->family == &lifecycle_family)
			vector_push(&handlers, *handler);
	}
	request.handlers = handlers.items;
	request.handler_count = handlers.count;
	for (size_t index = 0; index < ARRAY_LENGTH(hooks) && result >= 0; index++) {
		if (hooks[index].only_runs_handlers && !handlers.count)
			continue;
		request.entry = hooks[index].entry;
		result = programs_load_on_tracepoint(programs, NULL, hooks[index].tracepoint,
						     request, err);
		vector_push(&programs->all,
			    (struct program){ .fd = result, .attach = attach_tracepoint });
	}
	if (result >= 0 && has_existing_tasks(programs->script))
		result = load_iterator(programs, request, err);
	vector_free(&handlers);
	return MIN(result, 0);
}

static int seed(const struct script *script, const struct target *target, uint32_t selector,
		struct error *err)
{
	BOOST_IN_SCOPE;
	int map = routine_object_map(&script->object, "selected_tasks");

	vector_for_each(process, &target->processes) {
		struct selected_task selection = { .phase = target_is_launched(target)
								    ? PHASE_HELD
								    : PHASE_NEW };

		/* The target may be a process(PID) too. */
		bpf_map_lookup_elem(map, &process->pidfd, &selection);
		selection.process_selectors |= selector;
		if (bpf_map_update_elem(map, &process->pidfd, &selection, BPF_ANY) &&
		    pidfd_is_alive(process->pidfd))
			return error_set(err, errno, "cannot follow process %d: %s", process->pid,
					 strerror(errno));
	}
	return 0;
}

static int seed_descendant(void *script, const struct found_process *descendant, struct error *err)
{
	BOOST_IN_SCOPE;
	int map = routine_object_map(&((struct script *)script)->object, "selected_tasks");
	struct selected_task selection = { .phase = PHASE_NEW };
	bool is_known = !bpf_map_lookup_elem(map, &descendant->pidfd, &selection);

	if (selection.process_selectors & SELECT_TARGET)
		return 0;
	selection.process_selectors |= SELECT_TARGET;
	if (!bpf_map_update_elem(map, &descendant->pidfd, &selection,
				 is_known ? BPF_ANY : BPF_NOEXIST))
		return 1;
	if (errno == EEXIST || !pidfd_is_alive(descendant->pidfd))
		return 0;
	return error_set(err, errno, "cannot follow process %d: %s", descendant->pid,
			 strerror(errno));
}

static void drain(void *runtime)
{
	runtime_drain(runtime);
}

int programs_follow_tasks(struct programs *programs, struct error *err)
{
	struct script *script = programs->script;

	if (!script_follows_tasks(script))
		return 0;
	if (store_chosen_threads(routine_object_map(&script->object, "chosen_threads"),
				 &script->options->target->tids, err) ||
	    seed(script, &script->target, SELECT_TARGET, err))
		return -err->code;
	for (size_t index = 0; index < script->points->selectors.count; index++) {
		if (seed(script, &script->points->selectors.items[index]->process,
			 selector_bit(index), err))
			return -err->code;
	}
	__atomic_store_n(&script->object.state->armed, 1, __ATOMIC_SEQ_CST);
	if (target_take_descendants(&script->target, seed_descendant, script, err))
		return -err->code;
	if (!programs->task_iterator)
		return 0;
	return run_task_iterator(programs->task_iterator, TASKS_PER_READ, drain, script->runtime,
				 err);
}

static int find_lifecycle(const struct match *match, struct error *err)
{
	struct point point = {
		.lifecycle = { match_has(match, "end"), match_has(match, "thread") },
	};

	if (select_process(match, &point.selectors, err))
		return -err->code;
	match_add(match, &point, NULL);
	return 0;
}

/* Its handlers are all in the programs that follow tasks. */
static int load_nothing(struct programs *programs, const struct ir_handler *handler,
			struct error *err)
{
	(void)programs;
	(void)handler;
	(void)err;
	return 0;
}

static const struct point_form lifecycle_forms[] = {
	{ PROCESS "{,.thread}.{begin,end}", find_lifecycle },
	{ NULL, NULL },
};

const struct point_family lifecycle_family = {
	.forms = lifecycle_forms,
	.load = load_nothing,
};
