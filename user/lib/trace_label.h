/* A trace starts with a label that identifies its process. A later session reads it to learn whose
 * file it is about to replace, since no state in memory survives a dlclose(). */
#pragma once

#include <sys/types.h>

enum {
	TRACE_LABEL_BYTES = 48,
};

enum trace_contents {
	/* Nothing, no regular file, or the trace of a process that has ended. */
	CONTENTS_REPLACEABLE,
	CONTENTS_OWN_TRACE,
	CONTENTS_OTHERS_TRACE,
	CONTENTS_NO_TRACE,
};

void trace_label_make(char label[TRACE_LABEL_BYTES], pid_t pid);

enum trace_contents trace_contents_at(const char *path);
