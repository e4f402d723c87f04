/* Sends a record by its CPU's queue, or by the ring if it does not fit there. Only for programs
 * that run with interrupts off. */
#pragma once

#include "bpf/abi/cpu_queue.h"
#include "bpf/transport/ring.bpf.h"

/* Low, so that the recorder runs for only a few tenths of a millisecond at a time: a thread of the
 * target may be waiting for that CPU. */
#define QUEUE_WAKE_BYTES (CPU_QUEUE_BYTES / 8)
/* Holds a switch or a wake-up whose stacks are cached. */
#define SHORT_RECORD_BYTES (offsetof(struct stack_record, stack.frames) + sizeof(struct outsider))

/* Indexed by CPU, and sized by the loader. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct cpu_queue);
} cpu_queues SEC(".maps");

static __always_inline void publish_position(struct cpu_queue *queue, __u64 position)
{
#ifdef ARCH_X86_64
	/* x86 does not reorder stores. */
	barrier();
	*(volatile __u64 *)&queue->producer_position = position;
#else
	__sync_lock_test_and_set(&queue->producer_position, position);
#endif
}

/* `record` must be readable for SHORT_RECORD_BYTES if its size is not a constant. */
static __always_inline void copy_record(__u64 *to, const void *record, __u64 size)
{
	if (__builtin_constant_p(size))
		__builtin_memcpy(to, (const __u64 *)record, size);
	else if (size <= SHORT_RECORD_BYTES)
		__builtin_memcpy(to, (const __u64 *)record, SHORT_RECORD_BYTES);
	else
		bpf_probe_read_kernel(to, size, record);
}

static __always_inline struct cpu_queue *queue_of(const struct record_header *record)
{
	__u32 producer = record->producer;

	return settings.has_cpu_queues ? bpf_map_lookup_elem(&cpu_queues, &producer) : NULL;
}

static __always_inline __u64 bytes_queued(const struct cpu_queue *queue)
{
	return queue->producer_position - *(volatile const __u64 *)&queue->consumer_position;
}

static __always_inline void enqueue(struct cpu_queue *queue, struct record_header *record,
				    __u64 size, __u64 age_ns)
{
	__u64 position = queue->producer_position;
	__u64 *entry = cpu_queue_entry_at(queue, position);

	record->time = bpf_ktime_get_ns() - age_ns;
	entry[0] = size;
	copy_record(entry + 1, record, size);
	publish_position(queue, position + sizeof(*entry) + size);
}

/* Timestamps and sends a record of whole words. Returns whether it fitted. */
static __always_inline bool cpu_queue_send(struct record_header *record, __u64 size, bool urgent)
{
	struct cpu_queue *queue = urgent ? NULL : queue_of(record);

	if (queue && size <= QUEUE_RECORD_MAX_BYTES) {
		__u64 used = bytes_queued(queue);

		/* Only a ring can wake the drain. */
		urgent = used >= QUEUE_WAKE_BYTES && !counters.drain_woken;
		if (!urgent && used <= CPU_QUEUE_BYTES - QUEUE_ENTRY_MAX_BYTES) {
			enqueue(queue, record, size, 0);
			return true;
		}
	}
	return ring_send(record, size, urgent);
}

/* The same for what happened `age_ns` ago. The merge by time moves it back, but not past the CPU's
 * earlier records, or those already delivered. It never takes the ring, which other CPUs share. */
static __always_inline bool cpu_queue_send_earlier(struct record_header *record, __u64 size,
						   __u64 age_ns)
{
	struct cpu_queue *queue = queue_of(record);

	if (!queue || bytes_queued(queue) > CPU_QUEUE_BYTES - QUEUE_ENTRY_MAX_BYTES)
		return false;
	enqueue(queue, record, size, age_ns);
	return true;
}
