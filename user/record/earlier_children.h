/* An attach leaves out the children that a process already has, and those may do all its work. */
#pragma once

#include "base/error.h"
#include "code/tasks.h"

/* Gives the option that would add the descendants that were not recorded, if there are any. */
void warn_of_earlier_children(const struct task_table *tasks, const struct warner *warner);
