/* The environment variables. A malformed one gets one warning, and is then taken as unset. */
#pragma once

#include "lib/bpfprof.h"

enum trace_switch {
	TRACE_UNSET,
	TRACE_OFF,
	TRACE_ON,
};

/* NULL if it is unset or empty, or if the program is set-user-id. */
const char *settings_text(const char *variable);

/* BPFPROF_TRACE. */
enum trace_switch settings_trace_switch(void);

/* BPFPROF_TRACE_SECONDS, or 0. */
uint64_t settings_flush_after_ns(void);

/* Fills in the members that are zero. The path may stay NULL. */
void settings_add_defaults(struct bpfprof_options *options);
