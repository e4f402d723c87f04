/* Entry routines for uprobes.
 *
 * A uretprobe replaces the return address, which breaks unwinding, coroutines and Go. So a return
 * is a breakpoint on the return instruction, and needs no state. Only a tail call is stored, keyed
 * by its frame, until its callee returns. */
#pragma once

#include "bpf/script/entries.bpf.h"

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__type(key, __u64);
	__type(value, struct uprobe_site);
} uprobe_sites SEC(".maps");

/* By site. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__type(key, __u32);
	__type(value, struct mark_arguments);
} mark_sites SEC(".maps");

/* By plan and frame. An empty one stands for a jump back to an entry. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(max_entries, MAX_OPEN_TAIL_CALLS);
	__type(key, __u64);
	__type(value, struct tail_calls);
} open_tail_calls SEC(".maps");

/* A trace event has one cookie for all its probes, so that lacks the offset. The kernel stores the
 * probe that was hit where bpf_get_func_ip() finds the address. */
static __always_inline const struct uprobe_site *current_site(struct saved_registers *saved)
{
	__u64 key = bpf_get_attach_cookie(saved);
	struct uprobe_dispatch_data *hit;

	if (!(key & ((1ULL << UPROBE_OFFSET_BITS) - 1))) {
		hit = (void *)bpf_get_current_task_btf()->utask->vaddr;
		key |= BPF_CORE_READ(hit, tu, offset);
	}
	return is_selected() ? bpf_map_lookup_elem(&uprobe_sites, &key) : NULL;
}

static __always_inline __u64 register_at(__u64 registers, __s16 offset)
{
	__u64 value = 0;

	if (offset >= 0)
		bpf_probe_read_kernel(&value, sizeof(value), (void *)(registers + offset));
	return value;
}

static __always_inline long read_operand(const struct operand *operand, __u64 registers,
					 __u64 *value)
{
	__u64 address = operand->displacement + register_at(registers, operand->base) +
			register_at(registers, operand->index) * operand->scale;
	__u64 bytes = operand->memory_bytes;

	if (!bytes) {
		*value = address;
		return 0;
	}
	barrier_var(bytes);
	return bytes <= sizeof(*value) ? bpf_probe_read_user(value, bytes, (void *)address) : -1;
}

#define REGISTER_AT(registers, name) register_at(registers, offsetof(struct saved_registers, name))

#ifdef ARCH_X86_64

#define GOROUTINE_REGISTER r14

static __always_inline __u32 flags_state(__u64 registers)
{
	__u64 flags = REGISTER_AT(registers, flags);

	return (flags & 1) | (flags >> 1 & 2) | (flags >> 4 & 12) | (flags >> 7 & 16);
}

/* For a function whose frame is not yet set up, or already popped. */
static __always_inline __u64 return_address_in(__u64 registers)
{
	__u64 address = 0;

	bpf_probe_read_user(&address, sizeof(address), (void *)REGISTER_AT(registers, sp));
	return address;
}

#else

#define GOROUTINE_REGISTER x[28]

static __always_inline __u32 flags_state(__u64 registers)
{
	return REGISTER_AT(registers, pstate) >> 28 & 15;
}

static __always_inline __u64 return_address_in(__u64 registers)
{
	return REGISTER_AT(registers, x[UNWIND_LINK_REGISTER]);
}

#endif

/* A call is identified by the stack pointer after its return, and not by thread, since a coroutine
 * may resume in another. Go moves its stacks, but keeps each frame's depth. */
__noinline __u64 identify_frame(const struct uprobe_site *site, __u64 registers)
{
	__u64 frame = REGISTER_AT(registers, sp);
	__u64 key = hash_start(bpf_get_current_pid_tgid() >> 32);
	struct {
		__u64 low, high;
	} stack = { 0 };

	if (!site)
		return 0;
	if (site->role != UPROBE_RETURN_ADDRESS)
		frame += CALL_PUSHES_BYTES;
	if (site->is_go) {
		__u64 goroutine = REGISTER_AT(registers, GOROUTINE_REGISTER);

		bpf_probe_read_user(&stack, sizeof(stack), (void *)goroutine);
		if (frame > stack.low && frame <= stack.high)
			return hash_mix(hash_mix(key, goroutine), stack.high - frame);
	}
	return hash_mix(key, frame);
}

static __always_inline __u64 identify_call(__u64 frame, const struct probed_function *function)
{
	return hash_mix(frame, function->id) & ~1ULL;
}

