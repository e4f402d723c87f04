/* Where a script's programs start: each filters by task, fills in an event, and runs its site. */
#pragma once

#include "bpf/script/state.bpf.h"
#include "bpf/unwind/registers.bpf.h"

/* For each program, a row with each system call's site plus one, or 0. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__type(key, __u32);
	__type(value, __u64);
} syscall_sites SEC(".maps");

struct kernel_call {
	__u64 task;
	__u64 stack_pointer;
	__u64 site;
};

/* The arguments of calls whose kretprobe is pending. Some calls never return. */
struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, 16384);
	__type(key, struct kernel_call);
	__type(value, __u64[REGISTER_ARGUMENTS]);
} kernel_calls SEC(".maps");

static __always_inline bool is_selected(void)
{
	__u32 wanted = script_constant(CONSTANT_SELECTORS);
	struct selected_task *selection;

	if (!wanted)
		return true;
	selection = selection_of(bpf_get_current_task_btf());
	return selection && selection->phase == PHASE_BEGUN && !(wanted & ~selection->selectors);
}

/* Either end of a system call, from its raw tracepoint or through perf. It returns 1, since 0 would
 * hide the event from perf's other users. */
SCRIPT_ROUTINE int enter_syscall(void *context)
{
	struct task_struct *task = bpf_get_current_task_btf();
	const struct saved_registers *saved = (void *)bpf_task_pt_regs(task);
	__u32 count = script_constant(CONSTANT_COUNT);
	__u32 site = script_constant(CONSTANT_SITE);
	__s32 number = syscall_number(saved);

	if (is_32_bit_syscall(task, saved)) {
		if (is_selected())
			routine_state.saw_32_bit_syscall = true;
		return 1;
	}
	if (count) {
		__u32 index = site + number;
		__u64 *found = bpf_map_lookup_elem(&syscall_sites, &index);

		if ((__u32)number >= count || !found || !*found)
			return 1;
		site = *found - 1;
	}
	if (is_selected()) {
		struct script_event event = { .site = site };

		load_syscall_arguments(event.values, saved);
		if (script_constant(CONSTANT_IS_RETURN))
			event.values[VALUE_RESULT] = call_result(saved);
		event.values[VALUE_REGISTERS] = address_of(saved);
		event.values[VALUE_SYSCALL] = number;
		script_run(context, &event);
	}
	return 1;
}

static __always_inline void describe_call(struct script_event *event, struct saved_registers *saved)
{
	event->site = bpf_get_attach_cookie(saved);
	event->values[VALUE_REGISTERS] = address_of(saved);
	if (script_constant(CONSTANT_IS_RETURN))
		event->values[VALUE_RESULT] = call_result(saved);
	else
		load_call_arguments(event->values, saved);
}

SCRIPT_ROUTINE int enter_kprobe(struct saved_registers *saved)
{
	struct script_event event = { 0 };

	describe_call(&event, saved);
	script_run(saved, &event);
	return 0;
}

static __always_inline struct kernel_call kernel_call_at(struct saved_registers *saved,
							 __u64 stack_pointer)
{
	return (struct kernel_call){ bpf_get_current_task(), stack_pointer,
				     bpf_get_attach_cookie(saved) };
}

/* The kprobe that goes with a kretprobe, so that it has the arguments as fexit does. */
SCRIPT_ROUTINE int save_kernel_call(struct saved_registers *saved)
{
	struct kernel_call call = kernel_call_at(saved, saved->sp + CALL_PUSHES_BYTES);
	__u64 arguments[REGISTER_ARGUMENTS];

	load_call_arguments(arguments, saved);
	bpf_map_update_elem(&kernel_calls, &call, arguments, BPF_ANY);
	return 0;
}

SCRIPT_ROUTINE int enter_kernel_return(struct saved_registers *saved)
{
	struct kernel_call call = kernel_call_at(saved, saved->sp);
	const __u64 *arguments = bpf_map_lookup_elem(&kernel_calls, &call);
	struct script_event event = { 0 };

	if (!arguments) {
		__sync_fetch_and_add(&routine_state.arguments_lost, 1);
		return 0;
	}
	describe_call(&event, saved);
	__builtin_memcpy(event.values, arguments, REGISTER_ARGUMENTS * sizeof(*arguments));
	bpf_map_delete_elem(&kernel_calls, &call);
	script_run(saved, &event);
	return 0;
}

/* fentry and fexit. A result follows the arguments. */
SCRIPT_ROUTINE int enter_trampoline(__u64 *words)
{
	struct script_event event = { .site = script_constant(CONSTANT_SITE) };
	__u64 count = script_constant(CONSTANT_COUNT);

	if (count > VALUE_RESULT)
		return 0;
	bpf_probe_read_kernel(event.values, count * sizeof(*words), words);
	if (script_constant(CONSTANT_IS_RETURN))
		bpf_probe_read_kernel(&event.values[VALUE_RESULT], sizeof(*words),
				      (__u64 *)address_of(words) + count);
	script_run(words, &event);
	return 0;
}

/* A clock's tick, or another perf event's sample. */
SCRIPT_ROUTINE int enter_sample(void *context)
{
	struct script_event event = { .site = bpf_get_attach_cookie(context) };

	if (!is_selected())
		return 0;
	event.values[VALUE_REGISTERS] =
		(__u64)BPF_CORE_READ((struct bpf_perf_event_data_kern *)address_of(context), regs);
	script_run(context, &event);
	return 0;
}
