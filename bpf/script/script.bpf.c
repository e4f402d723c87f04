/* The routines that are linked with a script's generated code. */
#define WALK_IN_FEW_FRAMES
#include "bpf/script/entries.bpf.h"
#include "bpf/script/look_up.bpf.h"
#include "bpf/script/stacks.bpf.h"
#include "bpf/script/tasks.bpf.h"
#include "bpf/script/uprobes.bpf.h"

/* The kernel lets only GPL-compatible programs read memory and stacks. */
char program_license[] SEC("license") = "Dual MIT/GPL";
