/* A user stack from the cache, or else by a walk that notes which words it depends on: every return
 * address, and those saved frame pointers from which a caller's frame was found. */
#pragma once

#include "bpf/stack/cache.bpf.h"

#define SLOTS_PER_GROUP 4

/* Values of cache_work.fp_address that are not addresses. */
enum {
	FP_IN_FIRST_FRAME,
	FP_UNTRACKED,
};

/* Threads of a pool differ in the stack pointer's page, not in its page offset. */
static __always_inline __u64 user_stack_key(const struct scratch *scratch)
{
	const struct unwind_cursor *cursor = &scratch->walker.cursor;
	__u64 page_offset = cursor->registers[UNWIND_SP] % STACK_PAGE_BYTES;
	__u64 seed = hash_start(scratch->record.stack.generation);

	return hash_mix(hash_mix(seed, cursor->pc), page_offset);
}

/* Takes several slots in each call, since with Spectre mitigations a return costs more than the
 * work. */
static long mix_slot_group(__u64 group, struct slot_loop *loop)
{
	struct unwind_memory *memory = &loop->scratch->walker.memory;
	struct cache_work *work = &loop->scratch->cache;
	const struct cached_stack *entry = loop->entry;

	barrier_var(group);
	if (group >= MAX_SLOTS / SLOTS_PER_GROUP)
		return 1;
#pragma nounroll
	for (__u64 member = 0; member < SLOTS_PER_GROUP; member++) {
		__u64 index = group * SLOTS_PER_GROUP + member;
		__u16 slot = entry->slots[index];
		__u64 address = work->base + slot_offset(slot);

		if (index >= entry->slot_count)
			return 1;
		if (!window_read(memory, address, &work->word) &&
		    unwind_read(memory, address, &work->word)) {
			work->hash = 0;
			return 1;
		}
		work->word -= work->base * (slot & SLOT_IS_RELATIVE);
		work->hash = hash_mix(work->hash, work->word & settings.code_mask);
	}
	return 0;
}

/* Hashes the words now in the entry's slots. Returns 0 if one is unreadable. */
__noinline __u64 take_fingerprint(struct scratch *scratch, struct cached_stack *entry, __u64 seed)
{
	struct slot_loop loop = { scratch, entry };

	if (!scratch || !entry)
		return 0;
	scratch->cache.hash = hash_start(seed);
	bpf_loop((entry->slot_count + SLOTS_PER_GROUP - 1U) / SLOTS_PER_GROUP, mix_slot_group,
		 &loop, 0);
	return scratch->cache.hash;
}

static __always_inline __u64 user_fingerprint(struct scratch *scratch, struct cached_stack *entry)
{
	const struct cache_work *work = &scratch->cache;
	__u64 uses_fp = entry->flags / CACHED_USES_FP & 1;
	__u64 uses_link = entry->flags / CACHED_USES_LINK & 1;
	__u64 seed = hash_start(uses_fp * (work->first_fp - work->base));

	return take_fingerprint(scratch, entry, hash_mix(seed, uses_link * work->first_link));
}

static __always_inline bool depend_on_fp(struct cache_work *work, struct cached_stack *entry)
{
	if (work->fp_address != FP_IN_FIRST_FRAME)
		return add_slot(entry, work->fp_address - work->base, SLOT_IS_RELATIVE);
	entry->flags |= CACHED_USES_FP;
	return true;
}

static __always_inline bool depend_on_link(const struct scratch *scratch,
					   struct cached_stack *entry,
					   const struct unwind_location *location)
{
#ifdef ARCH_ARM64
	entry->flags |= CACHED_USES_LINK;
	return scratch->record.stack.user_count == 1 && location->kind == LOCATION_IN_REGISTER &&
	       location->base == UNWIND_LINK_REGISTER;
#else
	(void)scratch, (void)entry, (void)location;
	return false;
#endif
}

/* Call after a step, when the stack pointer is the CFA of the frame that was left. Returns false
 * for the rare kinds of step that depend on more than an entry can hold. */
