/* Builds an NFA from the pattern, then a DFA by subset construction. The C library decides which
 * bytes an atom matches, so that this agrees with the interpreter. */
#include "script/codegen/automaton.h"

#include <ctype.h>
#include <regex.h>
#include <stdbool.h>

#include "base/interner.h"
#include "lang/regex_check.h"

enum {
	MAX_NFA_NODES = 4096,
	MAX_STATES = 4096,
	/* States times classes times nodes, over all of a script's regexes. */
	MAX_WORK = 1 << 28,
	UNBOUNDED = -1,
};

/* Its `exit` has no successor yet. Its nodes are contiguous. */
struct fragment {
	int entry;
	int exit;
};

struct builder {
	const char *next;
	const char *resource;
	int nesting;
	uint32_t group_count;
	VECTOR(struct regex_node) nodes;
	uint64_t *work;
	int entry;
	/* Each is a byte for each node, then one for whether it is the start. */
	struct interner states;
};

static struct fragment new_node(struct builder *builder, int kind)
{
	int index = (int)builder->nodes.count;

	if (index >= MAX_NFA_NODES)
		builder->resource = AUTOMATON_TOO_LARGE;
	vector_push(&builder->nodes,
		    (struct regex_node){ .kind = kind, .next = { REGEX_NO_NODE, REGEX_NO_NODE } });
	return (struct fragment){ index, index };
}

static void lead(struct builder *builder, int from, int to)
{
	int16_t *next = builder->nodes.items[from].next;

	next[next[0] != REGEX_NO_NODE] = (int16_t)to;
}

static struct fragment joined(struct builder *builder, struct fragment first,
			      struct fragment second)
{
	lead(builder, first.exit, second.entry);
	return (struct fragment){ first.entry, second.exit };
}

static struct fragment either(struct builder *builder, struct fragment first,
			      struct fragment second)
{
	struct fragment both = { new_node(builder, NODE_EMPTY).entry, 0 };

	both.exit = new_node(builder, NODE_EMPTY).exit;
	lead(builder, both.entry, first.entry);
	lead(builder, both.entry, second.entry);
	lead(builder, first.exit, both.exit);
	lead(builder, second.exit, both.exit);
	return both;
}

static struct fragment parse_byte(struct builder *builder)
{
	const char *start = builder->next;
	struct fragment atom = new_node(builder, NODE_BYTE);
	uint8_t *takes = builder->nodes.items[atom.entry].takes;
	AUTO_FREE char *pattern = NULL;
	regex_t regex;

	builder->next = regex_skip_atom(start);
	if (*start == '\\' && strchr("bB<>`'", start[1]))
		builder->resource = "an event handler cannot match word edges" AUTOMATON_ADVICE;
	pattern = must_format("^%.*s$", (int)(builder->next - start), start);
	if (!strchr("[\\.", *start) || regcomp(&regex, pattern, REG_EXTENDED | REG_NOSUB)) {
		takes[(uint8_t)*start / 8] = 1 << (uint8_t)*start % 8;
		return atom;
	}
	for (int byte = 1; byte < 256; byte++)
		takes[byte / 8] |= !regexec(&regex, (const char[]){ (char)byte, 0 }, 0, NULL, 0)
				   << byte % 8;
	regfree(&regex);
	return atom;
}

static struct fragment parse_alternatives(struct builder *builder);

static struct fragment new_boundary(struct builder *builder, uint32_t group, bool is_end)
{
	struct fragment boundary =
		new_node(builder, group < REGEX_GROUPS ? NODE_GROUP_BOUNDARY : NODE_EMPTY);

	builder->nodes.items[boundary.entry].number = 2 * group + is_end;
	return boundary;
}

static struct fragment parse_group(struct builder *builder)
{
	uint32_t group = builder->group_count++;
	struct fragment whole = new_boundary(builder, group, false);

	whole = joined(builder, whole, parse_alternatives(builder));
	return joined(builder, whole, new_boundary(builder, group, true));
}

