/* The user who ran sudo: launched commands run as that user, who also owns the capture. */
#pragma once

#include <sys/types.h>

#include "base/bytes.h"

struct invoker {
	/* False when not under sudo; the rest is then zero. */
	bool known;
	uid_t uid;
	gid_t gid;
	VECTOR(gid_t) groups;
	/* NULL if the user has no passwd entry. */
	char *name;
	char *home;
};

void invoker_find(struct invoker *invoker);

/* Makes the calling process that user, irreversibly. Returns 0 or a negative errno. */
int invoker_become(const struct invoker *invoker);

void invoker_free(struct invoker *invoker);
