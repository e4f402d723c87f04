/* The page only sums, over any range. These sections tell it which of the summary's sites each
 * stack belongs to, and which waits hold nobody up. user/viewer/sites.js reads them. */
#include "export/html.h"

static void write_names(const struct sites *sites, const struct hash_map *numbers,
			struct json *json)
{
	AUTO_FREE uint32_t *texts = must_calloc(numbers->count + 1, sizeof(*texts));

	hash_map_for_each(entry, numbers)
		texts[entry->value] = entry->key;
	json_open_array(json, "names");
	for (size_t number = 1; number <= numbers->count; number++)
		html_write_text(json, NULL, sites_text(sites, texts[number]));
	json_close_array(json);
}

static void write_parked_waits(const struct summary *summary, const struct hash_map *numbers,
			       struct json *json)
{
	json_open_array(json, "parked_waits");
	vector_for_each(row, &summary->waits) {
		if (!row->parked_ns || (row->at.site && !hash_map_get(numbers, row->at.site)))
			continue;
		json_open_object(json, NULL);
		json_unsigned(json, "wait", row->at.kind);
		json_unsigned(json, "site", hash_map_get(numbers, row->at.site));
		json_double(json, "share",
			    wait_row_is_parked(row) ? 1
						    : (double)row->parked_ns / (double)row->sum.ns);
		json_close_object(json);
	}
	json_close_array(json);
}

static void add_site(struct html_column *column, struct hash_map *names, const struct site *site)
{
	html_column_add(column, site->in_kernel);
	for (int depth = 0; depth < SITE_DEPTH; depth++)
		html_column_add(column, site->functions[depth]
						? hash_map_number(names, site->functions[depth])
						: 0);
}

/* Only the sites and names that the page uses get a number. */
void html_write_sites(struct html_export *export)
{
	const struct sites *sites = &export->summary->sites;
	struct html_column by_stack = { 0 };
	struct html_column functions = { 0 };
	struct hash_map numbers = { 0 };
	struct hash_map names = { 0 };
	struct json *json;

	vector_for_each(site, &export->stack_sites) {
		size_t known = numbers.count;

		html_column_add(&by_stack, *site ? hash_map_number(&numbers, *site) : 0);
		if (numbers.count > known)
			add_site(&functions, &names, sites_get(sites, *site));
	}
	html_page_add_column(export->page, "stack sites", &by_stack);
	html_page_add_column(export->page, "site functions", &functions);
	json = html_page_open_object(export->page);
	json_unsigned(json, "stacks", export->stack_sites.count);
	json_unsigned(json, "count", numbers.count);
	write_names(sites, &names, json);
	write_parked_waits(export->summary, &numbers, json);
	html_page_close_object(export->page, "sites");
	hash_map_free(&numbers);
	hash_map_free(&names);
}
