/* A regex as a graph, and the search through it that finds what its groups matched. */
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
	NODE_GROUP_EDGE,
	NODE_ACCEPT,
};

struct regex_node {
	__u16 kind;
	/* Of an edge, its place in regex_groups; of a choice, its number among the choices. */
	__u16 number;
	/* Only an empty one can have two, and prefers the first. */
	__s16 next[2];
	__u8 takes[256 / 8];
};

SHARED_INLINE bool regex_node_takes(const struct regex_node *node, __u8 byte)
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
	__u16 edges[2 * REGEX_GROUPS];
};

/* A way not yet tried, or an edge to put back. */
struct regex_retreat {
	/* A node; or, complemented, an edge. */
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
	/* Plus one; 0 while retreating. */
	__u32 node;
	__u32 depth;
	__u32 has_matched;
	__u32 has_overflowed;
	/* A bit for each choice at each position, since a second visit can find nothing new. */
	__u8 visited[REGEX_VISITED_BYTES];

	struct regex_retreat retreats[REGEX_SEARCH_DEPTH];
	struct script_text text;
};
