/* What a deferred walk of Go's code needs beyond the stack that it is on: the thread's m, its two
 * g's, and the goroutine's stack. There is no table yet to say that this is Go, or to give offsets,
 * so they are recognised by how they point at one another. */
#pragma once

#include "bpf/unwind/walk.bpf.h"

enum {
	GO_MAX_COPIED_PAGES = 64,
	/* Before it: g's slot, two pages for each struct, and three of the system stack. */
	GO_FIRST_STACK_PAGE = 12,
	/* m.curg lies in this range of offsets. */
	GO_FIRST_CURG = 184,
	GO_LAST_CURG = 216,
#ifdef ARCH_X86_64
	GO_USUAL_TLS_OFFSET = -8,
#else
	GO_USUAL_TLS_OFFSET = 16,
#endif
};

/* Each is copied from its address to the end of its page. */
struct go_pages {
	__u64 addresses[GO_MAX_COPIED_PAGES];
};

static __always_inline __u64 user_value(__u64 address, __u32 bytes)
{
	__u64 value = 0;

	bpf_probe_read_user(&value, bytes, (void *)address);
	return value;
}

static __always_inline __u64 next_page(__u64 address)
{
	return (address | (STACK_PAGE_BYTES - 1)) + 1;
}

static __always_inline bool is_m(__u64 m)
{
	return m && user_value(user_value(m + GO_M_G0, 8) + GO_G_M, 8) == m;
}

/* Returns how many pages there are; 0 unless the thread is Go's. */
__noinline int list_go_pages(struct go_pages *pages, const struct unwind_cursor *cursor)
{
	__u64 *to;
	__u64 low;
	__u64 high;
	__u64 g = 0;
	__u64 m;

	if (!pages || !cursor)
		return 0;
	to = pages->addresses;
	to[0] = cursor->thread_pointer + GO_USUAL_TLS_OFFSET;
	to[1] = user_value(to[0], 8);
	if (!is_m(user_value(to[1] + GO_G_M, 8)))
		to[1] = cursor->registers[GO_G_REGISTER];
	m = user_value(to[1] + GO_G_M, 8);
	if (!is_m(m))
		return 0;
	for (__u64 offset = GO_LAST_CURG; offset >= GO_FIRST_CURG; offset -= 8) {
		__u64 candidate = user_value(m + offset, 8);

		if (user_value(candidate + GO_G_M, 8) == m)
			g = candidate;
	}
	to[2] = m;
	to[3] = user_value(m + GO_M_G0, 8);
	to[4] = g;
	for (int index = 1; index <= 4; index++)
		to[index + 4] = next_page(to[index]);
	to[9] = user_value(to[3] + GO_SCHED_SP, 8);
	to[10] = next_page(to[9]);
	to[11] = next_page(to[10]);
	/* If that is the stack that the thread is on, only its first 64 KiB have been copied. */
	low = user_value(g + GO_STACK_LO, 8);
	high = user_value(g + GO_STACK_HI, 8);
	if (cursor->registers[UNWIND_SP] - low < high - low)
		low = cursor->registers[UNWIND_SP];
	else if (user_value(g + GO_SCHED_SP, 8) - low < high - low)
		low = user_value(g + GO_SCHED_SP, 8);
	to[GO_FIRST_STACK_PAGE] = low;
	for (int index = GO_FIRST_STACK_PAGE + 1; index < GO_MAX_COPIED_PAGES; index++)
		to[index] = next_page(to[index - 1]);
	high = GO_FIRST_STACK_PAGE + 1 + (high - 1) / STACK_PAGE_BYTES - low / STACK_PAGE_BYTES;
	if (!low)
		return GO_FIRST_STACK_PAGE;
	return high < GO_MAX_COPIED_PAGES ? (int)high : GO_MAX_COPIED_PAGES;
}
