/* Symbolizes one kernel address through %pS. A recording meets a few thousand, and listing all of
 * /proc/kallsyms would take longer than the rest of the start. */
#pragma once

#include "bpf/abi/control.h"

struct name_query name_query SEC(".data.names");

SEC("syscall")
int name_address(void *context __attribute__((unused)))
{
	static const char format[] = "%pS";
	__u64 address = name_query.address;

	bpf_snprintf(name_query.answer, sizeof(name_query.answer), format, &address,
		     sizeof(address));
	return 0;
}
