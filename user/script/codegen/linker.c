#include "script/codegen/linker.h"

#include <bpf/bpf.h>
#include <bpf/btf.h>
#include <errno.h>
#include <unistd.h>

#include "probe/diagnosis.h"

enum {
	/* The kernel's limit on subprograms. */
	MAX_FUNCTIONS = 256,
	LOG_BYTES = 16 << 20,
	/* How much of the log's end fits in an error. */
	SHOWN_LOG_BYTES = ERROR_MESSAGE_BYTES - 1024,
	NOT_LINKED = UINT32_MAX,
};

struct linker {
	const struct link_job *job;
	VECTOR(struct bpf_insn) code;
	VECTOR(struct linked_function) functions;
	/* Each unit's first instruction, and the units in link order. */
	uint32_t *starts;
	VECTOR(uint32_t) linked;
	bool has_long_jump;
};

static void append_code(struct linker *linker, const struct bpf_insn *code, size_t count)
{
	size_t start = linker->code.count;

	vector_extend_to(&linker->code, start + count);
	memcpy(linker->code.items + start, code, count * sizeof(*code));
}

static uint32_t append_unit(struct linker *linker, uint32_t index)
{
	const struct unit *unit = &linker->job->units[index];
	uint32_t start = linker->code.count;

	if (linker->starts[index] != NOT_LINKED)
		return linker->starts[index];
	linker->starts[index] = start;
	vector_push(&linker->linked, index);
	if (unit->code) {
		linker->has_long_jump |= !code_finish(unit->code);
		append_code(linker, unit->code->instructions.items, unit->code->instructions.count);
		vector_push(&linker->functions,
			    (struct linked_function){ .first_instruction = start });
		return start;
	}
	append_code(linker, unit->routine->code.items, unit->routine->code.count);
	vector_for_each(function, &unit->routine->functions) {
		struct linked_function moved = *function;

		moved.is_global &= moved.first_instruction || !unit->takes_context;
		moved.first_instruction += start;
		vector_push(&linker->functions, moved);
	}
	return start;
}

static void point_at_unit(struct linker *linker, uint32_t at, uint32_t unit)
{
	int32_t distance = (int32_t)(append_unit(linker, unit) - at - 1);

	linker->code.items[at].imm = distance;
}

static void relocate_generated(struct linker *linker, uint32_t at)
{
	struct bpf_insn *instruction = &linker->code.items[at];
	bool is_call = instruction->code == (BPF_JMP | BPF_CALL);

	if (!is_call && (!is_wide(instruction) || !instruction->src_reg))
		return;
	if (instruction->src_reg == (is_call ? BPF_PSEUDO_CALL : BPF_PSEUDO_FUNC))
		point_at_unit(linker, at, instruction->imm);
	else if (instruction->imm == FUTURE_CONSTANTS_FD)
		instruction->imm = linker->job->constants_fd;
	else if (instruction->imm == FUTURE_FRAMES_FD)
		instruction->imm = linker->job->frames_fd;
}

static void relocate_routine(struct linker *linker, uint32_t at)
{
	struct bpf_insn *instruction = &linker->code.items[at];
	uint32_t constant = (uint32_t)instruction->imm - SCRIPT_CONSTANT_HELPER;

	if (instruction->code != (BPF_JMP | BPF_CALL) || instruction->src_reg)
		return;
	if (constant < SCRIPT_CONSTANTS) {
		*instruction = (struct bpf_insn){
			.code = BPF_ALU | BPF_MOV | BPF_K,
			.imm = (int32_t)linker->job->request->constants[constant],
		};
	} else if (instruction->imm == SCRIPT_RUN_HELPER) {
		instruction->src_reg = BPF_PSEUDO_CALL;
		point_at_unit(linker, at, linker->job->run_unit);
	}
}

/* Since Linux 6.13 a program's stack may be private: one for each CPU, shared by all the tasks
 * that are preempted in it. Any tail call, even one that is never made, keeps it on the task's. */
static void disable_private_stack(struct linker *linker)
{
	static const struct bpf_insn unused_tail_call[] = {
		{ .code = BPF_ALU64 | BPF_MOV | BPF_K },
		{ .code = BPF_JMP | BPF_JEQ | BPF_K, .off = 1 },
		{ .code = BPF_JMP | BPF_CALL, .imm = BPF_FUNC_tail_call },
	};

	append_code(linker, unused_tail_call, ARRAY_LENGTH(unused_tail_call));
}

static void link_units(struct linker *linker)
{
	const struct program_request *request = linker->job->request;

	/* The kernel has a per-CPU recursion guard for other program types, but not for uprobes. */
	if (request->type == BPF_PROG_TYPE_KPROBE || request->relay_count)
		disable_private_stack(linker);
	append_unit(linker, linker->job->main_unit);
	for (size_t i = 0; i < linker->linked.count; i++) {
		const struct unit *unit = &linker->job->units[linker->linked.items[i]];
		uint32_t start = linker->starts[linker->linked.items[i]];
		size_t count =
			unit->code ? unit->code->instructions.count : unit->routine->code.count;

		for (uint32_t at = start; at < start + count; at++)
			(unit->code ? relocate_generated : relocate_routine)(linker, at);
	}
}

