/* A seed for the ELF target: the rare kinds of CFI and of symbol, and the code that stubs are
 * recognised by. It is never run. */
#define FUNCTION(name) .globl name; .type name, @function; name: .cfi_startproc
#define END(name) .cfi_endproc; .size name, . - name

#ifdef __x86_64__
#define RETURN 16
#else
#define RETURN 30
#endif

#ifdef DEBUG_FRAME
	.cfi_sections .debug_frame
#endif
	.text
FUNCTION(_start)
	.cfi_undefined RETURN
	nop
END(_start)

FUNCTION(registers)
	.cfi_personality 0x1b, personality
	.cfi_lsda 0x1b, personality
	nop
	.cfi_def_cfa 3, 32
	.cfi_offset 6, -16
	.cfi_remember_state
	nop
	.cfi_register RETURN, 5
	.cfi_val_offset 7, 0
	.cfi_same_value 6
	nop
	.cfi_restore_state
	.cfi_restore 6
	.fill 300, 1, 0
	.cfi_offset 3, 8
	/* offset_extended, GNU_args_size, def_cfa_sf, GNU_negative_offset_extended */
	.cfi_escape 0x05, 3, 2, 0x2e, 8, 0x12, 7, 0x7e, 0x2f, 3, 1
	nop
END(registers)

FUNCTION(expressions)
	/* def_cfa_expression: *(rsp + 8) + 8; expression and val_expression: rsp + 0 */
	.cfi_escape 0x0f, 5, 0x77, 8, 0x06, 0x23, 8
	.cfi_escape 0x10, 6, 2, 0x77, 0, 0x16, 3, 2, 0x77, 0
	nop
END(expressions)

FUNCTION(trampoline)
	.cfi_signal_frame
	.cfi_escape 0x0f, 3, 0x77, 0, 0x06
	nop
END(trampoline)

personality:
	.weak untyped
untyped:
	nop

#ifdef __x86_64__
FUNCTION(makecontext)
	lea 1f(%rip), %rax
END(makecontext)
	nop
1:	mov %rbx, %rsp

FUNCTION(clone)
	nop
END(clone)
	syscall
	test %rax, %rax
FUNCTION(thread_start)
	.cfi_undefined RETURN
	nop
END(thread_start)

	nop
	.type __restore_rt, @function
__restore_rt:
	mov $15, %rax
	syscall
#endif

	.section .note.GNU-stack, "", @progbits
