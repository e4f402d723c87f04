#include "probe/task_records.h"

#include "probe/backend.h"
#include "probe/diagnosis.h"

struct known_thread {
	struct task_record description;
	/* A thread born during the attach may both inherit events and get its own. Only those of
	 * one owner count; 0 until the first record shows whose. */
	uint64_t event_owner;
	bool held;
	/* It has called exec, and mapped nothing since. */
	bool loading;
};

struct fork_record {
	struct perf_event_header header;
	uint32_t pid;
	uint32_t parent_pid;
	uint32_t tid;
	uint32_t parent_tid;
};

struct comm_record {
	struct perf_event_header header;
	uint32_t pid;
	uint32_t tid;
	char name[];
};

#ifdef ARCH_X86_64
/* perf lists ax, bx, cx, dx, si, di, bp, sp, ip, and r8 to r15. */
#define SAMPLE_REGISTER_MASK 0xff01ffULL
static const uint8_t dwarf_numbers[] = { 0, 3, 2,  1,  4,  5,  6,  7, UNWIND_REGISTER_COUNT,
					 8, 9, 10, 11, 12, 13, 14, 15 };
#define DWARF_NUMBER(index) dwarf_numbers[index]
#else
#define SAMPLE_REGISTER_MASK 0x1ffffffffULL
#define DWARF_NUMBER(index) (index)
#endif

uint64_t task_sample_register_mask(void)
{
	return SAMPLE_REGISTER_MASK;
}

static void choose(const struct task_translator *translator, struct task_record *description)
{
	const struct target_request *request = translator->request;

	description->watched =
		(!request->tids.count && !request->thread_globs.count) ||
		(!description->creator && pid_list_has(&request->tids, (pid_t)description->tid)) ||
		name_matcher_accepts(&translator->names, description->name);
}

static struct known_thread *add_thread(struct task_translator *translator,
				       const struct task_record *description)
{
	struct known_thread *thread = must_calloc(1, sizeof(*thread));

	thread->description = *description;
	thread->description.header =
		(struct record_header){ .type = RECORD_TASK, .thread = ++translator->last_serial };
	hash_map_set_pointer(&translator->threads, description->tid, thread);
	return thread;
}

const struct task_record *task_translator_add(struct task_translator *translator,
					      const struct task_record *process, pid_t tid,
					      bool held)
{
	AUTO_FREE char *name = proc_name(tid);
	struct task_record description = {
		.process = process->process,
		.parent_process = process->parent_process,
		.space = process->process,
		.pid = process->pid,
		.tid = tid,
		.change = TASK_FOUND,
		.run_state = proc_is_running(tid) ? RUN_STATE_RUNNING : RUN_STATE_SLEEPING,
	};
	struct known_thread *thread;

	strncpy(description.name, name, sizeof(description.name) - 1);
	choose(translator, &description);
	thread = add_thread(translator, &description);
	thread->held = held;
	return &thread->description;
}

static void deliver(const struct task_translator *translator, const struct record_header *record,
		    size_t size)
{
	translator->listener->record(translator->listener, record, size, translator->time);
}

static void report(const struct task_translator *translator, struct known_thread *thread,
		   enum task_change change)
{
	thread->description.change = change;
	thread->description.run_state = RUN_STATE_RUNNING;
	choose(translator, &thread->description);
	if (!thread->held)
		deliver(translator, &thread->description.header, sizeof(thread->description));
}

static void translate_fork(struct task_translator *translator, const struct known_thread *creator,
			   const struct fork_record *record)
{
	struct task_record description = creator->description;
	struct known_thread *thread;

	if (hash_map_get_pointer(&translator->threads, record->tid) ||
	    (record->pid == record->tid && translator->request->no_children))
		return;
	description.pid = record->pid;
	description.tid = record->tid;
	description.creator = creator->description.header.thread;
	thread = add_thread(translator, &description);
	thread->event_owner = creator->event_owner;
	if (record->pid == record->tid) {
		thread->description.parent_process = description.process;
		thread->description.process = thread->description.header.thread;
		thread->description.space = thread->description.header.thread;
	}
	report(translator, thread, TASK_CREATED);
}

