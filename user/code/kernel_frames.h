/* Names kernel frames, and reads from them who is behind a wake-up. */
#pragma once

#include "binary/elf_file.h"
#include "capture/catalog.h"
#include "capture/event.h"
#include "probe/kernel_names.h"

/* Set the first two in a zeroed one. */
struct kernel_frames {
	/* NULL if there are no kernel stacks. */
	struct kernel_names *names;
	struct catalog *catalog;

	/* Address to frame number and role. */
	struct hash_map known;
	struct build_id kernel_id;
	/* Loaded modules have no identity that outlasts this recording. */
	uint64_t salt;
};

/* A kernel stack, leaf first. */
struct kernel_stack {
	const __u64 *addresses;
	size_t count;
	/* The first address is where a sample fell, not a return address. */
	bool exact_leaf;
};

/* Drops bpfprof's own frames from the top of a stack that was taken at a tracepoint. */
void kernel_frames_strip_tracing(struct kernel_frames *frames, struct kernel_stack *stack);

/* For an interrupt or a timer, also drops the frames of whatever it interrupted. */
enum wake_source kernel_frames_wake_source(struct kernel_frames *frames,
					   struct kernel_stack *stack);

/* Returns the catalog's stack that has these frames on top of `base`. */
uint32_t kernel_frames_push(struct kernel_frames *frames, struct kernel_stack stack, uint32_t base);

/* Call when the catalog is cleared, and at the end. */
void kernel_frames_forget(struct kernel_frames *frames);
