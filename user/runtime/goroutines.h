/* Labels the samples of Go programs with their goroutine, and with the program's pprof labels. */
#pragma once

#include "base/hash_map.h"
#include "bpf/abi/records.h"
#include "capture/labels.h"

/* A zeroed one is ready. */
struct goroutine_labels {
	/* Producer to the label set of its next sample. */
	struct hash_map sets;
};

void goroutine_labels_add(struct goroutine_labels *labels, const struct goroutine_record *record,
			  size_t size);

/* The number of the sample's label set; 0 if it is no goroutine's. */
uint32_t goroutine_labels_of(const struct goroutine_labels *labels, struct catalog *catalog,
			     const struct stack_record *sample);

void goroutine_labels_free(struct goroutine_labels *labels);
