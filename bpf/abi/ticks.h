/* Keeps the samples out of step with the target. A clock at exactly the rate would meet a periodic
 * loop at one phase for ever. So the clock runs a few percent fast, by a random amount, and the
 * surplus ticks are dropped at random distances. The mean rate is the one that was asked for. */
#pragma once

#include "bpf/abi/types.h"

/* The share of ticks to drop is in units of 2^-32. */
#define TICK_SHARE_ONE (1LL << 32)

/* `until_drop` starts at 0. After a surplus tick, call tick_choose_next_drop(). */
SHARED_INLINE bool tick_is_surplus(__s64 *until_drop, __u32 surplus_share)
{
	*until_drop -= surplus_share;
	return *until_drop < -TICK_SHARE_ONE / 2;
}

SHARED_INLINE void tick_choose_next_drop(__s64 *until_drop, __u32 random)
{
	*until_drop += TICK_SHARE_ONE / 2 + random;
}
