/* What each instruction does to its function's frame. Each architecture has a file.
 *
 * Only saves, restores and moves of the stack pointer are followed: by the calling convention, a
 * function changes no register of its caller's before it has saved it. */
#pragma once

#include "base/bytes.h"
#include "bpf/abi/unwind.h"

enum saved_register {
	SAVED_RETURN_ADDRESS,
	SAVED_FP,
	SAVED_SPARE,
	/* Also stands for any other register. */
	SAVED_COUNT,
};

/* Distances are in bytes below the CFA. */
struct frame_state {
	/* Of the stack pointer. */
	int32_t depth;
	/* 0 while the register itself holds the caller's value. */
	int32_t saved[SAVED_COUNT];
	/* The frame pointer points at its own saved value. */
	bool is_framed;
	/* The stack pointer moved by an amount that only the running program knows. */
	bool has_lost_depth;
	bool has_made_syscall;
	/* Its calls are expected to keep the stack aligned, as compilers' do. */
	bool aligns_calls;
};

enum flow {
	FLOW_NEXT,
	/* A no-op, which may only fill the space between functions. */
	FLOW_NOP,
	FLOW_SYSCALL,
	FLOW_CALL,
	FLOW_BRANCH,
	FLOW_JUMP,
	FLOW_RETURN,
	FLOW_TRAP,
	/* No program runs this, or no state can describe what follows. */
	FLOW_INVALID,
};

struct executed {
	enum flow flow;
	/* Never 0. */
	uint8_t length;
	/* Of a call, branch or jump; 0 if it is indirect. */
	uint64_t target;
};

/* Changes the state as the first instruction of `code` would. */
struct executed frame_execute(struct frame_state *state, struct slice code, uint64_t address);

enum reference_kind {
	REFERENCE_NONE,
	REFERENCE_CALL,
	REFERENCE_JUMP,
	REFERENCE_ADDRESS,
};

/* What an instruction would refer to if one began here, judged by a few bytes. */
enum reference_kind frame_guess_reference(struct slice code, uint64_t address, uint64_t *target);

static inline struct frame_state frame_at_entry(void)
{
	return (struct frame_state){ .depth = CALL_PUSHES_BYTES,
				     .saved[SAVED_RETURN_ADDRESS] = CALL_PUSHES_BYTES };
}

/* A register whose slot is released has been restored. */
static inline void frame_set_depth(struct frame_state *state, int64_t depth)
{
	bool shrinks = depth < state->depth;

	state->has_lost_depth = depth < -(1 << 30) || depth > 1 << 30;
	if (state->has_lost_depth)
		return;
	state->depth = (int32_t)depth;
	for (int which = 0; shrinks && which < SAVED_COUNT; which++) {
		if (state->saved[which] > depth && (!state->is_framed || which == SAVED_SPARE))
			state->saved[which] = 0;
	}
}

static inline void frame_grow(struct frame_state *state, int64_t bytes)
{
	if (!state->has_lost_depth)
		frame_set_depth(state, state->depth + bytes);
}

/* These three take offsets from the stack pointer. */
static inline void frame_store(struct frame_state *state, enum saved_register which, int32_t offset)
{
	int64_t slot = (int64_t)state->depth - offset;

	if (which < SAVED_COUNT && !state->saved[which] && !state->has_lost_depth && slot > 0 &&
	    slot <= state->depth + UNWIND_RED_ZONE_BYTES)
		state->saved[which] = (int32_t)slot;
}

static inline void frame_load(struct frame_state *state, enum saved_register which, int32_t offset)
{
	int64_t depth = (int64_t)state->saved[SAVED_FP] + offset;

	if (which != SAVED_FP || !state->is_framed)
		return;
	state->is_framed = false;
	frame_set_depth(state, depth);
}

static inline void frame_set_fp(struct frame_state *state, int32_t offset)
{
	state->is_framed |= !state->has_lost_depth && state->saved[SAVED_FP] &&
			    state->saved[SAVED_FP] == (int64_t)state->depth - offset;
}

/* The stack pointer becomes the frame pointer plus the offset. */
static inline void frame_reset_sp(struct frame_state *state, int32_t offset)
{
	state->has_lost_depth = true;
	if (state->is_framed)
		frame_set_depth(state, (int64_t)state->saved[SAVED_FP] - offset);
}
