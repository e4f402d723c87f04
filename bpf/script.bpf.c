/* The routines that are linked with a script's generated code. */
#define WALK_IN_FEW_FRAMES
#include "bpf/script_entries.bpf.h"
#include "bpf/script_look_up.bpf.h"
#include "bpf/script_stacks.bpf.h"
#include "bpf/script_tasks.bpf.h"
#include "bpf/script_uprobes.bpf.h"

/* The kernel lets only GPL-compatible programs read memory and stacks. */
char program_license[] SEC("license") = "Dual MIT/GPL";
