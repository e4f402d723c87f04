/* The script's output, and the ring through which event handlers send theirs unformatted. */
#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <signal.h>
#include <spawn.h>
#include <unistd.h>

#include "base/file.h"
#include "probe/diagnosis.h"
#include "script/runtime/format.h"
#include "script/runtime/interpreter.h"

enum {
	MAX_HELD_BYTES = 16 << 20,
};

static void start_command(struct runtime *runtime, const char *command)
{
	char *words[] = { "sh", "-c", (char *)command, NULL };
	posix_spawnattr_t attributes;
	sigset_t signals;
	pid_t child;
	int failure;

	posix_spawnattr_init(&attributes);
	sigemptyset(&signals);
	posix_spawnattr_setsigmask(&attributes, &signals);
	sigaddset(&signals, SIGPIPE);
	posix_spawnattr_setsigdefault(&attributes, &signals);
	posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);
	failure = posix_spawn(&child, "/bin/sh", NULL, &attributes, words, environ);
	posix_spawnattr_destroy(&attributes);
	if (failure)
		warnf(&runtime->options.warnings, "system() cannot run /bin/sh: %s",
		      strerror(failure));
	else
		vector_push(&runtime->children, child);
}

/* All but OUTPUT_TEXT have a terminator. */
static void deliver(struct runtime *runtime, enum output_kind kind, const char *bytes,
		    size_t length)
{
	if (kind == OUTPUT_TEXT) {
		if (!runtime->output_error &&
		    fwrite(bytes, 1, length, runtime->options.output) != length)
			runtime->output_error = errno ? errno : EIO;
		return;
	}
	printer_flush(runtime);
	if (kind == OUTPUT_COMMAND)
		start_command(runtime, bytes);
	else
		warnf(kind == OUTPUT_ERROR ? &runtime->options.errors : &runtime->options.warnings,
		      "%s", bytes);
}

void runtime_hold_output(struct runtime *runtime)
{
	runtime->is_holding = true;
}

void runtime_release_output(struct runtime *runtime)
{
	struct slice held = slice_of(runtime->held.items, runtime->held.count);

	runtime->is_holding = false;
	while (held.left) {
		enum output_kind kind = slice_byte(&held);
		struct slice text = slice_take_sized(&held);

		deliver(runtime, kind, (const char *)text.next, text.left);
	}
	buffer_free(&runtime->held);
	printer_flush(runtime);
}

static void emit_output(struct runtime *runtime, enum output_kind kind, const char *bytes,
			size_t length)
{
	if (!runtime->is_holding) {
		deliver(runtime, kind, bytes, length);
		return;
	}
	vector_push(&runtime->held, kind);
	buffer_append_sized(&runtime->held, bytes, length);
	if (runtime->held.count > MAX_HELD_BYTES)
		runtime_release_output(runtime);
}

void printer_emit(struct runtime *runtime, enum output_kind kind, const char *text)
{
	emit_output(runtime, kind, text, strlen(text) + 1);
}

void printer_write(struct runtime *runtime, const struct buffer *text)
{
	if (text->count)
		emit_output(runtime, OUTPUT_TEXT, (const char *)text->items, text->count);
}

void printer_flush(struct runtime *runtime)
{
	if (!runtime->output_error && fflush(runtime->options.output))
		runtime->output_error = errno ? errno : EIO;
}

static struct ir_constant take_operand(struct slice *data, const struct ir_node *node)
{
	struct slice text;

	if (node->type == TYPE_LONG)
		return (struct ir_constant){ .number = (int64_t)slice_fixed(data, 8) };
	if (node->type == TYPE_STATISTIC)
		text = slice_take(data, node->variable->histogram.bucket_count * sizeof(uint64_t));
	else
		text = slice_take(data, strnlen((const char *)data->next, data->left) + 1);
	return (struct ir_constant){ .string = (const char *)text.next };
}

static void print_record(struct runtime *runtime, const struct output_record *record,
			 struct slice *data)
{
	struct ir_node *const *operand = record->node->operands + record->first_operand;

	runtime->line.count = 0;
	for (uint32_t i = 0; i < record->piece_count; i++) {
		const struct ir_format_piece *piece =
			&record->node->format->pieces[record->first_piece + i];
		uint32_t count = piece_operand_count(piece);
		struct ir_constant values[PIECE_MAX_OPERANDS] = { 0 };

		for (uint32_t taken = 0; taken < count; taken++, operand++) {
			if (taken + 1 < count || !piece_reads_memory(piece))
				values[taken] = take_operand(data, *operand);
			else
				values[taken].string =
					(const char *)slice_take(
						data,
						piece_memory_bytes(piece_precision(piece, values)))
						.next;
		}
		if (data->failed)
			break;
		format_piece(&runtime->line, piece, values, count ? operand[-1] : NULL,
			     &runtime->tokens);
	}
	printer_write(runtime, &runtime->line);
}

static void run_queued(struct runtime *runtime, const struct ir_node *node, struct slice *data)
{
	struct interpreter interpreter = { .runtime = runtime };
	struct keys arguments = { .count = node->count };
	AUTO_VALUE struct ir_constant result = { 0 };

	for (uint32_t i = 0; i < node->count; i++)
		arguments.parts[i] = take_operand(data, node->operands[i]);
	if (!data->failed && interpret_builtin(&interpreter, node, &arguments, &result))
		runtime_fail(runtime, node->position, interpreter.error);
	interpreter_free(&interpreter);
}

static int take_output(void *context, void *bytes, size_t length)
{
	struct runtime *runtime = context;
	struct slice data = slice_of(bytes, length);

	/* A shorter one only wakes the reader. */
	while (data.left >= sizeof(uint32_t)) {
		const struct output_record *record =
			&runtime->records.items[slice_fixed(&data, sizeof(uint32_t))];

		if (record->node->kind == IR_FORMAT)
			print_record(runtime, record, &data);
		else
			run_queued(runtime, record->node, &data);
	}
	runtime->drain_bytes_left -= (int64_t)length;
	return runtime->drain_bytes_left > 0 ? 0 : -EAGAIN;
}

void printer_drain(struct runtime *runtime)
{
	if (!runtime->ring)
		return;
	runtime->drain_bytes_left = runtime->ring_bytes;
	__atomic_store_n(&runtime->shared.state->reader_is_woken, 0, __ATOMIC_SEQ_CST);
	ring_buffer__consume(runtime->ring);
}

int printer_open(struct runtime *runtime, struct error *err)
{
	uint64_t wanted =
		runtime->plan.events_print ? runtime->options.limits.output_kib * 1024ULL : 0;

	runtime->ring_bytes = sysconf(_SC_PAGESIZE);
	while (runtime->ring_bytes < wanted)
		runtime->ring_bytes *= 2;
	runtime->ring_fd = bpf_map_create(BPF_MAP_TYPE_RINGBUF, "script_output", 0, 0,
					  runtime->ring_bytes, NULL);
	if (runtime->ring_fd < 0)
		return explain_bpf_failure("make room for", errno, err);
	runtime->ring = ring_buffer__new(runtime->ring_fd, take_output, runtime, NULL);
	return runtime->ring ? 0 : explain_bpf_failure("read from", errno, err);
}

void printer_close(struct runtime *runtime)
{
	ring_buffer__free(runtime->ring);
	file_close(&runtime->ring_fd);
	buffer_free(&runtime->line);
	buffer_free(&runtime->held);
}
