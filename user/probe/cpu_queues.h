/* Each CPU's own queue of small records, as sources for the drain. */
#pragma once

#include "probe/drain.h"

struct cpu_queues;

/* How many to make; none where they cannot be used. A CPU without one uses its ring alone. */
uint32_t cpu_queue_count(void);

/* Maps them, and adds them to the drain, which must stop before they are freed. */
struct cpu_queues *cpu_queues_open(int map_fd, uint32_t count, struct drain *drain,
				   struct error *err);
void cpu_queues_free(struct cpu_queues *queues);
