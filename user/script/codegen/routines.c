#include "script/codegen/routines.h"

#include <bpf/bpf.h>
#include <bpf/btf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <pthread.h>
#include <stdio.h>

#include "probe/assembler.h"

struct collector {
	struct routines *routines;
	struct btf *types;
};

/* libbpf's callback has no context argument. */
static __thread struct collector *current_collector;

static struct btf *read_types(int fd)
{
	struct bpf_btf_info info = { 0 };
	uint32_t length = sizeof(info);
	AUTO_FREE void *bytes = NULL;

	if (bpf_obj_get_info_by_fd(fd, &info, &length))
		return NULL;
	bytes = must_calloc(info.btf_size, 1);
	info = (struct bpf_btf_info){ .btf = (uintptr_t)bytes, .btf_size = info.btf_size };
	return bpf_obj_get_info_by_fd(fd, &info, &length) ? NULL : btf__new(bytes, info.btf_size);
}

static struct linked_function describe(const struct btf *types, const struct bpf_func_info *info)
{
	const struct btf_type *function = btf__type_by_id(types, info->type_id);
	const struct btf_type *prototype = btf__type_by_id(types, function->type);
	struct linked_function linked = {
		.first_instruction = info->insn_off,
		.is_global = btf_vlen(function) == BTF_FUNC_GLOBAL,
		.parameter_count = MIN(btf_vlen(prototype), ROUTINE_MAX_PARAMETERS),
	};

	for (uint32_t i = 0; i < linked.parameter_count; i++) {
		int id = btf__resolve_type(types, btf_params(prototype)[i].type);
		const struct btf_type *type = btf__type_by_id(types, id);

		id = btf_is_ptr(type) ? btf__resolve_type(types, type->type) : 0;
		if (id <= 0)
			continue;
		type = btf__type_by_id(types, id);
		linked.parameters[i].bytes = MAX(btf__resolve_size(types, id), 1);
		/* Linux 6.1 mistakes an anonymous struct for a tracing program's context. */
		snprintf(linked.parameters[i].name, sizeof(linked.parameters[i].name), "%s",
			 btf_is_struct(type) && type->name_off
				 ? btf__name_by_offset(types, type->name_off)
				 : "bytes");
	}
	return linked;
}

/* libbpf insists on loading something. */
static int empty_program(struct bpf_program *program, struct bpf_prog_load_opts *options)
{
	struct code code = { 0 };
	int result;

	emit_number(&code, R0, 0);
	emit_exit(&code);
	result = bpf_program__set_insns(program, code.instructions.items, code.instructions.count);
	code_free(&code);
	options->func_info_cnt = 0;
	options->line_info_cnt = 0;
	return result;
}

/* Called with each routine relocated, just before the kernel would get it. */
static int collect_routine(struct bpf_program *program, struct bpf_prog_load_opts *options,
			   __attribute__((unused)) long cookie)
{
	struct collector *collector = current_collector;
	size_t count = bpf_program__insn_cnt(program);
	struct routine *routine;

	if (collector && !collector->types)
		collector->types = read_types((int)options->prog_btf_fd);
	if (!collector || !collector->types)
		return -EINVAL;
	routine = must_calloc(1, sizeof(*routine));
	routine->name = must_strdup(bpf_program__name(program));
	vector_extend_to(&routine->code, count);
	memcpy(routine->code.items, bpf_program__insns(program), count * sizeof(struct bpf_insn));
	for (size_t i = 0; i < options->func_info_cnt; i++) {
		const void *info =
			(const char *)options->func_info + i * options->func_info_rec_size;

		vector_push(&routine->functions, describe(collector->types, info));
	}
	vector_push(&collector->routines->all, routine);
	return empty_program(program, options);
}

static void register_section(void)
{
	LIBBPF_OPTS(libbpf_prog_handler_opts, options, .prog_prepare_load_fn = collect_routine);

	libbpf_register_prog_handler("script_routine", BPF_PROG_TYPE_RAW_TRACEPOINT, 0, &options);
}

void routines_prepare(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, register_section);
}

int routines_load(struct routines *routines, int (*load)(void *object), void *object)
{
	struct collector collector = { .routines = routines };
	int result;

	current_collector = &collector;
	result = load(object);
	current_collector = NULL;
	btf__free(collector.types);
	return result;
}

const struct routine *routines_find(const struct routines *routines, const char *name)
{
	vector_for_each(routine, &routines->all) {
		if (!strcmp((*routine)->name, name))
			return *routine;
	}
	return NULL;
}

void routines_free(struct routines *routines)
{
	vector_for_each(routine, &routines->all) {
		free((*routine)->name);
		vector_free(&(*routine)->code);
		vector_free(&(*routine)->functions);
		free(*routine);
	}
	vector_free(&routines->all);
}
