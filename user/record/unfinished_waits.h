/* Says at the end of an attach whom a hung thread is waiting for. */
#pragma once

#include "code/tasks.h"

/* Sends a finding for each mutex, file lock and pipe that threads have long been waiting for, which
 * names who has it. */
void find_unfinished_waits(const struct task_table *tasks, struct catalog *catalog,
			   const struct recording *recording);
