#include "annotate/listing.h"

#include "base/text.h"

void listing_print_title(const struct listing *listing)
{
	const struct annotation *annotation = listing->annotation;
	const struct view_row *view = selection_view(annotation->selection);
	AUTO_FREE char *name = text_printable(annotation->name);

	fprintf(listing->out, "%s: %s of the %s view's %s, and %s in its own code\n\n%7s %7s\n",
		name, unit_text(view->unit, annotation->sum.total).text, view->name,
		unit_text(view->unit, annotation->whole).text,
		unit_text(view->unit, annotation->sum.self).text, "TOTAL", "SELF");
}

void listing_print_shares(const struct listing *listing, const struct annotated *amount)
{
	uint64_t whole = listing->annotation->sum.total;

	fprintf(listing->out, "%7s %7s  ",
		amount->total ? text_percent(amount->total, whole).text : "",
		amount->self ? text_percent(amount->self, whole).text : "");
}

const struct source_file *listing_print_file(struct listing *listing, const struct frame *frame)
{
	const struct source_file *file = source_files_find(&listing->sources, frame);
	AUTO_FREE char *path = text_printable(file->path ? file->path : frame->file);

	listing_print_shares(listing, &(struct annotated){ 0 });
	fprintf(listing->out, "%s%s\n", path,
		!file->path      ? " (not found, or unreadable; name its tree with --source DIR)"
		: file->is_newer ? " (newer than the build, so its lines may have moved)"
				 : "");
	return file;
}

static void print_line(const struct listing *listing, const struct source_file *file, uint32_t line,
		       const struct annotated *amount)
{
	AUTO_FREE char *text = source_file_line(file, line);

	if (!text && !amount->total)
		return;
	listing_print_shares(listing, amount);
	fprintf(listing->out, "%6u%s%s\n", line, text && *text ? "  " : "", text ? text : "");
}

/* Prints the lines that have the first one's file, and returns the one after them. */
static const struct annotated *print_file(struct listing *listing, const struct annotated *row,
					  const struct annotated *end)
{
	const struct source_file *file = listing_print_file(listing, row->frame);
	const char *path = row->frame->file;
	uint32_t printed = 0;

	for (; row < end && row->frame->file == path; row++) {
		uint32_t next =
			row + 1 < end && row[1].frame->file == path ? row[1].frame->line : 0;
		struct line_range range = source_lines_around(row->frame->line, next);

		if (printed && range.first > printed + 1 && file->path)
			fprintf(listing->out, "%23s\n", "...");
		for (uint32_t line = MAX(range.first, printed + 1); line <= range.last; line++)
			print_line(listing, file, line,
				   line == row->frame->line ? row : &(struct annotated){ 0 });
		printed = range.last;
	}
	return row;
}

void listing_print_lines(struct listing *listing)
{
	const struct annotated_list *lines = &listing->annotation->lines;
	const struct annotated *end = lines->items + lines->count;
	bool has_unknown = !lines->items->frame->file || !lines->items->frame->line;

	listing_print_title(listing);
	for (const struct annotated *row = lines->items + has_unknown; row < end;)
		row = print_file(listing, row, end);
	if (!has_unknown)
		return;
	listing_print_shares(listing, lines->items);
	fputs("no line\n", listing->out);
	if (lines->count == 1 && lines->items->frame->type.kind == FRAME_COMPILED &&
	    !frame_is_kernel(lines->items->frame))
		warnf(listing->warner,
		      "the capture has no lines for this function; build with -g, add them with "
		      "bpfprof symbolize, or see its instructions with --asm");
}
