/* What waits were on, and who held that. user/viewer/events.js reads them with the spans. */
#include "capture/labels.h"
#include "export/html.h"

void html_add_resource(struct html_export *export, const struct span *span)
{
	struct html_resources *resources = &export->resources;
	size_t number = span->resource ? hash_map_number(&resources->numbers, span->resource) : 0;

	if (number > resources->used.count)
		vector_push(&resources->used, span->resource);
	html_column_add(&resources->of_spans, number);
	html_column_add(&resources->holders, (uint64_t)span->holder << 1 | span->holder_waits);
	if (span->holder)
		html_column_add(&resources->holder_stacks,
				html_stack_of(&export->stacks, span->holder_stack));
}

void html_write_resources(struct html_export *export)
{
	struct html_resources *resources = &export->resources;
	struct json *json = html_page_open_object(export->page);

	json_open_array(json, "names");
	vector_for_each(number, &resources->used) {
		struct resource resource =
			catalog_resource(export->selection->timeline->catalog, *number);

		html_write_text(json, NULL, *resource.name ? resource.name : resource.kind);
	}
	json_close_array(json);
	html_page_close_object(export->page, "resources");
	html_page_add_column(export->page, "span resources", &resources->of_spans);
	html_page_add_column(export->page, "holders", &resources->holders);
	html_page_add_column(export->page, "holder stacks", &resources->holder_stacks);
	hash_map_free(&resources->numbers);
	vector_free(&resources->used);
}