__noinline int note_step(struct scratch *scratch, struct cached_stack *entry)
{
	const struct unwind_rule *rule;
	struct cache_work *work;
	bool uses_fp;
	__u32 number;
	__u64 cfa;

	if (!scratch || !entry)
		return false;
	number = scratch->walker.last_rule;
	rule = bpf_map_lookup_elem(&unwind_rules, &number);
	if (!rule)
		return false;
	work = &scratch->cache;
	cfa = scratch->walker.cursor.registers[UNWIND_SP];
	if (rule->kind == RULE_FRAME_POINTER) {
		bool noted = depend_on_fp(work, entry);

		work->fp_address = cfa - 2 * sizeof(__u64);
		return noted && add_slot(entry, cfa - sizeof(__u64) - work->base, 0);
	}
	uses_fp = rule->cfa_register == UNWIND_FP;
	if (rule->kind != RULE_OFFSET || (!uses_fp && rule->cfa_register != UNWIND_SP))
		return false;
	if ((uses_fp || work->was_chained) && !depend_on_fp(work, entry))
		return false;
	if (rule->frame_pointer.kind == LOCATION_AT_CFA)
		work->fp_address = cfa + rule->frame_pointer.offset;
	else if (rule->frame_pointer.kind != LOCATION_UNCHANGED)
		work->fp_address = FP_UNTRACKED;
	if (rule->return_address.kind != LOCATION_AT_CFA)
		return depend_on_link(scratch, entry, &rule->return_address);
	return add_slot(entry, cfa + rule->return_address.offset - work->base, 0);
}

static long walk_and_note(__u32 index __attribute__((unused)), struct slot_loop *loop)
{
	struct scratch *scratch = loop->scratch;
	int status;

	scratch->cache.was_chained = scratch->walker.cursor.chained;
	status = walk_frame(&scratch->walker, &scratch->record.stack);
	scratch->record.stack.status = status;
	if (status != UNWIND_CONTINUE)
		return 1;
	if (scratch->cache.fits)
		scratch->cache.fits = note_step(scratch, loop->entry);
	return 0;
}

/* Other ends, such as a return address of zero, depend on words that were not noted. */
static __always_inline bool ended_at_root_rule(const struct scratch *scratch)
{
	__u32 number = scratch->walker.last_rule;
	const struct unwind_rule *rule = bpf_map_lookup_elem(&unwind_rules, &number);

	return scratch->record.stack.status == UNWIND_ROOT && rule &&
	       (rule->kind == RULE_ROOT || rule->kind == RULE_CONTEXT_ROOT ||
		(rule->kind == RULE_GO && go_is_root(&scratch->walker.cursor, &rule->go)));
}

/* Returns whether the entry now caches the stack. */
__noinline int walk_into_entry(struct scratch *scratch, struct cached_stack *entry)
{
	struct slot_loop loop = { scratch, entry };

	if (!scratch || !entry)
		return false;
	entry->flags = 0;
	entry->slot_count = 0;
	scratch->cache.fp_address = FP_IN_FIRST_FRAME;
	scratch->cache.fits = true;
	bpf_loop(UNWIND_MAX_FRAMES, walk_and_note, &loop, 0);
	if (scratch->record.stack.status == UNWIND_CONTINUE)
		scratch->record.stack.status = UNWIND_TOO_DEEP;
	if (!scratch->cache.fits || !ended_at_root_rule(scratch))
		return false;
	entry->fingerprint = user_fingerprint(scratch, entry);
	return entry->fingerprint != 0;
}

static __always_inline void start_user_check(struct scratch *scratch)
{
	const struct unwind_cursor *cursor = &scratch->walker.cursor;

	scratch->walker.memory.length = 0;
	scratch->cache.base = cursor->registers[UNWIND_SP];
	scratch->cache.first_fp = cursor->registers[UNWIND_FP];
#ifdef ARCH_ARM64
	scratch->cache.first_link = cursor->registers[UNWIND_LINK_REGISTER] & settings.code_mask;
#endif
}

__noinline int add_cached_user_stack(struct scratch *scratch)
{
	struct cached_stack *entry;
	struct cache_set *set;
	__u64 key;
	__u32 way;

	if (!scratch || !start_cursor(scratch))
		return 0;
	start_user_check(scratch);
	key = user_stack_key(scratch);
	set = cache_set_at(CACHED_USER_STACK, set_number(key));
	if (!set)
		return 0;
	for (way = 0; way < CACHE_WAYS; way++) {
		entry = &set->ways[way];
		if (is_candidate(entry, key) &&
		    user_fingerprint(scratch, entry) == entry->fingerprint) {
			scratch->record.stack.user_entry = use_way(set, key, way);
			return 0;
		}
	}
	way = way_to_replace(set);
	entry = &set->ways[way];
	if (walk_into_entry(scratch, entry)) {
		entry->key = key;
		entry->flags |= CACHED_USABLE;
		scratch->record.stack.user_entry = use_way(set, key, way);
	}
	if (scratch->record.stack.status == UNWIND_DEFERRED)
		copy_own_stack(scratch);
	return 0;
}
