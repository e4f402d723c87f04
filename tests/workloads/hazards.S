/* Functions that a breakpoint at the obvious address would break. `main` returns 0 if they work. */
#define FUNCTION(name) .globl name; .type name, %function; name:
#define END(name) .size name, . - name

	.text
#ifdef __x86_64__
/* The kernel would take this for a conditional jump, and skip it. */
FUNCTION(misstepped)
	vzeroupper
	ret
END(misstepped)

FUNCTION(enters_kernel)
	syscall
	ret
END(enters_kernel)

/* Its table reads as a return and padding. */
FUNCTION(holds_data)
	movzbl 1f(%rip), %eax
	ret
1:	.byte 0xc3, 0x90, 0x90
END(holds_data)

FUNCTION(main)
	call misstepped
	call holds_data
	sub $0xc3, %eax
	ret
END(main)
#else
FUNCTION(misstepped)
	ldxr x0, [x0]
	ret
END(misstepped)

FUNCTION(enters_kernel)
	svc 0
	ret
END(enters_kernel)

/* Its constant is the word of a return. */
FUNCTION(main)
	ldr w0, 1f
	mov w1, 0x03c0
	movk w1, 0xd65f, lsl 16
	cmp w0, w1
	cset w0, ne
	ret
1:	.word 0xd65f03c0
END(main)
#endif
/* It reads as instructions, and is in no function. */
	.globl constant
	.type constant, %object
constant:
	.long 0x50505050, 0x50505050
END(constant)
	.section .note.GNU-stack, "", %progbits
