/* A thread that attaches uprobes to those of the target's processes that do not reliably inherit
 * them. The programs that follow tasks report each. */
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

/* Detaches its probes, and frees it. It may be NULL. */
struct follower_counts follower_stop(struct follower *follower);
