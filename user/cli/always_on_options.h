/* The options of the flight recorder and of rotation. */
#pragma once

#include "cli/recording_options.h"

extern const struct option always_on_options[];

/* For rows of options. */
int set_flight(void *settings, const char *value, struct error *err);
int set_flight_memory(void *settings, const char *value, struct error *err);

#define FLIGHT_MEMORY_OPTION                                                           \
	OPTION(0, "flight-memory", "MIB", "the most that --flight keeps (default 64)", \
	       set_flight_memory)

/* Refuses options that contradict or lack each other, and fills in the defaults. */
int check_always_on_options(struct recording_settings *settings, struct error *err);
