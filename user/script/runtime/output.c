/* The script's output, and the ring through which event handlers send theirs unformatted. */
#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <unistd.h>

#include "base/file.h"
#include "probe/diagnosis.h"
#include "script/runtime/format.h"
#include "script/runtime/interpreter.h"

void output_write(struct runtime *runtime, const struct buffer *text)
{
	if (!text->count || runtime->output_error)
		return;
	if (fwrite(text->items, 1, text->count, runtime->options.output) != text->count)
		runtime->output_error = errno ? errno : EIO;
}

void output_flush(struct runtime *runtime)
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
	output_write(runtime, &runtime->line);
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

void output_drain(struct runtime *runtime)
{
	if (!runtime->ring)
		return;
	runtime->drain_bytes_left = runtime->ring_bytes;
	__atomic_store_n(&runtime->shared.state->reader_is_woken, 0, __ATOMIC_SEQ_CST);
	ring_buffer__consume(runtime->ring);
}

int output_open(struct runtime *runtime, struct error *err)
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

void output_close(struct runtime *runtime)
{
	ring_buffer__free(runtime->ring);
	file_close(&runtime->ring_fd);
	buffer_free(&runtime->line);
}
