/* The current task, other tasks, and the target. An interpreted handler's task is bpfprof. */
#include <bpf/bpf.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "probe/boost.h"
#include "script/builtins/row.h"
#include "script/script.h"

#define FIRST_PID_NAMESPACE_INODE 0xeffffffcU

enum {
	COMM_BYTES = 16,
};

static bool interpret_cpu(struct builtin_call *call)
{
	return give_number(call, sched_getcpu());
}

static bool interpret_task(struct builtin_call *call)
{
	const int64_t *task = interpreter_read(call->interpreter, READ_CURRENT_TASK, 0,
					       sizeof(*task), &call->text);

	return task && give_number(call, *task);
}

static struct location generate_task(struct generator *generator, const struct ir_node *call)
{
	if (generator->request->has_subject)
		load_number(generator, R0, IN_FRAME(subject));
	else
		generate_helper_call(generator, call);
	return NO_LOCATION;
}

static bool interpret_one(struct builtin_call *call)
{
	return give_number(call, 1);
}

static bool interpret_pid_tgid(struct builtin_call *call)
{
	return give_number(call, (int64_t)pair_key(getpid(), gettid()));
}

static bool interpret_uid_gid(struct builtin_call *call)
{
	return give_number(call, (int64_t)pair_key(getgid(), getuid()));
}

static bool interpret_comm(struct builtin_call *call)
{
	char name[COMM_BYTES] = "";

	prctl(PR_GET_NAME, name);
	return give_text(call, name);
}

static struct location generate_comm(struct generator *generator, const struct ir_node *call)
{
	struct location name = new_temporary(generator, plan_string_bytes(generator->plan, call));

	/* Linux 6.1's helper does not zero the rest of the buffer. */
	zero_words(generator, name);
	load_address(generator, R1, name);
	emit_number(generator->code, R2, name.bytes);
	emit_helper(generator->code, BPF_FUNC_get_current_comm);
	return name;
}

static bool interpret_target(struct builtin_call *call)
{
	const struct target *target = &((struct script *)call->context)->target;

	call->number = target->processes.count ? target->processes.items[0].pid : 0;
	return true;
}

static bool interpret_own_pid(struct builtin_call *call)
{
	call->number = getpid();
	return true;
}

static bool interpret_in_pid_namespace(struct builtin_call *call)
{
	struct stat status;

	call->number =
		!stat("/proc/self/ns/pid", &status) && status.st_ino != FIRST_PID_NAMESPACE_INODE;
	return true;
}

static bool interpret_in_target_set(struct builtin_call *call)
{
	const struct script *script = call->context;
	uint32_t pid = call->arguments[0].number;
	bool present;
	BOOST_IN_SCOPE;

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

static bool interpret_task_of_id(struct builtin_call *call)
{
	return look_up(call, LOOK_UP_TASK_OF_ID);
}

static bool interpret_id_of_task(struct builtin_call *call)
{
	return look_up(call, LOOK_UP_ID_OF_TASK);
}

static int64_t is_about_current_task(const struct program_request *request)
{
	return !request->has_subject;
}

#define TASK(name, parameters) .primitive = { name, parameters, TYPE_LONG, true, "task_struct" }

const struct builtin task_builtins[] = {
	{ NUMBER("cpu", ""), interpret_cpu, HELPER(BPF_FUNC_get_smp_processor_id) },
	{ TASK("task_current", ""), interpret_task, GENERATED(generate_task),
	  .variant = BPF_FUNC_get_current_task },
	{ NUMBER("__is_current", ""), interpret_one, .method = METHOD_CONSTANT,
	  .of_program = is_about_current_task },
	{ NUMBER("__pid_tgid", ""), interpret_pid_tgid, HELPER(BPF_FUNC_get_current_pid_tgid) },
	{ NUMBER("__own_ids", ""), interpret_pid_tgid, ROUTINE("own_ids") },
	{ NUMBER("__uid_gid", ""), interpret_uid_gid, HELPER(BPF_FUNC_get_current_uid_gid) },
	{ STRING("__comm", ""), interpret_comm, GENERATED(generate_comm),
	  .result_bytes = COMM_BYTES },
	{ NUMBER("__user_registers", ""), interpret_zero, ROUTINE("own_user_registers") },
	{ NUMBER("__user_registers_of", "l"), interpret_zero, ROUTINE("user_registers_of") },
	{ NUMBER("target", ""), interpret_target, .method = METHOD_CONSTANT },
	{ NUMBER("stp_pid", ""), interpret_own_pid, .method = METHOD_CONSTANT },
	{ NUMBER("__in_pid_namespace", ""), interpret_in_pid_namespace, .method = METHOD_CONSTANT },
	{ NUMBER("target_set_pid", "l"), interpret_in_target_set, ROUTINE("is_target_pid") },
	{ TASK("pid2task", "l"), interpret_task_of_id, ROUTINE("task_of_id"), .parts = "look_up" },
	{ NUMBER("__task_id", "l"), interpret_id_of_task, ROUTINE("id_of_task"),
	  .parts = "look_up" },
	{ .primitive.name = NULL },
};
