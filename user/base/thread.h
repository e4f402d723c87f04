#pragma once

#include <pthread.h>
#include <stddef.h>

#include "base/error.h"

/* Starts a joinable thread. `name` has at most 15 bytes; `stack_bytes` is 0 for the default. */
int thread_start(pthread_t *thread, const char *name, size_t stack_bytes, void *(*run)(void *),
		 void *context, struct error *err);
