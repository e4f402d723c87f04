/* The options of the Tracy stream, for commands whose settings are a struct recording_settings. */
#pragma once

#include "cli/recording_options.h"

/* Where to listen; and what only a live stream needs. */
extern const struct option tracy_options[];
extern const struct option live_tracy_options[];

/* Reads TRACY_PORT, refuses options that lack --tracy, and fills in the defaults. */
int check_tracy_options(struct tracy_request *request, struct error *err);
