/* From a pc to its rule: a per-CPU cache, then the address space's mapping table, then the table's
 * tree. */
#pragma once

#include "bpf/unwind/quick_step.h"

#define PC_CACHE_BITS 12
#define NO_TABLE_YET (-1)

/* The verifier allows eight call frames, and a script's own code takes four of them. */
#ifdef WALK_IN_FEW_FRAMES
#define WALK_STAGE static __always_inline
#else
#define WALK_STAGE __noinline
#endif

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(max_entries, MAX_MAPPING_TABLES);
	__type(key, __u32);
	__type(value, struct mapping_table);
} mapping_tables SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(max_entries, UNWIND_MAX_PAGES);
	__type(key, __u32);
	__type(value, struct unwind_page);
} unwind_pages SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, UNWIND_MAX_RULES);
	__type(key, __u32);
	__type(value, struct unwind_rule);
} unwind_rules SEC(".maps");

/* A script's handler may be interrupted by another, so an entry can be torn; `check` detects that.
 */
struct pc_cache {
	struct pc_cache_entry {
		__u64 rule;
		__u64 check;
	} entries[1 << PC_CACHE_BITS];
};

/* Indexed by CPU, and sized by the loader. The value is too large for a per-CPU map. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct pc_cache);
} pc_cache SEC(".maps");

static __always_inline struct pc_cache *this_cpus_pc_cache(void)
{
	__u32 cpu = bpf_get_smp_processor_id();

	return bpf_map_lookup_elem(&pc_cache, &cpu);
}

static __always_inline __u64 pc_cache_key(__u32 generation, __u64 pc)
{
	return (pc + generation * HASH_FACTOR) * HASH_FACTOR;
}

static __always_inline volatile struct pc_cache_entry *pc_cache_entry(struct pc_cache *cache,
								      __u64 key)
{
	return &cache->entries[key >> (64 - PC_CACHE_BITS)];
}

static __always_inline bool pc_cache_lookup(struct pc_cache *cache, __u32 generation, __u64 pc,
					    union packed_rule *rule)
{
	__u64 key = pc_cache_key(generation, pc);
	volatile struct pc_cache_entry *entry = pc_cache_entry(cache, key);

	rule->word = entry->rule;
	return entry->check == (key ^ rule->word);
}

/* `step` if key <= wanted, else 0; both below 2^63. A branch here would double the paths that
 * the verifier follows at each step of a binary search. */
static __always_inline __u64 step_if_not_above(__u64 key, __u64 wanted, __u64 step)
{
	__s64 mask = (__s64)(key - wanted - 1) >> 63;

	barrier_var(mask);
	step &= mask;
	/* Otherwise the compiler adds it with an OR, through which Linux 6.1 loses its bounds. */
	barrier_var(step);
	return step;
}

/* BPF has no prefetch instruction, but nothing waits for a load whose value is not used. */
static __always_inline void prefetch(const volatile void *address)
{
	(void)*(const volatile __u32 *)address;
}

/* Rows are mostly cache-cold. With this, the cache misses of three steps of the binary search
 * overlap. */
static __always_inline void prefetch_eighths(const struct unwind_row *rows, __u64 span)
{
#pragma unroll
	for (__u64 eighth = 1; eighth < 8; eighth++)
		prefetch(&rows[span * eighth / 8]);
}

/* The value of the page's last row at or below pc. */
__noinline int search_page(__u32 page_number, __u32 pc)
{
	const struct unwind_page *page = bpf_map_lookup_elem(&unwind_pages, &page_number);
	__u64 index = 0;

	if (!page)
		return NO_TABLE_YET;
#pragma unroll
	for (__u64 span = UNWIND_PAGE_ROWS; span > 1; span -= span / 2) {
		if (span == UNWIND_PAGE_ROWS || span == (UNWIND_PAGE_ROWS + 7) / 8)
			prefetch_eighths(&page->rows[index], span);
		index += step_if_not_above(page->rows[index + span / 2].pc, pc, span / 2);
	}
	return (int)(page->rows[index].value & ~UNWIND_ROW_FUNCTION_START);
}

/* Most mapping tables are nearly empty, so most steps of the search take the lower half. */
static __always_inline void prefetch_lower_halves(const struct mapping_table *table)
{
#pragma unroll
	for (__u64 span = MAPPING_TABLE_ENTRIES; span > 1; span -= span / 2)
		prefetch(&table->mappings[span / 2]);
}

WALK_STAGE int search_mappings(__u32 space, __u32 generation, __u64 pc)
{
	const struct mapping_table *table = bpf_map_lookup_elem(&mapping_tables, &space);
	struct unwind_mapping mapping;
	__u64 index = 0;
	int value;

	if (!table)
		return NO_TABLE_YET;
	prefetch_lower_halves(table);
#pragma unroll
	for (__u64 span = MAPPING_TABLE_ENTRIES; span > 1; span -= span / 2)
		index += step_if_not_above(table->mappings[index + span / 2].start, pc, span / 2);
	mapping = table->mappings[index];
	/* Checked after the read: a replaced element's memory is reused at once. */
	barrier();
	if (table->generation != generation || pc - mapping.start >= mapping.length)
		return NO_TABLE_YET;
	if (!mapping.height)
		return UNWIND_RULE_NO_CFI;

	value = (int)mapping.root_page;
	for (__u32 level = 0; level < UNWIND_MAX_TREE_HEIGHT && level < opaque(mapping.height);
	     level++)
		value = search_page(value, pc - mapping.start + mapping.start_pc);
	return value;
}

/* The generation of an address space's current mapping table, or 0. */
static __always_inline __u32 mappings_generation(__u32 space)
{
	const struct mapping_table *table = bpf_map_lookup_elem(&mapping_tables, &space);

	return table ? table->generation : 0;
}

static __always_inline void pc_cache_store(struct pc_cache *cache, __u64 key, int number)
{
	const struct unwind_rule *rule = bpf_map_lookup_elem(&unwind_rules, &number);
	volatile struct pc_cache_entry *entry = pc_cache_entry(cache, key);
	union packed_rule packed;

	if (!rule)
		return;
	packed = pack_rule(number, rule);
	entry->rule = packed.word;
	entry->check = key ^ packed.word;
}

/* Returns a rule number, or NO_TABLE_YET. */
WALK_STAGE int find_rule(__u32 space, __u32 generation, __u64 pc)
{
	struct pc_cache *cache = this_cpus_pc_cache();
	union packed_rule cached;
	int number;

	if (!cache || !generation)
		return NO_TABLE_YET;
	if (pc_cache_lookup(cache, generation, pc, &cached))
		return cached.number_and_kind / PACKED_KINDS;
	number = search_mappings(space, generation, pc);
	pc_cache_store(cache, pc_cache_key(generation, pc), number);
	return number;
}
