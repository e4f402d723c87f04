/* A POSIX extended regex as a DFA, which tells whether a string has a match. */
#pragma once

#include <stdint.h>

#include "base/vector.h"
#include "bpf/abi/script_regex.h"

#define AUTOMATON_ADVICE "\nsimplify it, or match in a timer or in end"
#define AUTOMATON_TOO_LARGE "this regex is too large for an event handler" AUTOMATON_ADVICE

enum {
	/* The terminator always leads to one of these two, which are also the answer. */
	AUTOMATON_NO_MATCH,
	AUTOMATON_MATCH,
	AUTOMATON_START,
};

struct automaton {
	/* The regex does not distinguish the bytes of one class. */
	uint8_t classes[256];
	uint32_t class_count;
	/* For each state, the next one for each class. */
	VECTOR(uint16_t) moves;
	uint32_t group_count;
};

/* The pattern must be valid. Returns NULL, and the caller frees `moves`; or the reason for failing.
 * Also fills `graph`, which must be zeroed, unless it is NULL. `work` accumulates the cost of a
 * script's regexes, which is bounded. */
const char *automaton_build(struct automaton *automaton, const char *pattern,
			    struct regex_graph *graph, uint64_t *work);
