#include "probe/probe.h"

#include <errno.h>

#include "base/clock.h"
#include "base/file.h"
#include "binary/kallsyms.h"
#include "bpf/abi/ticks.h"
#include "probe/backend.h"
#include "probe/diagnosis.h"
#include "probe/order.h"

struct probe {
	struct probe_abilities abilities;
	struct drain *drain;
	struct backend *backend;
	struct order order;
	uint64_t delivered_until;
	struct probe_listener *listener;
};

static int open_backend(struct probe *probe, const struct probe_options *options, struct error *err)
{
	probe->drain = drain_new(err);
	if (!probe->drain)
		return -err->code;
	if (probe->abilities.uses_bpf)
		probe->backend = bpf_backend_open(options, &probe->abilities, probe->drain, err);
	else
		probe->backend = task_backend_open(options, &probe->abilities, probe->drain, err);
	if (probe->backend)
		return 0;
	drain_free(probe->drain);
	probe->drain = NULL;
	return -err->code;
}

static int open_with_bpf(struct probe *probe, const struct probe_options *options,
			 const struct warner *warner, struct error *err)
{
	const char *why_not;

	if (check_bpf_prerequisites(err))
		return -err->code;
	probe->abilities.kernel_text_start = kallsyms_text_start();
	why_not = why_no_kernel_stacks(probe->abilities.kernel_text_start);
	probe->abilities.uses_bpf = true;
	probe->abilities.kernel_stacks = !why_not;
	if (open_backend(probe, options, err))
		return -err->code;
	if (why_not && options->rate_hz)
		warnf(warner, "recording user space only: %s", why_not);
	return 0;
}

/* A message's cause and fix, on one line. */
static char *on_one_line(const char *message)
{
	struct buffer line = { 0 };

	for (; *message; message++) {
		if (*message != '\n') {
			vector_push(&line, *message);
			continue;
		}
		buffer_printf(&line, "; ");
		message += strspn(message + 1, " ");
	}
	return buffer_text(&line);
}

/* `err` says why BPF could not be used. */
static int open_without_bpf(struct probe *probe, const struct probe_options *options,
			    const struct warner *warner, struct error *err)
{
	bool was_refused = err->code == EPERM || err->code == ENOTSUP;
	AUTO_FREE char *reason = on_one_line(err->message);

	if (!was_refused || !options->rate_hz || options->memory ||
	    target_is_system_wide(options->target->request))
		return -err->code;
	probe->abilities.uses_bpf = false;
	probe->abilities.kernel_stacks = false;
	if (open_backend(probe, options, err))
		return -err->code;
	warnf(warner, "recording without kernel time, wait stacks or wakers: %s", reason);
	return 0;
}

/* From 3% to 5% of the ticks are surplus, unless the kernel would throttle such a clock. */
static void choose_clock(struct probe_abilities *abilities, uint64_t rate_hz)
{
	uint64_t share = TICK_SHARE_ONE * 3 / 100 + hash_start(clock_now()) % (TICK_SHARE_ONE / 50);
	struct error too_fast;

	if (!rate_hz)
		return;
	if (check_sample_rate(rate_hz + rate_hz / 16, &too_fast))
		share = 0;
	abilities->period_ns = NS_PER_SECOND / rate_hz;
	abilities->tick_ns = abilities->period_ns - abilities->period_ns * share / TICK_SHARE_ONE;
	abilities->surplus_tick_share = share;
}

struct probe *probe_open(const struct probe_options *options, const struct warner *warner,
			 struct error *err)
{
	struct probe *probe = must_calloc(1, sizeof(*probe));
	long frame_limit = file_read_number(MAX_STACK_PATH, KERNEL_MAX_FRAMES);

	choose_clock(&probe->abilities, options->rate_hz);
	probe->abilities.kernel_frame_limit = MAX(MIN(frame_limit, KERNEL_MAX_FRAMES), 1);
	raise_soft_limits();
	if (check_sample_rate(options->rate_hz, err) ||
	    (open_with_bpf(probe, options, warner, err) &&
	     open_without_bpf(probe, options, warner, err))) {
		probe_free(probe);
		return NULL;
	}
	return probe;
}

const struct probe_abilities *probe_abilities(const struct probe *probe)
{
	return &probe->abilities;
}

struct table_store *probe_tables(struct probe *probe)
{
	return probe->backend->tables;
}

struct side_walkers *probe_side_walkers(struct probe *probe)
{
	return probe->backend->side_walkers;
}

struct kernel_names *probe_kernel_names(struct probe *probe)
{
	return probe->backend->kernel_names;
}

uint64_t probe_stack_cache_hits(const struct probe *probe)
{
	return probe->backend->stack_cache_hits ? *probe->backend->stack_cache_hits : 0;
}

const struct bpf_object *probe_object(const struct probe *probe)
{
	return probe->backend->object;
}

uint64_t probe_now(const struct probe *probe)
{
	return drain_now(probe->drain);
}

int probe_start(struct probe *probe, struct error *err)
{
	return probe->backend->start(probe->backend, err);
}

static void deliver_perf_record(struct probe *probe, const struct perf_event_header *record,
				uint64_t time)
{
	struct probe_listener *listener = probe->listener;

	if (record->type == PERF_RECORD_MMAP2) {
		struct code_mapping mapping = perf_record_mapping(record);

		/* Mappings come in bursts, and a file must be opened while its process lives. */
		if (listener->mapped(listener, perf_record_pid(record), &mapping, time))
			drain_alert(probe->drain);
	}
	if (record->type == PERF_RECORD_COMM && record->misc & PERF_RECORD_MISC_COMM_EXEC)
		listener->unmapped_all(listener, perf_record_pid(record), time);
	if (record->type == PERF_RECORD_THROTTLE)
		listener->note(listener,
			       "the kernel throttled sampling, so some samples are missing; "
			       "lower -F, or raise kernel.perf_event_max_sample_rate");
	probe->backend->translate(probe->backend, record, time, listener);
}

static void deliver_item(void *context, const struct item *item)
{
	struct probe *probe = context;
	struct probe_listener *listener = probe->listener;
	const void *payload = item->payload;
	const struct loss_item *loss = payload;
	size_t size = item->size;

	switch (item->kind) {
	case ITEM_BPF_RECORD:
		if (probe->backend->restore)
			payload = probe->backend->restore(probe->backend, item, &size);
		listener->record(listener, payload, size, item->time);
		break;
	case ITEM_PERF_RECORD:
		deliver_perf_record(probe, payload, item->time);
		break;
	case ITEM_LOSS:
		listener->lost(listener, loss->kind, loss->count, loss->since, item->time);
		break;
	default:
		listener->note(listener, payload);
	}
}

bool probe_deliver(struct probe *probe, struct probe_listener *listener)
{
	struct batch *batch = drain_take(probe->drain);

	if (!batch)
		return false;
	probe->listener = listener;
	if (batch->watermark != UINT64_MAX)
		probe->delivered_until = batch->watermark;
	order_add(&probe->order, batch, deliver_item, probe);
	return true;
}

uint64_t probe_delivered_until(const struct probe *probe)
{
	return probe->delivered_until;
}

bool probe_catch_up(struct probe *probe)
{
	return drain_catch_up(probe->drain);
}

void probe_stop(struct probe *probe)
{
	probe->backend->stop(probe->backend);
	drain_stop(probe->drain);
}

void probe_free(struct probe *probe)
{
	if (!probe)
		return;
	drain_free(probe->drain);
	if (probe->backend)
		probe->backend->free(probe->backend);
	order_free(&probe->order);
	free(probe);
}
