/* Kernel functions: through fentry and fexit where the kernel supports those, else through
 * kprobes. */
#include <bpf/bpf.h>
#include <bpf/btf.h>
#include <errno.h>
#include <fnmatch.h>
#include <sched.h>

#include "base/file.h"
#include "binary/kallsyms.h"
#include "probe/assembler.h"
#include "probe/diagnosis.h"
#include "probe/perf_ring.h"
#include "script/points/family.h"

enum {
	/* Each trampoline needs a program of its own, and kprobes share one. */
	MAX_TRAMPOLINES = 16,
	MODULE_NAME_BYTES = 64,
	NO_PROGRAM = -1,
};

struct kprobe_programs {
	int handler;
	/* Goes with a kretprobe, to save the arguments. */
	int saver;
};

struct search {
	const struct match *match;
	struct nearest pattern;
	/* A glob for the module; NULL for any. */
	const char *owner;
	/* Hashes of the names that were added: static functions may share one. */
	struct hash_map added;
};

static void add_function(struct search *search, const struct kernel_entry *entry)
{
	struct point point = {

		.is_return = match_has(search->match, "return"),
		.symbol = entry->name,
		.is_from_wildcard = has_wildcard(search->pattern.wanted),
		.kernel = { entry->number, entry->btf_id, entry->module, 0 },
	};
	uint64_t key = hash_bytes(entry->name, strlen(entry->name), (uintptr_t)entry->module);

	if (hash_map_get(&search->added, key))
		return;
	hash_map_set(&search->added, key, 1);
	if (entry->number) {
		struct kernel_prototype prototype =
			kernel_types_prototype(&search->match->points->types, entry->number);

		point.kernel.words = prototype.words;
		vector_free(&prototype.parameters.members);
	}
	match_add(search->match, &point, "function");
}

/* Assembly, and functions whose parameters the compiler has changed, are not in BTF. */
static void add_untyped_functions(struct search *search)
{
	struct kallsyms table = { 0 };

	kallsyms_load(&table, "/proc/kallsyms");
	vector_for_each(symbol, &table.symbols) {
		struct kernel_entry entry = { .name = kallsyms_name(&table, symbol) };
		AUTO_FREE char *source_name =
			must_format("%.*s", (int)strcspn(entry.name, "."), entry.name);

		if (!strstr(entry.name, ".cold") && !strstr(entry.name, ".part") &&
		    name_matches(&search->pattern, source_name))
			add_function(search, &entry);
	}
	kallsyms_free(&table);
}

static void add_if_named(void *context, const struct kernel_entry *entry)
{
	struct search *search = context;

	if ((!search->owner || !fnmatch(search->owner, entry->module, 0)) &&
	    name_matches(&search->pattern, entry->name))
		add_function(search, entry);
}

static bool can_load_fentry(struct kernel_types *types)
{
	const struct bpf_insn nothing[] = { { .code = BPF_ALU64 | BPF_MOV | BPF_K },
					    { .code = BPF_JMP | BPF_EXIT } };
	LIBBPF_OPTS(bpf_prog_load_opts, options, .expected_attach_type = BPF_TRACE_FENTRY,
		    .attach_btf_id = kernel_types_find_kind(types, BTF_KIND_FUNC, "vfs_read"));
	AUTO_CLOSE int program = bpf_prog_load(BPF_PROG_TYPE_TRACING, NULL, PROGRAM_LICENSE,
					       nothing, ARRAY_LENGTH(nothing), &options);

	return program >= 0;
}

/* Where the kernel allows neither way, the points do not exist, so that `?` and `!` can act. */
static int check_functions_allowed(struct points *points, struct error *err)
{
	struct error unprivileged;

	if (points->kernel_functions == FUNCTIONS_UNTRIED) {
		bool allowed = perf_source_type("kprobe") >= 0 ||
			       check_bpf_prerequisites(&unprivileged) ||
			       can_load_fentry(&points->types);

		points->kernel_functions = allowed ? FUNCTIONS_ALLOWED : FUNCTIONS_REFUSED;
	}
	if (points->kernel_functions == FUNCTIONS_ALLOWED)
		return 0;
	return error_set(err, ENOENT,
			 "this kernel has no kprobes and refuses fentry programs, "
			 "so its functions cannot be probed\n"
			 "  use a tracepoint; list them with: bpfprof -l 'kernel.trace(\"*\")'");
}

