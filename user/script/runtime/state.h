/* The inside of a runtime, for the two back ends. */
#pragma once

#include "base/interner.h"
#include "script/runtime/store.h"

#define DIVISION_MESSAGE "division by 0"
#define ACTIONS_MESSAGE "MAXACTION exceeded"
#define NESTING_MESSAGE "MAXNESTING exceeded"
#define NO_GROUP_MESSAGE "the last =~ did not match, or has no such group"
#define BAD_USER_ADDRESS_MESSAGE "read fault in user memory"
#define BAD_KERNEL_ADDRESS_MESSAGE "read fault in kernel memory"

enum {
	/* Steps bound the work that costs no actions: the library's loops, returns, and an
	 * interpreted foreach. */
	STEPS_PER_ACTION = 1024,
};

/* A point at which generated code can raise an error. Its number is its index plus one. */
struct fault {
	struct position position;
	/* NULL if the handler supplies it. */
	char *message;
	bool has_address;
};

/* What follows a 32-bit index in an event handler's output: the operands of some of a format's
 * pieces, or of a queued builtin. A number takes 8 bytes, and a string ends with its zero. */
struct output_record {
	const struct ir_node *node;
	uint32_t first_piece;
	uint32_t piece_count;
	uint32_t first_operand;
};

struct runtime {
	struct runtime_options options;
	struct plan plan;
	struct shared shared;
	struct tokens tokens;
	struct store store;
	struct service reader;
	/* From a handler to its first site's number, plus one. */
	struct hash_map first_sites;
	/* The Unix time at which the kernel's monotonic clock began. */
	/* The time namespace's offset, which clock_now() includes. */
	int64_t namespace_ns;

	VECTOR(struct fault) faults;
	VECTOR(struct output_record) records;

	int ring_fd;
	uint32_t ring_bytes;
	struct ring_buffer *ring;
	/* Bounds one drain, since printing can itself cause events. */
	int64_t drain_bytes_left;
	struct buffer line;
	bool is_holding;
	/* For each buffered item: its enum output_kind, then its sized text. */
	struct buffer held;
	int output_error;

	uint64_t interpreter_errors;
	uint64_t reported_event_errors;
	bool has_failed;
	/* Each is printed once. */
	struct interner warnings;
	uint64_t regex_work;
	/* From a pattern's address to its compiled regex. */
	struct hash_map regexes;
	/* Those of system() that have yet to be reaped. */
	VECTOR(pid_t) children;
};

/* Counts an error, and ends the script if that is one too many. */
void runtime_fail(struct runtime *runtime, struct position position, const char *message);

/* Repeats are left out. */
void runtime_warn(struct runtime *runtime, const char *text);

/* As exit() does. */
void runtime_end(struct runtime *runtime);

/* The name that pp(), pn() or ppfunc() gives for a site. */
enum site_name {
	SITE_POINT,
	SITE_ALIAS,
	SITE_FUNCTION,
};

const char *site_name(const struct runtime_options *options, const struct ir_site *site,
		      enum site_name kind);

/* late_text.c */
int check_late_text(const struct plan *plan, struct error *err);

/* printer.c */

enum output_kind {
	OUTPUT_TEXT,
	OUTPUT_WARNING,
	OUTPUT_ERROR,
	/* For the shell. As in SystemTap, nothing waits for it. */
	OUTPUT_COMMAND,
};

/* Keeps its order among the rest of the output. */
void printer_emit(struct runtime *runtime, enum output_kind kind, const char *text);

/* Close it even if opening fails. */
int printer_open(struct runtime *runtime, struct error *err);
void printer_close(struct runtime *runtime);
void printer_write(struct runtime *runtime, const struct buffer *text);
void printer_flush(struct runtime *runtime);
/* Prints what event handlers have sent. */
void printer_drain(struct runtime *runtime);
