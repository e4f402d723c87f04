#include "code/kernel_frames.h"

#include "base/clock.h"
#include "base/text.h"
#include "binary/kallsyms.h"

enum role {
	ROLE_PLAIN,
	ROLE_TRACING,
	ROLE_TIMER,
	ROLE_INTERRUPT,
	ROLE_SOFTIRQ,
	/* Delivers packets that were sent on this CPU, over loopback or a veth pair. */
	ROLE_LOCAL_DELIVERY,
	/* Runs pending soft interrupts on behalf of the current thread. */
	ROLE_SOFTIRQ_BY_THREAD,
	/* Thread context, though an interrupt's frames may lie below it. */
	ROLE_BACK_IN_THREAD,
};

static const struct {
	const char *prefix;
	enum role role;
} roles[] = {
	{ "bpf_trace_run", ROLE_TRACING },
	{ "__bpf_trace_", ROLE_TRACING },
	{ "__traceiter_", ROLE_TRACING },
	{ "hrtimer_wakeup", ROLE_TIMER },
	{ "hrtimer_interrupt", ROLE_TIMER },
	{ "__hrtimer_run_queues", ROLE_TIMER },
	{ "call_timer_fn", ROLE_TIMER },
	{ "process_timeout", ROLE_TIMER },
	{ "run_timer_softirq", ROLE_TIMER },
	{ "sysvec_", ROLE_INTERRUPT },
	{ "asm_sysvec_", ROLE_INTERRUPT },
	{ "fred_sysvec_", ROLE_INTERRUPT },
	{ "common_interrupt", ROLE_INTERRUPT },
	{ "asm_common_interrupt", ROLE_INTERRUPT },
	{ "xen_pv_evtchn_do_upcall", ROLE_INTERRUPT },
	{ "el1_interrupt", ROLE_INTERRUPT },
	{ "el0_interrupt", ROLE_INTERRUPT },
	{ "do_interrupt_handler", ROLE_INTERRUPT },
	{ "irq_exit", ROLE_INTERRUPT },
	{ "__irq_exit_rcu", ROLE_INTERRUPT },
	{ "run_ksoftirqd", ROLE_INTERRUPT },
	{ "irq_thread", ROLE_INTERRUPT },
	{ "__do_softirq", ROLE_SOFTIRQ },
	{ "handle_softirqs", ROLE_SOFTIRQ },
	{ "process_backlog", ROLE_LOCAL_DELIVERY },
	{ "__local_bh_enable_ip", ROLE_SOFTIRQ_BY_THREAD },
	{ "irqentry_exit", ROLE_BACK_IN_THREAD },
	{ "exit_to_user_mode", ROLE_BACK_IN_THREAD },
	{ "arch_do_signal_or_restart", ROLE_BACK_IN_THREAD },
	{ "do_notify_resume", ROLE_BACK_IN_THREAD },
	{ "get_signal", ROLE_BACK_IN_THREAD },
	{ "task_work_run", ROLE_BACK_IN_THREAD },
};

static enum role role_of(const char *name)
{
	for (size_t index = 0; index < ARRAY_LENGTH(roles); index++) {
		if (text_starts_with(name, roles[index].prefix))
			return roles[index].role;
	}
	return ROLE_PLAIN;
}

static uint32_t add_module(struct kernel_frames *frames, const char *name)
{
	struct module module = { .kind = MODULE_KERNEL, .path = name };

	if (!frames->salt) {
		frames->salt = clock_unix_now();
		frames->kernel_id = kernel_build_id();
	}
	module.has_build_id = frames->kernel_id.length && !strcmp(name, "[kernel]");
	if (module.has_build_id)
		module.id = module_id_from_bytes(frames->kernel_id.bytes, frames->kernel_id.length);
	else
		module.id = module_id_from_digest(hash_bytes(name, strlen(name), frames->salt));
	return catalog_add_module(frames->catalog, &module);
}

/* Raw addresses would defeat KASLR. Only vmlinux's base is known, so a function in a module gets an
 * offset that is hashed from its name. */