static __always_inline bool is_taken(const struct jump *jump, __u64 registers)
{
	if (jump->tested == NO_REGISTER)
		return jump->taken_flags >> flags_state(registers) & 1;
	return !(register_at(registers, jump->tested) & jump->tested_bits) ==
	       jump->is_taken_if_zero;
}

/* Returns whether this hit is part of a jump back to the entry, rather than a call. */
__noinline int is_restart(const struct uprobe_site *site, __u64 registers, __u64 key)
{
	struct tail_calls none = { 0 };

	if (!site)
		return false;
	if (site->role != UPROBE_RESTART)
		return bpf_map_lookup_elem(&open_tail_calls, &key) &&
		       !bpf_map_delete_elem(&open_tail_calls, &key);
	if (is_taken(&site->jump, registers))
		bpf_map_update_elem(&open_tail_calls, &key, &none, BPF_ANY);
	return true;
}

/* A function's entry, or a statement. */
SCRIPT_ROUTINE int enter_uprobe(struct saved_registers *saved)
{
	const struct uprobe_site *site = current_site(saved);
	struct script_event event = { 0 };

	if (!site)
		return 0;
	event.site = site->function.site;
	event.values[VALUE_REGISTERS] = address_of(saved);
	if (site->is_for_return || site->may_restart) {
		__u64 call = identify_call(identify_frame(site, event.values[VALUE_REGISTERS]),
					   &site->function);

		event.values[VALUE_CALL] = call + site->never_nests;
		if (site->may_restart &&
		    is_restart(site, event.values[VALUE_REGISTERS], hash_mix(call, site->plan)))
			return 0;
	}
	load_call_arguments(event.values, saved);
	script_run(saved, &event);
	return 0;
}

static __always_inline void give_up_on(__u64 key, const struct tail_calls *calls)
{
	__sync_fetch_and_add(&routine_state.returns_unseen, calls->count);
	bpf_map_delete_elem(&open_tail_calls, &key);
}

static __always_inline bool continues(const struct tail_calls *calls,
				      const struct uprobe_site *site, __u64 registers)
{
	return calls->callee == register_at(registers, PC_OFFSET) + site->entry &&
	       calls->return_address == return_address_in(registers);
}

static __always_inline void add_caller(struct tail_calls *calls, const struct uprobe_site *site)
{
	__u64 count = calls->count;

	barrier_var(count);
	if (site->function.site == NO_SITE || calls->skipped_entry)
		return;
	if (count >= MAX_TAIL_CALL_CHAIN) {
		__sync_fetch_and_add(&routine_state.returns_unseen, 1);
		return;
	}
	calls->callers[count] = site->function;
	calls->count++;
}

__noinline int note_tail_call(const struct uprobe_site *site, __u64 registers, __u64 key)
{
	__u64 pc = register_at(registers, PC_OFFSET);
	struct tail_calls *calls = bpf_map_lookup_elem(&open_tail_calls, &key);
	struct tail_calls fresh = { 0 };
	__u64 callee = 0;

	if (!site || !is_taken(&site->jump, registers))
		return 0;
	read_operand(&site->jump.target, registers, &callee);
	/* A switch statement's jump, in a frameless function. */
	for (int part = 0; part < 2; part++) {
		if (callee >= pc + site->parts[part].start && callee < pc + site->parts[part].end)
			return 0;
	}
	if (!calls || !continues(calls, site, registers)) {
		if (site->function.site == NO_SITE && !site->skips_entry)
			return 0;
		if (calls)
			give_up_on(key, calls);
		fresh.return_address = return_address_in(registers);
		bpf_map_update_elem(&open_tail_calls, &key, &fresh, BPF_ANY);
		calls = bpf_map_lookup_elem(&open_tail_calls, &key);
	}
	if (!calls) {
		__sync_fetch_and_add(&routine_state.returns_unseen, site->function.site != NO_SITE);
		return 0;
	}
	add_caller(calls, site);
	calls->callee = callee;
	calls->skipped_entry = calls->is_in_callee = site->skips_entry;
	return 0;
}

__noinline int note_callee_entry(const struct uprobe_site *site, __u64 registers, __u64 key)
{
	struct tail_calls *calls = bpf_map_lookup_elem(&open_tail_calls, &key);

	if (!site || !calls || !continues(calls, site, registers))
		return 0;
	if (calls->is_in_callee)
		give_up_on(key, calls);
	else
		calls->is_in_callee = true;
	return 0;
}

