/* Finds a target from the name that the user gave. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

#include "base/error.h"

/* The one live process of that name whose executable we can read, or the one from which the others
 * descend. The error lists the choices. */
int lookup_name(const char *name, pid_t *pid, struct error *err);

/* `path` is a directory of the cgroup v2 file system, or one relative to its root. */
int lookup_cgroup(const char *path, uint64_t *id, struct error *err);
