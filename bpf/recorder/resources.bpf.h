/* Finds what a thread waits on, from the registers and the kernel stack of the call that blocks. */
#pragma once

#include "bpf/recorder/files.bpf.h"
#include "bpf/stack/record.bpf.h"

enum {
	/* How far below pt_regs the frame of a poll or a page fault can lie. */
	SEARCHED_STACK_WORDS = 384,
	INLINE_POLL_ENTRIES = 9,
	LARGEST_PAGE_BYTES = 64 << 10,
};

/* In the low bits of task_state.awaited, whose other bits are an address. */
enum awaited_type {
	AWAITS_EPOLL = 1,
	AWAITS_POLL_TABLE,
	AWAITS_CHILD,
	AWAITED_TYPE_MASK = 3,
};

enum call_type {
	CALL_OTHER,
	/* Its first argument is the descriptor. */
	CALL_ON_DESCRIPTOR,
	CALL_FUTEX,
	CALL_EPOLL,
	CALL_POLL,
	CALL_SELECT,
	CALL_WAIT,
};

#ifdef ARCH_X86_64
#define CALL(x86_64, arm64) [x86_64]
#else
#define CALL(x86_64, arm64) [arm64]
#endif

enum {
	CALL_COUNT = 512
};

const volatile __u8 call_types[CALL_COUNT] = {
	CALL(0, 63) = CALL_ON_DESCRIPTOR,    /* read */
	CALL(1, 64) = CALL_ON_DESCRIPTOR,    /* write */
	CALL(16, 29) = CALL_ON_DESCRIPTOR,   /* ioctl */
	CALL(17, 67) = CALL_ON_DESCRIPTOR,   /* pread64 */
	CALL(18, 68) = CALL_ON_DESCRIPTOR,   /* pwrite64 */
	CALL(19, 65) = CALL_ON_DESCRIPTOR,   /* readv */
	CALL(20, 66) = CALL_ON_DESCRIPTOR,   /* writev */
	CALL(42, 203) = CALL_ON_DESCRIPTOR,  /* connect */
	CALL(43, 202) = CALL_ON_DESCRIPTOR,  /* accept */
	CALL(44, 206) = CALL_ON_DESCRIPTOR,  /* sendto */
	CALL(45, 207) = CALL_ON_DESCRIPTOR,  /* recvfrom */
	CALL(46, 211) = CALL_ON_DESCRIPTOR,  /* sendmsg */
	CALL(47, 212) = CALL_ON_DESCRIPTOR,  /* recvmsg */
	CALL(72, 25) = CALL_ON_DESCRIPTOR,   /* fcntl */
	CALL(73, 32) = CALL_ON_DESCRIPTOR,   /* flock */
	CALL(74, 82) = CALL_ON_DESCRIPTOR,   /* fsync */
	CALL(75, 83) = CALL_ON_DESCRIPTOR,   /* fdatasync */
	CALL(77, 46) = CALL_ON_DESCRIPTOR,   /* ftruncate */
	CALL(187, 213) = CALL_ON_DESCRIPTOR, /* readahead */
	CALL(217, 61) = CALL_ON_DESCRIPTOR,  /* getdents64 */
	CALL(277, 84) = CALL_ON_DESCRIPTOR,  /* sync_file_range */
	CALL(285, 47) = CALL_ON_DESCRIPTOR,  /* fallocate */
	CALL(288, 242) = CALL_ON_DESCRIPTOR, /* accept4 */
	CALL(295, 69) = CALL_ON_DESCRIPTOR,  /* preadv */
	CALL(296, 70) = CALL_ON_DESCRIPTOR,  /* pwritev */
	CALL(299, 243) = CALL_ON_DESCRIPTOR, /* recvmmsg */
	CALL(307, 269) = CALL_ON_DESCRIPTOR, /* sendmmsg */
	CALL(327, 286) = CALL_ON_DESCRIPTOR, /* preadv2 */
	CALL(328, 287) = CALL_ON_DESCRIPTOR, /* pwritev2 */
	CALL(202, 98) = CALL_FUTEX,          /* futex */
	CALL(455, 455) = CALL_FUTEX,         /* futex_wait */
	CALL(281, 22) = CALL_EPOLL,          /* epoll_pwait */
	CALL(441, 441) = CALL_EPOLL,         /* epoll_pwait2 */
	CALL(271, 73) = CALL_POLL,           /* ppoll */
	CALL(270, 72) = CALL_SELECT,         /* pselect6 */
	CALL(61, 260) = CALL_WAIT,           /* wait4 */
	CALL(247, 95) = CALL_WAIT,           /* waitid */
#ifdef ARCH_X86_64
	[7] = CALL_POLL,
	[23] = CALL_SELECT,
	[232] = CALL_EPOLL,
#endif
};

