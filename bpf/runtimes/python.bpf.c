/* CPython's side walker. The recorder's programs call it, and share their maps with it. */
#include "bpf/runtimes/python_walk.h"
#include "bpf/stack/side_request.bpf.h"
#include "bpf/transport/cpu_queue.bpf.h"

enum {
	MAX_DEFINITIONS_PER_WALK = 256,
	THREAD_HINTS = 8192,
	/* New states come first in their list. A thread that had none searches further only this
	 * often, so a native thread among a thousand of Python's stays cheap. */
	NEWEST_STATES = 16,
	LONG_SEARCH_INTERVAL_NS = 10000000,
	RECENT_FRAMES = 512,
	/* A frame that has had one function for this long is not checked again for that long. */
	SETTLED_AFTER_NS = 20000000,
	TRUSTED_FOR_NS = 250000,
};

struct recent_frame {
	__u64 key;
	__u64 frame;
	__u64 first_seen;
	__u64 last_checked;
};

struct python_scratch {
	/* First, so that a pointer to it leads to the rest. */
	struct python_walk walk;
	__u64 now;
	__u64 definitions;
};

struct thread_hint {
	__u64 state;
	__u64 searched_in_vain;
	__u32 thread;
};

#define ARRAY(name, kind, length, value_type) \
	struct {                              \
		__uint(type, kind);           \
		__uint(max_entries, length);  \
		__type(key, __u32);           \
		__type(value, value_type);    \
	} name SEC(".maps")

ARRAY(python_scratch, BPF_MAP_TYPE_PERCPU_ARRAY, 1, struct python_scratch);
ARRAY(new_definition, BPF_MAP_TYPE_PERCPU_ARRAY, 1, struct python_definition);
ARRAY(recent_frames, BPF_MAP_TYPE_PERCPU_ARRAY, RECENT_FRAMES, struct recent_frame);
ARRAY(thread_hints, BPF_MAP_TYPE_ARRAY, THREAD_HINTS, struct thread_hint);
/* The ids that user space has. One is stored only after its definition was sent, so a record that
 * another CPU makes with it has a later time. */
ARRAY(sent_functions, BPF_MAP_TYPE_ARRAY, SIDE_FUNCTION_SLOTS, __u64);

/* By address space. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(max_entries, SIDE_MAX_PROCESSES);
	__type(key, __u32);
	__type(value, struct python_process);
} side_processes SEC(".maps");

static __always_inline void *element(void *map, __u32 key)
{
	return bpf_map_lookup_elem(map, &key);
}

SHARED_INLINE bool python_read(struct python_walk *walk __attribute__((unused)), void *to,
			       __u64 size, __u64 address)
{
	return !bpf_probe_read_user(to, size, (void *)address);
}

/* Returns whether user space now has it. */
__noinline int send_definition(struct python_definition *definition)
{
	__u64 *sent;
	__u64 size;

	if (!definition)
		return false;
	sent = element(&sent_functions, definition->head.id % SIDE_FUNCTION_SLOTS);
	if (!sent || *sent == definition->head.id)
		return true;
	definition->head.header.type = RECORD_SIDE_DEFINITION;
	definition->head.header.producer = bpf_get_smp_processor_id();
	size = python_definition_bytes(definition);
	barrier_var(size);
	if (size > sizeof(*definition) || !cpu_queue_send(&definition->head.header, size, false))
		return false;
	*sent = definition->head.id;
	return true;
}

__noinline __u64 check_frame(struct python_scratch *scratch)
{
	struct python_definition *definition;
	__u64 *sent;
	__u64 id;

	if (!scratch)
		return 0;
	id = python_fingerprint(&scratch->walk);
	sent = element(&sent_functions, id % SIDE_FUNCTION_SLOTS);
	if (id <= SIDE_ID_HIDDEN || !sent)
		return side_frame(id, 0);
	if (*sent != id) {
		definition = element(&new_definition, 0);
		if (!definition || scratch->definitions++ >= MAX_DEFINITIONS_PER_WALK)
			return 0;
		id = python_define(&scratch->walk, definition, id);
		if (id == SIDE_ID_UNKNOWN || !send_definition(definition))
			return 0;
	}
	return side_frame(id, python_position(&scratch->walk));
}

