/* A regex as an NFA, and the backtracking search that finds its capture groups. */
#pragma once

#include "bpf/abi/script_event.h"

enum {
	/* The whole match is the first. */
	REGEX_GROUPS = 32,
	REGEX_SEARCH_NODES = 512,
	REGEX_SEARCH_DEPTH = 4096,
	REGEX_VISITED_BYTES = 8192,
	REGEX_NO_NODE = -1,
};

enum regex_node_kind {
	NODE_EMPTY,
	NODE_BYTE,
	NODE_AT_START,
	NODE_AT_END,
	NODE_GROUP_BOUNDARY,
	NODE_ACCEPT,
};

struct regex_node {
	__u16 kind;
	/* For a group boundary, its index in regex_groups; for a choice, its number among the
	 * choices. */
	__u16 number;
	/* Only an epsilon node can have two successors. The first is preferred. */
	__s16 next[2];
	__u8 takes[256 / 8];
};

SHARED_INLINE bool regex_node_matches(const struct regex_node *node, __u8 byte)
{
	return node->takes[byte / 8] >> byte % 8 & 1;
}

struct regex_graph {
	__u32 entry;
	__u32 choice_count;
	struct regex_node nodes[REGEX_SEARCH_NODES];
};

/* Where each group starts and ends. Both are 0 for one that took no part. */
struct regex_groups {
	__u16 boundaries[2 * REGEX_GROUPS];
};

/* A backtracking entry: an untried alternative, or a group boundary to restore. */
struct regex_backtrack {
	/* A node's index; or, complemented, a boundary's. */
	__s16 what;
	__u16 position;
};

struct regex_search {
	/* 0 unless the last `=~` matched. */
	__u64 group_count;
	struct regex_groups best;

	/* All from here to the end of `visited` starts as zeros. */
	struct regex_groups current;
	__u32 start;
	__u32 position;
	/* The node's index plus one; 0 while backtracking. */
	__u32 node;
	__u32 depth;
	__u32 has_matched;
	__u32 has_overflowed;
	/* A bit for each choice at each position, since a second visit can find nothing new. */
	__u8 visited[REGEX_VISITED_BYTES];

	struct regex_backtrack backtracks[REGEX_SEARCH_DEPTH];
	struct script_text text;
};
