#include "lang_fixture.h"

#include <errno.h>
#include <fnmatch.h>
#include <inttypes.h>

#include "base/text.h"
#include "unit.h"

enum {
	INT = 1,
	BYTE,
	NODE,
	NODE_POINTER,
	INT_ARRAY
};

static const struct c_type types[] = {
	[INT] = { C_INTEGER, 4, true, 0, "int" },
	[BYTE] = { C_INTEGER, 1, false, 0, "u8" },
	[NODE] = { C_STRUCT, 40, false, 0, "struct node" },
	[NODE_POINTER] = { C_POINTER, 8, false, NODE, "struct node*" },
	[INT_ARRAY] = { C_ARRAY, 16, false, INT, "int[]" },
};

static const struct c_member members[] = {
	{ "size", INT, 32, 0 },
	{ "next", NODE_POINTER, 64, 0 },
	{ "slots", INT_ARRAY, 128, 0 },
	{ "color", BYTE, 259, 2 },
};

static const struct probe_point points[] = {
	{ "begin", .group = 1 },
	{ "end", .group = 2 },
	{ "call(\"read\")", .group = 3 },
	{ "call(\"write\")", .group = 3 },
	{ "call(\"read\").return", .group = 4 },
	{ "call(\"write\").return", .group = 4 },
};

static const struct primitive primitives[] = {
	{ "tid", "", TYPE_LONG, true, NULL },
	{ "exit", "", TYPE_NONE, false, NULL },
	{ "error", "s", TYPE_NONE, false, NULL },
	{ "strlen", "s", TYPE_LONG, true, NULL },
};

#define SOURCE(text)                                                  \
	{                                                             \
		"lib.stp", text, sizeof(text) - 1, .is_library = true \
	}
static const struct script_source library[] = {
	SOURCE("\nprobe io.read = call(\"read\") { name = \"r\"; size = $node->size; lost = $nope }"
	       "\nprobe io.write = call(\"write\") { name = \"w\"; size = $node->size }"
	       "\nprobe io.seek = call(\"seek\") ? {}"),
	SOURCE("\nfunction peek:long(at:long) { return @kderef(8, at) }"
	       "\nfunction __call_key() { return tid() }"
	       "\nfunction __call_may_nest() { return 1 }"
	       "\n@define twice(x) %( (@x) * 2 %)"),
};

static int find_points(void *context, const struct point_pattern *pattern, struct point_list *found,
		       struct error *err)
{
	AUTO_BUFFER struct buffer text = { 0 };

	(void)context, (void)err;
	for (size_t index = 0; index < pattern->count; index++)
		point_component_append(&text, &pattern->components[index]);
	for (size_t index = 0; index < ARRAY_LENGTH(points); index++)
		if (!fnmatch(buffer_text(&text), points[index].name, 0))
			vector_push(&found->points, &points[index]);
	return found->points.count ? 0 : -ENOENT;
}

static const char *point_shape(void *context, size_t index)
{
	(void)context;
	return index < ARRAY_LENGTH(points) ? points[index].name : NULL;
}

static const struct probe_point *entry_point(void *context, const struct probe_point *point)
{
	(void)context;
	return point->group == 4 ? point - 2 : NULL;
}

static void list_variables(void *context, const struct probe_point *point,
			   struct context_variable_list *found)
{
	(void)context;
	if (point->group == 4)
		vector_push(&found->variables, (struct context_variable){ "return", .slot = 9 });
	if (point->group != 3)
		return;
	vector_push(&found->variables,
		    (struct context_variable){ "node", NODE_POINTER, 0, .is_parameter = true });
	vector_push(&found->variables,
		    (struct context_variable){ "fd", INT, 1, .is_parameter = true });
}

static int find_type(void *context, const char *name, const char *module, uint32_t *type,
		     struct error *err)
{
	(void)context, (void)module;
	*type = NODE;
	return strcmp(name, "node") ? error_set(err, ENOENT, "no type %s", name) : 0;
}

static struct c_type describe_type(void *context, uint32_t type)
{
	(void)context;
	return types[type];
}

static void list_members(void *context, uint32_t type, struct c_member_list *found)
{
	(void)context, (void)type;
	for (size_t index = 0; index < ARRAY_LENGTH(members); index++)
		vector_push(&found->members, members[index]);
}

static const struct primitive *primitive(void *context, size_t index)
{
	(void)context;
	return index < ARRAY_LENGTH(primitives) ? &primitives[index] : NULL;
}

static const char *kernel_config(void *context, const char *option)
{
	(void)context;
	return strcmp(option, "CONFIG_HZ") ? "" : "250";
}

static const struct environment environment = {
	.find_points = find_points,
	.point_shape = point_shape,
	.entry_point = entry_point,
	.list_variables = list_variables,
	.find_type = find_type,
	.describe_type = describe_type,
	.list_members = list_members,
	.primitive = primitive,
	.kernel_config = kernel_config,
	.kernel_release = "6.12.9-amd64",
	.architecture = "x86_64",
};

static void dump_format(struct buffer *out, const struct ir_node *node)
{
	buffer_printf(out, "%s '", node->type ? "sprintf" : "printf");
	for (uint32_t index = 0; index < node->format->count; index++) {
		const struct ir_format_piece *piece = &node->format->pieces[index];

		if (piece->conversion)
			buffer_printf(out, "%%%c", piece->conversion);
		else
			text_append_printable(out, piece->text);
	}
	buffer_printf(out, "'");
}

