/* For programs that can be preempted. */
#pragma once

#include "bpf/transport/ring.bpf.h"

#ifdef HAS_KFUNCS

extern void bpf_preempt_disable(void) __ksym;
extern void bpf_preempt_enable(void) __ksym;

static __always_inline void preempt_disable(void)
{
	if (settings.is_preemptible)
		bpf_preempt_disable();
}

static __always_inline void preempt_enable(void)
{
	if (settings.is_preemptible)
		bpf_preempt_enable();
}

#else

/* These kernels run tracepoints' programs with preemption off. */
#define preempt_disable() ((void)0)
#define preempt_enable() ((void)0)

#endif

/* Tasks that are preempted in a program would share its CPU's private stack. Any tail call, even
 * one that is never made, makes the JIT use the task's kernel stack. */
static __always_inline void forgo_private_stack(void)
{
	if (settings.never)
		bpf_tail_call(NULL, NULL, 0);
}
