/* The options of the flight recorder and of rotation. */
#pragma once

#include "cli/recording_options.h"

extern const struct option always_on_options[];

/* For a row of options. */
int set_flight(void *settings, const char *value, struct error *err);

/* Refuses options that contradict or lack each other, and fills in the defaults. */
int check_always_on_options(struct recording_settings *settings, struct error *err);
