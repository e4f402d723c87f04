/* What user space tells the routines about each breakpoint in user code. */
#pragma once

#include "bpf/abi/types.h"

enum {
	NO_REGISTER = -1,
#ifdef ARCH_X86_64
	/* In struct saved_registers. */
	PC_OFFSET = 16 * 8,
	BREAKPOINT_BYTES = 1,
	/* How far a breakpoint's SIGTRAP leaves the pc past it. */
	TRAP_PC_ADVANCE = 1,
#else
	PC_OFFSET = 32 * 8,
	BREAKPOINT_BYTES = 4,
	TRAP_PC_ADVANCE = 0,
#endif
	/* A breakpoint's key is its set's number in the high bits, and its file offset in these. */
	UPROBE_OFFSET_BITS = 40,
	/* The longest chain of tail calls among probed functions. The verifier walks the handler
	 * once for each. */
	MAX_TAIL_CALL_CHAIN = 6,
	MAX_OPEN_TAIL_CALLS = 1 << 17,
	TRAP_CODE_BYTES = 32,
};

#define NO_SITE 0xffffffffU
#define ALL_FLAGS 0xffffffffU

/* displacement + base + index * scale, or the memory there. */
struct operand {
	__s64 displacement;
	/* Offsets in struct saved_registers, or NO_REGISTER. */
	__s16 base;
	__s16 index;
	__u8 scale;
	/* 0 if it is not in memory. */
	__u8 memory_bytes;
};

struct jump {
	struct operand target;
	/* A bit for each state of the flags: OF SF ZF PF CF on x86-64, and N Z C V on arm64. */
	__u32 taken_flags;
	/* For arm64's jumps on a register; otherwise NO_REGISTER. */
	__s16 tested;
	bool is_taken_if_zero;
	__u64 tested_bits;
};

enum uprobe_role {
	/* The handler runs here: a function's entry, a statement or a mark. */
	UPROBE_PLAIN,
	/* A jump back to the entry. */
	UPROBE_RESTART,
	UPROBE_RETURN,
	/* A jump that may be a tail call. */
	UPROBE_TAIL_CALL,
	/* The entry of a function that tail calls go to. */
	UPROBE_CALLEE_ENTRY,
	/* The instruction after a call, for a return from code that has no breakpoints. */
	UPROBE_RETURN_ADDRESS,
};

struct probed_function {
	/* NO_SITE for a function that only finishes other functions' tail calls. */
	__u32 site;
	/* Derived from its file offset, so that its entry and its returns agree. */
	__u32 id;
};

struct uprobe_site {
	struct probed_function function;
	__u32 role;
	/* Tail calls pair only with returns of the same plan. */
	__u32 plan;
	bool is_go;
	bool is_for_return;
	bool may_restart;
	/* It makes no tail call, so an earlier call with the same frame is over. */
	bool never_nests;
	/* It jumps into the middle of another function, which does not count as calling that
	 * one. */
	bool skips_entry;
	/* Relative to the breakpoint: its function's entry, the range that holds it, and another
	 * (hot or cold) range. */
	__s64 entry;
	struct {
		__s64 start, end;
	} parts[2];
	struct jump jump;
};

/* The calls that share one return, the innermost last. */
struct tail_calls {
	__u64 return_address;
	/* The entry of the function that the last jump went to. */
	__u64 callee;
	__u32 count;
	bool skipped_entry;
	/* The callee has begun, so another call of it with this frame is a new one. */
	bool is_in_callee;
	struct probed_function callers[MAX_TAIL_CALL_CHAIN];
};

/* The last SIGTRAP that a breakpoint instruction raised in a selected task. */
struct stray_trap {
	__u64 address;
	__u32 pid;
	__u8 code[TRAP_CODE_BYTES];
};

enum unprobed_reason {
	UNPROBED_NEW,
	/* An exec has removed its perf events. */
	UNPROBED_AFTER_EXEC,
	/* It descends from such a process, whose new events end when that exits. */
	UNPROBED_DESCENDANT,
};

/* A process of the target that may lack the uprobes, or may lose them. */
struct unprobed_process {
	__u32 pid;
	__u32 reason;
};
