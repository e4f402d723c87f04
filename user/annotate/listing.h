/* An annotation as text. Shares are of the function's own total. */
#pragma once

#include <stdio.h>

#include "annotate/annotation.h"
#include "annotate/source_files.h"

struct listing {
	const struct annotation *annotation;
	struct source_files sources;
	/* Where the function's binary is now; NULL for its recorded path. */
	const char *binary;
	const struct warner *warner;
	FILE *out;
};

void listing_print_lines(struct listing *listing);

/* Fails, before it prints anything, if the function has no code in a file that is at hand. */
int listing_print_instructions(struct listing *listing, struct error *err);

/* What the two share. */

void listing_print_title(const struct listing *listing);

/* The two columns that start each row; blank without weight. */
void listing_print_shares(const struct listing *listing, const struct annotated *amount);

/* Names the frame's file, and says if its text is missing or too new. */
const struct source_file *listing_print_file(struct listing *listing, const struct frame *frame);
