#include "script/routine_object.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <sys/mman.h>

#include "base/file.h"
#include "probe/diagnosis.h"
#include "probe/loading.h"
#include "script.skel.h"
#include "script/points/probed_file.h"
#include "script/points/syscalls.h"
#include "script/script.h"
#include "script/trimmed_btf.h"

/* What the routines are needed for. A map or routine with none of its needs is left out. */
enum need {
	FOR_TASKS = 1 << 1,
	FOR_SYSCALLS = 1 << 2,
	FOR_MARKS = 1 << 3,
	FOR_BREAKPOINTS = 1 << 4,
	FOR_KERNEL_FUNCTIONS = 1 << 5,
	FOR_KERNEL_RETURNS = 1 << 6,
	FOR_SAMPLES = 1 << 7,
	FOR_USER_STACKS = 1 << 8,
	FOR_KERNEL_STACKS = 1 << 9,
	FOR_LOOK_UPS = 1 << 10,
};

static const struct {
	const char *name;
	unsigned int needs;
} parts[] = {
	{ "chosen_threads", FOR_TASKS },
	{ "enter_found_task", FOR_TASKS },
	{ "enter_new_task", FOR_TASKS },
	{ "enter_rename", FOR_TASKS },
	{ "enter_exec", FOR_TASKS },
	{ "enter_exit", FOR_TASKS },
	{ "syscall_sites", FOR_SYSCALLS },
	{ "enter_syscall", FOR_SYSCALLS },
	{ "enter_syscall_return", FOR_SYSCALLS },
	{ "mark_sites", FOR_MARKS },
	{ "enter_mark", FOR_MARKS },
	{ "enter_breakpoint", FOR_BREAKPOINTS | FOR_KERNEL_FUNCTIONS },
	{ "enter_trampoline", FOR_KERNEL_FUNCTIONS },
	{ "kernel_calls", FOR_KERNEL_RETURNS },
	{ "save_kernel_call", FOR_KERNEL_RETURNS },
	{ "enter_kernel_return", FOR_KERNEL_RETURNS },
	{ "enter_sample", FOR_SAMPLES },
	{ "stack_scratch", FOR_USER_STACKS | FOR_KERNEL_STACKS },
	{ "kernel_stacks", FOR_KERNEL_STACKS },
	{ "take_kernel_stack", FOR_KERNEL_STACKS },
	{ "sent_stacks", FOR_USER_STACKS },
	{ "take_user_stack", FOR_USER_STACKS },
	{ "take_user_address", FOR_USER_STACKS },
	{ "look_up", FOR_LOOK_UPS },
	{ "task_of_id", FOR_LOOK_UPS },
	{ "cpu_scratch", 0 },
	{ "rings", 0 },
};

/* Those of the recorder's maps that a walk uses. */
static const char *const recorder_maps[] = {
	"ring", "task_states", "unwind_views", "unwind_pages", "unwind_rules", "pc_cache", ".bss",
};

static bool is_needed(const char *name, unsigned int needs)
{
	for (size_t index = 0; index < ARRAY_LENGTH(parts); index++) {
		if (!strcmp(parts[index].name, name))
			return parts[index].needs & needs;
	}
	return true;
}

static unsigned int find_needs(const struct script *script)
{
	static const unsigned int of_kind[POINT_KIND_COUNT] = {
		[POINT_SYSCALL] = FOR_SYSCALLS,      [POINT_MARK] = FOR_MARKS,
		[POINT_USER_CODE] = FOR_BREAKPOINTS, [POINT_KERNEL_FUNCTION] = FOR_KERNEL_FUNCTIONS,
		[POINT_SAMPLE] = FOR_SAMPLES,
	};
	unsigned int needs = 0;

	vector_for_each(handler, &script->program->handlers) {
		const struct point *point = first_point_of(*handler);

		needs |= of_kind[point->kind];
		if (point->kind == POINT_KERNEL_FUNCTION && point->is_return)
			needs |= FOR_KERNEL_RETURNS;
	}
	vector_for_each(selector, &script->points->selectors)
		needs |= (*selector)->executable ? FOR_LOOK_UPS : 0;
	if (script_follows_tasks(script))
		needs |= FOR_TASKS;
	if (script_takes_user_stacks(script))
		needs |= FOR_USER_STACKS;
	if (script_calls(script, "__kernel_stack"))
		needs |= FOR_KERNEL_STACKS;
	if (script_calls(script, "pid2task") || script_calls(script, "__task_id"))
		needs |= FOR_LOOK_UPS;
	return needs;
}

static int choose_parts(struct script *script, struct error *err)
{
	const struct bpf_object *recorder = backtraces_recorder_object(script->backtraces);
	struct script_bpf *skeleton = script->object.skeleton;
	unsigned int needs = find_needs(script);
	size_t syscall_rows = 1;
	size_t marks = 1;
	struct bpf_program *program;
	struct bpf_map *map;

	vector_for_each(handler, &script->program->handlers) {
		syscall_rows += first_point_of(*handler)->kind == POINT_SYSCALL
					? syscall_layers_of(*handler)
					: 0;
		marks += first_point_of(*handler)->kind == POINT_MARK ? (*handler)->sites.count : 0;
	}
	bpf_map__set_max_entries(skeleton->maps.syscall_sites, syscall_rows * syscall_limit());
	bpf_map__set_max_entries(skeleton->maps.mark_sites, marks);
	bpf_map__set_max_entries(skeleton->maps.ring, RING_BYTES);
	if (!script_calls(script, "target_set_pid"))
		bpf_map__set_max_entries(skeleton->maps.target_pids, 1);
	bpf_object__for_each_program(program, skeleton->obj)
		bpf_program__set_autoload(program, is_needed(bpf_program__name(program), needs));
	bpf_object__for_each_map(map, skeleton->obj)
		bpf_map__set_autocreate(map, is_needed(bpf_map__name(map), needs));
	for (size_t index = 0; index < ARRAY_LENGTH(recorder_maps); index++) {
		int result = 0;

		map = bpf_object__find_map_by_name(skeleton->obj, recorder_maps[index]);
		if (recorder)
			result = bpf_map__reuse_fd(map, bpf_object__find_map_fd_by_name(
								recorder, recorder_maps[index]));
		else if (!(needs & FOR_USER_STACKS) && !bpf_map__is_internal(map))
			bpf_map__set_autocreate(map, false);
		if (result)
			return explain_bpf_failure("open", -result, err);
	}
	return 0;
}

