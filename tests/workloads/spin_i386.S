/* A 32-bit program that spins in `spin32`, called from _start, and exits. */
	.text
	.type spin32, @function
spin32:
	mov $400000000, %ecx
1:	dec %ecx
	jnz 1b
	ret
	.size spin32, . - spin32

	.globl _start
	.type _start, @function
_start:
	call spin32
	mov $1, %eax
	xor %ebx, %ebx
	int $0x80
	.size _start, . - _start

	.section .note.GNU-stack, "", @progbits
