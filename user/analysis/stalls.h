/* The times when a thread that works in a loop stayed away from its wait for work for unusually
 * long. Sums hide these. docs/report.md has the rule. */
#pragma once

#include "analysis/distribution.h"
#include "analysis/selection.h"
#include "analysis/wait_table.h"

enum {
	STALLS_LEAST_ROUNDS = 10,
};

/* The stalls with one cause, in threads of one name. */
struct stall_row {
	/* Borrowed from the thread. */
	const char *thread_name;
	/* Of the longest. */
	uint32_t pid;
	uint32_t tid;
	uint64_t start;
	uint64_t end;

	uint64_t count;
	uint64_t total_ns;
	/* Otherwise `wait` says what for. */
	bool is_running;
	enum wait_kind wait;
	/* 0 for a wait for a CPU, or if there is no stack. */
	uint32_t site;
	/* Of the longest wait there, in the longest stall. Either may be zeroed. */
	uint32_t resource;
	struct wait_thread holder;
};

/* Set `sites` in a zeroed one. */
struct stalls {
	VECTOR(struct stall_row) rows;
	struct sites *sites;
	/* Describes a span's holder. stalls_find() sets these two. */
	struct wait_thread (*find_thread)(void *context, uint32_t holder, uint64_t time);
	void *context;
	/* A row's index plus 1, by its thread's name and its cause. */
	struct hash_map by_cause;
	/* By place, in all threads so far: a pool takes turns at one, so a thread may seldom be
	 * there. */
	struct hash_map waits_by_place;
	struct hash_map timeouts_by_place;
};

/* Finds and sorts them. Of the filters, those of threads and times apply. */
void stalls_find(struct stalls *stalls, const struct selection *selection);
void stalls_free(struct stalls *stalls);

/* Its steps, for a recording that is under way. */

struct stall_search {
	const struct timeline_thread *thread;
	uint32_t pid;
	uint64_t from;
	uint64_t to;
	/* For the rounds' lengths. */
	struct chunk_store *store;
};

/* A thread's waits at one place. */
struct thread_loop {
	/* The kind of wait in the high half, the site in the low. */
	uint64_t place;
	uint64_t count;
	uint64_t ns;
	uint64_t timeouts;
	uint64_t last_wait_start;
	uint64_t last_wait_end;

	/* The rounds between them. Those too short to raise the threshold are only counted. */
	uint64_t short_rounds;
	struct distribution lengths;
	/* Those that could be stalls. */
	struct chunk_list long_rounds;
	/* The thread's other places of waiting for work: a timer's, or a pool's. */
	struct hash_map idle_places;
};

/* Where the thread waits for work; zeroed if it has no such place. */
struct thread_loop stalls_find_loop(struct stalls *stalls, const struct stall_search *search);

/* Frees the loop. */
void stalls_add_loop(struct stalls *stalls, const struct stall_search *search,
		     struct thread_loop *loop);

/* The longest first. Nothing may be added afterwards. */
void stalls_sort(struct stalls *stalls);
