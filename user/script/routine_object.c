#include "script/routine_object.h"

#include <bpf/bpf.h>
#include <errno.h>

#include "base/file.h"
#include "probe/diagnosis.h"
#include "probe/loading.h"
#include "script.skel.h"
#include "script/points/probed_file.h"
#include "script/points/syscalls.h"
#include "script/script.h"
#include "script/uprobes/uprobes.h"

#include "script_runtime.skel.h"

/* A program or a map is loaded only if these lists, a family's or a builtin's name it. */
#define COMMON_PARTS "selected_tasks target_pids"
#define TASK_PARTS                           \
	"chosen_threads unprobed_processes " \
	"enter_found_task enter_new_task enter_rename enter_exec enter_exit"

/* Those of the recorder's maps that a walk uses. */
static const char *const recorder_maps[] = {
	"ring", "task_states", "mapping_tables", "unwind_pages", "unwind_rules", "pc_cache", ".bss",
};

static void add_parts(struct buffer *parts, const char *names)
{
	AUTO_FREE char *spaced = must_format(" %s ", names ? names : "");

	if (!strstr(buffer_text(parts), spaced))
		buffer_printf(parts, "%s", spaced);
}

static bool has_part(struct buffer *parts, const char *name)
{
	AUTO_FREE char *spaced = must_format(" %s ", name);

	return strstr(buffer_text(parts), spaced);
}

static bool add_builtin_parts(const struct ir_node *node, void *parts)
{
	if (node->kind == IR_PRIMITIVE) {
		add_parts(parts, builtin_of(node)->routine);
		add_parts(parts, builtin_of(node)->parts);
	}
	return false;
}

static void list_parts(const struct script *script, struct buffer *parts)
{
	add_parts(parts, COMMON_PARTS);
	vector_for_each(handler, &script->program->handlers) {
		const struct point *point = first_point_of(*handler);

		add_parts(parts, point->family->parts);
		if (point->is_return)
			add_parts(parts, point->family->return_parts);
	}
	ir_find_in_program(script->program, add_builtin_parts, parts);
	vector_for_each(selector, &script->points->selectors) {
		if ((*selector)->executable)
			add_parts(parts, "look_up");
	}
	if (script_follows_tasks(script))
		add_parts(parts, TASK_PARTS);
	for (size_t index = 0;
	     script_takes_user_stacks(script) && index < ARRAY_LENGTH(recorder_maps); index++)
		add_parts(parts, recorder_maps[index]);
}

static void size_maps(const struct script *script)
{
	struct script_bpf *skeleton = script->object.skeleton;
	size_t syscall_rows = 1;
	size_t marks = 1;

	vector_for_each(handler, &script->program->handlers) {
		if (first_point_of(*handler)->family == &syscall_family)
			syscall_rows += syscall_layers_of(*handler);
		if (first_point_of(*handler)->family == &mark_family)
			marks += (*handler)->sites.count;
	}
	bpf_map__set_max_entries(skeleton->maps.syscall_sites, syscall_rows * syscall_limit());
	bpf_map__set_max_entries(skeleton->maps.mark_sites, marks);
	uprobes_configure(script->uprobes, skeleton);
	bpf_map__set_max_entries(skeleton->maps.ring, RING_BYTES);
	if (!script_calls(script, "target_set_pid"))
		bpf_map__set_max_entries(skeleton->maps.target_pids, 1);
}

static int choose_parts(struct script *script, struct error *err)
{
	const struct bpf_object *recorder = backtraces_recorder_object(script->backtraces);
	struct script_bpf *skeleton = script->object.skeleton;
	AUTO_BUFFER struct buffer parts = { 0 };
	struct bpf_program *program;
	struct bpf_map *map;

	list_parts(script, &parts);
	size_maps(script);
	bpf_object__for_each_program(program, skeleton->obj)
		bpf_program__set_autoload(program, has_part(&parts, bpf_program__name(program)));
	bpf_object__for_each_map(map, skeleton->obj) bpf_map__set_autocreate(
		map, bpf_map__is_internal(map) || has_part(&parts, bpf_map__name(map)));
	for (size_t index = 0; recorder && index < ARRAY_LENGTH(recorder_maps); index++) {
		int result = bpf_map__reuse_fd(
			bpf_object__find_map_by_name(skeleton->obj, recorder_maps[index]),
			bpf_object__find_map_fd_by_name(recorder, recorder_maps[index]));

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

		if (first_point_of(*handler)->family != &lifecycle_family)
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

/* Match by the inode's kernel address: overlayfs and btrfs report other device and inode
 * numbers. */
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
	int result;

	if (object->state)
		return 0;
	if (check_bpf_prerequisites(err))
		return -err->code;
	routine_object_close(object);
	routines_prepare();
	object->skeleton = script_bpf__open();
	if (!object->skeleton)
		return explain_bpf_failure("open", errno, err);
	if (choose_parts(script, err) || fill_settings(script, err))
		return -err->code;
	result = routines_load(&object->routines, load_skeleton, object->skeleton);
	if (result)
		return explain_bpf_failure("load", -result, err);
	fill_state(script);
	return 0;
}

static int load_helper_skeleton(void *skeleton)
{
	return script_runtime_bpf__load(skeleton);
}

static int load_helpers(struct routines *helpers, struct error *err)
{
	struct script_runtime_bpf *skeleton;
	int result;

	if (helpers->all.count)
		return 0;
	routines_prepare();
	skeleton = script_runtime_bpf__open();
	result = skeleton ? routines_load(helpers, load_helper_skeleton, skeleton) : -errno;
	script_runtime_bpf__destroy(skeleton);
	if (!result)
		return 0;
	routines_free(helpers);
	return explain_bpf_failure("load", -result, err);
}

const struct routine *routine_object_find(void *context, const char *name, bool is_helper,
					  struct error *err)
{
	struct script *script = context;
	const struct routine *routine;

	if (is_helper ? load_helpers(&script->helpers, err) : routine_object_load(script, err))
		return NULL;
	routine = routines_find(is_helper ? &script->helpers : &script->object.routines, name);
	if (!routine)
		error_set(err, ENOENT, "the BPF routine %s is missing; this is a bug", name);
	return routine;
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