static void translate_comm(struct task_translator *translator, const struct comm_record *record)
{
	struct known_thread *thread = hash_map_get_pointer(&translator->threads, record->tid);
	bool is_exec = record->header.misc & PERF_RECORD_MISC_COMM_EXEC;

	if (!thread)
		return;
	strncpy(thread->description.name, record->name, sizeof(thread->description.name) - 1);
	if (is_exec) {
		thread->description.space = ++translator->last_serial;
		thread->held = false;
		thread->loading = true;
	}
	report(translator, thread, is_exec ? TASK_EXECUTED : TASK_RENAMED);
}

/* Only the part before the frames is set, and only that is read. */
static void start_record(struct stack_record *record, enum record_type type,
			 const struct known_thread *thread, const struct perf_identity *identity)
{
	memset(record, 0, offsetof(struct stack_record, stack.frames));
	record->header = (struct record_header){ .type = type,
						 .producer = identity->cpu,
						 .thread = thread->description.header.thread };
	record->syscall = NO_SYSCALL;
	record->stack.status = UNWIND_ROOT;
}

static void send_switch(const struct task_translator *translator, const struct known_thread *thread,
			const struct perf_identity *identity, enum run_state state)
{
	struct stack_record record;

	start_record(&record, state == RUN_STATE_RUNNING ? RECORD_SWITCH_IN : RECORD_SWITCH_OUT,
		     thread, identity);
	record.run_state = state;
	if (thread->description.watched && !thread->held)
		deliver(translator, &record.header, offsetof(struct stack_record, stack.frames));
}

static void send_stack_pages(const struct task_translator *translator, struct record_header header,
			     uint64_t address, struct slice stack)
{
	struct stack_page_record page = { .header = header, .address = address };

	page.header.type = RECORD_STACK_PAGE;
	while (stack.left) {
		struct slice piece = slice_take(&stack, MIN(stack.left, sizeof(page.bytes)));

		memcpy(page.bytes, piece.next, piece.left);
		deliver(translator, &page.header,
			offsetof(struct stack_page_record, bytes) + piece.left);
		page.address += piece.left;
	}
}

/* After its identity a sample holds: the ABI, the registers, size, the stack copy and dyn_size.
 */
static void translate_sample(struct task_translator *translator, const struct known_thread *thread,
			     const struct perf_event_header *sample)
{
	const struct perf_identity *identity = perf_record_identity(sample);
	struct slice body =
		slice_of(identity + 1, sample->size - sizeof(*sample) - sizeof(*identity));
	struct cursor_record start = { .cursor = { .code_mask = code_address_mask(),
						   .known = ~0U } };
	uint64_t abi = slice_fixed(&body, 8);
	struct stack_record record;
	struct slice stack;

	if (tick_is_surplus(&translator->until_dropped_tick, translator->surplus_tick_share)) {
		tick_choose_next_drop(&translator->until_dropped_tick,
				      hash_start(translator->time));
		return;
	}
	for (size_t index = 0; index <= UNWIND_REGISTER_COUNT; index++) {
		size_t number = DWARF_NUMBER(index);

		*(number < UNWIND_REGISTER_COUNT ? &start.cursor.registers[number]
						 : &start.cursor.pc) = slice_fixed(&body, 8);
	}
	stack = slice_take(&body, slice_fixed(&body, 8));
	stack = slice_take(&stack, slice_fixed(&body, 8));

	start_record(&record, RECORD_SAMPLE, thread, identity);
	record.stack.space = thread->description.space;
	if (abi == PERF_SAMPLE_REGS_ABI_64) {
		start.header = record.header;
		start.header.type = RECORD_CURSOR;
		deliver(translator, &start.header, sizeof(start));
		send_stack_pages(translator, record.header, start.cursor.registers[UNWIND_SP],
				 stack);
		record.stack.status = UNWIND_DEFERRED;
	} else {
		record.stack.frames[record.stack.user_count++] = start.cursor.pc;
		record.stack.status = UNWIND_32_BIT;
	}
	deliver(translator, &record.header, sizeof(record));
}