static __always_inline __u64 file_of_descriptor(const struct resource_work *work, __u32 descriptor)
{
	__u64 table = FIELD(files_struct, FIELD(task_struct, work->task, files), fdt);

	if (descriptor >= (__u32)FIELD(fdtable, table, max_fds))
		return 0;
	return kernel_word(FIELD(fdtable, table, fd) + descriptor * sizeof(__u64));
}

static __always_inline __u64 poll_entry(__u64 table, __u64 index)
{
	return FIELD_AT(poll_wqueues, table, inline_entries) +
	       index * bpf_core_type_size(struct poll_table_entry);
}

/* What an earlier call left on the stack is on no wait queue. */
static __always_inline bool is_poll_table(const struct resource_work *work, __u64 address)
{
	__u64 link = FIELD_AT(poll_table_entry, poll_entry(address, 0), wait.entry);

	return FIELD(poll_wqueues, address, polling_task) == work->task &&
	       FIELD(poll_table_entry, poll_entry(address, 0), wait.private) == address &&
	       FIELD(list_head, FIELD(list_head, link, next), prev) == link;
}

static __always_inline bool is_fault(const struct resource_work *work, __u64 address)
{
	__u64 page = FIELD(vm_fault, address, address);
	__u64 area;

	if (!page || FIELD(vm_fault, address, real_address) - page >= LARGEST_PAGE_BYTES)
		return false;
	area = FIELD(vm_fault, address, vma);
	return FIELD(vm_area_struct, area, vm_mm) == FIELD(task_struct, work->task, mm) &&
	       FIELD(vm_area_struct, area, vm_start) <= page &&
	       page < FIELD(vm_area_struct, area, vm_end);
}

static long look_for_poll_table(__u32 index, struct work_context *context)
{
	__u64 address = context->work->registers - index * sizeof(__u64);

	if (!is_poll_table(context->work, address))
		return 0;
	context->work->found = address;
	return 1;
}

static long look_for_fault(__u32 index, struct work_context *context)
{
	__u64 address = context->work->registers - index * sizeof(__u64);

	if (!is_fault(context->work, address))
		return 0;
	context->work->found = address;
	return 1;
}

/* Names the file if there is only one. Otherwise it leaves the table in work->found. */
__noinline int identify_polled_file(struct resource_work *work)
{
	struct work_context context = { work };
	__u64 table;

	if (!work)
		return 0;
	work->found = work->frame + work->poll_table_offset;
	if (!is_poll_table(work, work->found)) {
		work->found = 0;
		bpf_loop(SEARCHED_STACK_WORDS, look_for_poll_table, &context, 0);
	}
	table = work->found;
	if (!table)
		return 0;
	work->poll_table_offset = table - work->frame;
	if ((__u32)FIELD(poll_wqueues, table, inline_index) == 1) {
		work->found = 0;
		identify_file(work, FIELD(poll_table_entry, poll_entry(table, 0), filp));
	}
	return 0;
}

/* No register keeps a fault's address, but its struct vm_fault is on the stack. */
__noinline int identify_faulted_file(struct resource_work *work)
{
	struct work_context context = { work };

	if (!work)
		return 0;
	work->found = 0;
	bpf_loop(SEARCHED_STACK_WORDS, look_for_fault, &context, 0);
	if (work->found)
		identify_file(work,
			      FIELD(vm_area_struct, FIELD(vm_fault, work->found, vma), vm_file));
	work->found = 0;
	return 0;
}

