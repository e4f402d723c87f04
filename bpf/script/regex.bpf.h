/* Backtracks through a regex from its leftmost match, and keeps the groups of the first of the
 * longest matches. */
#pragma once

#include "bpf/abi/script_regex.h"
#include "bpf/script/text.bpf.h"

struct regex_walk {
	const struct regex_graph *graph;
	struct regex_search *search;
};

static __always_inline __u16 *boundary_at(struct regex_search *search, __u64 index)
{
	barrier_var(index);
	return &search->current.boundaries[index % (2ULL * REGEX_GROUPS)];
}

static __always_inline struct regex_backtrack *backtrack_at(struct regex_search *search,
							    __u64 index)
{
	barrier_var(index);
	return &search->backtracks[index % REGEX_SEARCH_DEPTH];
}

static __always_inline void push_backtrack(struct regex_search *search, int what, __u32 position)
{
	search->has_overflowed |= search->depth == REGEX_SEARCH_DEPTH;
	*backtrack_at(search, search->depth++) = (struct regex_backtrack){ (__s16)what, position };
}

static __always_inline long backtrack(const struct regex_graph *graph, struct regex_search *search)
{
	struct regex_backtrack last;

	if (!search->depth) {
		if (search->has_matched || search->start == SCRIPT_TEXT_BYTES)
			return LOOP_STOP;
		search->position = search->start++;
		search->node = graph->entry + 1;
		return LOOP_ON;
	}
	last = *backtrack_at(search, --search->depth);
	if (last.what < 0) {
		*boundary_at(search, ~last.what) = last.position;
	} else {
		search->node = last.what + 1;
		search->position = last.position;
	}
	return LOOP_ON;
}

static __always_inline bool choose(const struct regex_graph *graph, struct regex_search *search,
				   const struct regex_node *node)
{
	__u64 bit = (__u64)search->position * graph->choice_count + node->number;
	__u64 index = bit / 8;
	__u8 *visited;

	barrier_var(index);
	visited = &search->visited[index % REGEX_VISITED_BYTES];
	if (*visited >> bit % 8 & 1)
		return false;
	*visited |= 1 << bit % 8;
	push_backtrack(search, node->next[1], search->position);
	return true;
}

/* Returns whether this path continues. */
static __always_inline bool pass(const struct regex_graph *graph, struct regex_search *search,
				 const struct regex_node *node)
{
	__u8 byte = byte_at(&search->text, search->position);

	switch (node->kind) {
	case NODE_EMPTY:
		return node->next[1] == REGEX_NO_NODE || choose(graph, search, node);
	case NODE_BYTE:
		search->position++;
		return regex_node_matches(node, byte);
	case NODE_AT_START:
		return !search->position;
	case NODE_AT_END:
		return !byte;
	case NODE_GROUP_BOUNDARY:
		push_backtrack(search, ~node->number, *boundary_at(search, node->number));
		*boundary_at(search, node->number) = search->position;
		return true;
	default:
		if (!search->has_matched || search->position > search->best.boundaries[1])
			search->best = search->current;
		search->has_matched = true;
		return false;
	}
}

static long regex_step(__attribute__((unused)) __u64 index, const struct regex_walk *walk)
{
	struct regex_search *search = walk->search;
	__u64 at = search->node - 1ULL;
	const struct regex_node *node;

	if (search->has_overflowed)
		return LOOP_STOP;
	barrier_var(at);
	if (at >= REGEX_SEARCH_NODES)
		return backtrack(walk->graph, search);
	node = &walk->graph->nodes[at];
	search->node = pass(walk->graph, search, node) ? node->next[0] + 1 : 0;
	return LOOP_ON;
}

/* The text must have a match. Returns whether the search completed. */
SCRIPT_ROUTINE int script_find_groups(const struct regex_graph *graph, struct regex_search *search)
{
	struct regex_walk walk = { graph, search };

	if (!graph || !search)
		return false;
	return bpf_loop(SEARCH_STEPS, regex_step, &walk, 0) < SEARCH_STEPS &&
	       !search->has_overflowed;
}
