#include "lib/ticks.h"

#include <string.h>
#include <sys/prctl.h>

#include "lib/host.h"

#define CALIBRATION_NS (50 * NS_PER_US)

enum {
	/* Readings further apart than this had an interrupt between them. */
	MAX_READ_TICKS = 1000,
	MAX_ATTEMPTS = 4,
};

bool ticks_are_usable(void)
{
#if defined(__x86_64__)
	char sources[256];
	int mode = PR_TSC_ENABLE;

	/* The kernel takes it off this list when it finds it unstable. */
	host_read_text("/sys/devices/system/clocksource/clocksource0/available_clocksource",
		       sources, sizeof(sources));
	prctl(PR_GET_TSC, &mode);
	return mode == PR_TSC_ENABLE && (!strncmp(sources, "tsc ", 4) || strstr(sources, " tsc "));
#else
	return true;
#endif
}

struct clock_pair ticks_and_clock(void)
{
	for (int attempt = 1;; attempt++) {
		uint64_t before = ticks_now();
		uint64_t ns = clock_now();
		uint64_t spread = ticks_now() - before;

		if (spread < MAX_READ_TICKS || attempt == MAX_ATTEMPTS)
			return (struct clock_pair){ before + spread / 2, ns };
	}
}

double ticks_per_ns(struct clock_pair start)
{
	struct clock_pair now = ticks_and_clock();

	while (now.ns - start.ns < CALIBRATION_NS || now.ticks == start.ticks)
		now = ticks_and_clock();
	return (double)(now.ticks - start.ticks) / (double)(now.ns - start.ns);
}
