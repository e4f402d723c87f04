/* `syscall.*` is hundreds of instances, which mostly differ in a name and a few numbers. As one
 * handler with a table of those, they are one program for the kernel to verify. */
#include "lang/passes.h"

struct instance_group {
	VECTOR(struct instance *) instances;
};

static bool same_variable(const struct ir_variable *first, const struct ir_variable *second)
{
	if (!first || !second || first->is_global || second->is_global)
		return first == second;
	return first->index == second->index && first->type == second->type;
}

static bool same_format(const struct ir_format *first, const struct ir_format *second)
{
	if (first->count != second->count)
		return false;
	for (uint32_t index = 0; index < first->count; index++) {
		const struct ir_format_piece *one = &first->pieces[index];
		const struct ir_format_piece *other = &second->pieces[index];

		if (one->conversion != other->conversion || one->flags != other->flags ||
		    one->width != other->width || one->precision != other->precision ||
		    (one->text && strcmp(one->text, other->text) != 0))
			return false;
	}
	return true;
}

static bool same_foreach(const struct ir_foreach *first, const struct ir_foreach *second)
{
	for (size_t index = 0; index < IR_MAX_KEYS; index++)
		if (!same_variable(first->keys[index], second->keys[index]))
			return false;
	return first->array == second->array && same_variable(first->value, second->value) &&
	       first->direction == second->direction && first->column == second->column &&
	       first->extractor == second->extractor;
}

static bool is_literal(const struct ir_node *node)
{
	return node->kind == IR_NUMBER || node->kind == IR_STRING;
}

static bool same_field(const struct ir_node *first, const struct ir_node *second)
{
	switch (first->kind) {
	case IR_STRING:
	case IR_MATCH:
		return !strcmp(first->string, second->string);
	case IR_VARIABLE:
	case IR_CONTAINS:
	case IR_DELETE:
	case IR_TRY:
		return same_variable(first->variable, second->variable);
	case IR_FORMAT:
		return same_format(first->format, second->format);
	case IR_FOREACH:
		return same_foreach(first->foreach, second->foreach);
	default:
		/* Nodes start zeroed, and this member spans the union. */
		return first->number == second->number;
	}
}

/* A primitive may need its arguments to be literals, so those must be equal. */
static bool same_shape(const struct ir_node *first, const struct ir_node *second, bool may_differ)
{
	if (!first || !second)
		return first == second;
	if (first->kind != second->kind || first->type != second->type ||
	    first->count != second->count)
		return false;
	if (!(may_differ && is_literal(first)) && !same_field(first, second))
		return false;
	for (uint32_t index = 0; index < first->count; index++)
		if (!same_shape(first->operands[index], second->operands[index],
				first->kind != IR_PRIMITIVE))
			return false;
	return true;
}

static void list_literals(struct compiler *compiler, struct ir_node *node, struct nodes *literals)
{
	if (!node)
		return;
	if (is_literal(node))
		list_push(&compiler->scratch, literals, node);
	for (uint32_t index = 0; index < node->count; index++)
		list_literals(compiler, node->operands[index], literals);
}

static struct ir_constant constant_of(const struct ir_node *literal)
{
	if (literal->kind == IR_STRING)
		return (struct ir_constant){ .string = literal->string };
	return (struct ir_constant){ .number = literal->number };
}

static struct ir_handler *merge(struct compiler *compiler,
				const struct instance_group *instance_group)
{
	struct arena *arena = &compiler->program->arena;
	size_t count = instance_group->instances.count;
	struct ir_handler *handler = NEW(arena, struct ir_handler);
	struct nodes *literals = arena_allocate(&compiler->scratch, count * sizeof(*literals));
	VECTOR(size_t) differing = { 0 };

	handler->position = instance_group->instances.items[0]->ir.position;
	handler->body = instance_group->instances.items[0]->ir.body;
	for (size_t index = 0; index < count; index++)
		list_literals(compiler, instance_group->instances.items[index]->ir.body.code,
			      &literals[index]);
	for (size_t literal = 0; literal < literals->count; literal++) {
		size_t index = 1;

		while (index < count &&
		       same_field(literals->items[literal], literals[index].items[literal]))
			index++;
		if (index < count)
			list_push(&compiler->scratch, &differing, literal);
	}
	handler->constant_count = differing.count;
	for (size_t index = 0; index < count; index++) {
		struct ir_constant *constants =
			arena_allocate(arena, differing.count * sizeof(*constants));

		for (size_t column = 0; column < differing.count; column++)
			constants[column] =
				constant_of(literals[index].items[differing.items[column]]);
		vector_for_each(site, &instance_group->instances.items[index]->ir.sites)
			list_push(arena, &handler->sites,
				  (struct ir_site){ site->point, site->name, constants });
	}
	for (size_t column = 0; column < differing.count; column++) {
		struct ir_node *node = literals->items[differing.items[column]];

		node->kind = IR_SITE_CONSTANT;
		node->index = column;
	}
	return handler;
}

static bool can_join(struct compiler *compiler, const struct instance *first,
		     const struct instance *other)
{
	const struct probe_point *point = other->ir.sites.items[0].point;

	if (first->ir.sites.items[0].point->group != point->group ||
	    !same_shape(first->ir.body.code, other->ir.body.code, true))
		return false;
	/* A point that a probe names twice fires twice, which takes two handlers. */
	vector_for_each(site, &other->ir.sites)
		if (!compiler_is_first(
			    compiler, site->point->name, strlen(site->point->name),
			    hash_bytes(&site->point->place, sizeof(uint64_t), (uintptr_t)first)))
			return false;
	return true;
}

static void share_within_probe(struct compiler *compiler, struct instance **instances, size_t count)
{
	VECTOR(struct instance_group) groups = { 0 };

	for (size_t index = 0; index < count; index++) {
		size_t group = 0;

		while (group < groups.count &&
		       !can_join(compiler, groups.items[group].instances.items[0],
				 instances[index]))
			group++;
		if (group == groups.count) {
			list_push(&compiler->scratch, &groups, (struct instance_group){ 0 });
			/* This records its points. */
			can_join(compiler, instances[index], instances[index]);
		}
		list_push(&compiler->scratch, &groups.items[group].instances, instances[index]);
	}
	vector_for_each(group, &groups)
		list_push(&compiler->program->arena, &compiler->program->handlers,
			  merge(compiler, group));
}

void share_handlers(struct compiler *compiler)
{
	struct instance **instances = compiler->instances.items;
	size_t first = 0;

	for (size_t next = 1; next <= compiler->instances.count; next++) {
		if (next < compiler->instances.count &&
		    instances[next]->probe == instances[first]->probe)
			continue;
		share_within_probe(compiler, instances + first, next - first);
		first = next;
	}
}
