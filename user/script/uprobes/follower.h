/* A thread that gives the user probes to those of the target's processes that the kernel does not
 * give them to for good. The programs that follow tasks report each. */
#pragma once

#include "script/routine_object.h"
#include "script/uprobes/attachment.h"

struct follower;

struct follower_counts {
	/* They ran for a moment without the probes. */
	uint64_t late;
	uint64_t failed;
};

/* The attachments are the follower's until it stops. */
struct follower *follower_start(struct attachment *attachments, size_t count,
				const struct routine_object *object, struct error *err);

/* Takes its probes out, and frees it. It may be NULL. */
struct follower_counts follower_stop(struct follower *follower);
