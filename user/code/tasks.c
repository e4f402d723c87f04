#include "code/tasks.h"

#include "base/clock.h"
#include "base/command_mask.h"
#include "base/secret_names.h"
#include "base/text.h"

#define EXITED_THREAD_KEPT_NS NS_PER_SECOND
/* An exit can block for long, in closing a file for one; but the last switch may also be lost. */
#define LAST_SWITCH_AWAITED_NS (300 * NS_PER_SECOND)

/* The kernel's serial numbers count up from 1, and outsiders' ids down from here. */
#define FIRST_OUTSIDER_ID UINT32_MAX

struct outside_task {
	struct thread thread;
	struct process process;
};

static void set_command(struct traced_process *process, char *command)
{
	free((char *)process->process.command);
	process->process.command = command;
}

/* Takes over `command`. */
static char *without_secrets(const struct task_table *table, char *command)
{
	char *masked;

	if (table->full_commands)
		return command;
	masked = command_mask(command);
	free(command);
	return masked;
}

static void copy_name(const struct task_table *table, char name[THREAD_NAME_BYTES],
		      const char *from_kernel)
{
	memcpy(name, from_kernel, THREAD_NAME_BYTES - 1);
	name[THREAD_NAME_BYTES - 1] = '\0';
	if (!table->full_commands)
		secret_mask_thread_name(name, THREAD_NAME_BYTES);
}

static struct traced_process *add_process(struct task_table *table,
					  const struct task_record *record)
{
	struct traced_process *parent =
		hash_map_get_pointer(&table->processes, record->parent_process);
	struct traced_process *process = must_calloc(1, sizeof(*process));

	process->process = (struct process){ .id = record->process,
					     .parent_id = record->parent_process,
					     .pid = record->pid };
	process_code_init(table->code, &process->code, (pid_t)record->pid,
			  parent ? &parent->code : NULL, record->space);
	process->last_space_id = record->space;
	if (parent && record->change == TASK_CREATED && record->header.thread == record->process) {
		process_code_inherit(table->code, &process->code, &parent->code);
		set_command(process, must_strdup(parent->process.command));
	} else {
		char *command = proc_command((pid_t)record->pid, COMMAND_MAX_BYTES);

		set_command(process, without_secrets(table, command));
	}
	hash_map_set_pointer(&table->processes, record->process, process);
	return process;
}

void task_table_expect_launch(struct task_table *table, pid_t pid)
{
	struct task_record record = { .process = 1, .pid = pid };
	struct traced_process *process = add_process(table, &record);

	process->held = true;
	hash_map_set_pointer(&table->processes_by_pid, pid, process);
}

static struct traced_thread *add_thread(struct task_table *table, const struct task_record *record)
{
	struct traced_process *owner = hash_map_get_pointer(&table->processes, record->process);
	struct traced_thread *thread = must_calloc(1, sizeof(*thread));

	if (!owner)
		owner = add_process(table, record);
	owner->threads++;
	if (!owner->live_threads++) {
		table->live_processes++;
		hash_map_set_pointer(&table->processes_by_pid, owner->process.pid, owner);
	}
	thread->thread = (struct thread){ .id = record->header.thread, .process = &owner->process };
	thread->owner = owner;
	hash_map_set_pointer(&table->threads, thread->thread.id, thread);
	return thread;
}

/* An exec gives its thread the process's id, which the old main thread may not have let go of. */
static void set_inner_tid(struct task_table *table, struct traced_thread *thread, uint32_t tid)
{
	uint32_t process_id = thread->owner->process.id;

	if (task_table_thread_by_tid(table, process_id, thread->inner_tid) == thread)
		hash_map_remove(&table->threads_by_inner_tid,
				pair_key(process_id, thread->inner_tid));
	thread->inner_tid = tid;
	if (tid)
		hash_map_set_pointer(&table->threads_by_inner_tid, pair_key(process_id, tid),
				     thread);
}

static void note_exit(struct task_table *table, struct traced_thread *thread)
{
	struct traced_process *owner = thread->owner;

	if (thread->exited)
		return;
	thread->exited = true;
	set_inner_tid(table, thread, 0);
	if (--owner->live_threads)
		return;
	table->live_processes--;
	if (task_table_process_by_pid(table, (pid_t)owner->process.pid) == owner)
		hash_map_remove(&table->processes_by_pid, owner->process.pid);
}

