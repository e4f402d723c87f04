/* What -finstrument-functions calls. These have no symbol version, so that when preloaded they
 * also stand in for the C library's empty ones. */
#include "lib/frames.h"

#define HOOK __attribute__((visibility("default"), no_instrument_function))

/* NOLINTBEGIN(bugprone-reserved-identifier): the compiler chose the names. */
HOOK void __cyg_profile_func_enter(void *function, void *call_site);
HOOK void __cyg_profile_func_exit(void *function, void *call_site);

void __cyg_profile_func_enter(void *function, void *call_site)
{
	if (bpfprof_recording())
		frames_enter_call((uintptr_t)function, (uintptr_t)call_site,
				  (uintptr_t)__builtin_return_address(0),
				  (uintptr_t)__builtin_dwarf_cfa());
}

void __cyg_profile_func_exit(void *function, void *call_site)
{
	if (bpfprof_recording())
		frames_exit_call((uintptr_t)function, (uintptr_t)call_site,
				 (uintptr_t)__builtin_return_address(0),
				 (uintptr_t)__builtin_dwarf_cfa());
}
/* NOLINTEND(bugprone-reserved-identifier) */
