/* Settings and state shared by user space and the routines that run a script's handlers. */
#pragma once

#include "bpf/abi/records.h"
#include "bpf/abi/script_uprobes.h"

/* The indexes into script_event.values. user/script/library/context.stp has the same numbers. */
enum event_value {
	VALUE_FIRST_ARGUMENT = 0,
	/* At a return instruction in user code, which has no arguments: the pc and sp after it. */
	VALUE_CALLER_PC = 10,
	VALUE_CALLER_SP = 11,
	VALUE_RESULT = 12,
	/* The kernel address of the interrupted or probed code's registers. */
	VALUE_REGISTERS = 13,
	VALUE_SYSCALL = 14,
	/* With script_event.subject: its pid in the high half, and its tid. An exiting task may no
	 * longer have them. */
	VALUE_IDS = 15,
	/* Without a subject, in user code: an even id for the call, the same at entry and return;
	 * plus 1 if no other open call can have that id. */
	VALUE_CALL = VALUE_IDS,
};

enum {
	MAX_MARK_ARGUMENTS = VALUE_RESULT,
	SYSCALL_ARGUMENTS = 6,
#ifdef ARCH_X86_64
	REGISTER_ARGUMENTS = 6,
#else
	REGISTER_ARGUMENTS = 8,
#endif
	MAX_LIFECYCLE_SITES = 64,
	/* Of each kind, user and kernel. */
	MAX_SCRIPT_STACKS = 65536,
};

/* Indexes into program_request.constants, for entry routines. */
enum entry_constant {
	/* The selectors that the current task must have; 0 for any task. */
	CONSTANT_SELECTORS,
	/* The site number; for system calls, the start of the program's row in their table. */
	CONSTANT_SITE,
	/* Of system calls in that table, of words in a traced function's context, of a mark's
	 * arguments, or of the calls that one return may end. */
	CONSTANT_COUNT,
	CONSTANT_IS_RETURN,
};

/* A task has a bit for each way in which the script selects it. */
enum {
	/* The target and what it starts; without a target, any process. */
	SELECT_TARGET = 1 << 0,
	/* A thread from -t. */
	SELECT_THREAD = 1 << 1,
	/* Each higher bit stands for a process(PID) or a process("PATH"). */
	FIRST_NAMED_SELECTOR = 2,
	SELECTOR_COUNT = 32,
};

struct lifecycle_site {
	__u32 site;
	__u32 selectors;
	bool is_end;
	bool is_thread;
};

/* Fixed before loading. */
struct script_settings {
	bool select_all;
	bool follow_children;
	bool keep_target_pids;
	bool needs_ids;
	/* Which processes to report to user space, so that it can attach uprobes to them. */
	bool report_new_processes;
	bool report_lost_events;
	bool needs_anchors;
	__u32 path_selectors;
	__u32 lifecycle_count;
	struct lifecycle_site lifecycle[MAX_LIFECYCLE_SITES];
};

/* Mapped into user space. */
struct routine_state {
	/* The kernel addresses of the inode of each path selector, and of our PID namespace. */
	__u64 inodes[SELECTOR_COUNT];
	__u64 pid_namespace;
	__u64 looked_up;
	__u64 tasks_lost;
	__u64 arguments_lost;
	__u64 returns_unseen;
	__u64 processes_unprobed;
	/* Processes are numbered from 1. User space counts those that it has anchored. */
	__u64 processes_created, processes_anchored, last_exposed;
	__u64 exposed_exits;
	struct stray_trap stray_trap;
	/* Tasks are not followed until every program is attached and every target seeded. */
	__u32 armed;
	__u32 saw_32_bit_syscall;
};

enum look_up_kind {
	LOOK_UP_INODE_OF_DESCRIPTOR,
	LOOK_UP_PID_NAMESPACE,
	LOOK_UP_TASK_OF_ID,
	LOOK_UP_ID_OF_TASK,
};

enum task_phase {
	PHASE_NEW,
	/* A launched command before its exec: still bpfprof's own image. */
	PHASE_HELD,
	PHASE_BEGINNING,
	PHASE_BEGUN,
	/* It exited while the iterator ran its begin handlers, so the iterator runs its end too. */
	PHASE_THREAD_END_PENDING,
	PHASE_PROCESS_END_PENDING,
	PHASE_ENDED,
};

/* Stored on each selected task, so no reused id can inherit it. User space seeds a process by
 * storing one on its leader, through a pidfd. */
struct selected_task {
	__u64 mm;
	/* Its pid and tid at its begin: an exec in a thread changes the tid before the old image's
	 * end. */
	__u64 ids;
	/* VALUE_CALLER_PC and VALUE_CALLER_SP while a return's handler runs; otherwise 0. */
	__u64 caller_pc, caller_sp;
	/* The selectors that its whole process has, across any exec. */
	__u32 process_selectors;
	__u32 selectors;
	__u32 phase;
	/* These are used only on a thread group leader. */
	__u64 serial;
	__u32 has_late_events;
	__u32 leader_exited;
	__u32 process_ended;
};

struct mark_arguments {
	struct operand arguments[MAX_MARK_ARGUMENTS];
};

struct kernel_backtrace {
	__u64 count;
	__u64 frames[KERNEL_MAX_FRAMES];
};
