/* How much more memory this process can have. */
#pragma once

#include <stdint.h>

/* The minimum of what the machine, the process's cgroups and its rlimits leave. */
uint64_t memory_available(void);