static char *command_of(const struct task_record *record, size_t size)
{
	const struct exec_record *exec = (const void *)record;
	struct buffer command = { 0 };

	if (size < sizeof(*exec) || !exec->command_length)
		return proc_command((pid_t)record->pid, COMMAND_MAX_BYTES);
	text_append_arguments(&command, exec->command,
			      MIN(exec->command_length, sizeof(exec->command)));
	if (exec->command_length > sizeof(exec->command))
		buffer_printf(&command, "…");
	return buffer_text(&command);
}

/* Serial numbers only grow, so a newer address space means an exec even if its record was lost. */
static bool follow_exec(struct task_table *table, struct traced_process *process,
			const struct task_record *record, size_t size)
{
	struct process_code *code = &process->code;

	if (record->space <= process->last_space_id && record->change != TASK_EXECUTED)
		return false;
	/* The old mappings are normally gone already, and the new ones reported. */
	if (code->space_id) {
		process_code_clear(table->code, code);
		code->incomplete = true;
	}
	code->space_id = record->space;
	interpreters_publish(&table->code->interpreters, &code->interpreter, code->space_id);
	process->last_space_id = record->space;
	set_command(process, without_secrets(table, command_of(record, size)));
	return true;
}

static enum begin_reason begin_reason_of(const struct traced_thread *thread,
					 const struct task_record *record, bool is_new)
{
	if (thread->owner->held)
		return BEGIN_LAUNCHED;
	if (record->change == TASK_CREATED)
		return BEGIN_CREATED;
	return is_new && record->change == TASK_FOUND ? BEGIN_FOUND : BEGIN_MATCHED;
}

static void send_begin(struct task_table *table, struct traced_thread *thread,
		       const struct task_record *record, bool is_new, uint64_t time)
{
	struct event event = {
		.type = EVENT_BEGIN,
		.time = time,
		.thread = &thread->thread,
		.state = thread_state_of(record->run_state),
		.begin_reason = begin_reason_of(thread, record, is_new),
	};

	if (event.begin_reason == BEGIN_CREATED) {
		const struct traced_thread *creator =
			task_table_thread(table, record->creator, time);

		event.other = creator ? &creator->thread : NULL;
		event.state = THREAD_RUNNABLE;
	}
	sink_add(table->sink, &event);
}

static void send_end(struct task_table *table, const struct traced_thread *thread,
		     enum end_reason reason, uint32_t status, uint64_t time)
{
	struct event event = { .type = EVENT_END,
			       .time = time,
			       .thread = &thread->thread,
			       .end = { reason, status } };

	sink_add(table->sink, &event);
}

void task_table_update(struct task_table *table, const struct task_record *record, size_t size,
		       uint64_t time)
{
	struct traced_thread *known = task_table_thread(table, record->header.thread, time);
	struct traced_thread *thread = known ? known : add_thread(table, record);
	bool executed = follow_exec(table, thread->owner, record, size);
	bool was_watched = thread->watched;
	struct event event = { .time = time, .thread = &thread->thread };
	char name[THREAD_NAME_BYTES];
	bool renamed;

	copy_name(table, name, record->name);
	renamed = (executed || !thread->named_by_program) && strcmp(thread->thread.name, name) != 0;
	process_code_complete(table->code, &thread->owner->code);
	thread->thread.tid = record->tid;
	if (!thread->exited)
		set_inner_tid(table, thread, record->inner_tid ? record->inner_tid : record->tid);
	if (executed) {
		thread->owner->executed_at = time;
		thread->named_by_program = false;
	}
	if (renamed)
		memcpy(thread->thread.name, name, sizeof(name));
	thread->watched = record->watched;
	thread->last_seen = time;

	if (thread->watched && !was_watched) {
		send_begin(table, thread, record, !known, time);
	} else if (was_watched && (executed || renamed)) {
		event.type = executed ? EVENT_EXEC : EVENT_RENAME;
		sink_add(table->sink, &event);
	}
	thread->owner->held = false;
	if (was_watched && !thread->watched)
		send_end(table, thread, END_UNMATCHED, 0, time);
	if (record->change != TASK_EXITED || thread->exited)
		return;
	if (thread->watched)
		send_end(table, thread, END_EXITED, record->exit_code, time);
	note_exit(table, thread);
}

