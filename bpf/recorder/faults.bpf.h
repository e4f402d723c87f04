/* Page faults, from perf's software events, which every architecture has. */
#pragma once

#include "bpf/recorder/value.bpf.h"

SEC("perf_event")
int on_minor_fault(void *context __attribute__((unused)))
{
	send_value(VALUE_MINOR_FAULTS, 1);
	return 0;
}

SEC("perf_event")
int on_major_fault(void *context __attribute__((unused)))
{
	send_value(VALUE_MAJOR_FAULTS, 1);
	return 0;
}
