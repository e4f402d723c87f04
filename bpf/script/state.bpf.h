/* What all of a script's routines share. */
#pragma once

#include "bpf/abi/script_control.h"
#include "bpf/abi/script_event.h"
#include "bpf/transport/task_state.bpf.h"

const volatile struct script_settings script_settings = { 0 };
/* In .data, since .bss is shared with the recorder when a script takes user stacks. */
struct routine_state routine_state SEC(".data") = { 0 };

struct {
	__uint(type, BPF_MAP_TYPE_TASK_STORAGE);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__type(key, int);
	__type(value, struct selected_task);
} selected_tasks SEC(".maps");

static __always_inline struct selected_task *selection_of(struct task_struct *task)
{
	return bpf_task_storage_get(&selected_tasks, task, 0, 0);
}

/* As bpf_get_current_pid_tgid() has them. */
static __always_inline __u64 visible_ids(__u64 task_address)
{
	return (__u64)visible_id(leader_address(task_address)) << 32 | visible_id(task_address);
}