SHARED_INLINE __u64 python_identify(struct python_walk *walk)
{
	struct python_scratch *scratch = (void *)walk;
	__u64 key = hash_mix(hash_mix(walk->seed, walk->code), walk->instruction);
	struct recent_frame *recent = element(&recent_frames, (key >> 32) % RECENT_FRAMES);
	__u64 frame;

	if (!recent)
		return 0;
	if (recent->key == key && (recent->last_checked == scratch->now ||
				   (scratch->now - recent->last_checked < TRUSTED_FOR_NS &&
				    recent->last_checked - recent->first_seen > SETTLED_AFTER_NS)))
		return recent->frame;
	frame = check_frame(scratch);
	if (recent->key != key || recent->frame != frame)
		recent->first_seen = scratch->now;
	recent->key = key;
	recent->frame = frame;
	recent->last_checked = scratch->now;
	return frame;
}

static long search_next(__u32 index __attribute__((unused)), struct python_scratch **scratch)
{
	return python_search_step(&(*scratch)->walk) ? 1 : 0;
}

static long walk_next(__u32 index __attribute__((unused)), struct python_scratch **scratch)
{
	return python_step(&(*scratch)->walk) ? 1 : 0;
}

/* Returns whether the thread has frames. */
__noinline int find_state(struct python_scratch *scratch, struct thread_hint *hint, __u32 thread)
{
	struct python_scratch *argument = scratch;
	bool is_long;

	if (!scratch || !hint)
		return false;
	scratch->walk.record.state = hint->state;
	if (hint->thread == thread && hint->state && python_try_state(&scratch->walk))
		return true;
	is_long = hint->thread != thread ||
		  scratch->now - hint->searched_in_vain > LONG_SEARCH_INTERVAL_NS;
	if (hint->thread != thread)
		*hint = (struct thread_hint){ .thread = thread };
	python_start_search(&scratch->walk);
	bpf_loop(is_long ? PYTHON_MAX_STATES : NEWEST_STATES, search_next, &argument, 0);
	if (scratch->walk.frame)
		hint->state = scratch->walk.record.state;
	else if (is_long)
		hint->searched_in_vain = scratch->now;
	return scratch->walk.frame != 0;
}

/* Returns whether it fitted. */
__noinline int send_side_stack(struct side_stack_record *record)
{
	__u64 size;

	if (!record)
		return false;
	record->header.type = RECORD_SIDE_STACK;
	record->header.producer = bpf_get_smp_processor_id();
	size = offsetof(struct side_stack_record, frames) + record->count * sizeof(__u64);
	barrier_var(size);
	return size <= sizeof(*record) && cpu_queue_send(&record->header, size, false);
}

static __always_inline int answer_request(void)
{
	struct side_request *request = this_cpus_side_request();
	struct python_scratch *scratch = element(&python_scratch, 0);
	struct python_scratch *argument = scratch;
	const struct python_process *process;
	struct thread_hint *hint;
	struct python_walk *walk;

	if (!request || !scratch)
		return 0;
	process = element(&side_processes, request->space);
	if (!process && request->ancestor_space != request->space)
		process = element(&side_processes, request->ancestor_space);
	hint = element(&thread_hints, request->thread % THREAD_HINTS);
	if (!process || !hint)
		return 0;
	walk = &scratch->walk;
	walk->process = *process;
	walk->thread_pointer = request->thread_pointer;
	walk->seed = hash_start(request->space);
	scratch->now = bpf_ktime_get_ns();
	scratch->definitions = 0;
	if (!find_state(scratch, hint, request->thread))
		return 0;
	if (request->record_type == RECORD_SAMPLE)
		python_check_gil(walk, 0);
	else if (request->record_type == RECORD_SWITCH_OUT && request->futex)
		python_check_gil(walk, request->futex);
	bpf_loop(PYTHON_MAX_STEPS, walk_next, &argument, 0);
	/* The state may have been freed, and only look like the thread's. */
	if (walk->record.status != UNWIND_ROOT)
		hint->state = 0;
	request->was_sent = send_side_stack(&walk->record);
	return 0;
}

/* Each has the name and the hook of the recorder's program that calls it. None is attached. */

SEC("perf_event")
int on_tick(void *context __attribute__((unused)))
{
	return answer_request();
}

SEC("tp_btf/sched_switch")
int on_switch(void *context __attribute__((unused)))
{
	return answer_request();
}

SEC("tp_btf/sched_waking")
int on_waking(void *context __attribute__((unused)))
{
	return answer_request();
}

char program_license[] SEC("license") = PROGRAM_LICENSE;
