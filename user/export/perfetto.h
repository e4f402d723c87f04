/* The parts of the Perfetto export that are not track events. */
#pragma once

#include "export/trace_events.h"

/* Thread states, wakers and the CPUs' tracks. */
void perfetto_write_scheduling(struct trace_export *export);

/* The view's samples and waits, with their stacks. */
void perfetto_write_stacks(struct trace_export *export, const struct export_options *options);
