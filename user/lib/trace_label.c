#include "lib/trace_label.h"

#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text.h"
#include "format/trace.h"
#include "lib/host.h"

#define LABEL_START "(run "

enum {
	/* Holds the label, after the longest file name. */
	HEAD_BYTES = 1536,
	STAT_BYTES = 512,
	/* After the name. */
	STAT_FIELDS_BEFORE_START = 20,
};

/* A container gives each run the same id, so the label also has the start time, in ticks. */
void trace_label_make(char label[TRACE_LABEL_BYTES], pid_t pid)
{
	char path[32] = "/proc/self/stat";
	char text[STAT_BYTES];
	const char *field;

	if (pid != getpid())
		snprintf(path, sizeof(path), "/proc/%d/stat", pid);
	host_read_text(path, text, sizeof(text));
	field = strrchr(text, ')');
	if (field && pid != getpid() && text_starts_with(field, ") Z"))
		field = NULL;
	for (int skipped = 0; field && skipped < STAT_FIELDS_BEFORE_START; skipped++)
		field = strchr(field + 1, ' ');
	snprintf(label, TRACE_LABEL_BYTES, LABEL_START "%d-%lu)", pid,
		 field ? strtoul(field, NULL, 10) : 0);
}

enum trace_contents trace_contents_at(const char *path)
{
	char label[TRACE_LABEL_BYTES];
	char head[HEAD_BYTES] = "";
	struct stat status;
	const char *found;
	pid_t writer;

	if (stat(path, &status) || !S_ISREG(status.st_mode) || !status.st_size)
		return CONTENTS_REPLACEABLE;
	host_read_text(path, head, sizeof(head));
	if (!text_starts_with(head, trace_format_perfetto.signature) &&
	    !text_starts_with(head, trace_format_chrome.signature))
		return CONTENTS_NO_TRACE;
	found = memmem(head, sizeof(head), LABEL_START, strlen(LABEL_START));
	if (!found)
		return CONTENTS_REPLACEABLE;
	writer = (pid_t)strtol(found + strlen(LABEL_START), NULL, 10);
	trace_label_make(label, writer);
	if (!text_starts_with(found, label))
		return CONTENTS_REPLACEABLE;
	if (writer == getpid())
		return CONTENTS_OWN_TRACE;
	/* Without /proc, nothing tells whether it still runs. */
	return text_ends_with(label, "-0)") ? CONTENTS_REPLACEABLE : CONTENTS_OTHERS_TRACE;
}
