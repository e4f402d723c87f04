/* The pending and answered lookups of one module's offsets. One thread at a time. */
#pragma once

#include <sys/stat.h>

#include "capture/lines.h"
#include "debuginfo/debug_reader.h"

struct debug_module {
	struct module_id id;
	/* Printable. */
	char *path;
	struct debug_files files;
	/* Of `files.fd`, when it was handed over. */
	struct stat status;
	/* How many have added it and not released it. */
	size_t users;
	/* Nothing new can be asked. */
	bool is_closed;

	/* The offsets without an answer, oldest first. The first `asked` have been sent to the
	 * reader. */
	VECTOR(uint64_t) pending;
	size_t asked;
	struct hash_map states;
	struct line_table lines;
	VECTOR(struct symbol) symbols;
	struct interner symbol_names;

	/* These belong to the line service's thread. */
	struct debug_reader reader;
	uint64_t reader_started;
	/* How long its reader took to give a first answer; 0 until then. */
	uint64_t start_up_ns;
	uint64_t last_active;
	/* Since when it has had pending offsets without a break. */
	uint64_t busy_since;
};

/* It is closed at first. */
struct debug_module *debug_module_new(const struct module_id *id, const char *path);

/* Takes over the files. */
void debug_module_open(struct debug_module *module, const struct debug_files *files);

/* An offset that is new becomes pending, unless the module is closed. */
enum source_answer debug_module_ask(struct debug_module *module, uint64_t offset);

/* Fills the source for an offset that was answered, and returns whether anything is known. */
bool debug_module_find(struct debug_module *module, uint64_t offset, struct source *source);

void debug_module_answer(struct debug_module *module, uint64_t offset, const struct source *source);

/* Whether the file was overwritten in place since it was handed over. */
bool debug_module_is_stale(const struct debug_module *module);

/* Leaves what is pending unanswered permanently. */
void debug_module_close(struct debug_module *module);

/* Call while nothing is pending. Answers can be asked for again afterwards. */
void debug_module_forget_answers(struct debug_module *module);

void debug_module_free(struct debug_module *module);
