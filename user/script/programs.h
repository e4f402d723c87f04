/* The BPF programs of a script's event handlers: all are loaded, and only then attached. */
#pragma once

#include "script/script.h"

struct programs;

enum {
	/* For a hook that may be hot: every event on the machine passes each of them. */
	USUAL_RELAYS = 4,
};

/* A loaded program, and which of a handler's sites it is for. */
struct program {
	int fd;
	const struct ir_handler *handler;
	size_t site_index;
	int (*attach)(struct programs *programs, struct program *program, struct error *err);
	/* The kernel runs these in the reverse of the order in which they were attached. */
	bool attaches_in_front;
};

/* Zero it, then set `script`. */
struct programs {
	struct script *script;
	VECTOR(struct program) all;
	/* Every program that was loaded, and every attachment. */
	VECTOR(int) loaded;
	VECTOR(int) links;
	/* A program's descriptor, to the struct relays that it is run through. */
	struct hash_map relays;
	/* The link of the iterator over existing tasks, or 0. */
	int task_iterator;
	uint32_t syscall_rows;
	/* perf's ids for sys_enter and sys_exit: 0 until looked up, -1 if unknown. */
	long syscall_events[2];
	/* A handler's address, to its struct kprobe_programs. */
	struct hash_map kprobes;
	/* Those of `links` that are kretprobes, and what they had missed when they were detached.
	 */
	VECTOR(int) kretprobe_links;
	uint64_t missed_returns;
	/* Sites that a wildcard found and the kernel refused. */
	size_t left_out;
	const char *first_left_out;
};

int programs_load(struct programs *programs, struct error *err);

/* The handlers do nothing until the runtime's events start. */
int programs_attach(struct programs *programs, struct error *err);

/* Call once the events have started: from here on tasks are followed, and begin. */
int programs_follow_tasks(struct programs *programs, struct error *err);

/* Warns of the events that never reached a handler. */
void programs_report_misses(const struct programs *programs);

/* Detaches every probe. Any thread may call it, while no other uses the links. */
void programs_detach(struct programs *programs);

void programs_close(struct programs *programs);

/* The rest is for the families of points. */

/* Loads the programs that follow tasks, which any point with a selector needs. */
int load_task_programs(struct programs *programs, struct error *err);

/* Lists a program to be attached, or passes on the failure in its `fd`. */
int programs_add(struct programs *programs, struct program program);

/* Takes ownership of a link's descriptor, or returns it if it is a negative errno. */
int programs_keep_link(struct programs *programs, int link);

/* Returns the descriptor, which `programs` owns. A request without handlers gets `handler`. Its
 * relays are left out where the kernel needs none. */
int programs_load_one(struct programs *programs, const struct ir_handler *handler,
		      struct program_request request, struct error *err);

/* The same for a tp_btf program. */
int programs_load_on_tracepoint(struct programs *programs, const struct ir_handler *handler,
				const char *tracepoint, struct program_request request,
				struct error *err);

/* For a program whose attach target was set at load time. Returns 0 or a negative errno, like the
 * next. */
int programs_link_traced(struct programs *programs, int program_fd);

int programs_link_raw(struct programs *programs, int program_fd, const char *tracepoint);

/* Takes over the event, which may be -1 with errno set. */
int programs_link_event(struct programs *programs, int program_fd, int event_fd, uint64_t cookie);

/* Fails with the reason, unless a wildcard found the site. `result` is a negative errno, or 0. */
int programs_check_site(struct programs *programs, const struct ir_handler *handler,
			size_t site_index, int result, struct error *err);

static inline uint32_t site_number(const struct programs *programs,
				   const struct ir_handler *handler, size_t index)
{
	return runtime_first_site(programs->script->runtime, handler) + index;
}
