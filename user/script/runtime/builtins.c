/* The primitives that need neither a target nor symbols: a row for each, and its interpreted side.
 */
#include <errno.h>
#include <sched.h>
#include <signal.h>
#include <spawn.h>
#include <sys/prctl.h>
#include <sys/random.h>
#include <time.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/text.h"
#include "bpf/script_field.h"
#include "script/codegen/builtin_code.h"
#include "script/runtime/interpreter.h"

enum {
	COMM_BYTES = 16,
	ERRNO_COUNT = 532,
	SIGNAL_COUNT = 65,
	FIRST_REAL_TIME_SIGNAL = 32,
	/* Restarts and the like, which tracers see and programs never do. */
	FIRST_KERNEL_ERRNO = 512,
};

static const char *const kernel_errno_names[ERRNO_COUNT - FIRST_KERNEL_ERRNO] = {
	"ERESTARTSYS",
	"ERESTARTNOINTR",
	"ERESTARTNOHAND",
	"ENOIOCTLCMD",
	"ERESTART_RESTARTBLOCK",
	"EPROBE_DEFER",
	"EOPENSTALE",
	"ENOPARAM",
	"",
	"EBADHANDLE",
	"ENOTSYNC",
	"EBADCOOKIE",
	"ENOTSUPP",
	"ETOOSMALL",
	"ESERVERFAULT",
	"EBADTYPE",
	"EJUKEBOX",
	"EIOCBQUEUED",
	"ERECALLCONFLICT",
	"ENOGRACE",
};

static bool give_number(struct builtin_call *call, int64_t number)
{
	call->number = number;
	return true;
}

static bool give_text(struct builtin_call *call, const char *text)
{
	buffer_printf(&call->text, "%s", text ? text : "");
	return true;
}

static bool interpret_error(struct builtin_call *call)
{
	return !give_text(call, call->arguments[0].string);
}

static bool interpret_exit(struct builtin_call *call)
{
	runtime_end(call->interpreter->runtime);
	return true;
}

static bool interpret_abort(struct builtin_call *call)
{
	call->interpreter->is_aborting = true;
	return interpret_exit(call);
}

static bool interpret_warn(struct builtin_call *call)
{
	const char *text = call->arguments[0].string;
	AUTO_FREE char *line =
		must_format("%.*s", (int)strlen(text) - text_ends_with(text, "\n"), text);

	runtime_warn(call->interpreter->runtime, line);
	return true;
}

/* As in SystemTap, nothing waits for the command. */
static bool interpret_system(struct builtin_call *call)
{
	char *words[] = { "sh", "-c", (char *)call->arguments[0].string, NULL };
	struct runtime *runtime = call->interpreter->runtime;
	posix_spawnattr_t attributes;
	sigset_t signals;
	pid_t child;
	int failure;

	posix_spawnattr_init(&attributes);
	sigemptyset(&signals);
	posix_spawnattr_setsigmask(&attributes, &signals);
	sigaddset(&signals, SIGPIPE);
	posix_spawnattr_setsigdefault(&attributes, &signals);
	posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);
	output_flush(runtime);
	failure = posix_spawn(&child, "/bin/sh", NULL, &attributes, words, environ);
	posix_spawnattr_destroy(&attributes);
	if (failure)
		buffer_printf(&call->text, "cannot run /bin/sh: %s", strerror(failure));
	else
		vector_push(&runtime->children, child);
	return !failure;
}

static bool interpret_cpu(struct builtin_call *call)
{
	return give_number(call, sched_getcpu());
}

static bool interpret_point_name(struct builtin_call *call)
{
	const struct interpreter *interpreter = call->interpreter;

	return give_text(call, site_name(&interpreter->runtime->options, interpreter->site,
					 call->builtin->variant));
}

static bool interpret_kernel_time(struct builtin_call *call)
{
	return give_number(call, (int64_t)clock_now() - call->interpreter->runtime->namespace_ns);
}

