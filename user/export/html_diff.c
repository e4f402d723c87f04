/* user/viewer/diff_page.js reads this. */
#include "export/html_diff.h"

#include "export/html_stacks.h"

static const char *kind_of(const struct diff_node *node)
{
	if (!node->parent)
		return "thread";
	if (!strcmp(node->name, CUT_FRAME_NAME))
		return "cut";
	return node->is_kernel ? "kernel" : "program";
}

static void write_diff(const struct diff_tree *tree, const char *const titles[DIFF_SIDES],
		       struct html_page *page)
{
	struct json *json = html_page_open_object(page);

	json_string(json, "view", views[tree->view].name);
	html_write_unit(json, view_comparable_unit(&views[tree->view]));
	json_string(json, "old", titles[DIFF_OLD]);
	json_string(json, "new", titles[DIFF_NEW]);
	html_write_text(json, "filters", tree->filter_text);
	json_double(json, "scale", tree->scale);
	json_double(json, "run_noise", tree->run_noise);
	json_unsigned(json, "least_noise", tree->least_noise);
	html_page_close_object(page, "diff");
}

int export_diff_html(const struct diff_tree *tree, const char *const titles[DIFF_SIDES], FILE *out)
{
	AUTO_FREE uint32_t *numbers = must_calloc(tree->nodes.count + 1, sizeof(*numbers));
	struct html_page *page = html_page_open(out);
	struct html_column amounts[DIFF_SIDES] = { 0 };
	struct html_column nodes = { 0 };
	struct html_column noise = { 0 };
	struct html_column self_noise = { 0 };
	struct html_stacks stacks = { 0 };

	for (size_t number = 1; number < tree->nodes.count; number++) {
		const struct diff_node *node = &tree->nodes.items[number];
		uint32_t label = html_label(&stacks, node->name, kind_of(node),
					    node->is_kernel ? "[kernel]" : "");

		numbers[number] = html_stack_add(
			&stacks, (struct html_stack){ numbers[node->parent], label, 0 });
		html_column_add(&nodes, numbers[number]);
		html_column_add(&noise, node->is_noise | node->function_self_is_noise << 1 |
						node->function_total_is_noise << 2);
		html_column_add(&self_noise, node->self_noise);
		for (enum diff_side side = 0; side < DIFF_SIDES; side++)
			html_column_add(&amounts[side], node->amounts[side]);
	}
	write_diff(tree, titles, page);
	html_page_add_column(page, "nodes", &nodes);
	html_page_add_column(page, "noise", &noise);
	html_page_add_column(page, "self noise", &self_noise);
	html_page_add_column(page, "old amounts", &amounts[DIFF_OLD]);
	html_page_add_column(page, "new amounts", &amounts[DIFF_NEW]);
	html_stacks_write(&stacks, page);
	return html_page_close(page);
}
