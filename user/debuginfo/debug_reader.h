/* A child process that reads one module's debug information.
 *
 * The files are the target's, and libdw can be made to crash, loop or use any amount of memory. In
 * a process of its own, without privilege, that costs only the module's lines. */
#pragma once

#include <sys/types.h>

#include "base/error.h"
#include "capture/source.h"
#include "debuginfo/debug_files.h"

/* The only argument of the child, which is this program again. */
#define DEBUG_READER_ARGUMENT "--read-debug-info"

enum {
	DEBUG_READER_MAX_OFFSETS = 512,
	DEBUG_READER_CPU_SECONDS = 60,
};

/* The child gets a struct debug_files and then offsets. Each reply is a 4-byte length, one of
 * these, and for an answer the symbol's start, size and name, and levels up to the end. */
enum debug_reply_type {
	/* Answers the oldest unanswered offset. */
	DEBUG_REPLY_ANSWER,
	DEBUG_REPLY_WARNING,
	/* A warning that is not about the module. */
	DEBUG_REPLY_SERVER_FAULT,
	/* The last reply: there is no debug information after all. */
	DEBUG_REPLY_NOTHING,
};

struct debug_reply {
	enum debug_reply_type type;
	struct source source;
	const char *warning;
};

enum reader_priority {
	READER_FOREGROUND,
	/* A small share of a busy CPU; a thread that wakes may still wait for the reader's time
	 * slice to end. */
	READER_BACKGROUND,
	/* Only time that nothing else wants. */
	READER_IDLE,
};

/* The parent's side. One thread at a time; the child is killed when that thread ends. */
struct debug_reader {
	/* 0 if there is no child. */
	pid_t pid;
	/* Readable when debug_reader_receive() has something to do. */
	int channel;
	enum reader_priority priority;
	struct buffer received;
	size_t taken;
};

/* The caller keeps the files. */
int debug_reader_start(struct debug_reader *reader, const struct debug_files *files,
		       struct error *err);

void debug_reader_set_priority(struct debug_reader *reader, enum reader_priority priority);

/* Never waits, as long as the offsets asked for before have been answered. */
void debug_reader_ask(struct debug_reader *reader, const uint64_t *offsets, size_t count);

/* Never waits. Returns false if the child has ended, or sent a malformed reply. */
bool debug_reader_receive(struct debug_reader *reader);

/* Returns false if no whole reply is left. Its texts last until the next receive. */
bool debug_reader_take(struct debug_reader *reader, struct debug_reply *reply);

/* Kills and reaps the child, if there is one. Returns its status, as from wait(2). */
int debug_reader_stop(struct debug_reader *reader);

/* The child's side, which does not return. For `wants_variables` it hands over once confined. */
__attribute__((noreturn)) void debug_reader_main(void (*serve_variables)(const struct debug_files *,
									 int channel));
