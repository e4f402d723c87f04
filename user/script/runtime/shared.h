/* The maps that user space and a script's BPF programs both see as memory. */
#pragma once

#include "bpf/abi/script_state.h"
#include "script/runtime/plan.h"

enum {
	FRAMES_PER_CPU = 4,
	/* A handler that finds its CPU's frames taken goes on to those of the next. */
	FRAMES_TRIED = 16,
};

struct mapped_map {
	int fd;
	void *memory;
	size_t mapped_bytes;
	uint32_t value_bytes;
	uint32_t count;
};

/* Makes an array map, and maps it. Returns a negative errno on failure. */
int mapped_map_open(struct mapped_map *map, const char *name, uint32_t value_bytes, uint32_t count);
void mapped_map_close(struct mapped_map *map);

struct shared {
	/* Plain memory if there are no event handlers. */
	struct script_state *state;
	struct mapped_map state_map;
	/* Programs share those that are large enough. */
	VECTOR(struct mapped_map) frame_maps;
	/* How much longer the timer that is running may wait for events to leave the gate. */
	int64_t gate_wait_left_ns;
};

/* Close it even if this fails. */
int shared_open(struct shared *shared, const struct plan *plan, struct error *err);
void shared_close(struct shared *shared);

/* The descriptor of a map of frames of at least this size, which the caller does not close. */
int shared_frames(struct shared *shared, uint32_t frame_bytes, struct error *err);

/* Switches events to the other copy of each global in `mask`, and returns once none uses the
 * old. */
void shared_switch_sides(struct shared *shared, uint64_t mask);

/* Returns once no handler is under way, and none can start. */
void shared_stop(struct shared *shared);
