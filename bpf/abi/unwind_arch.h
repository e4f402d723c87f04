/* What the frame step must know about an architecture. Registers go by their DWARF numbers. */
#pragma once

#include "bpf/abi/types.h"

#ifdef ARCH_X86_64

enum {
	UNWIND_REGISTER_COUNT = 16,
	UNWIND_RESULT_REGISTER = 0,
	/* rbx: the dynamic loader's resolver keeps its frame there, so callers' values matter. */
	UNWIND_SPARE_REGISTER = 3,
	UNWIND_FP = 6,
	UNWIND_SP = 7,
	/* From the signal trampoline's stack pointer to the interrupted registers. */
	UNWIND_SIGNAL_REGISTERS_OFFSET = 40,
	UNWIND_SIGNAL_PC_SLOT = 16,
	/* A leaf may keep saved registers this far below its stack pointer. */
	UNWIND_RED_ZONE_BYTES = 128,
	CALL_PUSHES_BYTES = 8,
	/* rax, rdx, rcx, rsi, rdi and r8 to r11, which no callee saves. CFI that uses one across a
	 * call, as OpenSSL's does, relies on a callee that leaves it alone. */
	UNWIND_SCRATCH_REGISTERS = 0xf37,
};

/* Where struct sigcontext keeps a register, in words: one hex digit for each, rax lowest. */
SHARED_INLINE __u32 unwind_signal_slot(__u32 dwarf_register)
{
	return (0x76543210fa89becdULL >> (dwarf_register * 4)) & 0xf;
}

#else

enum {
	UNWIND_REGISTER_COUNT = 32,
	UNWIND_RESULT_REGISTER = 0,
	UNWIND_SPARE_REGISTER = 19,
	UNWIND_FP = 29,
	UNWIND_LINK_REGISTER = 30,
	UNWIND_SP = 31,
	UNWIND_SIGNAL_REGISTERS_OFFSET = 312,
	UNWIND_SIGNAL_PC_SLOT = 32,
	UNWIND_RED_ZONE_BYTES = 0,
	CALL_PUSHES_BYTES = 0,
	UNWIND_SCRATCH_REGISTERS = 0,
};

SHARED_INLINE __u32 unwind_signal_slot(__u32 dwarf_register)
{
	return dwarf_register;
}

#endif
