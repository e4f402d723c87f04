/* Reads captures back into events. Needs no privilege and none of the recorded binaries. */
#pragma once

#include "base/error.h"
#include "capture/catalog.h"
#include "capture/event.h"
#include "capture/input.h"
#include "capture/range.h"

struct capture_reader;

struct capture_facts {
	uint32_t format_version;
	uint64_t bytes;
	uint64_t segments;
	/* Of the last checkpoint that was passed in this recording, on its clock; 0 for none. */
	uint64_t checkpoint_time;
	uint64_t blocks;
	uint64_t damaged_bytes;
	/* Of types that a later release added. */
	uint64_t skipped_blocks;
	/* Only the events of `read` are sent. Each recording still has its start and its stop. */
	bool is_partial;
	struct capture_range read;
};

/* Opens the files, of which "-" is standard input, to be read as one. Damage goes to the warner,
 * which must outlive the reader. Returns NULL and fills err if a file holds nothing readable. */
struct capture_reader *capture_reader_open(const char *const *paths, size_t count,
					   const struct warner *warner, struct error *err);

/* The same, but it may leave out blocks of events that are outside the range. */
struct capture_reader *capture_reader_open_range(const char *const *paths, size_t count,
						 struct capture_range range,
						 const struct warner *warner, struct error *err);

/* Owned by the reader. It only grows: the reader never sends EVENT_FORGET_STACKS. */
struct catalog *capture_reader_catalog(const struct capture_reader *reader);

/* Call before the replay: inlined calls then count as the function that they were inlined into. */
void capture_reader_keep_inlines_folded(struct capture_reader *reader);

/* Call before the replay, for what may be passed on: see base/command_outline.h. */
void capture_reader_outline_commands(struct capture_reader *reader);

/* Sends every recording, at least one, between its EVENT_START and EVENT_STOP. Call once. */
void capture_reader_replay(struct capture_reader *reader, struct sink *sink);

/* Totals over all files; complete after the replay. */
const struct capture_facts *capture_reader_facts(const struct capture_reader *reader);

void capture_reader_free(struct capture_reader *reader);
