/* Looks up tasks, inodes and namespaces by id, and the reverse. */
#pragma once

#include "bpf/script/state.bpf.h"

/* A pid has 22 bits, and the smallest radix tree node covers 4. */
#define MAX_ID_TREE_HEIGHT 6
#define TREE_NODE_TAG 2

SCRIPT_ROUTINE int id_of_task(__u64 task_address)
{
	return visible_id(task_address);
}

SCRIPT_ROUTINE __u64 own_ids(void)
{
	return visible_ids(bpf_get_current_task());
}

SCRIPT_ROUTINE __u64 own_user_registers(void)
{
	struct task_struct *task = bpf_get_current_task_btf();

	return task->flags & PF_KTHREAD ? 0 : address_of((void *)bpf_task_pt_regs(task));
}

/* pt_regs is at the same offset on every task's kernel stack. */
SCRIPT_ROUTINE __u64 user_registers_of(__u64 task_address)
{
	struct task_struct *own = bpf_get_current_task_btf();
	__u64 offset = address_of((void *)bpf_task_pt_regs(own)) - (__u64)BPF_CORE_READ(own, stack);
	__u64 stack = (__u64)BPF_CORE_READ((struct task_struct *)task_address, stack);

	return stack ? stack + offset : 0;
}

/* bpf_task_from_pid() is newer than Linux 6.1, so this walks our PID namespace's IDR. */
__noinline __u64 find_task(__u64 id)
{
	struct pid_namespace *namespace = (void *)routine_state.pid_namespace;
	__u64 entry = (__u64)BPF_CORE_READ(namespace, idr.idr_rt.xa_head);
	__u64 link;

	for (int level = 0; level < MAX_ID_TREE_HEIGHT && (entry & 3) == TREE_NODE_TAG; level++) {
		struct xa_node *node = (void *)(entry - TREE_NODE_TAG);
		__u8 shift = BPF_CORE_READ(node, shift);
		__u64 slot = id >> shift;

		if (slot >= bpf_core_field_size(node->slots) / sizeof(entry))
			return 0;
		bpf_probe_read_kernel(&entry, sizeof(entry), (__u64 *)&node->slots + slot);
		id -= slot << shift;
	}
	link = id ? 0 : (__u64)BPF_CORE_READ((struct pid *)entry, tasks[0].first);
	return link ? link - (__u64) & ((struct task_struct *)0)->pid_links : 0;
}

SCRIPT_ROUTINE __u64 task_of_id(__u64 id)
{
	return find_task(id);
}

/* User space runs this with BPF_PROG_TEST_RUN, with an enum look_up_kind and its operand. */
SEC("raw_tp")
int look_up(__u64 *arguments)
{
	struct task_struct *task = (void *)bpf_get_current_task();
	struct pid *pid = BPF_CORE_READ(task, thread_pid);
	__u64 operand = arguments[1];
	struct file *file = NULL;
	struct upid *number;

	switch (arguments[0]) {
	case LOOK_UP_INODE_OF_DESCRIPTOR:
		bpf_probe_read_kernel(&file, sizeof(void *),
				      BPF_CORE_READ(task, files, fdt, fd) + operand);
		routine_state.looked_up = (__u64)BPF_CORE_READ(file, f_inode);
		break;
	case LOOK_UP_PID_NAMESPACE:
		number = (void *)((__u64)&pid->numbers + (__u64)BPF_CORE_READ(pid, level) *
								 bpf_core_type_size(struct upid));
		routine_state.looked_up = (__u64)BPF_CORE_READ(number, ns);
		break;
	case LOOK_UP_ID_OF_TASK:
		routine_state.looked_up = visible_id(operand);
		break;
	default:
		routine_state.looked_up = find_task(operand);
	}
	return 0;
}

static long end_at_space(__u64 index, struct script_text **name)
{
	char *byte = &(*name)->bytes[index & (SCRIPT_TEXT_BYTES - 1)];

	if (*byte == ' ')
		*byte = 0;
	return !*byte;
}

/* Unlike a token, this name can be compared. A module's name follows it, after a space. */
SCRIPT_ROUTINE int name_kernel_address(struct script_text *name, __u64 size, __u64 address)
{
	static const char format[] = "%ps";

	if (!name || size > sizeof(name->bytes))
		return 0;
	bpf_snprintf(name->bytes, size, format, &address, sizeof(address));
	bpf_loop(size, end_at_space, &name, 0);
	return 0;
}