static bool interpret_unix_time(struct builtin_call *call)
{
	interpret_kernel_time(call);
	return give_number(call, call->number + call->interpreter->runtime->boot_unix_ns);
}

static bool interpret_random(struct builtin_call *call)
{
	uint32_t bits;

	return give_number(call, getrandom(&bits, sizeof(bits), GRND_INSECURE) > 0 ? bits : 0);
}

static bool interpret_task(struct builtin_call *call)
{
	const int64_t *task = interpreter_read(call->interpreter, READ_CURRENT_TASK, 0,
					       sizeof(*task), &call->text);

	return task && give_number(call, *task);
}

static bool interpret_one(struct builtin_call *call)
{
	return give_number(call, 1);
}

static bool interpret_zero(struct builtin_call *call)
{
	return give_number(call, 0);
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

static bool interpret_strlen(struct builtin_call *call)
{
	return give_number(call, (int64_t)strlen(call->arguments[0].string));
}

static bool interpret_substr(struct builtin_call *call)
{
	const char *text = call->arguments[0].string;
	int64_t length = call->arguments[2].number;
	uint64_t start = call->arguments[1].number;

	if (start < strlen(text) && length > 0)
		buffer_append(&call->text, text + start,
			      strnlen(text + start, LESSER(length, INT32_MAX)));
	return true;
}

static bool interpret_isinstr(struct builtin_call *call)
{
	return give_number(call,
			   strstr(call->arguments[0].string, call->arguments[1].string) != NULL);
}

static bool interpret_byte_at(struct builtin_call *call)
{
	const char *text = call->arguments[0].string;
	uint64_t index = call->arguments[1].number;

	return give_number(call, index < strlen(text) ? (uint8_t)text[index] : 0);
}

static bool interpret_text_str(struct builtin_call *call)
{
	for (const char *next = call->arguments[0].string; *next; next++) {
		uint64_t escaped = escaped_string_byte(*next);

		buffer_append_fixed(&call->text, escaped, packed_length(escaped));
	}
	return true;
}

static bool interpret_expand(struct builtin_call *call)
{
	token_expand(&call->interpreter->runtime->tokens, &call->text, call->arguments[0].string);
	return true;
}

static bool interpret_deferred_number(struct builtin_call *call)
{
	const char *text = call->arguments[0].string;

	if (!text_starts_with(text, TOKEN_OPEN) || strlen(text) < TOKEN_HEAD_BYTES)
		return true;
	return give_number(call, (int64_t)strtoull(text + TOKEN_HEAD_BYTES, NULL, 16));
}

static bool interpret_group_count(struct builtin_call *call)
{
	return give_number(call, (int64_t)call->interpreter->group_count);
}

static bool interpret_matched(struct builtin_call *call)
{
	const struct interpreter *interpreter = call->interpreter;
	uint64_t index = call->arguments[0].number;
	regmatch_t group;

	if (index >= interpreter->group_count)
		return !give_text(call, NO_GROUP_MESSAGE);
	group = interpreter->groups[index];
	if (group.rm_so >= 0)
		buffer_append(&call->text, interpreter->matched_text + group.rm_so,
			      group.rm_eo - group.rm_so);
	return true;
}

static bool interpret_date(struct builtin_call *call)
{
	bool is_local = call->builtin->variant;
	time_t seconds = call->arguments[0].number;
	struct tm parts;
	char text[64];

	if (!(is_local ? localtime_r : gmtime_r)(&seconds, &parts))
		return give_text(call, seconds < 0 ? "a long, long time ago..."
						   : "far far in the future...");
	strftime(text, sizeof(text), "%a %b %e %H:%M:%S %Y", &parts);
	give_text(call, text);
	if (is_local)
		buffer_printf(&call->text, " %s", parts.tm_zone);
	return true;
}

static bool interpret_errno_name(struct builtin_call *call)
{
	int code = (int)call->arguments[0].number;

	if (code >= FIRST_KERNEL_ERRNO)
		return give_text(call, kernel_errno_names[code - FIRST_KERNEL_ERRNO]);
	return give_text(call, code ? strerrorname_np(code) : "");
}

static bool interpret_signal_name(struct builtin_call *call)
{
	int number = (int)call->arguments[0].number;

	if (number > FIRST_REAL_TIME_SIGNAL)
		buffer_printf(&call->text, "RTMIN+%d", number - FIRST_REAL_TIME_SIGNAL);
	else if (number)
		give_text(call, number == FIRST_REAL_TIME_SIGNAL ? "RTMIN" : sigabbrev_np(number));
	return true;
}

static bool interpret_memory_string(struct builtin_call *call)
{
	bool is_user = call->builtin->variant == BPF_FUNC_probe_read_user_str;
	int64_t most = call->interpreter->runtime->options.limits.max_string_bytes - 1;
	int64_t length = LESSER(call->arguments[1].number, most);
	const char *text;

	if (length <= 0)
		return true;
	text = interpreter_read(call->interpreter, is_user ? READ_USER_STRING : READ_KERNEL_STRING,
				call->arguments[0].number, length + 1, &call->text);
	return text && give_text(call, text);
}

static uint32_t bytes_of_length(const struct plan *plan, const struct ir_node *length)
{
	uint32_t most = plan->options->limits.max_string_bytes;

	if (length->kind != IR_NUMBER || length->number >= most)
		return most;
	return GREATER(length->number, 0) + 1;
}

static uint32_t memory_string_bytes(const struct plan *plan, const struct ir_node *call)
{
	return bytes_of_length(plan, call->operands[1]);
}

static uint32_t same_bytes(const struct plan *plan, const struct ir_node *call)
{
	return plan_string_bytes(plan, call->operands[0]);
}

static uint32_t substring_bytes(const struct plan *plan, const struct ir_node *call)
{
	uint32_t whole = same_bytes(plan, call);
	uint32_t asked = bytes_of_length(plan, call->operands[2]);

	return LESSER(whole, asked);
}

static uint32_t escaped_bytes(const struct plan *plan, const struct ir_node *call)
{
	return 4 * same_bytes(plan, call);
}

static uint32_t point_name_bytes(const struct plan *plan, const struct ir_node *call)
{
	size_t longest = 0;

	vector_for_each(handler, &plan->options->program->handlers) {
		vector_for_each(site, &(*handler)->sites) {
			size_t length =
				strlen(site_name(plan->options, site, builtin_of(call)->variant));

			longest = GREATER(longest, length);
		}
	}
	return longest + 1;
}

#define PURE(name, parameters, type) .primitive = { name, parameters, type, true }
#define EFFECT(name, parameters) .primitive = { name, parameters, TYPE_NONE, false }
#define GENERATED(function) .method = METHOD_GENERATED, .generate = (function)
#define HELPER(id) GENERATED(generate_helper_call), .variant = (id)
#define POINT_NAME(name, kind)                                                          \
	PURE(name, "", TYPE_STRING), .interpret = interpret_point_name,                 \
				     GENERATED(generate_point_name), .variant = (kind), \
				     .result_bytes_of = point_name_bytes
#define MEMORY_STRING(name, helper)                                                            \
	PURE(name, "ll", TYPE_STRING), .interpret = interpret_memory_string,                   \
				       GENERATED(generate_memory_string), .variant = (helper), \
				       .result_bytes_of = memory_string_bytes

static const struct builtin builtins[] = {
	{ EFFECT("error", "s"), interpret_error, GENERATED(generate_error) },
	{ EFFECT("exit", ""), interpret_exit, GENERATED(generate_exit) },
	{ EFFECT("abort", ""), interpret_abort, GENERATED(generate_abort) },
	{ EFFECT("warn", "s"), interpret_warn, .method = METHOD_QUEUED },
	{ EFFECT("system", "s"), interpret_system, .method = METHOD_QUEUED },

	{ POINT_NAME("pp", SITE_POINT) },
	{ POINT_NAME("pn", SITE_ALIAS) },
	{ POINT_NAME("ppfunc", SITE_FUNCTION) },
	{ PURE("cpu", "", TYPE_LONG), interpret_cpu, HELPER(BPF_FUNC_get_smp_processor_id) },
	{ PURE("__random", "", TYPE_LONG), interpret_random, HELPER(BPF_FUNC_get_prandom_u32) },
	{ PURE("ktime_get_ns", "", TYPE_LONG), interpret_kernel_time,
	  HELPER(BPF_FUNC_ktime_get_ns) },
	{ PURE("gettimeofday_ns", "", TYPE_LONG), interpret_unix_time,
	  GENERATED(generate_unix_time), .variant = BPF_FUNC_ktime_get_ns },
	{ PURE("__event_value", "l", TYPE_LONG), interpret_zero, GENERATED(generate_event_value) },

	{ PURE("task_current", "", TYPE_LONG), interpret_task, GENERATED(generate_task),
	  .variant = BPF_FUNC_get_current_task },
	{ PURE("__is_current", "", TYPE_LONG), interpret_one, GENERATED(generate_is_current) },
	{ PURE("__pid_tgid", "", TYPE_LONG), interpret_pid_tgid,
	  HELPER(BPF_FUNC_get_current_pid_tgid) },
	{ PURE("__uid_gid", "", TYPE_LONG), interpret_uid_gid,
	  HELPER(BPF_FUNC_get_current_uid_gid) },
	{ PURE("__comm", "", TYPE_STRING), interpret_comm, GENERATED(generate_comm),
	  .result_bytes = COMM_BYTES },
	{ MEMORY_STRING("kernel_string_n", BPF_FUNC_probe_read_kernel_str) },
	{ MEMORY_STRING("user_string_n", BPF_FUNC_probe_read_user_str) },

	{ PURE("strlen", "s", TYPE_LONG), interpret_strlen, GENERATED(generate_strlen) },
	{ PURE("isinstr", "ss", TYPE_LONG), interpret_isinstr, GENERATED(generate_isinstr) },
	{ PURE("__byte_at", "sl", TYPE_LONG), interpret_byte_at, GENERATED(generate_byte_at) },
	{ PURE("substr", "sll", TYPE_STRING), interpret_substr, GENERATED(generate_substr),
	  .result_bytes_of = substring_bytes },
	{ PURE("text_str", "s", TYPE_STRING), interpret_text_str, GENERATED(generate_text_str),
	  .result_bytes_of = escaped_bytes },
	{ PURE("matched", "l", TYPE_STRING), interpret_matched, GENERATED(generate_matched),
	  .uses_groups = true },
	{ PURE("ngroups", "", TYPE_LONG), interpret_group_count, GENERATED(generate_group_count),
	  .uses_groups = true },

	{ PURE("__errno_name", "l", TYPE_STRING), interpret_errno_name, .method = METHOD_TABLE,
	  .table_size = ERRNO_COUNT },
	{ PURE("signal_str", "l", TYPE_STRING), interpret_signal_name, .method = METHOD_TABLE,
	  .table_size = SIGNAL_COUNT },
	{ PURE("ctime", "l", TYPE_STRING), interpret_date, .method = METHOD_DEFERRED },
	{ PURE("tz_ctime", "l", TYPE_STRING), interpret_date, .method = METHOD_DEFERRED,
	  .variant = true },
	{ PURE("__expand", "s", TYPE_STRING), interpret_expand, GENERATED(generate_expand),
	  .result_bytes_of = same_bytes, .takes_tokens = true },
	{ PURE("__deferred_number", "s", TYPE_LONG), interpret_deferred_number,
	  GENERATED(generate_deferred_number), .takes_tokens = true },
};

const struct builtin *builtin_at(size_t index)
{
	return index < ARRAY_LENGTH(builtins) ? &builtins[index] : NULL;
}

char *builtin_table_row(const struct builtin *builtin, void *context, uint32_t index)
{
	struct ir_constant argument = { .number = index };
	struct builtin_call call = { .builtin = builtin,
				     .context = context,
				     .arguments = &argument };

	builtin->interpret(&call);
	return buffer_text(&call.text);
}
