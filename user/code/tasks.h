/* The threads and processes of a recording. Turns task records into lifecycle events. */
#pragma once

#include "bpf/abi/records.h"
#include "capture/event.h"
#include "code/process_code.h"

struct traced_process {
	struct process process;
	struct process_code code;
	/* Outlasts code.space_id, which is 0 during an exec. */
	uint32_t last_space_id;
	uint64_t executed_at;
	size_t threads;
	size_t live_threads;
	/* The launched command, until its first exec. */
	bool held;
};

struct traced_thread {
	struct thread thread;
	struct traced_process *owner;
	bool watched;
	bool exited;
	/* Its switches are recorded, so its last one is to be expected. */
	bool switches;
	uint64_t last_seen;
	/* In the process's own PID namespace. */
	uint32_t inner_tid;
	/* Through libbpfprof. Until an exec, that name counts and not the kernel's. */
	bool named_by_program;
};

/* Set the first three in a zeroed one. */
struct task_table {
	struct code_tracker *code;
	struct sink *sink;
	/* Otherwise secrets are masked, in command lines and in the names that titles give. */
	bool full_commands;

	/* By serial number. */
	struct hash_map threads;
	struct hash_map processes;
	/* Live ones only. */
	struct hash_map processes_by_pid;
	struct hash_map threads_by_inner_tid;
	struct hash_map outsiders;
	uint32_t outsider_count;
	size_t live_processes;
};

static inline enum thread_state thread_state_of(enum run_state state)
{
	static const enum thread_state states[] = {
		[RUN_STATE_RUNNING] = THREAD_RUNNING,
		[RUN_STATE_RUNNABLE] = THREAD_RUNNABLE,
		[RUN_STATE_SLEEPING] = THREAD_SLEEPING,
		[RUN_STATE_UNINTERRUPTIBLE] = THREAD_UNINTERRUPTIBLE,
		[RUN_STATE_STOPPED] = THREAD_STOPPED,
		[RUN_STATE_DEAD] = THREAD_DEAD,
		[RUN_STATE_THROTTLED] = THREAD_THROTTLED,
	};

	return states[state];
}

/* The launched command's mappings come before its first task record. */
void task_table_expect_launch(struct task_table *table, pid_t pid);

/* `size` tells whether the record is an exec_record. */
void task_table_update(struct task_table *table, const struct task_record *record, size_t size,
		       uint64_t time);

/* NULL if unknown. */
struct traced_thread *task_table_thread(struct task_table *table, uint32_t serial, uint64_t time);
struct traced_process *task_table_process_by_pid(const struct task_table *table, pid_t pid);
struct traced_thread *task_table_thread_by_tid(const struct task_table *table, uint32_t process_id,
					       uint32_t inner_tid);

void task_table_name_thread(struct task_table *table, struct traced_thread *thread,
			    const char *name, uint64_t time);

/* Valid until task_table_forget_outsiders(). */
const struct thread *task_table_outsider(struct task_table *table, const struct outsider *outsider);
void task_table_forget_outsiders(struct task_table *table);

/* After a thread's last switch. */
void task_table_remove(struct task_table *table, struct traced_thread *thread, uint64_t time);

/* Removes threads that exited a while ago; without scheduler events, nothing else would. */
void task_table_sweep(struct task_table *table, uint64_t time);

/* After mapping records were lost. */
void task_table_distrust_mappings(struct task_table *table);

void task_table_free(struct task_table *table);
