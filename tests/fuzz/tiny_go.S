/* The tables of a Go 1.26 program, for a few functions of 64 bytes that hold no real code. */
#define FUNCTIONS 6

	.text
	.globl _start
_start:	.fill FUNCTIONS * 64, 1, 0x90

	.section .go.buildinfo, "aw"
	.fill 32, 1, 0
	.ascii "\010go1.26.0"

	.section .go.module, "aw"
	.quad table, names
	.fill 20, 8, 0
	.quad _start
	.fill 14, 8, 0
	.quad types, types_end, 0, tree

	.section .rodata
tree:	.long 0, name0 - names, 4, 1
types:
.irp name, _defer, m, sched, goid, labels, morebuf, curg
n\name:	.byte 0, 1f - . - 1
	.ascii "\name"
1:
.endr
	.balign 8
	.quad n_defer, 0, 40, nm, 0, 48, nsched, 0, 56, ngoid, 0, 104, nlabels, 0, 352
	.quad nmorebuf, 0, 8, ncurg, 0, 184
types_end:

	.section .gopclntab, "a"
table:	.long 0xfffffff1, 0x08010000
	.quad FUNCTIONS, 1, 0
	.quad names - table, units - table, files - table, values - table, functions - table
names:
name0:	.asciz "main.main"
name1:	.asciz "runtime.asmcgocall"
name2:	.asciz "runtime.morestack"
name3:	.asciz "runtime.nanotime1"
name4:	.asciz "runtime.clone"
name5:	.asciz "runtime.sigreturn"
units:	.long 0
files:	.asciz "/main.go"
values:	.byte 0
sizes:	.byte 2, 4, 48, 40, 47, 4, 0
zero:	.byte 2, 60, 0
calls:	.byte 0, 8, 2, 52, 0
	.balign 4
functions:
.irp n, 0, 1, 2, 3, 4, 5
	.long \n * 64, function\n - functions
.endr
	.long FUNCTIONS * 64
.irp n, 0, 1, 2, 3, 4, 5
function\n:
	.long \n * 64, name\n - names, 0, 0, sizes - values, zero - values, zero - values, 3, 0, 1
	.byte 0, 6 * ((\n + 4) / 5), 0, 4
	.long 0, 0, calls - values, -1, -1, -1, 0
.endr
