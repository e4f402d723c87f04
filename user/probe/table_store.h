/* Puts unwind tables, and each address space's mapping table, in the kernel's maps. Whatever does
 * not fit stays out, and the stacks that need it are finished in user space. One thread at a time.
 */
#pragma once

#include "unwind/address_space.h"

/* Set the first four, which are borrowed, in a zeroed one. */
struct table_store {
	int rules_fd;
	int pages_fd;
	int mapping_tables_fd;
	/* Shared with the programs. */
	uint32_t *mapping_changes;

	uint32_t rules_stored;
	uint32_t pages_stored;
	/* Page numbers are never reused, so a stale mapping table cannot lead into another table.
	 */
	uint32_t last_page;
	uint32_t last_generation;
};

/* The generation that the next mapping table will have. `store` may be NULL. */
static inline uint32_t table_store_next_generation(const struct table_store *store)
{
	return store ? store->last_generation + 1 : 0;
}

/* Stores the tables of the mappings in use, and the mapping table. Returns false if the mapping
 * table did not fit. */
bool table_store_publish(struct table_store *store, uint32_t space_id,
			 const struct address_space *space, const struct rule_set *rules);

void table_store_remove_mappings(struct table_store *store, uint32_t space_id);
void table_store_remove_table(struct table_store *store, struct image *image);
