/* As in C23, these give a const pointer for a const argument. `make lint-const` includes this
 * first, so that an older glibc finds what a newer one would. */
#pragma once

#include <stdlib.h>
#include <string.h>

#define KEEPING_CONST(pointer, type, call) \
	_Generic(0 ? (pointer) : (void *)1, const void * : (const type *)(call), default : (call))

#ifndef strchr
#define bsearch(key, items, ...) KEEPING_CONST(items, void, bsearch(key, items, __VA_ARGS__))
#define memchr(bytes, ...) KEEPING_CONST(bytes, void, memchr(bytes, __VA_ARGS__))
#define memmem(bytes, ...) KEEPING_CONST(bytes, void, memmem(bytes, __VA_ARGS__))
#define memrchr(bytes, ...) KEEPING_CONST(bytes, void, memrchr(bytes, __VA_ARGS__))
#define strcasestr(text, part) KEEPING_CONST(text, char, strcasestr(text, part))
#define strchr(text, letter) KEEPING_CONST(text, char, strchr(text, letter))
#define strchrnul(text, letter) KEEPING_CONST(text, char, strchrnul(text, letter))
#define strpbrk(text, letters) KEEPING_CONST(text, char, strpbrk(text, letters))
#define strrchr(text, letter) KEEPING_CONST(text, char, strrchr(text, letter))
#define strstr(text, part) KEEPING_CONST(text, char, strstr(text, part))
#endif