__noinline int ends_tail_calls(const struct uprobe_site *site, __u64 registers, __u64 key)
{
	struct tail_calls *calls = bpf_map_lookup_elem(&open_tail_calls, &key);

	if (!site || !calls)
		return false;
	if (site->role == UPROBE_RETURN_ADDRESS
		    ? calls->return_address == register_at(registers, PC_OFFSET)
		    : continues(calls, site, registers))
		return true;
	/* They belong to an earlier call, and must not end at this one's return address. */
	if (calls->callers[0].site == site->function.site)
		give_up_on(key, calls);
	return false;
}

SCRIPT_ROUTINE int enter_return(struct saved_registers *saved)
{
	const struct uprobe_site *site = current_site(saved);
	struct selected_task *selection = selection_of(bpf_get_current_task_btf());
	const struct probed_function *function;
	const struct tail_calls *calls = NULL;
	struct script_event event = { 0 };
	__u64 frame, key, left;

	if (!site || !selection)
		return 0;
	event.values[VALUE_REGISTERS] = address_of(saved);
	event.values[VALUE_RESULT] = call_result(saved);
	frame = identify_frame(site, event.values[VALUE_REGISTERS]);
	key = hash_mix(frame, site->plan);
	if (site->role == UPROBE_TAIL_CALL || site->role == UPROBE_CALLEE_ENTRY) {
		if (site->role == UPROBE_TAIL_CALL)
			note_tail_call(site, event.values[VALUE_REGISTERS], key);
		else
			note_callee_entry(site, event.values[VALUE_REGISTERS], key);
		return 0;
	}
	if (script_constant(CONSTANT_COUNT) &&
	    ends_tail_calls(site, event.values[VALUE_REGISTERS], key))
		calls = bpf_map_lookup_elem(&open_tail_calls, &key);
	/* A handler sees the caller's pc and sp, whichever breakpoint detected the return. */
	if (site->role == UPROBE_RETURN) {
		selection->caller_pc = return_address_in(event.values[VALUE_REGISTERS]);
		selection->caller_sp = READ_REGISTER(saved, sp) + CALL_PUSHES_BYTES;
		event.values[VALUE_CALLER_PC] = selection->caller_pc;
		event.values[VALUE_CALLER_SP] = selection->caller_sp;
	}
	function = &site->function;
	event.site = calls && calls->skipped_entry ? NO_SITE : function->site;
	left = calls ? calls->count : 0;
#pragma nounroll
	for (__u32 turn = 0; turn <= MAX_TAIL_CALL_CHAIN; turn++) {
		event.values[VALUE_CALL] = identify_call(frame, function);
		script_run(saved, &event);
		left--;
		barrier_var(left);
		if (turn >= opaque(script_constant(CONSTANT_COUNT)) || !calls ||
		    left >= MAX_TAIL_CALL_CHAIN)
			break;
		function = &calls->callers[left];
		event.site = function->site;
	}
	selection->caller_pc = 0;
	if (calls)
		bpf_map_delete_elem(&open_tail_calls, &key);
	return 0;
}

__noinline __u64 read_mark_argument(const struct operand *argument, __u64 registers)
{
	__u64 value = 0;

	if (argument && read_operand(argument, registers, &value))
		__sync_fetch_and_add(&routine_state.arguments_lost, 1);
	return value;
}

SCRIPT_ROUTINE int enter_mark(struct saved_registers *saved)
{
	const struct uprobe_site *found = current_site(saved);
	__u32 site = found ? found->function.site : NO_SITE;
	struct mark_arguments *mark = bpf_map_lookup_elem(&mark_sites, &site);
	struct script_event event = { .site = site };
	__u32 count = script_constant(CONSTANT_COUNT);

	if (!mark)
		return 0;
	event.values[VALUE_REGISTERS] = address_of(saved);
#pragma unroll
	for (__u32 index = 0; index < MAX_MARK_ARGUMENTS; index++) {
		if (index < count)
			event.values[index] = read_mark_argument(&mark->arguments[index],
								 event.values[VALUE_REGISTERS]);
	}
	script_run(saved, &event);
	return 0;
}

/* The kernel looks up a breakpoint by inode, so one in copied code raises SIGTRAP. */
SCRIPT_ROUTINE int enter_signal(__u64 *arguments)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct stray_trap *trap = &routine_state.stray_trap;
	const struct saved_registers *saved = (void *)bpf_task_pt_regs(task);

	if ((__u32)arguments[0] != SIGTRAP || !selection_of(task) || syscall_number(saved) >= 0)
		return 0;
	trap->pid = visible_ids(address_of(task)) >> 32;
	trap->address = register_at(address_of(saved), PC_OFFSET) - TRAP_PC_ADVANCE;
	bpf_probe_read_user(trap->code, sizeof(trap->code), (void *)trap->address);
	return 0;
}
