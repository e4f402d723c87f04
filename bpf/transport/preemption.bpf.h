/* For programs that can be preempted. Only probe/parallel_load.h can load those that use this. */
#pragma once

#include "bpf/transport/ring.bpf.h"

/* The kfuncs bpf_preempt_disable() and bpf_preempt_enable(). */
static void (*const preempt_disable_kfunc)(void) = (void *)PREEMPT_DISABLE_STAND_IN;
static void (*const preempt_enable_kfunc)(void) = (void *)PREEMPT_ENABLE_STAND_IN;

static __always_inline void preempt_disable(void)
{
	if (settings.is_preemptible)
		preempt_disable_kfunc();
}

static __always_inline void preempt_enable(void)
{
	if (settings.is_preemptible)
		preempt_enable_kfunc();
}

/* Tasks that are preempted in a program would share its CPU's private stack. Any tail call, even
 * one that is never made, keeps the stack on the task's own. */
static __always_inline void forgo_private_stack(void)
{
	if (settings.never)
		bpf_tail_call(NULL, NULL, 0);
}
