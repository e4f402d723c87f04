/* A flame graph that reads well as a picture, and that a browser makes interactive. Coordinates are
 * percentages, so it takes its window's width. Names appear only as escaped text. */
#include <inttypes.h>

#include "base/embed.h"
#include "base/text.h"
#include "export/flame_tree.h"

EMBED_FILE(svg_script, "svg_script.js");
EMBED_FILE(svg_style, "user/export/svg_style.css");

enum {
	ROW_PIXELS = 17,
	HEAD_PIXELS = 62,
	FOOT_PIXELS = 30,
	/* Labels are cut for this width until the script has measured the real one. */
	ASSUMED_COLUMNS = 160,
	TITLE_COLUMNS = 90,
	/* A frame is drawn if it has at least one part in so many of the whole. */
	NARROWEST_PART = 10000,
};

/* Red, green and blue. */
struct palette {
	uint8_t base[3];
	uint8_t spread[3];
};

struct flame_graph {
	const struct flame_tree *tree;
	FILE *out;
	const char *title;
	const struct view_row *view;
	const struct unit *unit;
	/* Options and remarks for the heading; may be empty. */
	const char *remarks;
	uint64_t total;
	uint64_t width;
	size_t rows;
	size_t narrow_count;
	/* The largest change of a drawn frame's own time. */
	int64_t greatest_change;
};

/* Cut to `columns`, unless that is 0. */
static void print_text(FILE *out, const char *text, size_t columns)
{
	AUTO_BUFFER struct buffer shown = { 0 };

	text_append_printable(&shown, text);
	if (columns)
		text_shorten(&shown, columns);
	for (const char *next = buffer_text(&shown); *next;) {
		uint32_t code_point;
		size_t length = text_decode(next, &code_point);

		/* XML has no way to write these two. */
		if (code_point == 0xfffe || code_point == 0xffff)
			fprintf(out, "\\u%x", code_point);
		else if (code_point == '<' || code_point == '>' || code_point == '&')
			fprintf(out, "&#%u;", code_point);
		else
			fwrite_unlocked(next, 1, length, out);
		next += length;
	}
}

static void print_weight(const struct flame_graph *graph, uint64_t weight)
{
	fputs(unit_text(graph->unit, weight).text, graph->out);
}

static bool is_drawn(const struct flame_graph *graph, const struct flame_node *node)
{
	return node->width && node->width >= graph->width / NARROWEST_PART;
}

/* Of its own time. */
static int64_t growth_of(const struct flame_node *node)
{
	const struct flame_weights *before = node->before;

	return before ? (int64_t)(node->weights.self - before->self) : 0;
}

static void measure(struct flame_graph *graph)
{
	graph->total = graph->tree->branches.items->weights.total;
	graph->width = graph->tree->widths.count ? *graph->tree->widths.items : graph->total;
	flame_tree_for_each(node, graph->tree) {
		if (!is_drawn(graph, node)) {
			graph->narrow_count += node->width > 0;
			continue;
		}
		graph->rows = MAX(graph->rows, node->depth + 1);
		graph->greatest_change = MAX(graph->greatest_change, imaxabs(growth_of(node)));
	}
}

static void print_change_colour(const struct flame_graph *graph, const struct flame_node *node)
{
	int64_t growth = growth_of(node);
	double strength = (double)imaxabs(growth) / (double)MAX(graph->greatest_change, 1);
	int pale = 240 - (int)(150 * strength);
	int bright = 240 + (int)(15 * strength);

	fprintf(graph->out, "#%02x%02x%02x", growth > 0 ? bright : pale, pale,
		growth > 0 ? pale : bright);
}

/* Warm for time on a CPU and cool for waits. A name always gets the same shade. */
static void print_colour(const struct flame_graph *graph, const struct table_function *function,
			 size_t depth)
{
	static const struct palette plain = { { 205, 205, 210 }, { 0 } };
	static const struct palette warm = { { 235, 120, 60 }, { 20, 100, 30 } };
	static const struct palette cool = { { 110, 160, 225 }, { 50, 45, 30 } };
	static const struct palette kernel = { { 185, 160, 220 }, { 25, 25, 25 } };
	const struct palette *palette =
		graph->view->has_waits && !graph->view->has_running ? &cool : &warm;
	uint64_t shade = hash_bytes(function->name, strlen(function->name), 0) % 256;

	if (depth <= 1 || *function->name == '[' || !strcmp(function->name, "--"))
		palette = &plain;
	else if (function->is_kernel)
		palette = &kernel;
	putc('#', graph->out);
	for (int part = 0; part < 3; part++)
		fprintf(graph->out, "%02x",
			(int)(palette->base[part] + palette->spread[part] * shade / 255));
}

static void print_tooltip(const struct flame_graph *graph, const struct flame_node *node,
			  const struct table_function *function)
{
	const struct flame_weights *before = node->before;
	FILE *out = graph->out;

	fputs("<title>", out);
	print_text(out, function->name, 0);
	fprintf(out, "\n%s%s", function->is_kernel ? "kernel · " : "",
		node->weights.total ? "" : "gone · ");
	print_weight(graph, node->weights.total);
	fprintf(out, " · %s · self ", text_percent(node->weights.total, graph->total).text);
	print_weight(graph, node->weights.self);
	if (before)
		fprintf(out, " · was %s, self %s", unit_text(graph->unit, before->total).text,
			unit_text(graph->unit, before->self).text);
	fputs("</title>", out);
}

