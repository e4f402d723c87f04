/* The names of errors, signals and system calls. */

#include "script/builtins/row.h"
#include "script/points/syscalls.h"

enum {
	ERRNO_COUNT = 532,
	/* Restarts and the like, which tracers see and programs never do. */
	FIRST_KERNEL_ERRNO = 512,
	SIGNAL_COUNT = 65,
	FIRST_REAL_TIME_SIGNAL = 32,
	SYSCALL_COUNT = 512,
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

static bool interpret_syscall_name(struct builtin_call *call)
{
	const char *name = syscall_name_of(call->arguments[0].number);

	buffer_printf(&call->text, "%s", name ? name : "");
	return true;
}

static bool interpret_syscall_number(struct builtin_call *call)
{
	for (call->number = syscall_limit() - 1; call->number >= 0; call->number--) {
		const char *name = syscall_name_of(call->number);

		if (name && !strcmp(name, call->arguments[0].string))
			break;
	}
	return true;
}

const struct builtin name_builtins[] = {
	{ STRING("__errno_name", "l"), interpret_errno_name, TABLE(ERRNO_COUNT) },
	{ STRING("signal_str", "l"), interpret_signal_name, TABLE(SIGNAL_COUNT) },
	{ STRING("syscall_name", "l"), interpret_syscall_name, TABLE(SYSCALL_COUNT) },
	{ NUMBER("syscall_num", "s"), interpret_syscall_number, .method = METHOD_NONE },
	{ .primitive.name = NULL },
};
