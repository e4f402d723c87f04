/* The memory that a script's BPF programs share with its interpreter. */
#pragma once

#include "bpf/abi/script_event.h"

enum {
	SCRIPT_FAULT_REPORTS = 16,
	SCRIPT_MESSAGE_BYTES = 1024,
	SCRIPT_OUTPUT_BYTES = SCRIPT_TEXT_BYTES + 128,
	SCRIPT_CONTEXT_WORDS = 48,
};

/* A separate cache line keeps hot written words away from those that every event reads. */
#define SCRIPT_OWN_LINE __attribute__((aligned(64)))

struct script_word {
	__u64 value;
};

struct script_fault_report {
	/* Written last. */
	__u64 fault;
	__u64 address;
	char message[SCRIPT_MESSAGE_BYTES];
};

/* Scalar globals, and each array's script_order, follow it. */
/* NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding) */
struct script_state {
	__u64 is_running;
	__u64 is_over;
	/* CLAIM_VALID, and a bit for each double-buffered global: which copy events use. */
	__u64 sides;
	/* The only wall clock that programs can read is CLOCK_TAI, which is ahead by this. */
	__u64 tai_offset_ns;

	SCRIPT_OWN_LINE __u64 errors;
	__u64 dropped;
	__u64 skipped;
	/* Handlers that timed out on the lock and ran without it. */
	__u64 unguarded;
	/* Times that a handler or a timer gave up waiting at the gate. */
	__u64 ungated;
	/* Strings that MAXSTRINGLEN cut. */
	__u64 cut_strings;
	__u64 reader_is_woken;

	/* A spin lock: the holder's CPU plus one. */
	SCRIPT_OWN_LINE struct script_word lock;
	/* A reader-writer lock: the count of handlers inside and, in the bits above, the CPU plus
	 * one of a timer that has closed it. */
	SCRIPT_OWN_LINE struct script_word gate;

	SCRIPT_OWN_LINE struct script_fault_report reports[SCRIPT_FAULT_REPORTS];
};

/* For an array whose order matters. If it wraps, the keys of its eviction candidates follow. */
struct script_order {
	__u64 last_stamp;
	/* The range of stamps whose keys are listed. No element is older. */
	__u64 next_victim;
	__u64 victims_end;
	__u64 evictions;
};

enum {
	CLAIM_TAKEN = 1 << 0,
	CLAIM_VALID = 1 << 1,
	FIRST_SIDE_BIT = 2,
	LAST_SIDE_BIT = 30,

	GATE_CLOSER_SHIFT = 32,
};

enum script_lock_outcome {
	LOCK_UNTRIED,
	LOCK_HELD,
	LOCK_MISSED,
};

/* One run of a handler. Locals and temporaries follow it. */
struct script_frame {
	/* 0 while it is free; CLAIM_TAKEN; then the state's `sides` as this run saw them. */
	__u64 claim;
	__u64 site;
	__u64 subject;
	__u64 output_bytes;
	/* The number of the error being raised, or 0. */
	__u64 fault;
	__u64 fault_address;
	/* The kernel address of its message. */
	__u64 fault_message;
	/* Each is an enum script_lock_outcome. */
	__u64 lock;
	__u64 gate;
	/* The next step's resume point, and the offset of its locals. */
	__u64 resume;
	__u64 base;
	__u64 actions;
	__u64 depth;
	__u64 values[SCRIPT_EVENT_VALUES];
	__u64 context[SCRIPT_CONTEXT_WORDS];
	char output[SCRIPT_OUTPUT_BYTES];
};

/* The state of a substring search. */
struct script_search {
	__u32 start;
	__u32 matched;
};

/* A string being put together. */
struct script_builder {
	__u32 length;
	/* The most characters that fit. */
	__u32 limit;
	/* A number being converted: the remaining value, and its digits in reverse. */
	__u64 rest;
	char digits[32];
	struct script_text text;
};
