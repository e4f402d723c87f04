/* A copy of part of a stack, at most a page of it: one read serves many frames. */
#pragma once

#include "bpf/abi/records.h"

/* `start` and `length` are multiples of a word. */
struct unwind_memory {
	__u64 start;
	__u64 length;
	/* Where the stack probably ends, or 0. It only saves reads. */
	__u64 likely_top;
	__u64 words[STACK_PAGE_BYTES / sizeof(__u64)];
};

/* Any offset is safe, though only those in the window mean something. */
SHARED_INLINE __u64 window_word(const struct unwind_memory *window, __u64 offset)
{
	barrier_var(offset);
	return window->words[offset % STACK_PAGE_BYTES / sizeof(__u64)];
}

/* Returns false if the window does not hold the word, which must be aligned. */
SHARED_INLINE bool window_read(const struct unwind_memory *window, __u64 address, __u64 *value)
{
	if (address - window->start >= window->length)
		return false;
	*value = window_word(window, address - window->start);
	return true;
}
