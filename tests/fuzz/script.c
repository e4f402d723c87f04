/* A script's text, through the compiler, the code generator and the linker, and then the
 * interpreter. The kernel is made up: it has a few types, its maps are files, and it runs nothing.
 */
#include <bpf/bpf.h>
#include <bpf/btf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

#include "lang/compile.h"
#include "script/builtins/builtins.h"
#include "script/builtins/row.h"
#include "script/library/library.h"
#include "script/script.h"
#include "tests/fuzz/fuzz.h"

#if LIBBPF_MAJOR_VERSION == 1 && LIBBPF_MINOR_VERSION < 2
#define LOAD_OPTIONS const struct bpf_prog_load_opts
#else
#define LOAD_OPTIONS struct bpf_prog_load_opts
#endif

/* These replace libbpf's functions. */

int bpf_map_create(enum bpf_map_type type, const char *name, __u32 key_size, __u32 value_size,
		   __u32 max_entries, const struct bpf_map_create_opts *options)
{
	int fd = memfd_create(name, 0);

	(void)options;
	assert(max_entries && (type == BPF_MAP_TYPE_RINGBUF || (key_size && value_size)));
	return ftruncate(fd, (off_t)(value_size + sizeof(uint64_t)) * max_entries) ? -errno : fd;
}

int bpf_map_update_elem(int fd, const void *key, const void *value, __u64 flags)
{
	(void)fd, (void)key, (void)value, (void)flags;
	return 0;
}

int bpf_map_lookup_elem(int fd, const void *key, void *value)
{
	(void)fd, (void)key, (void)value;
	return -ENOENT;
}

struct ring_buffer *ring_buffer__new(int fd, ring_buffer_sample_fn take, void *context,
				     const struct ring_buffer_opts *options)
{
	(void)fd, (void)take, (void)options;
	return context;
}

void ring_buffer__free(struct ring_buffer *ring)
{
	(void)ring;
}

int btf__load_into_kernel(struct btf *types)
{
	(void)types;
	return 0;
}

int bpf_prog_test_run_opts(int fd, struct bpf_test_run_opts *options)
{
	(void)fd, (void)options;
	return 0;
}

/* The verifier's first pass: each jump and call lands on an instruction, and registers exist. */
int bpf_prog_load(enum bpf_prog_type type, const char *name, const char *license,
		  const struct bpf_insn *code, size_t count, LOAD_OPTIONS *options)
{
	(void)type, (void)license, (void)options;
	for (size_t at = 0; at < count; at++) {
		bool is_call = code[at].code == (BPF_JMP | BPF_CALL);
		size_t next = at + 1 + (is_call ? code[at].imm : code[at].off);

		assert(code[at].dst_reg <= STACK && code[at].src_reg <= STACK);
		if (BPF_CLASS(code[at].code) == BPF_JMP && BPF_OP(code[at].code) != BPF_EXIT &&
		    (!is_call || code[at].src_reg == BPF_PSEUDO_CALL))
			assert(next < count && code[next].code);
	}
	return memfd_create(name, 0);
}

static struct btf *make_kernel_types(void)
{
	enum {
		INT = 1,
		CHAR,
		NAME,
		TASK_POINTER,
		TASK,
		PROTOTYPE
	};
	struct btf *btf = btf__new_empty();

	btf__add_int(btf, "int", 4, BTF_INT_SIGNED);
	btf__add_int(btf, "char", 1, BTF_INT_SIGNED);
	btf__add_array(btf, INT, CHAR, 16);
	btf__add_ptr(btf, TASK);
	btf__add_struct(btf, "task_struct", 48);
	btf__add_field(btf, "pid", INT, 0, 0);
	btf__add_field(btf, "tgid", INT, 32, 0);
	btf__add_field(btf, "comm", NAME, 64, 0);
	btf__add_field(btf, "real_parent", TASK_POINTER, 192, 0);
	btf__add_field(btf, "group_leader", TASK_POINTER, 256, 0);
	btf__add_field(btf, "prio", INT, 323, 9);
	btf__add_func_proto(btf, INT);
	btf__add_func_param(btf, "count", INT);
	btf__add_func_param(btf, "p", TASK_POINTER);
	btf__add_func(btf, "work", BTF_FUNC_STATIC, PROTOTYPE);
	btf__add_func(btf, "__traceiter_sched_wakeup", BTF_FUNC_STATIC, PROTOTYPE);
	btf__add_typedef(btf, "btf_trace_sched_wakeup", TASK_POINTER);
	btf__add_enum(btf, "kind", 4);
	btf__add_enum_value(btf, "FIRST", 1);
	return btf;
}

static const struct environment *real_environment(void *points)
{
	return &((struct points *)points)->environment;
}

/* Keeps a script away from this machine's processes, files and symbols. */
static int find_harmless_points(void *points, const struct point_pattern *pattern,
				struct point_list *found, struct error *err)
{
	for (size_t index = 0; index < pattern->count; index++) {
		const struct point_component *given = &pattern->components[index];
		const char *text = given->argument.string ? given->argument.string : "";
		bool may_be_process = !strcmp(given->name, "process") || strchr(given->name, '*');

		if ((given->has_argument && may_be_process) || strchr(text, ':') ||
		    !strcmp(given->name, "library") ||
		    (!strcmp(given->name, "function") && strcmp(text, "work") != 0))
			return error_set(err, ENOENT, "not here");
	}
	return real_environment(points)->find_points(points, pattern, found, err);
}