struct traced_thread *task_table_thread(struct task_table *table, uint32_t serial, uint64_t time)
{
	struct traced_thread *thread = hash_map_get_pointer(&table->threads, serial);

	if (thread)
		thread->last_seen = time;
	return thread;
}

struct traced_process *task_table_process_by_pid(const struct task_table *table, pid_t pid)
{
	return hash_map_get_pointer(&table->processes_by_pid, pid);
}

struct traced_thread *task_table_thread_by_tid(const struct task_table *table, uint32_t process_id,
					       uint32_t inner_tid)
{
	return hash_map_get_pointer(&table->threads_by_inner_tid, pair_key(process_id, inner_tid));
}

void task_table_name_thread(struct task_table *table, struct traced_thread *thread,
			    const char *name, uint64_t time)
{
	struct event event = { .type = EVENT_RENAME, .time = time, .thread = &thread->thread };

	thread->named_by_program = true;
	if (!strncmp(thread->thread.name, name, THREAD_NAME_BYTES - 1))
		return;
	strncpy(thread->thread.name, name, THREAD_NAME_BYTES - 1);
	sink_add(table->sink, &event);
}

/* Each is given a process of its own: nothing tells whether two with one pid are related. */
const struct thread *task_table_outsider(struct task_table *table, const struct outsider *outsider)
{
	uint64_t key = hash_bytes(outsider, sizeof(*outsider), 0);
	struct outside_task *task = hash_map_get_pointer(&table->outsiders, key);
	uint32_t id = FIRST_OUTSIDER_ID - table->outsider_count;

	if (task)
		return &task->thread;
	table->outsider_count++;
	task = must_calloc(1, sizeof(*task));
	task->process = (struct process){ .id = id, .pid = outsider->pid, .command = "" };
	task->thread = (struct thread){
		.id = id, .tid = outsider->tid, .outside = true, .process = &task->process
	};
	copy_name(table, task->thread.name, outsider->name);
	hash_map_set_pointer(&table->outsiders, key, task);
	return &task->thread;
}

void task_table_forget_outsiders(struct task_table *table)
{
	hash_map_free_with_pointers(&table->outsiders);
}

static void free_process(struct task_table *table, struct traced_process *process)
{
	process_code_clear(table->code, &process->code);
	set_command(process, NULL);
	free(process);
}

void task_table_remove(struct task_table *table, struct traced_thread *thread, uint64_t time)
{
	struct traced_process *owner = thread->owner;

	if (thread->watched && !thread->exited)
		send_end(table, thread, END_EXITED, 0, time);
	note_exit(table, thread);
	hash_map_remove(&table->threads, thread->thread.id);
	free(thread);
	if (--owner->threads)
		return;
	hash_map_remove(&table->processes, owner->process.id);
	free_process(table, owner);
}

void task_table_sweep(struct task_table *table, uint64_t time)
{
	VECTOR(struct traced_thread *) gone = { 0 };

	hash_map_for_each(entry, &table->threads) {
		struct traced_thread *thread = entry->pointer;
		uint64_t kept_ns = thread->watched && thread->switches ? LAST_SWITCH_AWAITED_NS
								       : EXITED_THREAD_KEPT_NS;

		if (thread->exited && time > thread->last_seen + kept_ns)
			vector_push(&gone, thread);
	}
	vector_for_each(thread, &gone)
		task_table_remove(table, *thread, time);
	vector_free(&gone);
}

void task_table_distrust_mappings(struct task_table *table)
{
	hash_map_for_each(entry, &table->processes_by_pid) {
		struct traced_process *process = entry->pointer;

		process->code.incomplete = true;
		process->code.version = ++table->code->last_version;
	}
}

void task_table_free(struct task_table *table)
{
	hash_map_for_each(entry, &table->processes)
		free_process(table, entry->pointer);
	hash_map_free(&table->processes);
	hash_map_free(&table->processes_by_pid);
	hash_map_free(&table->threads_by_inner_tid);
	hash_map_free_with_pointers(&table->threads);
	task_table_forget_outsiders(table);
}
