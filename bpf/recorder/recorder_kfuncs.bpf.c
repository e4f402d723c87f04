/* The recorder for Linux 6.10 and later, which have all the kfuncs that it calls.
 *
 * Weak kfuncs in one object would not do: libbpf 1.1 searches the modules' BTF for a missing one,
 * and fails the load if it lacks CAP_SYS_ADMIN. */
#define HAS_KFUNCS

#include "bpf/recorder/programs.bpf.h"
