/* What to trace: as the user asked for it, and as it was found. */
#pragma once

#include "target/launch.h"
#include "target/proc.h"

enum target_kind {
	TARGET_NONE,
	TARGET_COMMAND,
	TARGET_PROCESSES,
	TARGET_NAME,
	TARGET_CGROUP,
	TARGET_MACHINE,
};

struct target_request {
	enum target_kind kind;
	struct command_words command;
	/* A thread's id stands for its process. */
	struct pid_list pids;
	const char *name;
	const char *cgroup_path;

	/* If either is given, only these threads. */
	struct pid_list tids;
	VECTOR(const char *) thread_globs;
	bool no_children;
	bool keep_root;
	/* Command lines are recorded as they are, secrets included. */
	bool full_commands;
};

void target_request_free(struct target_request *request);

struct target_process {
	pid_t pid;
	/* The process itself, whatever becomes of its id. */
	int pidfd;
};

struct target {
	const struct target_request *request;
	/* None for a cgroup or the machine. */
	VECTOR(struct target_process) processes;
	uint64_t cgroup_id;
	/* Only for TARGET_COMMAND. */
	struct launch launch;
	/* For messages. */
	char *description;
};

/* How the request's command is launched, unless the caller changes it. */
struct launch_options target_launch_options(const struct target_request *request,
					    const struct signal_watch *signals,
					    const struct invoker *invoker);

/* Forks a command, held; or finds what to attach to, without touching it. Close it either way. */
int target_open(struct target *target, const struct target_request *request,
		const struct launch_options *launch, const struct warner *warner,
		struct error *err);

/* The same, for a request that is known to have no command. */
int target_attach(struct target *target, const struct target_request *request,
		  const struct warner *warner, struct error *err);

static inline bool target_is_launched(const struct target *target)
{
	return target->request->kind == TARGET_COMMAND;
}

/* A cgroup or the machine: tasks belong to it by membership, not by descent. */
static inline bool target_is_system_wide(const struct target_request *request)
{
	return request->kind == TARGET_CGROUP || request->kind == TARGET_MACHINE;
}

/* Fails, saying so, if every process of an attached target has ended. */
int target_check_alive(const struct target *target, struct error *err);

void target_close(struct target *target);