/* Sets the record's resource, and in work->found what only the wake-up can name. */
__noinline int identify_resource(struct scratch *scratch, struct resource_work *work)
{
	__u64 arguments[8];
	__u64 number;
	__u8 type;

	if (!scratch || !work)
		return 0;
	number = (__u16)scratch->record.syscall;
	barrier_var(number);
	type = number < CALL_COUNT ? call_types[number] : CALL_OTHER;
	load_syscall_arguments(arguments, &scratch->registers.saved);
	work->registers = scratch->registers.pt_regs_address;
	work->found = 0;
	if (type == CALL_ON_DESCRIPTOR) {
		identify_file(work, file_of_descriptor(work, arguments[0]));
	} else if (type == CALL_FUTEX && scratch->record.run_state != RUN_STATE_UNINTERRUPTIBLE) {
		work->resource = resource_word(ON_FUTEX, arguments[0]);
	} else if (type == CALL_EPOLL) {
		work->found = FIELD(file, file_of_descriptor(work, arguments[0]), private_data) |
			      AWAITS_EPOLL;
	} else if ((type == CALL_POLL && (__u32)arguments[1]) ||
		   (type == CALL_SELECT && (__u32)arguments[0])) {
		identify_polled_file(work);
		work->found |= work->found ? AWAITS_POLL_TABLE : 0;
	} else if (type == CALL_WAIT) {
		work->found = AWAITS_CHILD;
	} else if (scratch->record.syscall == NO_SYSCALL) {
		identify_faulted_file(work);
	}
	scratch->record.resource = work->resource;
	return 0;
}

static __always_inline bool is_blocked(enum run_state state)
{
	return state == RUN_STATE_SLEEPING || state == RUN_STATE_UNINTERRUPTIBLE;
}

/* For a task that is blocked, and whose registers are in `scratch`. `frame` may be NULL. Returns
 * what task_state.awaited should be. */
static __always_inline __u64 add_resource(struct scratch *scratch, struct task_struct *task,
					  const void *frame)
{
	struct resource_work *work = start_resource_work(task, scratch->record.header.producer);

	/* An exiting task still has the registers of its last call. */
	if (!work || task->flags & PF_EXITING)
		return 0;
	work->frame = (__u64)frame;
	identify_resource(scratch, work);
	return work->found;
}

/* The waker holds the lock of the wait queue that it is waking. PREEMPT_RT's locks do not show that
 * in their first byte, and the entries past the inline ones are not searched. */
__noinline int identify_locked_entry(struct resource_work *work, __u64 table)
{
	__u32 count = FIELD(poll_wqueues, table, inline_index);
	__u32 locked = 0;

	if (!work || !bpf_core_field_exists(struct spinlock, rlock) ||
	    FIELD(poll_wqueues, table, table) || !(__u32)FIELD(poll_wqueues, table, triggered))
		return 0;
	for (__u32 index = 0; index < INLINE_POLL_ENTRIES && index < count; index++) {
		__u64 entry = poll_entry(table, index);

		if ((__u8)kernel_word(FIELD(poll_table_entry, entry, wait_address))) {
			work->found = entry;
			locked++;
		}
	}
	if (locked == 1)
		identify_file(work, FIELD(poll_table_entry, work->found, filp));
	return 0;
}

/* epoll puts the file at the end of its ready list before it wakes anyone. */
__noinline int identify_ready_file(struct resource_work *work, __u64 epoll)
{
	__u64 list = FIELD_AT(eventpoll, epoll, rdllist);
	__u64 last = FIELD(list_head, list, prev);

	if (work && last && last != list)
		identify_file(work, FIELD(epitem, last - FIELD_AT(epitem, 0, rdllink), ffd.file));
	return 0;
}

/* For a wake-up. While the task is still on its CPU, `awaited` may be of an earlier wait. */
static __always_inline void add_awaited_resource(struct scratch *scratch, struct task_struct *task,
						 __u64 awaited)
{
	__u64 type = awaited & AWAITED_TYPE_MASK;
	struct resource_work *work;

	if (!awaited || BPF_CORE_READ_BITFIELD(task, on_cpu))
		return;
	work = start_resource_work(task, scratch->record.header.producer);
	if (!work)
		return;
	if (type == AWAITS_EPOLL)
		identify_ready_file(work, awaited - type);
	else if (type == AWAITS_POLL_TABLE)
		identify_locked_entry(work, awaited - type);
	else
		work->resource = resource_word(ON_CHILD, 0);
	scratch->record.resource = work->resource;
}
