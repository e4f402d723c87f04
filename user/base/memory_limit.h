/* How much more memory this process can have. */
#pragma once

#include <stdint.h>

/* The least of what the machine, the process's cgroups and its resource limits leave. */
uint64_t memory_available(void);
