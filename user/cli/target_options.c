#include "cli/target_options.h"

#include <errno.h>

#include "base/text.h"
#include "cli/values.h"
#include "probe/name_matcher.h"

static int set_kind(struct target_request *request, enum target_kind kind, struct error *err)
{
	if (request->kind != TARGET_NONE && (request->kind != kind || kind != TARGET_PROCESSES))
		return error_set(err, EINVAL,
				 "a target was given already\n"
				 "  choose one of -c, --, -p, -n, --cgroup and -a");
	request->kind = kind;
	return 0;
}

static int set_command(void *settings, const char *value, struct error *err)
{
	struct target_request *request = settings;

	return set_kind(request, TARGET_COMMAND, err)
		       ? -err->code
		       : command_words_split(&request->command, value, err);
}

static int add_pids(void *settings, const char *value, struct error *err)
{
	struct target_request *request = settings;

	if (set_kind(request, TARGET_PROCESSES, err))
		return -err->code;
	if (!parse_ids(value, &request->pids, err))
		return 0;
	return err->code == EINVAL && *value ? error_append(err, "; to attach by name, use -n NAME")
					     : -err->code;
}

static int set_name(void *settings, const char *value, struct error *err)
{
	struct target_request *request = settings;

	request->name = value;
	return *value ? set_kind(request, TARGET_NAME, err)
		      : error_set(err, EINVAL, "the name is empty");
}

static int set_cgroup(void *settings, const char *value, struct error *err)
{
	struct target_request *request = settings;

	request->cgroup_path = value;
	/* An unset shell variable must not come to mean the whole machine. */
	return *value ? set_kind(request, TARGET_CGROUP, err)
		      : error_set(err, EINVAL, "the path is empty");
}

static int set_machine(void *settings, const char *value, struct error *err)
{
	(void)value;
	return set_kind(settings, TARGET_MACHINE, err);
}

static int add_tids(void *settings, const char *value, struct error *err)
{
	return parse_ids(value, &((struct target_request *)settings)->tids, err);
}

static int add_thread_glob(void *settings, const char *value, struct error *err)
{
	struct target_request *request = settings;
	struct name_matcher matcher;

	vector_push(&request->thread_globs, value);
	return name_matcher_compile(&matcher, request->thread_globs.items,
				    request->thread_globs.count, err);
}

#define NO_CHILDREN_OPTION                                                              \
	FLAG_OPTION(0, "no-children", "do not follow processes that the target starts", \
		    struct target_request, no_children)
#define KEEP_ROOT_OPTION                                                                          \
	FLAG_OPTION(0, "keep-root", "under sudo, run the command as root", struct target_request, \
		    keep_root)

const struct option target_options[] = {
	OPTION('c', "command", "'CMD'", "launch CMD; or give its words after --", set_command),
	OPTION('p', "pid", "PID[,PID...]", "attach to processes, with all their threads", add_pids),
	OPTION('x', NULL, "PID", "the same as -p", add_pids),
	OPTION('n', "name", "NAME", "attach to the process of that name", set_name),
	OPTION(0, "cgroup", "PATH", "a cgroup and those below it", set_cgroup),
	OPTION('a', "all", NULL, "the whole machine", set_machine),
	{ 0 },
};

const struct option thread_options[] = {
	OPTION('t', "tid", "TID[,TID...]", "only these threads", add_tids),
	OPTION(0, "thread", "GLOB", "only threads while their name matches; may be repeated",
	       add_thread_glob),
	NO_CHILDREN_OPTION,
	KEEP_ROOT_OPTION,
	{ 0 },
};

const struct option script_target_options[] = {
	OPTION('c', "command", "'CMD'", "launch CMD, and end when it does", set_command),
	OPTION('x', NULL, "PID[,PID...]", "processes, with all their threads", add_pids),
	OPTION('p', "pid", "PID[,PID...]", "the same as -x", add_pids),
	OPTION('n', "name", "NAME", "the process of that name", set_name),
	OPTION('t', "tid", "TID[,TID...]", "process.* probes fire only in these threads", add_tids),
	NO_CHILDREN_OPTION,
	KEEP_ROOT_OPTION,
	{ 0 },
};

static int take_command_words(struct target_request *request, char **words, struct error *err)
{
	size_t count = 0;

	while (words[count])
		count++;
	if (!count)
		return error_set(err, EINVAL,
				 "no command follows --\n  give one: bpfprof -- make -j2");
	if (set_kind(request, TARGET_COMMAND, err))
		return -err->code;
	command_words_copy(&request->command, words, count);
	return 0;
}

int target_options_finish(struct target_request *request, const struct operands *operands,
			  struct error *err)
{
	if (operands->after_dashes && take_command_words(request, operands->after_dashes, err))
		return -err->code;
	if (request->kind == TARGET_NONE && request->tids.count)
		request->kind = TARGET_PROCESSES;
	if (request->tids.count && request->kind == TARGET_COMMAND)
		return error_set(err, EINVAL,
				 "-t would record nothing: "
				 "a command that has not started has no thread ids\n"
				 "  choose its threads by name with --thread GLOB");
	if (request->tids.count && target_is_system_wide(request))
		return error_set(err, EINVAL,
				 "-t does not go with -a or --cgroup\n"
				 "  -t TID alone records that thread");
	if (request->no_children && target_is_system_wide(request))
		return error_set(err, EINVAL,
				 "--no-children does not go with -a or --cgroup\n"
				 "  use it with -c, -p or -n");
	return 0;
}

int refuse_stray_word(const char *word, struct error *err)
{
	AUTO_FREE char *shown = text_printable(word);

	return error_set(err, EINVAL,
			 "unexpected word \"%s\"\n"
			 "  a command to launch goes whole after --, or whole in quotes after -c:\n"
			 "  bpfprof -- ls -l, or bpfprof -c 'ls -l'",
			 shown);
}