static int find_any_variable(void *points, const char *name, uint64_t *address, uint32_t *type,
			     struct error *err)
{
	*address = 0x1000;
	return real_environment(points)->find_type(points, name, NULL, type, err);
}

static int find_any_type(void *points, const struct probe_point *point, const char *name,
			 const char *path, uint32_t *type, struct error *err)
{
	(void)point, (void)path;
	return real_environment(points)->find_type(points, name, NULL, type, err);
}

/* Without those that start a command, or that ask this machine's kernel when interpreted. */
static const struct primitive *harmless_primitive(void *unused, size_t index)
{
	static const char *const left_out[] = { "system", "symname", "__kernel_stack_text",
						"__kernel_address_text", "pid2task" };
	static const struct builtin task_id = { { "__task_id", "l", TYPE_LONG, true, NULL },
						interpret_zero,
						ROUTINE("id_of_task") };
	const struct primitive *primitive = builtin_primitive(unused, index);

	for (size_t at = 0; primitive && at < ARRAY_LENGTH(left_out); at++) {
		if (!strcmp(primitive->name, left_out[at]))
			return &task_id.primitive;
	}
	return primitive && !strcmp(primitive->name, "__task_id") ? &task_id.primitive : primitive;
}

static const struct routine *find_empty_routine(void *context, const char *name, bool is_helper,
						struct error *err)
{
	static struct bpf_insn code[] = { { BPF_JMP | BPF_CALL, .imm = SCRIPT_RUN_HELPER },
					  { .code = BPF_JMP | BPF_EXIT } };
	static struct linked_function function;
	static const struct routine routine = { "",
						{ code, ARRAY_LENGTH(code), 0 },
						{ &function, 1, 0 } };

	(void)context, (void)name, (void)is_helper, (void)err;
	return &routine;
}

static bool always(const struct ir_handler *handler)
{
	return handler;
}

static bool never(const struct ir_handler *handler)
{
	return !handler;
}

static void generate(struct runtime_options options, bool has_entry)
{
	struct error err;
	struct runtime *runtime = runtime_create(&options, &err);

	vector_for_each(handler, &options.program->handlers) {
		struct program_request request = { .handlers = (const struct ir_handler **)handler,
						   .handler_count = 1 };
		int fd;

		if (!runtime || !options.is_event(*handler))
			continue;
		request.entry = has_entry ? "entry" : NULL;
		request.has_arguments = has_entry;
		request.has_subject =
			has_entry && first_point_of(*handler)->family == &lifecycle_family;
		request.site = runtime_first_site(runtime, *handler);
		fd = runtime_load(runtime, &request, &err);
		if (fd < 0) {
			assert(strchr(err.message, '^') && !strstr(err.message, "this gives no"));
			break;
		}
		close(fd);
	}
	runtime_destroy(runtime);
}

static void interpret_every_handler(struct runtime_options options)
{
	struct runtime *runtime;
	struct error err;

	options.is_event = options.is_timer = never;
	options.output = fopen("/dev/null", "we");
	runtime = runtime_create(&options, &err);
	vector_for_each(handler, &options.program->handlers)
		runtime_run(runtime, *handler, (*handler)->sites.count - 1);
	runtime_report_losses(runtime);
	runtime_destroy(runtime);
	fclose(options.output);
}

static void run_both_back_ends(struct script *script, size_t choice)
{
	struct runtime_options options = script_runtime_options(script);

	options.find_routine = find_empty_routine;
	options.limits.max_action = 3;
	options.limits.max_map_entries = 20;
	options.limits.max_string_bytes = choice % 3 ? options.limits.max_string_bytes : 21;
	interpret_every_handler(options);
	if (choice % 4 == 0)
		options.is_event = always;
	generate(options, choice % 5);
}

void fuzz_one(struct slice input)
{
	static char *const arguments[] = { "7", "timer.s(1)", "a b\"" };
	struct script_options options = { .text = { "t", (const char *)input.next, input.left,
						    .is_library = false },
					  .limits = script_limits_default(),
					  .script_warnings = fuzz_warner,
					  .script_errors = fuzz_warner };
	struct script script = { .options = &options, .backtraces = backtraces_new(&fuzz_warner) };
	struct script_source library[LIBRARY_FILE_COUNT];
	struct environment environment;
	struct compile_request request = { &options.text,        library,   LIBRARY_FILE_COUNT,
					   &environment,         arguments, ARRAY_LENGTH(arguments),
					   .warner = fuzz_warner };
	AUTO_BUFFER struct buffer listing = { 0 };
	struct error err;

	script_library(library);
	script.points = points_new(&script.target, &fuzz_warner);
	script.points->kernel_functions = FUNCTIONS_ALLOWED;
	script.points->types.has_modules = true;
	vector_push(&script.points->types.all, (struct kernel_btf){ make_kernel_types(), NULL });
	buffer_printf(&script.points->config, "\nCONFIG_HZ=250\n");
	environment = script.points->environment;
	environment.find_points = find_harmless_points;
	environment.find_kernel_variable = find_any_variable;
	environment.find_user_type = find_any_type;
	environment.primitive = harmless_primitive;
	if (!memchr(options.text.text, ' ', input.left))
		compile_list_points(&request, true, &listing, &err);
	script.program = compile_script(&request, &err);
	if (script.program)
		run_both_back_ends(&script, input.left);
	else
		assert(err.code == EINVAL && *err.message);
	ir_program_free(script.program);
	backtraces_free(script.backtraces);
	points_free(script.points);
}