static int add_function_type(struct btf *types, int integer, const struct linked_function *function)
{
	uint32_t count = function->is_global ? function->parameter_count : 0;
	int parameters[ROUTINE_MAX_PARAMETERS];
	int prototype;

	for (uint32_t i = 0; i < count; i++) {
		uint32_t bytes = function->parameters[i].bytes;

		parameters[i] = integer;
		if (bytes)
			parameters[i] = btf__add_ptr(
				types, btf__add_struct(types, function->parameters[i].name, bytes));
	}
	prototype = btf__add_func_proto(types, integer);
	for (uint32_t i = 0; i < count; i++)
		btf__add_func_param(types, "parameter", parameters[i]);
	return btf__add_func(types, "script",
			     function->is_global ? BTF_FUNC_GLOBAL : BTF_FUNC_STATIC, prototype);
}

/* The verifier accepts callbacks and global functions only in a program that has BTF. */
static struct btf *load_types(const struct linker *linker, struct bpf_func_info *infos)
{
	struct btf *types = btf__new_empty();
	int integer = types ? btf__add_int(types, "long", sizeof(int64_t), BTF_INT_SIGNED) : 0;
	int result;

	if (!types)
		return NULL;
	for (size_t i = 0; i < linker->functions.count; i++) {
		/* The first function also covers any instructions inserted before it. */
		infos[i].insn_off = i ? linker->functions.items[i].first_instruction : 0;
		infos[i].type_id = add_function_type(types, integer, &linker->functions.items[i]);
	}
	result = btf__load_into_kernel(types);
	if (!result)
		return types;
	btf__free(types);
	errno = -result;
	return NULL;
}

static int load(const struct program_request *request, const struct bpf_insn *code, size_t count,
		struct bpf_prog_load_opts *options)
{
	options->expected_attach_type = request->attach_type;
	options->attach_btf_id = request->attach_btf_id;
	options->attach_btf_obj_fd = request->attach_btf_fd;
	return bpf_prog_load(request->type, "bpfprof_script", PROGRAM_LICENSE, code, count,
			     options);
}

/* 0 if the kernel accepts an empty program of this type. */
static int probe_program_type(const struct program_request *request)
{
	LIBBPF_OPTS(bpf_prog_load_opts, options);
	struct code code = { 0 };
	int fd;

	emit_number(&code, R0, 0);
	emit_exit(&code);
	fd = load(request, code.instructions.items, code.instructions.count, &options);
	code_free(&code);
	return fd < 0 ? -fd : close(fd);
}

/* A program may have only an entry routine, and no handler. */
static int blame_handler(const struct program_request *request, const char *message,
			 struct error *err)
{
	if (!request->handler_count)
		return error_set(err, EINVAL, "%s", message);
	return diagnostic_set(err, request->handlers[0]->position, "%s", message);
}

static int explain_size(const struct program_request *request, struct error *err)
{
	return blame_handler(request,
			     "this handler is too large for the kernel\n"
			     "split it between several probes, or move work to a timer or to end",
			     err);
}

static int explain_rejection(const struct linker *linker, struct bpf_prog_load_opts *options,
			     int code, struct error *err)
{
	const struct program_request *request = linker->job->request;
	int refusal = probe_program_type(request);
	AUTO_FREE char *log = NULL;
	size_t length;

	if (refusal)
		return error_set(err, refusal, "the kernel refuses this kind of program: %s",
				 strerror(refusal));
	if (code == ENOMEM || code == EMFILE)
		return explain_bpf_failure("load", code, err);
	if (code == E2BIG || code == ERANGE)
		explain_size(request, err);
	else
		blame_handler(request,
			      "the kernel's verifier refused this handler\n"
			      "that is a fault in bpfprof; please report it, with the output of -v",
			      err);
	if (!linker->job->verbose)
		return -err->code;

	options->log_buf = log = must_calloc(LOG_BYTES, 1);
	options->log_size = LOG_BYTES - 1;
	options->log_level = 1;
	load(request, linker->code.items, linker->code.count, options);
	length = strlen(log);
	return error_append(err, "\nthe end of the verifier's log:\n%s",
			    log + length - MIN(length, SHOWN_LOG_BYTES));
}

static int load_linked(const struct linker *linker, struct error *err)
{
	struct bpf_func_info infos[MAX_FUNCTIONS];
	LIBBPF_OPTS(bpf_prog_load_opts, options, .func_info = infos,
		    .func_info_cnt = linker->functions.count,
		    .func_info_rec_size = sizeof(infos[0]));
	struct btf *types;
	int fd;

	if (linker->has_long_jump || linker->functions.count > MAX_FUNCTIONS)
		return explain_size(linker->job->request, err);
	types = load_types(linker, infos);
	if (!types)
		return explain_bpf_failure("describe", errno, err);
	options.prog_btf_fd = btf__fd(types);
	fd = load(linker->job->request, linker->code.items, linker->code.count, &options);
	if (fd < 0)
		fd = explain_rejection(linker, &options, -fd, err);
	btf__free(types);
	return fd;
}

int link_and_load(const struct link_job *job, struct error *err)
{
	struct linker linker = { .job = job };
	int fd;

	linker.starts = must_calloc(job->unit_count, sizeof(*linker.starts));
	for (size_t i = 0; i < job->unit_count; i++)
		linker.starts[i] = NOT_LINKED;
	link_units(&linker);
	fd = load_linked(&linker, err);
	free(linker.starts);
	vector_free(&linker.code);
	vector_free(&linker.functions);
	vector_free(&linker.linked);
	return fd;
}
