#include "probe/table_store.h"

#include <bpf/bpf.h>

#include "probe/boost.h"

struct row_list {
	struct unwind_row *items;
	size_t count;
	size_t capacity;
};

/* One at a time: on PREEMPT_RT, the thread that refills a map's memory must get to run. */
static int store_element(int map_fd, const uint32_t *key, const void *value, int flags)
{
	BOOST_IN_SCOPE;

	return bpf_map_update_elem(map_fd, key, value, flags);
}

static bool store_rules(struct table_store *store, const struct rule_set *rules)
{
	BOOST_IN_SCOPE;

	for (; store->rules_stored < MIN(rule_set_count(rules), UNWIND_MAX_RULES);
	     store->rules_stored++) {
		if (bpf_map_update_elem(store->rules_fd, &store->rules_stored,
					rule_set_get(rules, store->rules_stored), BPF_ANY))
			return false;
	}
	return true;
}

/* Stores one level of a table's tree, and appends a row for each of its pages to the level above.
 */
static bool store_level(struct table_store *store, struct image *image,
			const struct unwind_row *rows, size_t count, struct row_list *above)
{
	for (size_t first = 0; first < count; first += UNWIND_PAGE_ROWS) {
		uint32_t number = store->last_page + 1;
		struct unwind_page page;

		memset(&page, 0xff, sizeof(page));
		memcpy(page.rows, rows + first,
		       MIN(count - first, UNWIND_PAGE_ROWS) * sizeof(*rows));
		if (number > INT32_MAX ||
		    store_element(store->pages_fd, &number, &page, BPF_NOEXIST))
			return false;
		store->last_page++;
		store->pages_stored++;
		image->uploaded.page_count++;
		vector_push(above, (struct unwind_row){ .pc = rows[first].pc, .value = number });
	}
	return true;
}

/* Leaves first, so the root is the table's last page. */
static bool store_table(struct table_store *store, struct image *image)
{
	struct row_list level = { 0 };
	bool stored;

	image->uploaded.first_page = store->last_page + 1;
	image->uploaded.height = 1;
	stored =
		store_level(store, image, image->table.rows.items, image->table.rows.count, &level);
	for (; stored && level.count > 1; image->uploaded.height++) {
		struct row_list above = { 0 };

		stored = store_level(store, image, level.items, level.count, &above);
		vector_free(&level);
		level = above;
	}
	vector_free(&level);
	return stored;
}

static void ensure_table(struct table_store *store, struct image *image,
			 const struct rule_set *rules)
{
	size_t leaf_pages = image->table.rows.count / UNWIND_PAGE_ROWS + 1;

	if (image->uploaded.height || !image->table.rows.count ||
	    leaf_pages + leaf_pages / UNWIND_PAGE_ROWS + UNWIND_MAX_TREE_HEIGHT >
		    UNWIND_MAX_PAGES - store->pages_stored)
		return;
	if (!store_rules(store, rules) || !store_table(store, image))
		table_store_remove_table(store, image);
}

/* Returns false if the kernel could not walk through the mapping. */
static bool describe_mapping(const struct mapping *mapping, struct unwind_mapping *described)
{
	const struct image *image = mapping->image;
	uint64_t start = mapping->start - mapping->bias;

	*described = (struct unwind_mapping){
		.start = mapping->start,
		.length = MIN(mapping->end - mapping->start, UINT32_MAX),
	};
	if (!image->table.rows.count)
		return image->loaded || image->kind != IMAGE_ELF;
	described->start_pc = start - image->table.base;
	described->root_page = image->uploaded.first_page + image->uploaded.page_count - 1;
	described->height = image->uploaded.height;
	return described->height && unwind_table_spans(&image->table, start) &&
	       unwind_table_spans(&image->table, start + described->length);
}

/* A JIT may have hundreds of mappings; adjacent ones are merged. Returns false if any did not fit.
 */
static bool fill_mapping_table(struct mapping_table *table, const struct address_space *space,
			       bool only_used)
{
	struct unwind_mapping *joinable = NULL;
	size_t count = 0;

	memset(table->mappings, 0, sizeof(table->mappings));
	/* Above every user address, yet low enough for the kernel's branch-free comparison. */
	for (size_t index = 0; index < MAPPING_TABLE_ENTRIES; index++)
		table->mappings[index].start = INT64_MAX;
	vector_for_each(mapping, &space->mappings) {
		bool is_anonymous = mapping->image->kind == IMAGE_ANONYMOUS;
		struct unwind_mapping described;

		if (is_anonymous && joinable && mapping->end - joinable->start <= UINT32_MAX) {
			joinable->length = mapping->end - joinable->start;
			continue;
		}
		joinable = NULL;
		if ((only_used && !mapping->used) || mapping->start > INT64_MAX ||
		    !describe_mapping(mapping, &described))
			continue;
		if (count == MAPPING_TABLE_ENTRIES)
			return false;
		table->mappings[count++] = described;
		if (is_anonymous)
			joinable = &table->mappings[count - 1];
	}
	return true;
}

bool table_store_publish(struct table_store *store, uint32_t space_id,
			 const struct address_space *space, const struct rule_set *rules)
{
	struct mapping_table table = { .generation = ++store->last_generation };

	vector_for_each(mapping, &space->mappings) {
		if (mapping->used)
			ensure_table(store, mapping->image, rules);
	}
	if (!fill_mapping_table(&table, space, false))
		fill_mapping_table(&table, space, true);
	if (store_element(store->mapping_tables_fd, &space_id, &table, BPF_ANY)) {
		table_store_remove_mappings(store, space_id);
		return false;
	}
	__atomic_add_fetch(store->mapping_changes, 1, __ATOMIC_RELEASE);
	return true;
}

void table_store_remove_mappings(struct table_store *store, uint32_t space_id)
{
	BOOST_IN_SCOPE;

	bpf_map_delete_elem(store->mapping_tables_fd, &space_id);
	__atomic_add_fetch(store->mapping_changes, 1, __ATOMIC_RELEASE);
}

void table_store_remove_table(struct table_store *store, struct image *image)
{
	BOOST_IN_SCOPE;

	for (uint32_t index = 0; index < image->uploaded.page_count; index++) {
		uint32_t number = image->uploaded.first_page + index;

		bpf_map_delete_elem(store->pages_fd, &number);
	}
	store->pages_stored -= image->uploaded.page_count;
	memset(&image->uploaded, 0, sizeof(image->uploaded));
}
