/* The names of this architecture's system calls. */
#pragma once

#include "lang/ir.h"

/* One more than the highest number. */
int syscall_limit(void);

/* NULL if the number is unknown. */
const char *syscall_name_of(long number);

/* A program runs one site for each call, so a handler that names a call twice needs two layers. */
size_t syscall_layers_of(const struct ir_handler *handler);
