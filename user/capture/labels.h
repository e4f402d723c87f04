/* Label sets and resources, which a catalog interns so that events can refer to them by number. */
#pragma once

#include "base/bytes.h"
#include "capture/catalog.h"

/* Both texts may hold any bytes but 0. */
struct label {
	const char *key;
	const char *value;
};

/* Builds a set as it is stored: each key and each value with a zero byte. A key may repeat. */
void label_set_append(struct buffer *set, const char *key, const char *value);

/* Returns 0, which is the empty set, if the bytes are malformed. */
uint32_t catalog_add_labels(struct catalog *catalog, struct slice set);

struct slice catalog_label_bytes(const struct catalog *catalog, uint32_t labels);

/* Moves a zeroed label to the set's first, or any other to the next. Returns false at the end. */
bool catalog_next_label(const struct catalog *catalog, uint32_t labels, struct label *label);

/* NOLINTBEGIN(bugprone-macro-parentheses): it declares its argument. */
#define catalog_for_each_label(name, catalog, labels) \
	for (struct label name = { 0 }; catalog_next_label(catalog, labels, &name);)
/* NOLINTEND(bugprone-macro-parentheses) */

/* What a thread waited for. It is stored as a set of one label. */
struct resource {
	/* A word such as "mutex". */
	const char *kind;
	/* Empty if it could not be read. */
	const char *name;
};

/* The kinds that more than one component knows. docs/report.md lists them all. */
#define KIND_CHILD "child"
#define KIND_CPU "cpu"
#define KIND_FUTEX "futex"
#define KIND_GIL "gil"
#define KIND_TCP "tcp"
#define KIND_UDP "udp"
#define KIND_UNIX "unix"
#define KIND_EVENT "event"
/* The name of those past a limit. */
#define OTHER_RESOURCES "(others)"

uint32_t catalog_add_resource(struct catalog *catalog, const char *kind, const char *name);

/* Both texts are empty for number 0. */
struct resource catalog_resource(const struct catalog *catalog, uint32_t number);