/* atom: '(' alternatives ')' | '^' | '$' | byte */
static struct fragment parse_atom(struct builder *builder)
{
	struct fragment group;

	if (*builder->next == '^' || *builder->next == '$')
		return new_node(builder, *builder->next++ == '^' ? NODE_AT_START : NODE_AT_END);
	if (*builder->next != '(')
		return parse_byte(builder);
	builder->next++;
	builder->nesting++;
	group = parse_group(builder);
	builder->nesting--;
	builder->next += *builder->next == ')';
	return group;
}

static struct fragment copied(struct builder *builder, struct fragment original, int first, int end)
{
	int shift = (int)builder->nodes.count - first;

	for (int i = first; i < end; i++) {
		int added = new_node(builder, NODE_EMPTY).entry;
		struct regex_node *copy = &builder->nodes.items[added];

		*copy = builder->nodes.items[i];
		for (int side = 0; side < 2 && copy->next[side] != REGEX_NO_NODE; side++)
			copy->next[side] = (int16_t)(copy->next[side] + shift);
	}
	return (struct fragment){ original.entry + shift, original.exit + shift };
}

/* The original, whose nodes start at `first`, serves only as a template. */
static struct fragment repeated(struct builder *builder, struct fragment original, int first,
				long min, long max)
{
	int end = (int)builder->nodes.count;
	struct fragment whole = new_node(builder, NODE_EMPTY);
	long count = max == UNBOUNDED ? MAX(min, 1) : max;

	for (long i = 0; i < count && !builder->resource; i++) {
		struct fragment copy = copied(builder, original, first, end);

		if (max == UNBOUNDED && i == count - 1) {
			copy = joined(builder, copy, new_node(builder, NODE_EMPTY));
			lead(builder, copy.exit, copy.entry);
			copy = joined(builder, copy, new_node(builder, NODE_EMPTY));
		}
		if (i >= min)
			copy = either(builder, copy, new_node(builder, NODE_EMPTY));
		whole = joined(builder, whole, copy);
	}
	return whole;
}

/* piece: atom ('*' | '+' | '?' | '{' min? (',' max?)? '}')... */
static struct fragment parse_piece(struct builder *builder)
{
	int first = (int)builder->nodes.count;
	struct fragment piece = parse_atom(builder);

	while (!builder->resource && *builder->next && strchr("*+?{", *builder->next)) {
		char sign = *builder->next++;
		long min = sign == '+';
		long max = sign == '?' ? 1 : UNBOUNDED;
		char *end;

		if (sign == '{') {
			max = min = strtol(builder->next, &end, 10);
			if (*end == ',')
				max = isdigit((uint8_t) * ++end) ? strtol(end, &end, 10)
								 : UNBOUNDED;
			builder->next = end + (*end == '}');
		}
		piece = repeated(builder, piece, first, min, max);
	}
	return piece;
}

/* alternatives: piece... ('|' piece...)... */
static struct fragment parse_alternatives(struct builder *builder)
{
	struct fragment branch = new_node(builder, NODE_EMPTY);

	while (!builder->resource && *builder->next && *builder->next != '|' &&
	       (*builder->next != ')' || !builder->nesting))
		branch = joined(builder, branch, parse_piece(builder));
	if (builder->resource || *builder->next != '|')
		return branch;
	builder->next++;
	return either(builder, branch, parse_alternatives(builder));
}

/* Adds a node and its epsilon closure to a set. */
static void reach(const struct builder *builder, bool *set, int index, bool at_start, bool at_end)
{
	const struct regex_node *node;

	if (index == REGEX_NO_NODE || set[index])
		return;
	set[index] = true;
	node = &builder->nodes.items[index];
	if (node->kind == NODE_EMPTY || node->kind == NODE_GROUP_BOUNDARY ||
	    (node->kind == NODE_AT_START && at_start) || (node->kind == NODE_AT_END && at_end)) {
		reach(builder, set, node->next[0], at_start, at_end);
		reach(builder, set, node->next[1], at_start, at_end);
	}
}

