/* Turns the resources of the probe's records into the catalog's, and bounds how many there are. */
#pragma once

#include "analysis/wait_kind.h"
#include "bpf/abi/resources.h"
#include "capture/labels.h"
#include "record/lock_names.h"

enum {
	RECENT_LOCKS = 1024,
};

struct recent_lock {
	uint64_t address;
	/* Of the process's code. */
	uint64_t version;
	uint32_t number;
};

/* Set `catalog`, here and in `classifier`, in a zeroed one. */
struct resource_namer {
	struct catalog *catalog;
	struct wait_classifier classifier;

	/* By producer: its DESCRIPTION_SLOTS. */
	VECTOR(struct described_file *) producers;
	struct lock_names locks;
	struct recent_lock recent_locks[RECENT_LOCKS];
	/* By hash: the names that were let in, and how many each kind and each server end has. */
	struct hash_map admitted;
	struct hash_map counts;
};

void resource_namer_describe(struct resource_namer *namer, const struct description_record *record);

/* The resource of the record that `event` is made from, or 0. `code` is the waiting process's. */
uint32_t resource_namer_name(struct resource_namer *namer, const struct stack_record *record,
			     const struct event *event, const struct process_code *code);

/* As catalog_add_resource(), within the limit. */
uint32_t resource_namer_add(struct resource_namer *namer, const char *kind, const char *name);

/* Call when the catalog is cleared. */
void resource_namer_forget(struct resource_namer *namer);
void resource_namer_free(struct resource_namer *namer);
