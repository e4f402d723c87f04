/* The two ways to watch a target, as probe.c sees them: BPF, and per-task perf events. */
#pragma once

#include "probe/perf_ring.h"
#include "probe/probe.h"

/* Embed one, and get back to the whole with CONTAINER_OF. */
struct backend {
	/* These five, and restore(), are NULL without BPF. */
	struct table_store *tables;
	struct side_walkers *side_walkers;
	struct kernel_names *kernel_names;
	const struct bpf_object *object;
	const uint64_t *stack_cache_hits;
	/* Turns on the events, starts the drain, and finds the tasks that already exist. */
	int (*start)(struct backend *backend, struct error *err);
	/* No new event is recorded after this. */
	void (*stop)(struct backend *backend);
	/* Expands a BPF record that refers to data in an earlier one. Takes them in order,
	 * on the delivering thread. The result and its size are valid until the next call. */
	const struct record_header *(*restore)(struct backend *backend, const struct item *item,
					       size_t *size);
	/* Sees every perf record, after probe.c has reported mappings and execs, on the
	 * delivering thread. */
	void (*translate)(struct backend *backend, const struct perf_event_header *record,
			  uint64_t time, struct probe_listener *listener);
	void (*free)(struct backend *backend);
};

/* Both add sources to the drain, which must stop before they are freed. */
struct backend *bpf_backend_open(const struct probe_options *options,
				 const struct probe_abilities *abilities, struct drain *drain,
				 struct error *err);
struct backend *task_backend_open(const struct probe_options *options,
				  const struct probe_abilities *abilities, struct drain *drain,
				  struct error *err);

/* The bits of a code address that remain when its pointer-authentication signature is removed. */
static inline uint64_t code_address_mask(void)
{
#ifdef ARCH_ARM64
	/* xpaclri strips x30, and does nothing on older CPUs. Bit 55 marks kernel addresses. */
	register uint64_t address __asm__("x30") = (1ULL << 55) - 1;

	__asm__("hint #7" : "+r"(address));
	return address;
#else
	return UINT64_MAX;
#endif
}
