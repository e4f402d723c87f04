#include "probe/parallel_load.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>

#include "base/file.h"
#include "base/text.h"
#include "base/thread.h"
#include "bpf/abi/control.h"
#include "probe/btf_image.h"
#include "probe/loading.h"
#include "probe/relays.h"

enum {
	LOG_BYTES = 16 << 20,
};

/* What the kernel needs to know of the programs in one kind of section. */
static const struct hook_kind {
	const char *section;
	/* With the hook's name, that of the type which describes it. */
	const char *type_prefix;
	uint32_t type_kind;
	enum bpf_attach_type attach_type;
	uint32_t flags;
	bool is_preemptible;
} hook_kinds[] = {
	{ TRACEPOINT_SECTION, "btf_trace_", BTF_KIND_TYPEDEF, BPF_TRACE_RAW_TP, 0, false },
	{ PREEMPTIBLE_SECTION, "btf_trace_", BTF_KIND_TYPEDEF, BPF_TRACE_RAW_TP, 0, true },
	{ ITERATOR_SECTION, "bpf_iter_", BTF_KIND_FUNC, BPF_TRACE_ITER, 0, false },
	{ SLEEPING_ITERATOR_SECTION, "bpf_iter_", BTF_KIND_FUNC, BPF_TRACE_ITER, BPF_F_SLEEPABLE,
	  false },
};

/* In the order of enum kfunc_stand_in. */
static const char *const kfuncs[] = { "bpf_rdonly_cast", "bpf_preempt_disable",
				      "bpf_preempt_enable" };

struct loading {
	struct bpf_program *stand_in;
	const char *name;
	/* Copies, since libbpf frees its own as soon as any program fails. */
	struct buffer instructions;
	struct buffer functions;
	struct buffer lines;
	struct bpf_prog_load_opts options;
	pthread_t thread;
	bool is_running;
	bool needs_relays;
	struct relays *relays;
	/* Or a negative errno. */
	int program_fd;
	int link_fd;
};

struct parallel_load {
	const struct btf_image *kernel;
	uint32_t kfunc_ids[ARRAY_LENGTH(kfuncs)];
	int handlers[ARRAY_LENGTH(hook_kinds)];
	VECTOR(struct loading *) programs;
	bool is_detached;
};

static int ask_kernel(struct loading *loading)
{
	return bpf_prog_load(BPF_PROG_TYPE_TRACING, loading->name, PROGRAM_LICENSE,
			     (const void *)loading->instructions.items,
			     loading->instructions.count / sizeof(struct bpf_insn),
			     &loading->options);
}

static void show_verifier_log(struct loading *loading)
{
	AUTO_FREE char *log = must_calloc(LOG_BYTES, 1);
	int fd;

	loading->options.log_buf = log;
	loading->options.log_size = LOG_BYTES;
	loading->options.log_level = 1;
	fd = ask_kernel(loading);
	file_close(&fd);
	fprintf(stderr, "the verifier's log of %s:\n%s", loading->name, log);
}

static void load_relays(struct loading *loading)
{
	struct hook hook = { BPF_PROG_TYPE_TRACING, loading->options.expected_attach_type,
			     loading->options.attach_btf_id, 0, true };
	int code;

	loading->relays = relays_load(&hook, loading->program_fd, lifecycle_relay_count());
	if (loading->relays)
		return;
	code = errno;
	file_close(&loading->program_fd);
	loading->program_fd = -code;
}

static void *load_program(void *context)
{
	struct loading *loading = context;

	loading->program_fd = ask_kernel(loading);
	if (loading->program_fd < 0 && is_debugging_bpf())
		show_verifier_log(loading);
	if (loading->program_fd >= 0 && loading->needs_relays)
		load_relays(loading);
	return NULL;
}

static struct loading *copy_request(struct bpf_program *program,
				    const struct bpf_prog_load_opts *options)
{
	struct loading *loading = must_calloc(1, sizeof(*loading));
	size_t count = bpf_program__insn_cnt(program);

	loading->stand_in = program;
	loading->name = bpf_program__name(program);
	loading->link_fd = -1;
	/* The installed libbpf may be older or newer than its header was. */
	memcpy(&loading->options, options, MIN(options->sz, sizeof(*options)));
	loading->options.sz = MIN(options->sz, sizeof(*options));
	buffer_append(&loading->instructions, bpf_program__insns(program),
		      count * sizeof(struct bpf_insn));
	buffer_append(&loading->functions, options->func_info,
		      (size_t)options->func_info_cnt * options->func_info_rec_size);
	buffer_append(&loading->lines, options->line_info,
		      (size_t)options->line_info_cnt * options->line_info_rec_size);
	loading->options.func_info = loading->functions.items;
	loading->options.line_info = loading->lines.items;
	return loading;
}

/* If the kernel lacks the hook, the id is 0, which it refuses. */
static void aim_at_hook(struct loading *loading, const char *section,
			const struct btf_image *kernel)
{
	struct bpf_prog_load_opts *options = &loading->options;
	const struct hook_kind *kind = hook_kinds;
	AUTO_FREE char *type_name = NULL;

	while (!text_starts_with(section, kind->section))
		kind++;
	type_name = must_format("%s%s", kind->type_prefix, section + strlen(kind->section));
	options->attach_btf_id = btf_image_find(kernel, kind->type_kind, type_name);
	options->expected_attach_type = kind->attach_type;
	options->prog_flags |= kind->flags;
	loading->needs_relays = kind->is_preemptible && kernel_preempts_tracepoints();
}

