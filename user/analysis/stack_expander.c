#include "analysis/stack_expander.h"

#include "capture/source.h"

static uint32_t copy_frame(struct catalog *to, const struct catalog *from,
			   const struct frame *frame)
{
	const struct module *module = &from->modules.items[frame->module];
	const struct symbol *symbol = frame->symbol ? &from->symbols.items[frame->symbol] : NULL;
	AUTO_SOURCE struct source source = { 0 };
	size_t known = to->frames.count;
	uint32_t copy;

	source_find(from->sources, &module->id, frame->offset, &source);
	copy = catalog_add_typed_frame(to, catalog_add_module(to, module), frame->offset,
				       source.symbol.size ? &source.symbol : symbol, frame->type);
	if (copy == known)
		catalog_add_source(to, &source, true);
	return copy;
}

static uint32_t push_frame(struct stack_expander *expander, const struct catalog *catalog,
			   uint32_t caller, uint32_t frame)
{
	struct catalog *expanded = expander->expanded;
	uint32_t *copy = &expander->frames.items[frame];

	if (!*copy)
		*copy = copy_frame(expanded, catalog, &catalog->frames.items[frame]);
	frame = *copy;
	do
		caller = catalog_add_stack(expanded, caller, frame);
	while (++frame < expanded->frames.count && expanded->frames.items[frame].inlined);
	return caller;
}

uint32_t stack_expand(struct stack_expander *expander, const struct catalog *catalog,
		      uint32_t stack)
{
	VECTOR(uint32_t) missing = { 0 };
	uint32_t copy;

	if (stack < expander->stacks.count && expander->stacks.items[stack])
		return expander->stacks.items[stack];
	if (!expander->expanded)
		expander->expanded = catalog_new();
	vector_extend_to(&expander->stacks, catalog->stacks.count);
	vector_extend_to(&expander->frames, catalog->frames.count);
	for (; !stack_is_empty(stack) && !expander->stacks.items[stack];
	     stack = stack_caller(catalog, stack))
		vector_push(&missing, stack);
	copy = stack_is_empty(stack) ? stack : expander->stacks.items[stack];
	while (missing.count) {
		stack = missing.items[--missing.count];
		copy = push_frame(expander, catalog, copy, stack_frame(catalog, stack));
		expander->stacks.items[stack] = copy;
	}
	vector_free(&missing);
	return copy;
}

void stack_expander_free(struct stack_expander *expander)
{
	catalog_free(expander->expanded);
	vector_free(&expander->stacks);
	vector_free(&expander->frames);
	expander->expanded = NULL;
}
