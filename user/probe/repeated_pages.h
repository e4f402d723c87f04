/* Keeps the queue short while a large unwind table is built, and every stack comes as a copy.
 *
 * Most pages of a copy are as they were in the last one. The drain shortens those to their address,
 * and the reader puts the bytes back. Each keeps its own zeroed struct for each ring, and shows it
 * all of that ring's records in order. */
#pragma once

#include <stddef.h>

#include "bpf/abi/records.h"

struct repeated_pages {
	/* NULL until the first page. */
	struct kept_page *kept;
};

/* Returns the size to which the record can be cut. */
size_t repeated_pages_shorten(struct repeated_pages *pages, const struct record_header *record,
			      size_t size);

/* Returns the record as it was, and its size in *size; that is valid until the next call. */
const struct record_header *repeated_pages_restore(struct repeated_pages *pages,
						   const struct record_header *record,
						   size_t *size);

void repeated_pages_free(struct repeated_pages *pages);
