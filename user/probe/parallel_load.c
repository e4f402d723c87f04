#include "probe/parallel_load.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>

#include "base/file.h"
#include "base/thread.h"
#include "bpf/control.h"
#include "probe/loading.h"

struct loading {
	const char *name;
	/* Copies, since libbpf frees its own as soon as any program fails. */
	struct buffer instructions;
	struct buffer functions;
	struct buffer lines;
	struct bpf_prog_load_opts options;
	pthread_t thread;
	bool is_running;
	/* Or a negative errno. */
	int program_fd;
	int link_fd;
};

struct parallel_load {
	int handler;
	VECTOR(struct loading *) programs;
};

static void *load_program(void *context)
{
	struct loading *loading = context;

	loading->program_fd = bpf_prog_load(BPF_PROG_TYPE_TRACING, loading->name, PROGRAM_LICENSE,
					    (const void *)loading->instructions.items,
					    loading->instructions.count / sizeof(struct bpf_insn),
					    &loading->options);
	return NULL;
}

static struct loading *start_loading(const struct bpf_program *program,
				     const struct bpf_prog_load_opts *options)
{
	struct loading *loading = must_calloc(1, sizeof(*loading));
	size_t count = bpf_program__insn_cnt(program);
	struct error err;

	loading->name = bpf_program__name(program);
	loading->link_fd = -1;
	/* The installed libbpf may be older or newer than its header was. */
	memcpy(&loading->options, options, LESSER(options->sz, sizeof(*options)));
	loading->options.sz = LESSER(options->sz, sizeof(*options));
	buffer_append(&loading->instructions, bpf_program__insns(program),
		      count * sizeof(struct bpf_insn));
	buffer_append(&loading->functions, options->func_info,
		      (size_t)options->func_info_cnt * options->func_info_rec_size);
	buffer_append(&loading->lines, options->line_info,
		      (size_t)options->line_info_cnt * options->line_info_rec_size);
	loading->options.func_info = loading->functions.items;
	loading->options.line_info = loading->lines.items;
	loading->is_running =
		!thread_start(&loading->thread, "bpfprof-load", 0, load_program, loading, &err);
	if (!loading->is_running)
		load_program(loading);
	return loading;
}

static int divert(struct bpf_program *program, struct bpf_prog_load_opts *options, long cookie)
{
	struct parallel_load *load = (struct parallel_load *)cookie;
	struct bpf_insn stand_in[] = { { .code = BPF_ALU64 | BPF_MOV | BPF_K },
				       { .code = BPF_JMP | BPF_EXIT } };

	vector_push(&load->programs, start_loading(program, options));
	/* Only libbpf's own attempt shows the verifier's reasons. */
	if (is_debugging_bpf())
		return 0;
	options->func_info_cnt = 0;
	options->line_info_cnt = 0;
	return bpf_program__set_insns(program, stand_in, ARRAY_LENGTH(stand_in));
}

struct parallel_load *parallel_load_new(void)
{
	struct parallel_load *load = must_calloc(1, sizeof(*load));
	LIBBPF_OPTS(libbpf_prog_handler_opts, options, .cookie = (long)load,
		    .prog_prepare_load_fn = divert);

	/* Left for good: libbpf 1.1 keeps a freed pointer once its last handler is gone. */
	libbpf_register_prog_handler("unused", BPF_PROG_TYPE_UNSPEC, 0, NULL);
	load->handler = libbpf_register_prog_handler(PARALLEL_SECTION, BPF_PROG_TYPE_TRACING,
						     BPF_TRACE_RAW_TP, &options);
	return load;
}

int parallel_load_finish(struct parallel_load *load)
{
	int result = 0;

	vector_for_each(entry, &load->programs) {
		struct loading *loading = *entry;

		if (loading->is_running)
			pthread_join(loading->thread, NULL);
		loading->is_running = false;
		result = LESSER(result, loading->program_fd);
	}
	return result;
}

int parallel_load_attach(struct parallel_load *load)
{
	vector_for_each(entry, &load->programs) {
		struct loading *loading = *entry;

		loading->link_fd = bpf_raw_tracepoint_open(NULL, loading->program_fd);
		if (loading->link_fd < 0)
			return -errno;
	}
	return 0;
}

void parallel_load_free(struct parallel_load *load)
{
	if (!load)
		return;
	parallel_load_finish(load);
	vector_for_each(entry, &load->programs) {
		struct loading *loading = *entry;

		file_close(&loading->link_fd);
		file_close(&loading->program_fd);
		buffer_free(&loading->instructions);
		buffer_free(&loading->functions);
		buffer_free(&loading->lines);
		free(loading);
	}
	vector_free(&load->programs);
	libbpf_unregister_prog_handler(load->handler);
	free(load);
}
