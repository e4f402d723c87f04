/* The least that a tracer of calls can cost: hooks that read the processor's counter, and keep
 * nothing. For LD_PRELOAD. */
#include "user/lib/ticks.h"

/* NOLINTBEGIN(bugprone-reserved-identifier): the compiler chose the names. */
void __cyg_profile_func_enter(void *function, void *call_site);
void __cyg_profile_func_exit(void *function, void *call_site);

static volatile uint64_t last_ticks;

void __cyg_profile_func_enter(void *function, void *call_site)
{
	(void)function, (void)call_site;
	last_ticks = ticks_now();
}

void __cyg_profile_func_exit(void *function, void *call_site)
{
	(void)function, (void)call_site;
	last_ticks = ticks_now();
}
/* NOLINTEND(bugprone-reserved-identifier) */