static int find_kernel_function(const struct match *match, struct error *err)
{
	const struct ir_constant *module = match_argument(match, "module");
	AUTO_FREE char *name = function_pattern(match, err);
	struct search search = { match, { .wanted = name }, module ? module->string : NULL, { 0 } };
	struct kernel_types *types = &match->points->types;
	bool found;

	if (!name)
		return -err->code;
	if (kernel_types_open(types, err) || check_functions_allowed(match->points, err))
		return -err->code;
	if (!module)
		kernel_types_visit(types, BTF_KIND_FUNC, false, add_if_named, &search);
	if (module || (match_has(match, "kprobe") && (has_wildcard(name) || !search.added.count)))
		kernel_types_visit(types, BTF_KIND_FUNC, true, add_if_named, &search);
	if (!search.added.count && !module)
		add_untyped_functions(&search);
	found = search.added.count;
	hash_map_free(&search.added);
	if (found)
		return 0;
	if (module)
		error_set(err, ENOENT, "no loaded module \"%s\" has a function \"%s\"",
			  module->string, name);
	else
		error_set(err, ENOENT, "this kernel has no function \"%s\"; it may be inlined",
			  name);
	return nearest_suggest(&search.pattern, err);
}

static void list_function_variables(struct points *points, const struct point *point,
				    struct context_variable_list *found)
{
	struct kernel_prototype prototype = { .has_result = true, .result = C_TYPE_LONG };

	if (point->kernel.function)
		prototype = kernel_types_prototype(&points->types, point->kernel.function);
	else
		found->gap = "the kernel's BTF does not describe it";
	vector_for_each(parameter, &prototype.parameters.members) {
		if (parameter->bit_offset >= REGISTER_ARGUMENTS ||
		    kernel_types_describe(&points->types, parameter->type).bytes >
			    2 * sizeof(uint64_t)) {
			found->gap = "only those that travel in registers can be read";
			break;
		}
		add_kernel_parameter(points, found, parameter,
				     SLOT_IN_EVENT(parameter->bit_offset));
	}
	if (point->is_return && prototype.has_result)
		add_event_variable(found, "return", prototype.result, VALUE_RESULT);
	vector_free(&prototype.parameters.members);
}

static bool has_kprobes(void)
{
	return perf_source_type("kprobe") >= 0;
}

static const struct kprobe_programs *
load_kprobes(struct programs *programs, const struct ir_handler *handler, struct error *err)
{
	struct kprobe_programs *kept = hash_map_get_pointer(&programs->kprobes, (uintptr_t)handler);
	bool is_return = first_point_of(handler)->is_return;
	struct program_request request = { .type = BPF_PROG_TYPE_KPROBE, .has_arguments = true };
	struct kprobe_programs loaded = { 0 };

	if (kept)
		return kept;
	request.entry = is_return ? "enter_kernel_return" : "enter_kprobe";
	loaded.handler = programs_load_one(programs, handler, request, err);
	request.entry = "save_kernel_call";
	if (is_return && loaded.handler >= 0)
		loaded.saver = programs_load_one(programs, NULL, request, err);
	if (loaded.handler < 0 || loaded.saver < 0)
		return NULL;
	kept = must_calloc(1, sizeof(*kept));
	*kept = loaded;
	hash_map_set_pointer(&programs->kprobes, (uintptr_t)handler, kept);
	return kept;
}

static int link_kprobe(struct programs *programs, const struct program *program, int fd,
		       bool is_return)
{
	const struct point *point = site_point(program->handler, program->site_index);
	const char *module = point->kernel.module;
	AUTO_FREE char *name =
		must_format("%s%s%s", module ? module : "", module ? ":" : "", point->symbol);
	struct perf_event_attr attributes = { .size = sizeof(attributes),
					      .type = perf_source_type("kprobe"),
					      .config = is_return,
					      .kprobe_func = (uintptr_t)name };

	return programs_link_event(programs, fd, perf_open(&attributes, -1, sched_getcpu()),
				   site_number(programs, program->handler, program->site_index));
}