static uint64_t offset_of(const struct kernel_frames *frames,
			  const struct kernel_function *function)
{
	if (!function->module)
		return function->address - frames->names->text_start;
	return (hash_bytes(function->name, strlen(function->name), 0) & UINT32_MAX) << 16;
}

/* Most addresses follow a call, and belong to the instruction before. One at the very start of a
 * function was interrupted there, or is a return address that a trampoline pushed. */
static uint64_t name_frame(struct kernel_frames *frames, uint64_t address, bool is_leaf)
{
	struct symbol symbol = { .size = 1, .name = "[unknown kernel code]" };
	const char *module = "[unknown]";
	struct kernel_function function;
	uint64_t offset = 0;

	if (kernel_names_find(frames->names, address, &function)) {
		symbol = (struct symbol){ offset_of(frames, &function), function.size,
					  function.name };
		module = function.module ? function.module : "[kernel]";
		offset = address - function.address;
		offset = symbol.start + offset - (offset && !is_leaf);
	}
	return pair_key(
		role_of(symbol.name),
		catalog_add_frame(frames->catalog, add_module(frames, module), offset, &symbol));
}

/* The role in the high half, the frame in the low. */
static uint64_t describe(struct kernel_frames *frames, uint64_t address, bool is_leaf)
{
	/* Kernel addresses have their top bit set, so it is free to mark leaves. */
	uint64_t key = address ^ (uint64_t)is_leaf << 63;
	uint64_t described = hash_map_get(&frames->known, key);

	if (!described) {
		described = name_frame(frames, address, is_leaf);
		hash_map_set(&frames->known, key, described);
	}
	return described;
}

static enum role role_at(struct kernel_frames *frames, const struct kernel_stack *stack,
			 size_t index)
{
	return describe(frames, stack->addresses[index], false) >> 32;
}

void kernel_frames_strip_tracing(struct kernel_frames *frames, struct kernel_stack *stack)
{
	enum {
		DEEPEST_TRACING_FRAME = 8
	};
	size_t dropped = 0;

	for (size_t index = 0; index < MIN(stack->count, DEEPEST_TRACING_FRAME); index++) {
		if (role_at(frames, stack, index) == ROLE_TRACING)
			dropped = index + 1;
	}
	stack->addresses += dropped;
	stack->count -= dropped;
}

enum wake_source kernel_frames_wake_source(struct kernel_frames *frames, struct kernel_stack *stack)
{
	bool timer = false;
	bool softirq = false;
	bool local_delivery = false;
	size_t index;

	for (index = 0; index < stack->count; index++) {
		enum role role = role_at(frames, stack, index);

		timer |= role == ROLE_TIMER;
		softirq |= role == ROLE_SOFTIRQ;
		local_delivery |= role == ROLE_LOCAL_DELIVERY;
		if (role == ROLE_BACK_IN_THREAD && !timer && !softirq)
			return WAKE_THREAD;
		if (role == ROLE_SOFTIRQ_BY_THREAD && local_delivery && !timer)
			return WAKE_THREAD_SOFTIRQ;
		if (role == ROLE_INTERRUPT || (role == ROLE_SOFTIRQ_BY_THREAD && softirq))
			break;
	}
	/* Without frames nothing shows that the thread did it. */
	if (index == stack->count && stack->count && !timer && !softirq)
		return WAKE_THREAD;
	stack->count = MIN(index + 1, stack->count);
	return timer ? WAKE_TIMER : WAKE_INTERRUPT;
}

uint32_t kernel_frames_push(struct kernel_frames *frames, struct kernel_stack stack, uint32_t base)
{
	for (size_t index = stack.count; index--;) {
		uint32_t frame = (uint32_t)describe(frames, stack.addresses[index],
						    stack.exact_leaf && !index);

		base = catalog_add_stack(frames->catalog, base, frame);
	}
	return base;
}

void kernel_frames_forget(struct kernel_frames *frames)
{
	hash_map_free(&frames->known);
}
