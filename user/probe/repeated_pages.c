#include "probe/repeated_pages.h"

#include "base/vector.h"

#define ADDRESS_ONLY_BYTES offsetof(struct stack_page_record, bytes)

enum {
	/* A prime, since threads' stacks lie a power of two apart. */
	KEPT_PAGES = 61,
};

struct kept_page {
	size_t size;
	struct stack_page_record record;
};

static struct kept_page *place_of(struct repeated_pages *pages,
				  const struct stack_page_record *page)
{
	if (!pages->kept)
		pages->kept = must_calloc(KEPT_PAGES, sizeof(*pages->kept));
	return &pages->kept[page->address / STACK_PAGE_BYTES % KEPT_PAGES];
}

static void keep(struct kept_page *kept, const struct stack_page_record *page, size_t size)
{
	kept->size = size;
	memcpy(&kept->record, page, size);
}

size_t repeated_pages_shorten(struct repeated_pages *pages, const struct record_header *record,
			      size_t size)
{
	const struct stack_page_record *page = (const void *)record;
	struct kept_page *kept;

	if (record->type != RECORD_STACK_PAGE)
		return size;
	kept = place_of(pages, page);
	if (kept->size == size && kept->record.address == page->address &&
	    !memcmp(kept->record.bytes, page->bytes, size - ADDRESS_ONLY_BYTES))
		return ADDRESS_ONLY_BYTES;
	keep(kept, page, size);
	return size;
}

const struct record_header *repeated_pages_restore(struct repeated_pages *pages,
						   const struct record_header *record, size_t *size)
{
	const struct stack_page_record *page = (const void *)record;
	struct kept_page *kept;

	if (record->type != RECORD_STACK_PAGE)
		return record;
	kept = place_of(pages, page);
	if (*size > ADDRESS_ONLY_BYTES)
		keep(kept, page, *size);
	kept->record.header = *record;
	*size = kept->size;
	return &kept->record.header;
}

void repeated_pages_free(struct repeated_pages *pages)
{
	free(pages->kept);
	pages->kept = NULL;
}