static void print_frame(const struct flame_graph *graph, const struct flame_node *node,
			uint64_t start)
{
	static const struct table_function root = { .name = "all" };
	size_t depth = node->depth;
	const struct table_function *function =
		depth ? stack_table_function(&graph->tree->table, node->frame) : &root;
	double left = 100.0 * (double)start / (double)graph->width;
	double width = 100.0 * (double)node->width / (double)graph->width;
	size_t top = HEAD_PIXELS + (graph->rows - 1 - depth) * ROW_PIXELS;
	size_t columns = (size_t)(width * ASSUMED_COLUMNS / 100);
	FILE *out = graph->out;

	fprintf(out, "<g data-span=\"%zu %" PRIu64 " %" PRIu64 "\">", depth, start, node->width);
	print_tooltip(graph, node, function);
	fprintf(out, "<rect x=\"%.4f%%\" y=\"%zu\" width=\"%.4f%%\" height=\"%d\" fill=\"", left,
		top, width, ROW_PIXELS - 1);
	if (graph->tree->before.count)
		print_change_colour(graph, node);
	else
		print_colour(graph, function, depth);
	fprintf(out, "\"/><text x=\"%.4f%%\" y=\"%zu\" dx=\"3\">", left, top + ROW_PIXELS - 5);
	if (columns > 3)
		print_text(out, function->name, columns - 1);
	fputs("</text></g>\n", out);
}

static void print_frames(const struct flame_graph *graph)
{
	/* By depth: where the next frame starts. */
	AUTO_FREE uint64_t *starts = must_calloc(graph->rows + 1, sizeof(*starts));

	flame_tree_for_each(node, graph->tree) {
		if (node->depth >= graph->rows)
			continue;
		if (is_drawn(graph, node))
			print_frame(graph, node, starts[node->depth]);
		starts[node->depth + 1] = starts[node->depth];
		starts[node->depth] += node->width;
	}
}

static void print_heading(const struct flame_graph *graph)
{
	FILE *out = graph->out;

	fputs("<text id=\"heading\" x=\"10\" y=\"24\">", out);
	print_text(out, graph->title, TITLE_COLUMNS);
	fprintf(out, "</text>\n<text id=\"summary\" x=\"10\" y=\"45\">%s view · ",
		graph->view->name);
	print_weight(graph, graph->total);
	if (graph->tree->before.count)
		fprintf(out, ", was %s · red frames' own time grew, blue ones' shrank",
			unit_text(graph->unit, graph->tree->before.items->total).text);
	if (graph->width > graph->total)
		fputs(" · what is gone has its old width", out);
	fputs(*graph->remarks ? " · " : "", out);
	print_text(out, graph->remarks, 0);
	if (graph->narrow_count)
		fprintf(out, " · %s %s below 0.01%% not drawn",
			text_count(graph->narrow_count).text,
			text_plural(graph->narrow_count, "frame", "frames"));
	fputs("</text>\n", out);
}

static void print_graph(struct flame_graph *graph)
{
	FILE *out = graph->out;
	size_t height;

	measure(graph);
	height = HEAD_PIXELS + graph->rows * ROW_PIXELS + FOOT_PIXELS;
	fprintf(out,
		"<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
		"<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"100%%\" height=\"%zu\">\n"
		"<style><![CDATA[\n%s]]></style>\n"
		"<rect id=\"background\" width=\"100%%\" height=\"100%%\" fill=\"#fff\"/>\n",
		height, svg_style);
	print_heading(graph);
	fputs("<g id=\"frames\">\n", out);
	print_frames(graph);
	fprintf(out,
		"</g>\n<text id=\"details\" x=\"10\" y=\"%zu\"/>\n"
		"<script><![CDATA[\n%s]]></script>\n</svg>\n",
		height - 10, svg_script);
}

int export_svg(const struct selection *selection, const struct export_options *options, FILE *out)
{
	struct flame_tree tree;
	struct flame_graph graph = {
		.tree = &tree,
		.out = out,
		.title = export_title(selection),
		.remarks = selection->filter_text,
		.view = selection_view(selection),
		.unit = selection_view(selection)->unit,
	};

	flame_tree_init(&tree, selection, options);
	print_graph(&graph);
	flame_tree_free(&tree);
	return 0;
}

int export_diff_svg(const struct diff_tree *difference, const char *const titles[DIFF_SIDES],
		    FILE *out)
{
	AUTO_FREE char *title = must_format("%s → %s", titles[DIFF_OLD], titles[DIFF_NEW]);
	AUTO_FREE char *scaled =
		must_format("NEW is scaled by %.3g to the length of OLD%s%s", difference->scale,
			    *difference->filter_text ? " · " : "", difference->filter_text);
	struct flame_tree tree;
	struct flame_graph graph = {
		.tree = &tree,
		.out = out,
		.title = title,
		.remarks = difference->scale == 1 ? difference->filter_text : scaled,
		.view = &views[difference->view],
		.unit = view_comparable_unit(&views[difference->view]),
	};

	flame_tree_init_difference(&tree, difference);
	print_graph(&graph);
	flame_tree_free(&tree);
	return 0;
}
