/* Builds a file into the program. The object must list the file among its prerequisites. */
#pragma once

/* Defines `const char name[]`, which ends in a zero byte. `path` is from the top level. */
/* NOLINTBEGIN(bugprone-macro-parentheses): it declares its argument. */
#define EMBED_FILE(name, path)                    \
	__asm__(".pushsection .rodata\n"          \
		".globl " #name "\n"              \
		".hidden " #name "\n" #name ":\n" \
		".incbin \"" path "\"\n"          \
		".byte 0\n"                       \
		".popsection");                   \
	extern const char name[] __attribute__((visibility("hidden")))
/* NOLINTEND(bugprone-macro-parentheses) */