static void dump_head(struct buffer *out, const struct ir_node *node)
{
	static const char *const operators[] = { "",   "<<<", "+", "-",  "*",  "/",   "%",
						 "&",  "|",   "^", "<<", ">>", ">>>", ".",
						 "==", "!=",  "<", "<=", ">",  ">=" };
	static const char *const words[] = {
		[IR_IF] = "if",           [IR_EXTRACT] = "extract", [IR_CONTAINS] = "in",
		[IR_MATCH] = "match",     [IR_BLOCK] = "do",        [IR_LOOP] = "loop",
		[IR_FOREACH] = "foreach", [IR_BREAK] = "break",     [IR_CONTINUE] = "continue",
		[IR_RETURN] = "return",   [IR_DELETE] = "delete",   [IR_TRY] = "try",
	};

	if (node->kind == IR_ASSIGN || node->kind == IR_BINARY)
		buffer_printf(out, "%s%s", operators[node->op], node->kind == IR_ASSIGN ? "=" : "");
	else if (node->kind == IR_LOAD)
		buffer_printf(out, "load%c%d", node->load.is_signed ? 's' : 'u', node->load.bytes);
	else if (node->kind == IR_CALL)
		buffer_printf(out, "%s", node->function->name);
	else if (node->kind == IR_PRIMITIVE)
		buffer_printf(out, "%s", node->primitive->name);
	else if (node->kind == IR_FORMAT)
		dump_format(out, node);
	else if (node->kind == IR_VARIABLE)
		buffer_printf(out, "%s[]", node->variable->name);
	else
		buffer_printf(out, "%s", words[node->kind]);
}

static void dump(struct buffer *out, const struct ir_node *node)
{
	if (!node) {
		buffer_printf(out, "_");
	} else if (node->kind == IR_NUMBER) {
		buffer_printf(out, "%" PRId64, node->number);
	} else if (node->kind == IR_STRING) {
		buffer_printf(out, "'%s'", node->string);
	} else if (node->kind == IR_CONTEXT || node->kind == IR_SITE_CONSTANT) {
		buffer_printf(out, "%c%u", node->kind == IR_CONTEXT ? '$' : '#', node->index);
	} else if (node->kind == IR_VARIABLE && !node->count) {
		buffer_printf(out, "%s", node->variable->name);
	} else if (node->kind == IR_BLOCK && node->count == 1) {
		dump(out, node->operands[0]);
	} else {
		buffer_printf(out, "(");
		dump_head(out, node);
		for (uint32_t index = 0; index < node->count; index++) {
			buffer_printf(out, " ");
			dump(out, node->operands[index]);
		}
		buffer_printf(out, ")");
	}
}

static void dump_program(struct buffer *out, const struct ir_program *program)
{
	static const char *const type_names[] = { "none", "long", "string", "statistic" };

	vector_for_each(global, &program->globals) {
		buffer_printf(out, "global %s", (*global)->name);
		for (uint32_t index = 0; index < (*global)->key_count; index++)
			buffer_printf(out, "[%s]", type_names[(*global)->key_types[index]]);
		buffer_printf(out, ":%s", type_names[(*global)->type]);
		if ((*global)->initial.string)
			buffer_printf(out, "='%s'", (*global)->initial.string);
		else if ((*global)->initial.number)
			buffer_printf(out, "=%" PRId64, (*global)->initial.number);
		buffer_printf(out, "\n");
	}
	vector_for_each(function, &program->functions) {
		buffer_printf(out, "%s:%s ", (*function)->name, type_names[(*function)->result]);
		dump(out, (*function)->body.code);
		buffer_printf(out, "\n");
	}
	vector_for_each(handler, &program->handlers) {
		vector_for_each(site, &(*handler)->sites) {
			buffer_printf(out, "%s ", site->name);
			for (uint32_t index = 0; index < (*handler)->constant_count; index++)
				buffer_printf(out, "#%u='%s' ", index,
					      site->constants[index].string);
		}
		dump(out, (*handler)->body.code);
		buffer_printf(out, "\n");
	}
}

static struct buffer result;

static struct compile_request request_for(const struct script_source *script)
{
	result.count = 0;
	return (struct compile_request){ script, library, ARRAY_LENGTH(library), &environment,
					 .warner = warner_into(&result) };
}

const char *compiled_with(const char *script, char *const *arguments)
{
	struct script_source source = { "t", script, strlen(script), .is_library = false };
	struct compile_request request = request_for(&source);
	struct ir_program *program;
	struct error err;

	request.arguments = request.presets = arguments;
	for (; *arguments; arguments++)
		++*(strchr(*arguments, '=') ? &request.preset_count : &request.argument_count);
	program = compile_script(&request, &err);
	if (program)
		dump_program(&result, program);
	else
		buffer_printf(&result, "%s", err.message);
	ir_program_free(program);
	return buffer_text(&result);
}

const char *compiled(const char *script)
{
	return compiled_with(script, (char *[]){ NULL });
}

const char *listed(const char *pattern, bool with_variables)
{
	struct script_source source = { "t", pattern, strlen(pattern), .is_library = false };
	struct compile_request request = request_for(&source);
	struct error err;

	if (compile_list_points(&request, with_variables, &result, &err))
		buffer_printf(&result, "%s", err.message);
	return buffer_text(&result);
}