/* Some kernels load a trampoline's program, and only then refuse to attach it. */
static int attach(struct programs *programs, struct program *program, struct error *err)
{
	bool is_return = first_point_of(program->handler)->is_return;
	int result = program->fd >= 0 ? programs_link_traced(programs, program->fd) : -EINVAL;
	const struct kprobe_programs *kprobes;

	if (result && has_kprobes()) {
		kprobes = load_kprobes(programs, program->handler, err);
		if (!kprobes)
			return -err->code;
		result = is_return ? link_kprobe(programs, program, kprobes->saver, false) : 0;
		if (!result)
			result = link_kprobe(programs, program, kprobes->handler, is_return);
		if (!result && is_return)
			vector_push(&programs->kretprobe_links, *vector_last(&programs->links));
	}
	return programs_check_site(programs, program->handler, program->site_index, result, err);
}

static int open_module_btf(const char *module)
{
	for (uint32_t id = 0; !bpf_btf_get_next_id(id, &id);) {
		AUTO_CLOSE int fd = bpf_btf_get_fd_by_id(id);
		char name[MODULE_NAME_BYTES] = "";
		struct bpf_btf_info info = { .name = (uintptr_t)name, .name_len = sizeof(name) };
		uint32_t size = sizeof(info);

		if (!bpf_obj_get_info_by_fd(fd, &info, &size) && info.kernel_btf &&
		    !strcmp(name, module))
			return file_release(&fd);
	}
	return -1;
}

static int load_trampoline(struct programs *programs, const struct ir_handler *handler,
			   size_t index, struct error *err)
{
	const struct point *point = site_point(handler, index);
	AUTO_CLOSE int module = point->kernel.module ? open_module_btf(point->kernel.module) : -1;
	struct program_request request = {
		.type = BPF_PROG_TYPE_TRACING,
		.attach_type = point->is_return ? BPF_TRACE_FEXIT : BPF_TRACE_FENTRY,
		.attach_btf_id = point->kernel.btf_id,
		.attach_btf_fd = MAX(module, 0),
		.entry = "enter_trampoline",
		.relay_count = USUAL_RELAYS,
		.has_arguments = true,
		.constants = { [CONSTANT_SITE] = site_number(programs, handler, index),
			       [CONSTANT_COUNT] = point->kernel.words },
	};

	return programs_load_one(programs, handler, request, err);
}

static int load_kernel_functions(struct programs *programs, const struct ir_handler *handler,
				 struct error *err)
{
	bool kprobes = has_kprobes();
	/* A trampoline saves no registers. */
	bool prefers_kprobes = kprobes && (handler->sites.count > MAX_TRAMPOLINES ||
					   script_calls(programs->script, "__needs_registers"));

	vector_for_each(site, &handler->sites) {
		if (names_clone(point_of(site->point)->symbol) &&
		    handler_reads_by_position(handler))
			return diagnostic_set(
				err, handler->position,
				"%s is a compiler's clone, whose arguments may be dropped or moved\n"
				"  probe its caller, or read the clone's own with register()",
				site->point->name);
	}
	for (size_t index = 0; index < handler->sites.count; index++) {
		const struct point *point = site_point(handler, index);
		struct program program = { NO_PROGRAM, handler, index, attach, true };

		if (!prefers_kprobes && point->kernel.btf_id) {
			program.fd = load_trampoline(programs, handler, index, err);
			if (program.fd < 0 && !kprobes && !point->is_from_wildcard)
				return -err->code;
		}
		if (program.fd < 0 && kprobes && !load_kprobes(programs, handler, err))
			return -err->code;
		vector_push(&programs->all, program);
	}
	return 0;
}

static const struct point_form kernel_function_forms[] = {
	{ "{kernel,kprobe,module(\"NAME\"),kprobe.module(\"NAME\")}.function(\"NAME\")"
	  "{,.call,.return,.return.maxactive(N)}",
	  find_kernel_function },
	{ NULL, NULL },
};

const struct point_family kernel_function_family = {
	.forms = kernel_function_forms,
	.list_variables = list_function_variables,
	.load = load_kernel_functions,
	.parts = "enter_kprobe enter_trampoline",
	.return_parts = "kernel_calls save_kernel_call enter_kernel_return",
	.names_function = true,
};
