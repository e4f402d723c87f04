/* Tracepoints and kernel functions, as BTF lists them. */
#include <bpf/bpf.h>
#include <bpf/btf.h>
#include <errno.h>
#include <fnmatch.h>
#include <glob.h>

#include "base/file.h"
#include "base/text.h"
#include "binary/kallsyms.h"
#include "probe/diagnosis.h"
#include "script/points/family.h"
#include "script/runtime/runtime.h"

#define TRACEPOINT_PREFIX "btf_trace_"
#define TRACEFS_EVENTS "/sys/kernel/tracing/events"

struct search {
	const struct match *match;
	struct nearest pattern;
	/* A glob for the module or for the tracepoint's system; NULL for any. */
	const char *owner;
	/* Hashes of the names that were added: static functions may share one. */
	struct hash_map added;
};

static bool is_in_system(const char *system, const char *name)
{
	AUTO_FREE char *pattern = must_format(TRACEFS_EVENTS "/%s/%s", system, name);
	glob_t found;
	bool exists = !glob(pattern, GLOB_NOSORT, NULL, &found);

	globfree(&found);
	return exists;
}

static void add_tracepoint(void *context, const struct kernel_entry *entry)
{
	struct search *search = context;
	struct point point = { .kind = POINT_TRACEPOINT,
			       .is_from_wildcard = has_wildcard(search->pattern.wanted),
			       .kernel.module = entry->module };

	if (!text_starts_with(entry->name, TRACEPOINT_PREFIX))
		return;
	point.symbol = entry->name + strlen(TRACEPOINT_PREFIX);
	if (!name_matches(&search->pattern, point.symbol) ||
	    (search->owner && !is_in_system(search->owner, point.symbol)))
		return;
	match_add(search->match, &point, "trace");
}

int find_tracepoint(const struct match *match, struct error *err)
{
	const char *whole = match_argument(match, "trace")->string;
	const char *colon = strchr(whole, ':');
	AUTO_FREE char *system = must_format("%.*s", colon ? (int)(colon - whole) : 0, whole);
	struct search search = { .match = match, .pattern.wanted = colon ? colon + 1 : whole };
	struct kernel_types *types = &match->points->types;
	size_t before = match->found->points.count;

	/* Names are unique, so the system only matters to a wildcard. */
	if (*system && strcmp(system, "*") != 0 && has_wildcard(search.pattern.wanted))
		search.owner = system;
	if (search.owner && !is_in_system("*", "enable"))
		return error_set(err, ENOTSUP,
				 "only tracefs knows which system a tracepoint belongs to\n"
				 "  mount it at /sys/kernel/tracing, or match by name: \"%s_*\"",
				 system);
	if (kernel_types_open(types, err))
		return -err->code;
	kernel_types_visit(types, BTF_KIND_TYPEDEF, false, add_tracepoint, &search);
	if (match->found->points.count == before || has_wildcard(search.pattern.wanted))
		kernel_types_visit(types, BTF_KIND_TYPEDEF, true, add_tracepoint, &search);
	if (match->found->points.count > before)
		return 0;
	error_set(err, ENOENT, "this kernel has no tracepoint \"%s\"", whole);
	return nearest_suggest(&search.pattern, err);
}

static void add_function(struct search *search, const struct kernel_entry *entry)
{
	struct point point = {
		.kind = POINT_KERNEL_FUNCTION,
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
	AUTO_CLOSE int program = bpf_prog_load(BPF_PROG_TYPE_TRACING, NULL, "Dual MIT/GPL", nothing,
					       ARRAY_LENGTH(nothing), &options);

	return program >= 0;
}

/* Where the kernel allows neither way, the points do not exist, so that `?` and `!` can act. */
static int check_functions_allowed(struct points *points, struct error *err)
{
	struct error unprivileged;

	if (points->kernel_functions == FUNCTIONS_UNTRIED) {
		bool allowed = points->is_listing || perf_source_type("kprobe") >= 0 ||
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

int find_kernel_function(const struct match *match, struct error *err)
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

/* The functions that call a tracepoint's probes are the ones that keep its parameters' names. */
static uint32_t find_tracepoint_caller(struct kernel_types *types, const char *name)
{
	AUTO_FREE char *iterator = must_format("__traceiter_%s", name);
	AUTO_FREE char *stub = must_format("__probestub_%s", name);
	uint32_t function = kernel_types_find_kind(types, BTF_KIND_FUNC, iterator);

	return function ? function : kernel_types_find_kind(types, BTF_KIND_FUNC, stub);
}

void list_kernel_parameters(struct points *points, const struct point *point,
			    struct context_variable_list *found)
{
	bool is_tracepoint = point->kind == POINT_TRACEPOINT;
	uint32_t function = is_tracepoint ? find_tracepoint_caller(&points->types, point->symbol)
					  : point->kernel.function;
	struct kernel_prototype prototype = { .has_result = true, .result = C_TYPE_LONG };

	if (function)
		prototype = kernel_types_prototype(&points->types, function);
	else
		found->gap = "the kernel's BTF does not describe it";
	/* A tracepoint's first is the probe's own data, and each of the others takes one word. */
	for (size_t index = is_tracepoint; index < prototype.parameters.members.count; index++) {
		const struct c_member *parameter = &prototype.parameters.members.items[index];
		struct c_type type = kernel_types_describe(&points->types, parameter->type);
		struct context_variable variable = {
			.name = parameter->name,
			.type = parameter->type,
			.slot = is_tracepoint ? SLOT_IN_CONTEXT((index - 1) * sizeof(uint64_t))
					      : SLOT_IN_EVENT(parameter->bit_offset),
			.is_parameter = true,
		};

		if (!is_tracepoint && (parameter->bit_offset >= REGISTER_ARGUMENTS ||
				       type.bytes > 2 * sizeof(uint64_t))) {
			found->gap = "only those that travel in registers can be read";
			break;
		}
		/* A struct that is passed by value has no address to follow. */
		if (type.kind == C_STRUCT)
			variable.type = integer_type(LESSER(type.bytes, sizeof(uint64_t)), false);
		vector_push(&found->variables, variable);
	}
	if (point->is_return && prototype.has_result) {
		struct context_variable result = { .name = "return",
						   .type = prototype.result,
						   .slot = SLOT_IN_EVENT(VALUE_RESULT) };

		vector_push(&found->variables, result);
	}
	vector_free(&prototype.parameters.members);
}
