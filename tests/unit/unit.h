/* cmocka, and what the unit tests share. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/bytes.h"
#include "base/error.h"

void register_test(const char *name, CMUnitTestFunction function);

/* Defines a test; there is no list to add it to. */
#define TEST(name)                                                     \
	static void name(void **state);                                \
	static __attribute__((constructor)) void register_##name(void) \
	{                                                              \
		register_test(#name, name);                            \
	}                                                              \
	static void name(__attribute__((unused)) void **state)

/* Repeatable: the same seed gives the same numbers. */
uint64_t next_random(uint64_t *seed);

/* A file in memory, which the caller closes. */
int file_holding(const void *bytes, size_t length);

/* Appends each warning, and a newline, to the buffer. */
struct warner warner_into(struct buffer *warnings);

/* The path of a library that the dynamic loader can find. Valid until the program ends. */
const char *system_library(const char *name);