static int list_lifecycle_sites(const struct script *script, struct script_settings *settings,
				struct error *err)
{
	vector_for_each(handler, &script->program->handlers) {
		uint32_t number = runtime_first_site(script->runtime, *handler);

		if (first_point_of(*handler)->kind != POINT_LIFECYCLE)
			continue;
		vector_for_each(site, &(*handler)->sites) {
			const struct point *point = point_of(site->point);

			if (settings->lifecycle_count == MAX_LIFECYCLE_SITES)
				return diagnostic_set(err, (*handler)->position,
						      "a script can have at most %d probes on the "
						      "begin and end of tasks",
						      MAX_LIFECYCLE_SITES);
			settings->needs_ids = true;
			settings->lifecycle[settings->lifecycle_count++] =
				(struct lifecycle_site){ number++, point->selectors,
							 point->lifecycle.is_end,
							 point->lifecycle.is_thread };
		}
	}
	return 0;
}

static int fill_settings(const struct script *script, struct error *err)
{
	struct script_bpf *skeleton = script->object.skeleton;
	struct script_settings *settings = (void *)&skeleton->rodata->script_settings;

	settings->select_all =
		!script_has_target(script) && script_selectors(script) & SELECT_TARGET;
	settings->follow_children = script_follows_children(script);
	settings->keep_target_pids =
		script_has_target(script) && script_calls(script, "target_set_pid");
	settings->needs_ids =
		settings->keep_target_pids || script_selectors(script) & SELECT_THREAD;
	for (size_t index = 0; index < script->points->selectors.count; index++) {
		if (script->points->selectors.items[index]->executable)
			settings->path_selectors |= selector_bit(index);
	}
	if (settings_describe_host((void *)&skeleton->rodata->settings, err))
		return -err->code;
	return list_lifecycle_sites(script, settings, err);
}

/* An inode's own address is the one thing that overlayfs and btrfs do not disguise. */
static void fill_state(struct script *script)
{
	struct routine_object *object = &script->object;

	object->state = &object->skeleton->data->routine_state;
	object->state->pid_namespace = routine_object_look_up(object, LOOK_UP_PID_NAMESPACE, 0);
	for (size_t index = 0; index < script->points->selectors.count; index++) {
		const struct probed_file *file = script->points->selectors.items[index]->executable;

		if (file)
			object->state->inodes[FIRST_NAMED_SELECTOR + index] =
				routine_object_look_up(object, LOOK_UP_INODE_OF_DESCRIPTOR,
						       file->fd);
	}
}

static int load_skeleton(void *skeleton)
{
	return script_bpf__load(skeleton);
}

int routine_object_load(struct script *script, struct error *err)
{
	struct routine_object *object = &script->object;
	AUTO_CLOSE int types_fd = object->state ? -1 : memfd_create("btf", MFD_CLOEXEC);
	AUTO_FREE char *types_path = must_format("/proc/self/fd/%d", types_fd);
	LIBBPF_OPTS(bpf_object_open_opts, options, .btf_custom_path = types_path);
	int result;

	if (object->state)
		return 0;
	if (check_bpf_prerequisites(err) || kernel_types_open(&script->points->types, err))
		return -err->code;
	routine_object_close(object);
	routines_prepare();
	object->skeleton = script_bpf__open_opts(&options);
	if (!object->skeleton)
		return explain_bpf_failure("open", errno, err);
	if (choose_parts(script, err) || fill_settings(script, err))
		return -err->code;
	result = trimmed_btf_write(&script->points->types, bpf_object__btf(object->skeleton->obj),
				   types_fd);
	if (!result)
		result = routines_load(&object->routines, load_skeleton, object->skeleton);
	if (result)
		return explain_bpf_failure("load", -result, err);
	fill_state(script);
	return 0;
}

int routine_object_map(const struct routine_object *object, const char *name)
{
	return object->state ? bpf_object__find_map_fd_by_name(object->skeleton->obj, name) : -1;
}

uint64_t routine_object_look_up(const struct routine_object *object, enum look_up_kind kind,
				uint64_t operand)
{
	uint64_t arguments[] = { kind, operand };
	LIBBPF_OPTS(bpf_test_run_opts, run, .ctx_in = arguments, .ctx_size_in = sizeof(arguments));
	const struct bpf_program *program = object->skeleton->progs.look_up;

	if (!bpf_program__autoload(program) ||
	    bpf_prog_test_run_opts(bpf_program__fd(program), &run))
		return 0;
	return object->state->looked_up;
}

void routine_object_close(struct routine_object *object)
{
	routines_free(&object->routines);
	script_bpf__destroy(object->skeleton);
	*object = (struct routine_object){ 0 };
}
