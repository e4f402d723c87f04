/* Handler code that is easier to write in C than to generate.
 *
 * Loop state lives in the caller's memory, never on the stack: Linux 6.1's verifier assumes that a
 * callback runs once, and later ones track each value of a counter. */
#include "bpf/script/regex.bpf.h"
#include "bpf/script/text.bpf.h"

enum {
	/* A retry means that another CPU stored a larger value, so retries are few. */
	RAISE_TRIES = 1 << 16,
	/* About a millisecond. */
	LOCK_SPINS = 1 << 19,
};

struct exchange {
	__u64 *word;
	__u64 value;
};

static long try_to_raise(__attribute__((unused)) __u64 index, const struct exchange *exchange)
{
	__u64 seen = *(volatile __u64 *)exchange->word;

	if (seen >= exchange->value ||
	    __sync_val_compare_and_swap(exchange->word, seen, exchange->value) == seen)
		return LOOP_STOP;
	return LOOP_ON;
}

static __always_inline void raise_to(__u64 *word, __u64 value)
{
	struct exchange exchange = { word, value };

	if (*word < value)
		bpf_loop(RAISE_TRIES, try_to_raise, &exchange, 0);
}

/* The count is written last, so a reader that sees it also sees a minimum and a maximum. */
SCRIPT_ROUTINE int script_sample(struct script_statistic *statistic, __u64 value,
				 __u64 has_variance)
{
	if (!statistic)
		return 0;
	raise_to(&statistic->min, value ^ STATISTIC_MIN_MASK);
	raise_to(&statistic->max, value ^ STATISTIC_MAX_MASK);
	if (has_variance)
		__sync_fetch_and_add(&statistic->sum_of_squares, value * value);
	__sync_fetch_and_add(&statistic->sum, value);
	__sync_fetch_and_add(&statistic->count, 1);
	return 0;
}

/* A width of 0 stands for a logarithmic histogram. */
SCRIPT_ROUTINE long script_bucket(__s64 value, __s64 low, __u64 width, __u64 bucket_count)
{
	return (long)(width ? linear_bucket(value, low, width, bucket_count) : log_bucket(value));
}

SCRIPT_ROUTINE long script_variance(const struct script_statistic *statistic)
{
	if (!statistic)
		return 0;
	return (long)statistic_variance(statistic->count, (__s64)statistic->sum,
					statistic->sum_of_squares);
}

struct locking {
	struct script_word *lock;
	struct script_word *outcome;
	__u64 holder;
};

static long try_to_lock(__attribute__((unused)) __u64 index, const struct locking *locking)
{
	__u64 holder = *(volatile __u64 *)&locking->lock->value;

	/* A holder on this CPU cannot run until we return. */
	if (holder == locking->holder)
		return LOOP_STOP;
	if (holder || __sync_val_compare_and_swap(&locking->lock->value, 0, locking->holder))
		return LOOP_ON;
	locking->outcome->value = LOCK_HELD;
	return LOOP_STOP;
}

static long try_to_pass(__attribute__((unused)) __u64 index, const struct locking *passing)
{
	__u64 closer = *(volatile __u64 *)&passing->lock->value >> GATE_CLOSER_SHIFT;

	if (closer)
		return closer == passing->holder ? LOOP_STOP : LOOP_ON;
	if (__sync_fetch_and_add(&passing->lock->value, 1) >> GATE_CLOSER_SHIFT) {
		__sync_fetch_and_add(&passing->lock->value, -1);
		return LOOP_ON;
	}
	passing->outcome->value = LOCK_HELD;
	return LOOP_STOP;
}

static __always_inline int wait_for(struct script_word *lock, struct script_word *outcome,
				    struct script_word *misses, void *attempt)
{
	struct locking locking = { lock, outcome, bpf_get_smp_processor_id() + 1ULL };

	if (!lock || !outcome || !misses)
		return 0;
	outcome->value = LOCK_MISSED;
	bpf_loop(LOCK_SPINS, attempt, &locking, 0);
	if (outcome->value == LOCK_MISSED)
		__sync_fetch_and_add(&misses->value, 1);
	return 0;
}

SCRIPT_ROUTINE int script_lock(struct script_word *lock, struct script_word *outcome,
			       struct script_word *misses)
{
	return wait_for(lock, outcome, misses, try_to_lock);
}

/* Takes the gate as a reader: any number of handlers can hold it. */
SCRIPT_ROUTINE int script_pass_gate(struct script_word *gate, struct script_word *outcome,
				    struct script_word *misses)
{
	return wait_for(gate, outcome, misses, try_to_pass);
}
