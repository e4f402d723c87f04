#include "script/uprobes/body.h"

bool names_cold_part(const char *name)
{
	return strstr(name, ".cold") || strstr(name, ".__part.");
}

const struct function_code *body_part_at(const struct body *body, uint64_t address)
{
	for (size_t index = 0; index < body->count; index++) {
		if (function_holds(body->parts[index], address))
			return body->parts[index];
	}
	return NULL;
}

static void add_part(struct body *body, const struct function_code *part)
{
	if (!part || body_part_at(body, part->start))
		return;
	if (body->count == MAX_BODY_PARTS)
		body->has_more_parts = true;
	else
		body->parts[body->count++] = part;
}

static bool jumps_into_middle(const struct function_code *from, const struct function_code *to)
{
	vector_for_each(branch, &from->branches) {
		if (branch->kind == INSTRUCTION_JUMP && branch->target != to->start &&
		    function_holds(to, branch->target))
			return true;
	}
	return false;
}

/* In a stripped file a cold part has no name, but it runs in the function's frame or jumps back. */
static void add_target(struct file_code *code, struct body *body, uint64_t target)
{
	const struct function_code *other =
		body_part_at(body, target) ? NULL : file_code_function(code, target);

	if (other && (names_cold_part(other->name) ||
		      file_code_has_frame(code, *other->name ? other->start : target) ||
		      jumps_into_middle(other, body->parts[0])))
		add_part(body, other);
}

/* Nothing marks a table's end, so it ends at the first entry that is not surely the function's. gcc
 * puts the cold parts before the functions. */
static void add_cases(struct file_code *code, struct body *body, struct jump_table table)
{
	for (uint64_t index = 0, target; (target = file_code_table_entry(code, table, index));
	     index++) {
		const struct function_code *other;

		if (body_part_at(body, target))
			continue;
		other = file_code_function(code, target);
		if (!other ||
		    (*other->name ? !names_cold_part(other->name)
				  : other->start > body->parts[0]->start ||
					    !(file_code_has_frame(code, other->start) ||
					      (table.is_relative && target == other->start))))
			return;
		add_part(body, other);
	}
}

struct body body_of(struct file_code *code, const struct function_code *function)
{
	AUTO_FREE char *cold_name = must_format("%s.cold", function->name);
	struct body body = { .parts = { function }, .count = 1 };

	if (file_code_address_of(code, function->name) && file_code_address_of(code, cold_name))
		add_part(&body, file_code_function(code, file_code_address_of(code, cold_name)));
	for (size_t index = 0; index < body.count; index++) {
		vector_for_each(jump, &body.parts[index]->branches) {
			if (jump->kind == INSTRUCTION_JUMP && jump->target)
				add_target(code, &body, jump->target);
		}
		vector_for_each(table, &body.parts[index]->tables)
			add_cases(code, &body, *table);
	}
	return body;
}

/* An indirect jump with the frame still on the stack belongs to a switch statement. */
bool body_is_left_by(const struct file_code *code, const struct body *body,
		     const struct instruction *branch)
{
	if (branch->kind != INSTRUCTION_JUMP)
		return false;
	if (branch->target)
		return !body_part_at(body, branch->target);
	return branch->can_probe && !file_code_has_frame(code, branch->address);
}
