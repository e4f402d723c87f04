/* Cleaning up before a signal ends the process. */
#pragma once

#include <signal.h>
#include <stddef.h>

/* Has `clean_up` run once for each of the signals that nothing handles or ignores yet. It must end
 * by raising its signal again. */
static inline void fatal_signals_watch(const int *signals, size_t count,
				       void (*clean_up)(int number))
{
	const struct sigaction action = { .sa_handler = clean_up, .sa_flags = SA_RESETHAND };

	for (size_t index = 0; index < count; index++) {
		struct sigaction current;

		if (!sigaction(signals[index], NULL, &current) && current.sa_handler == SIG_DFL)
			sigaction(signals[index], &action, NULL);
	}
}
