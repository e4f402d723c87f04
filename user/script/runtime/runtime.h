/* A compiled script's state, and the two ways to run its handlers over it: as BPF programs, and
 * interpreted. One thread at a time. */
#pragma once

#include <linux/bpf.h>
#include <stdio.h>

#include "bpf/abi/script_event.h"
#include "script/codegen/routines.h"
#include "script/runtime/builtin.h"

struct runtime;

struct script_limits {
	uint32_t max_action;
	uint32_t max_map_entries;
	uint32_t max_string_bytes;
	uint32_t max_nesting;
	uint32_t max_errors;
	uint32_t max_skipped;
	uint32_t max_active;
	uint32_t array_mib;
	uint32_t output_kib;
};

struct script_limits script_limits_default(void);

/* NULL past the last. */
const char *script_limit_name(size_t index);

/* Takes NAME=N, from -D. */
int script_limits_set(struct script_limits *limits, const char *assignment, struct error *err);

struct runtime_options {
	/* Like everything here, it must outlive the runtime. */
	const struct ir_program *program;
	struct script_limits limits;
	FILE *output;
	/* Gets the text of warn(), and of each run-time error with its position, line and caret. */
	struct warner warnings;
	struct warner errors;
	/* Failures then include the verifier's log. */
	bool verbose;

	void *context;
	/* Whether the handler runs in the kernel. */
	bool (*is_event)(const struct ir_handler *handler);
	/* Whether it is interpreted while events go on. */
	bool (*is_timer)(const struct ir_handler *handler);
	/* An entry or a builtin's routine; or with `is_helper`, one of
	 * bpf/script/script_runtime.bpf.c. The first call may load them. */
	const struct routine *(*find_routine)(void *context, const char *name, bool is_helper,
					      struct error *err);
	/* What ppfunc() gives, or NULL. */
	const char *(*function_of)(const struct probe_point *point);
};

/* Sets the globals. It needs no privilege unless there are event handlers. */
struct runtime *runtime_create(const struct runtime_options *options, struct error *err);
void runtime_destroy(struct runtime *runtime);

/* For context_variable.slot: 64 bits at a byte offset of the program's context, or one of
 * script_event.values. */
#define SLOT_IN_CONTEXT(offset) ((uint32_t)(offset))
#define SLOT_IN_EVENT(index) (1U << 14 | (uint32_t)(index))

struct program_request {
	enum bpf_prog_type type;
	enum bpf_attach_type attach_type;
	uint32_t attach_btf_id;
	/* A module's BTF, or 0. */
	int attach_btf_fd;

	const struct ir_handler *const *handlers;
	size_t handler_count;

	/* The routine that the program starts in, which filters and calls script_run. Without one
	 * the program runs `site`. */
	const char *entry;
	uint32_t site;
	/* The entry puts a call's arguments in script_event.values. */
	bool has_arguments;
	/* The entry sets script_event.subject; otherwise the subject is the current task. */
	bool has_subject;
	/* For script_constant(). */
	uint32_t constants[SCRIPT_CONSTANTS];

	/* How many relays (probe/relays.h) run it, and what they may assume. */
	uint32_t relay_count;
	bool never_nests;
	/* The ids of the kfuncs that keep a handler from being preempted, or 0. */
	uint32_t preempt_disable_id;
	uint32_t preempt_enable_id;
};

/* Sites are numbered through the whole program, each handler's consecutively. */
uint32_t runtime_first_site(const struct runtime *runtime, const struct ir_handler *handler);

/* Compiles and loads a program, and returns its descriptor, which the caller attaches and closes.
 * err->code is EPERM, ENOTSUP and so on when the kernel refuses this kind of program. */
int runtime_load(struct runtime *runtime, const struct program_request *request, struct error *err);

/* In between, the script's output, warnings and commands are buffered, in order. */
void runtime_hold_output(struct runtime *runtime);
void runtime_release_output(struct runtime *runtime);

/* Drains the output, then interprets a handler. Errors go to options.errors and the status. */
void runtime_run(struct runtime *runtime, const struct ir_handler *handler, size_t site_index);

/* Loaded programs do nothing before the start, or after the stop, exit() or a fatal error.
 * Stopping waits for the handlers that are under way, and drains the output. */
void runtime_start_events(struct runtime *runtime);
void runtime_stop_events(struct runtime *runtime);

/* Any thread may call these two. Halting is stopping without the wait and the drain. */
void runtime_halt_events(struct runtime *runtime);
bool runtime_is_over(const struct runtime *runtime);

enum {
	RUNTIME_DRAIN_INTERVAL_MS = 20,
};

/* Readable when the output is piling up or a handler has ended the script; otherwise events wake
 * nobody, so drain at the interval above too. -1 without event handlers. */
int runtime_descriptor(const struct runtime *runtime);

/* Prints and flushes what event handlers have sent, and reports their errors. */
void runtime_drain(struct runtime *runtime);

struct runtime_status {
	/* exit() or abort() was called, or the script failed. */
	bool is_over;
	/* More than MAXERRORS errors or MAXSKIPPED skips: `error` handlers run, and `end` do not.
	 */
	bool has_failed;
	/* The errno of the first write to the output that failed. */
	int output_error;
};

struct runtime_status runtime_status(const struct runtime *runtime);

/* Call last: warns of whatever was dropped or skipped, with the limit to raise. */
void runtime_report_losses(const struct runtime *runtime);
