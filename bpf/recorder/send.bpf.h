/* Sends a sample, a switch or a wake-up with its stacks. */
#pragma once

#include "bpf/stack/record.bpf.h"
#include "bpf/transport/cpu_queue.bpf.h"

/* Returns whether the record fitted. */
__noinline int send_cpu_record(struct scratch *scratch, __u64 trailer_bytes)
{
	__u64 size;

	if (!scratch)
		return false;
	size = stack_record_bytes(&scratch->record, trailer_bytes);
	return size <= sizeof(struct stack_record) &&
	       cpu_queue_send(&scratch->record.header, size, is_urgent(&scratch->record));
}

/* Without the stack cache, for events that fall anywhere and so would seldom hit it. */
__noinline int walk_or_defer(struct scratch *scratch)
{
	if (!scratch || !start_cursor(scratch))
		return 0;
	walk_user_stack(&scratch->walker, &scratch->record.stack);
	if (scratch->record.stack.status == UNWIND_DEFERRED)
		copy_own_stack(scratch);
	return 0;
}
