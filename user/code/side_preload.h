/* Loading a side walker takes longer than an interpreter's start. So those that the target looks
 * likely to need are loaded before the recording, by the names of its files. */
#pragma once

#include "probe/side_walkers.h"
#include "target/target.h"

/* `walkers` may be NULL. A failure is told later, if a process does need the walker. */
void preload_side_walkers(struct side_walkers *walkers, const struct target *target);
