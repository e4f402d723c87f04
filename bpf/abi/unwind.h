/* Unwind tables and the state of a walk, as the kernel and the host both see them. */
#pragma once

#include "bpf/abi/unwind_arch.h"

enum {
	UNWIND_MAX_FRAMES = 2048,
	/* Sized so that a page or a mapping table, with its hash element, fills one 4 KB
	 * allocation. */
	UNWIND_PAGE_ROWS = 500,
	MAPPING_TABLE_ENTRIES = 160,
	UNWIND_MAX_TREE_HEIGHT = 3,
	/* What the kernel's maps hold. Beyond these, stacks are finished in user space. */
	UNWIND_MAX_PAGES = 32768,
	MAX_MAPPING_TABLES = 16384,
	UNWIND_MAX_RULES = 16384,
};

enum unwind_status {
	UNWIND_CONTINUE,
	UNWIND_ROOT,
	/* The kernel has no table here; registers and stack follow for user space to finish. */
	UNWIND_DEFERRED,
	UNWIND_NO_CFI,
	UNWIND_BAD_RULE,
	UNWIND_UNREADABLE,
	UNWIND_TOO_DEEP,
	UNWIND_UNMAPPED,
	UNWIND_NOT_COPIED,
	UNWIND_RACED,
	UNWIND_32_BIT,
	UNWIND_STATUS_COUNT,
};

enum unwind_rule_kind {
	/* No CFI covers this code. */
	RULE_FRAME_POINTER,
	/* CFI that no rule can express. */
	RULE_UNSUPPORTED,
	RULE_ROOT,
	/* A root that makecontext stored as a return address, with no call before it. */
	RULE_CONTEXT_ROOT,
	RULE_SIGNAL,
	/* CFA = register + offset. */
	RULE_OFFSET,
	/* CFA = *(register + offset) + addend. */
	RULE_INDIRECT,
	/* As RULE_OFFSET, plus 8 once a 16-byte PLT entry has run `addend` bytes. */
	RULE_PLT,
	/* Just after the clone system call: a root in the child, RULE_OFFSET in the parent. */
	RULE_CLONE,
	/* arm64's vdso: code that keeps frame pointers except in leaves, and calls only itself. */
	RULE_VDSO,
	/* A function of Go's runtime with a role; CFA = stack pointer + offset, on the right stack.
	 */
	RULE_GO,
	/* Code without CFI whose instructions do not show where its caller is. */
	RULE_UNDERIVED,
};

enum go_role {
	/* The root of every goroutine. */
	GO_GOEXIT,
	/* Leaves the goroutine for the scheduler, and is the root there. */
	GO_MCALL,
	GO_SYSTEMSTACK,
	GO_MORESTACK,
	GO_ASMCGOCALL,
	GO_CGOCALLBACK,
	/* These two start a goroutine running. */
	GO_EXECUTE,
	GO_GOGO,
	/* Its caller made no call, but was interrupted. */
	GO_INJECTED,
};

/* A role, and the offsets that differ between programs. */
struct go_rule {
	/* Of the current g, from the thread pointer; 0 if it is not known. */
	__s32 tls_offset;
	__u16 role;
	__u16 m_curg;
	__u16 sched_bp;
	__u16 g_goid;
	__u16 g_labels;
	__u16 labels_are_a_map;
	/* The most that the function pushes on the system stack. */
	__u32 pushed_bytes;
	__u16 cgo_g_slot;
	__u16 cgo_depth_slot;
};

enum unwind_location_kind {
	LOCATION_UNCHANGED,
	LOCATION_UNKNOWN,
	LOCATION_AT_CFA,      /* *(CFA + offset) */
	LOCATION_AT_REGISTER, /* *(register + offset) */
	LOCATION_IN_REGISTER, /* register + offset */
};

/* Where the caller's value of a register is. */
struct unwind_location {
	__s32 offset;
	__u16 kind;
	__u16 base;
};

/* How to get from a frame to its caller. Has no padding, so it can be hashed and compared. */
struct unwind_rule {
	__u8 kind;
	__u8 cfa_register;
	__s16 cfa_addend;
	__s32 cfa_offset;
	union {
		struct {
			struct unwind_location return_address;
			struct unwind_location frame_pointer;
			struct unwind_location spare;
		};
		struct go_rule go;
	};
};

/* Rule 0 is all zeros, which is RULE_FRAME_POINTER. */
#define UNWIND_RULE_NO_CFI 0U
/* Set in the row at which a function starts. */
#define UNWIND_ROW_FUNCTION_START 0x80000000U
/* Pads a table's last page; no code has this offset. */
#define UNWIND_ROW_PC_END 0xffffffffU

/* Applies from its pc, an offset from the table's base, up to the next row's. */
struct unwind_row {
	__u32 pc;
	/* In a leaf page a rule number, in an inner page the number of a page below. */
	__u32 value;
};

/* The kernel holds a table as a tree of these, so that it takes only the memory it needs. */
struct unwind_page {
	struct unwind_row rows[UNWIND_PAGE_ROWS];
};

struct unwind_mapping {
	__u64 start;
	__u32 length;
	/* The row pc that `start` corresponds to. */
	__u32 start_pc;
	__u32 root_page;
	/* 0 for code that has no table, such as a JIT's. */
	__u32 height;
};

/* The mappings of one address space whose tables are loaded, sorted; unused ones are empty. */
struct mapping_table {
	/* Unique among all mapping tables ever published, and never 0. */
	__u32 generation;
	struct unwind_mapping mappings[MAPPING_TABLE_ENTRIES];
};

struct unwind_cursor {
	__u64 registers[UNWIND_REGISTER_COUNT];
	__u64 pc;
	/* Clears the signature that pointer authentication adds to a return address. */
	__u64 code_mask;
	__u64 thread_pointer;
	/* Where the thread's own stack begins; 0 if that is not known. */
	__u64 stack_top;
	/* Where the next callback from C into Go left the system stack; 0 until one is passed. */
	__u64 go_callback_sp;
	/* A bit for each register whose value is right in this frame. */
	__u32 known;
	/* The pc is a return address, so the frame's own instruction lies before it. */
	__u16 after_call;
	/* This frame was reached by following a frame pointer. */
	__u8 chained;
	/* A callee has given the thread another goroutine. */
	__u8 go_has_rescheduled;
};

/* The address by which the cursor's frame is looked up. */
SHARED_INLINE __u64 unwind_lookup_pc(const struct unwind_cursor *cursor)
{
	return cursor->pc - cursor->after_call;
}