/* A thread that calls exec takes over its dead leader's id. */
static struct known_thread *take_over_leader(struct task_translator *translator, uint32_t pid)
{
	hash_map_for_each(entry, &translator->threads) {
		struct known_thread *thread = entry->pointer;

		if (thread->description.pid != pid)
			continue;
		hash_map_remove(&translator->threads, thread->description.tid);
		thread->description.tid = pid;
		hash_map_set_pointer(&translator->threads, pid, thread);
		return thread;
	}
	return NULL;
}

/* The thread that was running when the record was made, or NULL if the record does not count. */
static struct known_thread *current_thread(struct task_translator *translator,
					   const struct perf_event_header *record)
{
	const struct perf_identity *identity = perf_record_identity(record);
	struct known_thread *thread = hash_map_get_pointer(&translator->threads, identity->tid);
	uint64_t owner = hash_map_get(&translator->event_owners, identity->event_id);

	if (!thread && record->type == PERF_RECORD_COMM &&
	    record->misc & PERF_RECORD_MISC_COMM_EXEC)
		thread = take_over_leader(translator, identity->pid);
	if (!thread && record->type == PERF_RECORD_SAMPLE)
		translator->listener->lost(translator->listener, LOSS_SAMPLES, 1, translator->time,
					   translator->time);
	if (thread && !thread->event_owner)
		thread->event_owner = owner;
	return thread && thread->event_owner == owner ? thread : NULL;
}

static enum run_state state_after_switch(const struct perf_event_header *record)
{
	if (!(record->misc & PERF_RECORD_MISC_SWITCH_OUT))
		return RUN_STATE_RUNNING;
	return record->misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT ? RUN_STATE_RUNNABLE
								  : RUN_STATE_SLEEPING;
}

static void translate_exit(struct task_translator *translator, struct known_thread *thread,
			   const struct perf_identity *identity)
{
	/* The kernel ends the events of a program that gains privilege as if it had exited. */
	if (thread->loading)
		translator->listener->note(
			translator->listener,
			"a set-user-ID, set-group-ID or unreadable program was started, "
			"which only root may record; run bpfprof with sudo");
	report(translator, thread, TASK_EXITED);
	if (translator->scheduler_events)
		send_switch(translator, thread, identity, RUN_STATE_DEAD);
	hash_map_remove(&translator->threads, thread->description.tid);
	free(thread);
}

void task_translator_translate(struct task_translator *translator,
			       const struct perf_event_header *record, uint64_t time,
			       struct probe_listener *listener)
{
	struct known_thread *thread;

	translator->listener = listener;
	translator->time = time;
	/* The kernel does not say of what kind they were; samples fill nearly all of the ring. */
	if (record->type == PERF_RECORD_LOST)
		listener->lost(listener, LOSS_SAMPLES, perf_record_lost_count(record), time, time);
	thread = current_thread(translator, record);
	if (!thread)
		return;
	if (record->type == PERF_RECORD_SAMPLE && thread->description.watched)
		translate_sample(translator, thread, record);
	else if (record->type == PERF_RECORD_SWITCH)
		send_switch(translator, thread, perf_record_identity(record),
			    state_after_switch(record));
	else if (record->type == PERF_RECORD_MMAP2)
		thread->loading = false;
	else if (record->type == PERF_RECORD_FORK)
		translate_fork(translator, thread, (const void *)record);
	else if (record->type == PERF_RECORD_COMM)
		translate_comm(translator, (const void *)record);
	else if (record->type == PERF_RECORD_EXIT)
		translate_exit(translator, thread, perf_record_identity(record));
}

void task_translator_free(struct task_translator *translator)
{
	hash_map_free_with_pointers(&translator->threads);
	hash_map_free(&translator->event_owners);
}
