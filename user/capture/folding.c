#include "capture/folding.h"

/* In an item of catalog.folded. */
#define IS_INTERPRETED (1U << 31)

static uint32_t fold_leaf(struct catalog *catalog, uint32_t stack)
{
	uint32_t caller = stack_caller(catalog, stack);
	uint32_t below = catalog->folded.items[caller];
	enum frame_kind kind = stack_leaf(catalog, stack)->type.kind;
	uint32_t flag = kind == FRAME_INTERPRETED ? IS_INTERPRETED : below & IS_INTERPRETED;

	if (kind == FRAME_INTERPRETER)
		return below;
	below &= ~IS_INTERPRETED;
	return flag |
	       (below == caller ? stack
				: catalog_add_stack(catalog, below, stack_frame(catalog, stack)));
}

uint32_t catalog_fold_stack(struct catalog *catalog, uint32_t stack)
{
	uint32_t folded;

	/* A caller has a lower number. */
	while (catalog->folded.count <= stack) {
		uint32_t next = catalog->folded.count;

		folded = stack_is_empty(next) ? next : fold_leaf(catalog, next);
		vector_push(&catalog->folded, folded);
	}
	folded = catalog->folded.items[stack];
	return folded & IS_INTERPRETED ? folded & ~IS_INTERPRETED : stack;
}
