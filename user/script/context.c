#include "script/context.h"

#include <bpf/bpf.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/embed.h"
#include "script/points/syscalls.h"
#include "script/script.h"

#define FIRST_PID_NAMESPACE_INODE 0xeffffffcU

enum {
	SYSCALL_TABLE_SIZE = 512,
	KERNEL_NAME_BYTES = 128,
};

EMBED_FILE(context_text, "user/script/context.stp");

struct source context_library(void)
{
	return (struct source){ "context.stp", context_text, strlen(context_text), true };
}

static bool give_zero(struct builtin_call *call)
{
	call->number = 0;
	return true;
}

static bool give_target(struct builtin_call *call)
{
	const struct target *target = &((struct script *)call->context)->target;

	call->number = target->processes.count ? target->processes.items[0].pid : 0;
	return true;
}

static bool give_own_pid(struct builtin_call *call)
{
	call->number = getpid();
	return true;
}

static bool give_own_ids(struct builtin_call *call)
{
	call->number = (int64_t)pair_key(getpid(), getpid());
	return true;
}

static bool is_in_pid_namespace(struct builtin_call *call)
{
	struct stat status;

	call->number =
		!stat("/proc/self/ns/pid", &status) && status.st_ino != FIRST_PID_NAMESPACE_INODE;
	return true;
}

static bool is_in_target_set(struct builtin_call *call)
{
	const struct script *script = call->context;
	uint32_t pid = call->arguments[0].number;
	bool present;

	call->number = pid == call->arguments[0].number &&
		       !bpf_map_lookup_elem(routine_object_map(&script->object, "target_pids"),
					    &pid, &present);
	return true;
}

static bool look_up(struct builtin_call *call, enum look_up_kind kind)
{
	struct script *script = call->context;
	struct error err;

	if (routine_object_load(script, &err)) {
		buffer_printf(&call->text, "%s", err.message);
		return false;
	}
	call->number =
		(int64_t)routine_object_look_up(&script->object, kind, call->arguments[0].number);
	return true;
}

static bool give_task_of_id(struct builtin_call *call)
{
	return look_up(call, LOOK_UP_TASK_OF_ID);
}

static bool give_id_of_task(struct builtin_call *call)
{
	return look_up(call, LOOK_UP_ID_OF_TASK);
}

static bool give_syscall_name(struct builtin_call *call)
{
	const char *name = syscall_name_of(call->arguments[0].number);

	buffer_printf(&call->text, "%s", name ? name : "");
	return true;
}

static bool give_syscall_number(struct builtin_call *call)
{
	for (call->number = syscall_limit() - 1; call->number >= 0; call->number--) {
		const char *name = syscall_name_of(call->number);

		if (name && !strcmp(name, call->arguments[0].string))
			break;
	}
	return true;
}

static bool give_user_stack_text(struct builtin_call *call)
{
	backtraces_append_user_stack(((struct script *)call->context)->backtraces,
				     call->arguments[0].number, call->arguments[1].number,
				     &call->text);
	return true;
}

static bool give_user_address_text(struct builtin_call *call)
{
	backtraces_append_user_address(((struct script *)call->context)->backtraces,
				       call->arguments[0].number, call->arguments[1].number,
				       call->arguments[2].number, &call->text);
	return true;
}

static bool give_kernel_stack_text(struct builtin_call *call)
{
	struct script *script = call->context;

	backtraces_append_kernel_stack(
		script->backtraces, routine_object_map(&script->object, "kernel_stacks"),
		call->arguments[0].number, call->arguments[1].number, &call->text);
	return true;
}

static bool give_kernel_name(struct builtin_call *call)
{
	backtraces_append_kernel_address(((struct script *)call->context)->backtraces,
					 call->arguments[0].number, STYLE_NAME, &call->text);
	return true;
}

static bool give_kernel_address_text(struct builtin_call *call)
{
	backtraces_append_kernel_address(((struct script *)call->context)->backtraces,
					 call->arguments[0].number, call->arguments[1].number,
					 &call->text);
	return true;
}

#define CONSTANT(name, function)                                                   \
	{                                                                          \
		{ name, "", TYPE_LONG, true }, function, .method = METHOD_CONSTANT \
	}
#define ROUTINE(name, parameters, function, routine_name)                                  \
	{                                                                                  \
		{ name, parameters, TYPE_LONG, true }, function, .method = METHOD_ROUTINE, \
								 .routine = (routine_name) \
	}
#define DEFERRED(name, parameters, function)                                                 \
	{                                                                                    \
		{ name, parameters, TYPE_STRING, true }, function, .method = METHOD_DEFERRED \
	}

static const struct builtin builtins[] = {
	CONSTANT("target", give_target),
	CONSTANT("stp_pid", give_own_pid),
	CONSTANT("__in_pid_namespace", is_in_pid_namespace),
	CONSTANT("__needs_registers", give_zero),
	ROUTINE("target_set_pid", "l", is_in_target_set, "is_target_pid"),
	ROUTINE("pid2task", "l", give_task_of_id, "task_of_id"),
	ROUTINE("__task_id", "l", give_id_of_task, "id_of_task"),
	ROUTINE("__own_ids", "", give_own_ids, "own_ids"),
	ROUTINE("__user_registers", "", give_zero, "own_user_registers"),
	ROUTINE("__user_stack", "", give_zero, "take_user_stack"),
	ROUTINE("__user_address", "l", give_zero, "take_user_address"),
	{ { "__kernel_stack", "", TYPE_LONG, true },
	  give_zero,
	  .method = METHOD_CONTEXT_ROUTINE,
	  .routine = "take_kernel_stack" },
	{ { "symname", "l", TYPE_STRING, true },
	  give_kernel_name,
	  .method = METHOD_ROUTINE,
	  .routine = "name_kernel_address",
	  .result_bytes = KERNEL_NAME_BYTES },
	DEFERRED("__user_stack_text", "ll", give_user_stack_text),
	DEFERRED("__user_address_text", "lll", give_user_address_text),
	DEFERRED("__kernel_stack_text", "ll", give_kernel_stack_text),
	DEFERRED("__kernel_address_text", "ll", give_kernel_address_text),
	{ { "syscall_name", "l", TYPE_STRING, true },
	  give_syscall_name,
	  .method = METHOD_TABLE,
	  .table_size = SYSCALL_TABLE_SIZE },
	{ { "syscall_num", "s", TYPE_LONG, true }, give_syscall_number, .method = METHOD_NONE },
};

const struct primitive *context_primitive(void *unused, size_t index)
{
	size_t others = 0;

	(void)unused;
	if (builtin_at(index))
		return &builtin_at(index)->primitive;
	while (builtin_at(others))
		others++;
	return index - others < ARRAY_LENGTH(builtins) ? &builtins[index - others].primitive : NULL;
}
