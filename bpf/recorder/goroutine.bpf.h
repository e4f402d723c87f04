/* Tells which goroutine a sample fell in, and the pprof labels that the program gave it. */
#pragma once

#include "bpf/stack/record.bpf.h"

enum {
	GO_STRING_BYTES = 16,
	/* Before Go 1.24 the labels are a map. A bucket is 8 bytes of hashes, 8 keys, 8 values and
	 * a link. */
	GO_MAP_LOG_BUCKETS = 9,
	GO_MAP_BUCKETS = 16,
	GO_BUCKET_SLOTS = 8,
	GO_BUCKET_BYTES = 272,
	GO_LOWEST_USED_HASH = 5,
};

struct label_loop {
	struct scratch *scratch;
	/* The first label, or the first bucket. */
	__u64 list;
	bool is_map;
};

/* Appends a byte of length and the text, which is empty if it is unreadable. */
__noinline int add_go_string(struct scratch *scratch, __u64 string)
{
	__u64 length = user_value(string + 8, 8);
	__u64 used;
	__u8 *to;

	if (!scratch)
		return 0;
	used = scratch->copy.goroutine.used_bytes;
	if (length > GO_LABEL_MAX_BYTES)
		length = GO_LABEL_MAX_BYTES;
	barrier_var(used);
	barrier_var(length);
	if (used > sizeof(scratch->copy.goroutine.labels) - 1 - GO_LABEL_MAX_BYTES)
		return 0;
	length &= GO_LABEL_MAX_BYTES;
	to = &scratch->copy.goroutine.labels[used];
	if (bpf_probe_read_user(to + 1, length, (void *)user_value(string, 8)))
		length = 0;
	*to = length;
	scratch->copy.goroutine.used_bytes += 1 + length;
	return 0;
}

static long add_go_label(__u64 index, struct label_loop *loop)
{
	__u64 key = loop->list + index * 2 * GO_STRING_BYTES;
	__u64 value = key + GO_STRING_BYTES;

	if (loop->is_map) {
		__u64 bucket = loop->list + index / GO_BUCKET_SLOTS * GO_BUCKET_BYTES;

		if (user_value(bucket + index % GO_BUCKET_SLOTS, 1) < GO_LOWEST_USED_HASH)
			return 0;
		key = bucket + GO_BUCKET_SLOTS + index % GO_BUCKET_SLOTS * GO_STRING_BYTES;
		value = key + (__u64)GO_BUCKET_SLOTS * GO_STRING_BYTES;
	}
	add_go_string(loop->scratch, key);
	add_go_string(loop->scratch, value);
	return 0;
}

static __always_inline void add_go_labels(struct scratch *scratch, __u64 labels, bool is_map)
{
	struct label_loop loop = { scratch, user_value(labels, 8), is_map };
	__u64 count;

	if (is_map) {
		count = GO_BUCKET_SLOTS << (user_value(loop.list + GO_MAP_LOG_BUCKETS, 1) & 7);
		loop.list = user_value(loop.list + GO_MAP_BUCKETS, 8);
	} else {
		count = user_value(labels + 8, 8);
	}
	bpf_loop(count < GO_MAX_LABELS ? count : GO_MAX_LABELS, add_go_label, &loop, 0);
}

/* Call after a sample's walk. If that ended at a goroutine's root, whose rule has the runtime's
 * offsets, this sends a record ahead of the sample's. */
__noinline int send_goroutine(struct scratch *scratch)
{
	const struct unwind_rule *rule;
	struct goroutine_record *record;
	__u32 number;
	__u64 labels;
	__u64 size;
	__u64 g;

	if (!scratch || scratch->record.stack.status != UNWIND_ROOT || !scratch->walker.last_rule)
		return 0;
	number = scratch->walker.last_rule;
	rule = bpf_map_lookup_elem(&unwind_rules, &number);
	if (!rule || rule->kind != RULE_GO || rule->go.role != GO_GOEXIT || !rule->go.g_goid)
		return 0;
	g = go_find_m(&scratch->walker.cursor, &rule->go, &scratch->walker.memory);
	g = g ? user_value(g + rule->go.m_curg, 8) : 0;
	if (!g)
		return 0;
	record = &scratch->copy.goroutine;
	record->id = user_value(g + rule->go.g_goid, 8);
	record->used_bytes = 0;
	labels = rule->go.g_labels ? user_value(g + rule->go.g_labels, 8) : 0;
	if (labels)
		add_go_labels(scratch, labels, rule->go.labels_are_a_map);
	size = offsetof(struct goroutine_record, labels) + record->used_bytes;
	barrier_var(size);
	if (size <= sizeof(*record))
		scratch->record.other = send_copy(scratch, RECORD_GOROUTINE, size);
	return 0;
}