static uint16_t next_state(struct builder *builder, const bool *from, int byte)
{
	size_t count = builder->nodes.count;
	AUTO_FREE bool *to = must_calloc(count + 1, sizeof(*to));
	const bool *accepts = &to[count - 1];

	if (from[count - 1])
		return AUTOMATON_MATCH;
	for (size_t i = 0; i < count; i++) {
		const struct regex_node *node = &builder->nodes.items[i];

		if (from[i] && !byte)
			reach(builder, to, (int)i, from[count], true);
		else if (from[i] && regex_node_matches(node, byte))
			reach(builder, to, node->next[0], false, false);
	}
	if (*accepts || !byte)
		return *accepts ? AUTOMATON_MATCH : AUTOMATON_NO_MATCH;
	/* A match may start anywhere. */
	reach(builder, to, builder->entry, false, false);
	return interner_add(&builder->states, to, count + 1) - 1 + AUTOMATON_START;
}

/* Fills `examples` with a byte of each class. */
static void find_classes(const struct builder *builder, struct automaton *automaton, int *examples)
{
	AUTO_FREE bool *matching_nodes =
		must_calloc(builder->nodes.count + 1, sizeof(*matching_nodes));
	struct interner classes = { 0 };

	for (int byte = 0; byte < 256; byte++) {
		for (size_t i = 0; i < builder->nodes.count; i++)
			matching_nodes[i] = regex_node_matches(&builder->nodes.items[i], byte);
		matching_nodes[builder->nodes.count] = !byte;
		automaton->classes[byte] =
			interner_add(&classes, matching_nodes, builder->nodes.count + 1) - 1;
		examples[automaton->classes[byte]] = byte;
	}
	automaton->class_count = classes.strings.count;
	interner_free(&classes);
}

static void find_states(struct builder *builder, struct automaton *automaton)
{
	AUTO_FREE bool *start = must_calloc(builder->nodes.count + 1, sizeof(*start));
	int examples[256];

	find_classes(builder, automaton, examples);
	reach(builder, start, builder->entry, true, false);
	start[builder->nodes.count] = true;
	interner_add(&builder->states, start, builder->nodes.count + 1);
	vector_extend_to(&automaton->moves, (size_t)AUTOMATON_START * automaton->class_count);
	for (uint32_t state = 1; state <= builder->states.strings.count; state++) {
		const bool *set = (const bool *)interner_bytes(&builder->states, state);

		*builder->work += automaton->class_count * builder->nodes.count;
		if (builder->states.strings.count > MAX_STATES || *builder->work > MAX_WORK) {
			builder->resource =
				"this regex has too many states for an event handler" AUTOMATON_ADVICE;
			vector_free(&automaton->moves);
			return;
		}
		for (uint32_t i = 0; i < automaton->class_count; i++)
			vector_push(&automaton->moves, next_state(builder, set, examples[i]));
	}
}

static void fill_graph(const struct builder *builder, struct regex_graph *graph)
{
	graph->entry = builder->entry;
	for (size_t i = 0; i < builder->nodes.count; i++) {
		graph->nodes[i] = builder->nodes.items[i];
		if (graph->nodes[i].next[1] != REGEX_NO_NODE)
			graph->nodes[i].number = graph->choice_count++;
	}
}

const char *automaton_build(struct automaton *automaton, const char *pattern,
			    struct regex_graph *graph, uint64_t *work)
{
	struct builder builder = { .next = pattern, .work = work };
	struct fragment whole = parse_group(&builder);

	*automaton = (struct automaton){ .group_count = MIN(builder.group_count, REGEX_GROUPS) };
	builder.entry = joined(&builder, whole, new_node(&builder, NODE_ACCEPT)).entry;
	if (graph && builder.nodes.count > REGEX_SEARCH_NODES)
		builder.resource = AUTOMATON_TOO_LARGE;
	else if (graph)
		fill_graph(&builder, graph);
	if (!builder.resource)
		find_states(&builder, automaton);
	vector_free(&builder.nodes);
	interner_free(&builder.states);
	return builder.resource;
}