/* The verifier accepts an id of 0 in code that cannot be reached. */
static void resolve_kfuncs(struct buffer *instructions, const uint32_t *ids)
{
	struct bpf_insn *end = (void *)(instructions->items + instructions->count);

	for (struct bpf_insn *each = (void *)instructions->items; each < end; each++) {
		uint32_t index = (uint32_t)each->imm - CAST_STAND_IN;

		if (each->code == (BPF_JMP | BPF_CALL) && index < ARRAY_LENGTH(kfuncs)) {
			each->src_reg = BPF_PSEUDO_KFUNC_CALL;
			each->imm = (int32_t)ids[index];
		}
	}
}

static int divert(struct bpf_program *program, struct bpf_prog_load_opts *options, long cookie)
{
	struct parallel_load *load = (struct parallel_load *)cookie;
	struct loading *loading = copy_request(program, options);
	struct bpf_insn stand_in[] = { { .code = BPF_ALU64 | BPF_MOV | BPF_K },
				       { .code = BPF_JMP | BPF_EXIT } };
	struct error err;

	vector_push(&load->programs, loading);
	resolve_kfuncs(&loading->instructions, load->kfunc_ids);
	aim_at_hook(loading, bpf_program__section_name(program), load->kernel);
	loading->is_running =
		!thread_start(&loading->thread, "bpfprof-load", 0, load_program, loading, &err);
	if (!loading->is_running)
		load_program(loading);
	options->func_info_cnt = 0;
	options->line_info_cnt = 0;
	return bpf_program__set_insns(program, stand_in, ARRAY_LENGTH(stand_in));
}

struct parallel_load *parallel_load_new(const struct btf_image *kernel)
{
	struct parallel_load *load = must_calloc(1, sizeof(*load));
	LIBBPF_OPTS(libbpf_prog_handler_opts, options, .cookie = (long)load,
		    .prog_prepare_load_fn = divert);

	load->kernel = kernel;
	for (size_t index = 0; index < ARRAY_LENGTH(kfuncs); index++)
		load->kfunc_ids[index] = btf_image_find(kernel, BTF_KIND_FUNC, kfuncs[index]);
	/* Left for good: libbpf 1.1 keeps a freed pointer once its last handler is gone. */
	libbpf_register_prog_handler("unused", BPF_PROG_TYPE_UNSPEC, 0, NULL);
	/* The type is the stand-in's. For the real one's, libbpf would parse the kernel's BTF. */
	for (size_t index = 0; index < ARRAY_LENGTH(hook_kinds); index++)
		load->handlers[index] = libbpf_register_prog_handler(
			hook_kinds[index].section, BPF_PROG_TYPE_RAW_TRACEPOINT, 0, &options);
	return load;
}

uint32_t parallel_load_word_type(const struct parallel_load *load)
{
	return load->kfunc_ids[0] ? btf_image_find(load->kernel, BTF_KIND_STRUCT, "pt_regs") : 0;
}

int parallel_load_finish(struct parallel_load *load)
{
	int result = 0;

	vector_for_each(entry, &load->programs) {
		struct loading *loading = *entry;

		if (loading->is_running)
			pthread_join(loading->thread, NULL);
		loading->is_running = false;
		bpf_program__unload(loading->stand_in);
		result = MIN(result, loading->program_fd);
	}
	return result;
}

static int attach(struct loading *loading)
{
	if (loading->relays)
		return relays_attach(loading->relays, NULL);
	if (loading->options.expected_attach_type == BPF_TRACE_ITER)
		loading->link_fd = bpf_link_create(loading->program_fd, 0, BPF_TRACE_ITER, NULL);
	else
		loading->link_fd = bpf_raw_tracepoint_open(NULL, loading->program_fd);
	return MIN(loading->link_fd, 0);
}

int parallel_load_attach(struct parallel_load *load)
{
	int result = 0;

	for (size_t index = 0; index < load->programs.count && !result; index++)
		result = attach(load->programs.items[index]);
	return result;
}

void parallel_load_detach(struct parallel_load *load)
{
	vector_for_each(entry, &load->programs) {
		if ((*entry)->relays)
			relays_detach((*entry)->relays);
		file_close(&(*entry)->link_fd);
	}
	load->is_detached = true;
}

uint64_t parallel_load_misses(const struct parallel_load *load, const struct bpf_program *program)
{
	vector_for_each(entry, &load->programs) {
		const struct loading *loading = *entry;

		if (loading->stand_in != program)
			continue;
		if (!loading->relays)
			return program_misses(loading->program_fd);
		return load->is_detached ? relays_last_misses(loading->relays)
					 : relays_misses(loading->relays);
	}
	return 0;
}

int parallel_load_link_fd(const struct parallel_load *load, const struct bpf_program *program)
{
	vector_for_each(entry, &load->programs) {
		if ((*entry)->stand_in == program)
			return (*entry)->link_fd;
	}
	return -1;
}

void parallel_load_free(struct parallel_load *load)
{
	if (!load)
		return;
	parallel_load_finish(load);
	vector_for_each(entry, &load->programs) {
		struct loading *loading = *entry;

		relays_free(loading->relays);
		file_close(&loading->link_fd);
		file_close(&loading->program_fd);
		buffer_free(&loading->instructions);
		buffer_free(&loading->functions);
		buffer_free(&loading->lines);
		free(loading);
	}
	vector_free(&load->programs);
	for (size_t index = 0; index < ARRAY_LENGTH(hook_kinds); index++)
		libbpf_unregister_prog_handler(load->handlers[index]);
	free(load);
}
