/* Names a capture's generated code from a map that was written after the recording. */
#pragma once

#include "base/error.h"
#include "capture/catalog.h"
#include "capture/event.h"

/* A sink that learns which process ran each module of generated code. Start with jit_owners_of().
 */
struct jit_owners {
	struct sink sink;
	struct catalog *catalog;
	/* By module number; 0 for other modules. */
	VECTOR(uint32_t) pids;
	VECTOR(bool) stacks_seen;
};

struct jit_owners jit_owners_of(struct catalog *catalog);

/* Whether the file is called perf-PID.map. */
bool is_jit_map_path(const char *path);

/* Adds late names to the catalog, for the frames of that process that have none. */
int jit_owners_apply_map(struct jit_owners *owners, const char *path, const struct warner *warner,
			 struct error *err);

void jit_owners_free(struct jit_owners *owners);
