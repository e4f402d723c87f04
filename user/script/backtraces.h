/* The stacks and addresses that a script's handles stand for, and their text.
 *
 * User stacks come from a recorder that samples nothing, on a thread of its own. The rest of this
 * is for the session's thread. */
#pragma once

#include "base/bytes.h"
#include "probe/probe.h"

struct backtraces;

/* user/script/library/context.stp has the same numbers. The first four are for a whole stack. */
enum frame_style {
	STYLE_ADDRESSES, /* 0x401136 0x401190 */
	STYLE_FULL,      /*  0x401136 : work+0x6/0x30 [/usr/bin/app], and a newline */
	STYLE_SHORT,     /* work+0x6 [app], and a newline */
	STYLE_BRIEF,     /*  work+0x6, and a newline */
	STYLE_NAME,      /* work */
	STYLE_DATA,      /* work+0x6/0x30 [/usr/bin/app] */
	STYLE_MODULE,    /* /usr/bin/app */
};

struct backtraces *backtraces_new(const struct warner *warner);

/* Starts to follow the target's code. The target must outlive this. */
int backtraces_follow(struct backtraces *backtraces, const struct target *target,
		      struct error *err);

/* Call before any handler runs. Only recent user stacks are kept, and one more for each element
 * that the script's arrays can hold. The map is the kernel's set of handles that it has sent. */
void backtraces_expect(struct backtraces *backtraces, int sent_map_fd, size_t array_elements);

/* The programs whose maps a walk must use; NULL unless a target is followed. */
const struct bpf_object *backtraces_recorder_object(const struct backtraces *backtraces);

/* Each appends text for any handle or address. A user address has the handle of its one frame. */
void backtraces_append_user_stack(struct backtraces *backtraces, uint64_t handle,
				  enum frame_style style, struct buffer *out);
void backtraces_append_user_address(struct backtraces *backtraces, uint64_t handle,
				    uint64_t address, enum frame_style style, struct buffer *out);
void backtraces_append_kernel_stack(struct backtraces *backtraces, int map_fd, uint64_t handle,
				    enum frame_style style, struct buffer *out);
void backtraces_append_kernel_address(struct backtraces *backtraces, uint64_t address,
				      enum frame_style style, struct buffer *out);

void backtraces_free(struct backtraces *backtraces);
