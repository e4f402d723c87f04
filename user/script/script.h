/* A script's parts, as the files of this folder share them. */
#pragma once

#include "script/backtraces.h"
#include "script/points/points.h"
#include "script/routine_object.h"
#include "script/session.h"

struct script {
	const struct script_options *options;
	/* Has no request when there is no target. */
	struct target target;
	struct points *points;
	struct ir_program *program;
	struct runtime *runtime;
	struct routine_object object;
	/* Those of bpf/script/script_runtime.bpf.c, once one is needed. */
	struct routines helpers;
	struct backtraces *backtraces;
	/* NULL without probes in user code. */
	struct uprobes *uprobes;
};

/* All but the output, for a script that has been compiled. */
struct runtime_options script_runtime_options(struct script *script);

/* Whether any handler or function calls this primitive. */
bool script_calls(const struct script *script, const char *primitive);

/* The union of the selectors that the points need. */
uint32_t script_selectors(const struct script *script);

bool script_follows_tasks(const struct script *script);
bool script_takes_user_stacks(const struct script *script);

/* Appends the id of each process(PID) among the selectors. */
void script_named_pids(const struct script *script, uint32_t selectors, struct pid_list *pids);

static inline bool script_has_target(const struct script *script)
{
	return script->target.request != NULL;
}

/* No thread of a child could be among those chosen by id. */
static inline bool script_follows_children(const struct script *script)
{
	return !script->options->target->no_children && !script->options->target->tids.count;
}
